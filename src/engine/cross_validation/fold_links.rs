//! The relation between the link of a run and the links of its folds.

use unbraid_api::{ENGINE_VERSION, cross_validation::CROSS_VALIDATION_KEY, link::Link};

use super::plan::FoldPlan;
use crate::fold::Fold;

/// The settings whose defaults depend on the fit rows. The main run's fit rows include the targets of the other folds,
/// so each fold derives its own.
const DERIVED_KEYS: [&str; 4] = ["values", "min-level-trials", "noise", "sample"];
const SWEEP_KEYS: [&str; 4] = ["beta", "capacity", "gamma", "seed"];
/// These settings affect neither the model nor its predictions.
const OMITTED_KEYS: [&str; 3] = [CROSS_VALIDATION_KEY, "restarts", "shuffles"];

/// Returns the link of each fold of `plan`. `requested_link` is `resolved_link` before preprocessing and fitting.
pub fn format_fold_links(plan: &FoldPlan, requested_link: &Link, resolved_link: &Link) -> Vec<String> {
    let mut link = resolved_link.clone();
    link.remove_keys(&OMITTED_KEYS);
    // The links are cache keys, so they must not depend on whether the current engine was explicit.
    link.set("engine", resolved_link.get("engine").unwrap_or(&ENGINE_VERSION.to_string()));
    for key in DERIVED_KEYS {
        link.set_values(key, requested_link.get(key));
    }
    for key in SWEEP_KEYS {
        link.set_values(key, resolved_link.get(key).and_then(|values| values.split(',').next()));
    }
    let (link, hold_key) = (link.canonicalize(), format!("hold.{}", plan.factor_name));
    // The level is replaced at its index, because the order of the `hold` keys determines the order of the factors.
    let format_link = |level: &String| {
        let pairs = link.pairs().map(|(key, value)| (key.into(), if key == hold_key { level } else { value }.into()));
        pairs.collect::<Link>().to_string()
    };
    plan.levels.iter().map(format_link).collect()
}

/// Removes each derived setting that a fold resolved differently, so that `link` reproduces all `folds`.
pub fn remove_conflicting_settings(link: &mut Link, folds: &[Fold]) {
    for fold_link in folds.iter().map(|fold| Link::parse(&fold.link)) {
        for key in DERIVED_KEYS {
            if fold_link.get(key) != link.get(key) {
                link.remove_keys(&[key]);
            }
        }
    }
}
