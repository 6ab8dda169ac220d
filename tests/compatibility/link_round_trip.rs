//! Tests that link → config → canonical link → config preserves every setting that a method reads.

use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::*;
use unbraid_api::{
    config::{MethodConfig, RunConfig},
    link::Link,
    settings::SETTINGS,
};

use crate::link_strategies::{create_proptest_config, generate_link};

/// The keys that each method reads, in addition to those that `get_common_values` returns. The lists follow the
/// engine's code, and are not derived from `SETTINGS`, which decides what the canonical link contains.
const METHOD_KEYS: [(&str, &[&str]); 9] = [
    ("additive-vae", &["latents", "steps", "ramp", "hidden", "batch", "rate", "pcs", "restarts", "covariate"]),
    ("nmf", &["latents"]),
    ("beta-vae", &["preset", "latents", "steps", "ramp", "hidden", "batch", "rate", "pcs", "restarts", "covariate"]),
    ("dhsic-vae", &["preset", "latents", "steps", "hidden", "batch", "rate", "pcs", "restarts", "covariate"]),
    ("tc-vae", &["preset", "latents", "steps", "hidden", "batch", "rate", "pcs", "restarts", "covariate"]),
    ("dpca", &["components", "group", "cut", "sample", "lambda", "noise", "shuffles", "splits", "min-level-trials"]),
    ("probabilistic-dpca", &["components", "group", "cut", "sample", "noise", "min-level-trials"]),
    ("pca", &["latents"]),
    ("probabilistic-pca", &["latents"]),
];

/// The keys that are read from the link itself and have no field in the config.
const UNTYPED_KEYS: [&str; 9] = ["v", "data", "sha", "hash", "engine", "expect", "lesson", "tab", "hide"];

/// The `Debug` representation of each setting's parsed value, by key.
type ValuesByKey = BTreeMap<&'static str, String>;

macro_rules! format_values {
    ($($key:literal => $value:expr,)*) => { ValuesByKey::from([$(($key, format!("{:?}", $value))),*]) };
}

/// Returns the values that every method reads.
fn get_common_values(config: &RunConfig) -> ValuesByKey {
    let (load_config, preprocess_config, models) = (&config.load, &config.preprocess, &config.sweep);
    format_values! {
        "matrix" => load_config.matrix_name,
        "names" => load_config.name_column,
        "cells" => load_config.has_cells_in_rows,
        "axis" => load_config.axes,
        "event" => load_config.event,
        "span" => load_config.time_range,
        "bin" => load_config.bin_width,
        "layout" => load_config.table_layout,
        "features" => load_config.feature_kind,
        "role." => load_config.roles,
        "clock" => load_config.clock_rate,
        "derive." => preprocess_config.column_edits.derivations,
        "rename." => preprocess_config.column_edits.renames,
        "order." => preprocess_config.column_edits.orders,
        "values" => preprocess_config.value_scale,
        "factor" => preprocess_config.factors,
        "keep." => preprocess_config.included_levels,
        "subset" => preprocess_config.subset_size,
        "genes" => preprocess_config.gene_selection.variable_gene_count,
        "exclude-family" => preprocess_config.gene_selection.excluded_families,
        "exclude" => preprocess_config.gene_selection.excluded_names,
        "recorded" => preprocess_config.is_simultaneous,
        "smooth" => preprocess_config.smoothing_sigma,
        "window" => preprocess_config.window,
        "min-trials" => preprocess_config.min_trial_count,
        "hold." => preprocess_config.held_out_levels,
        "from." => config.source_levels,
        "cross-validate" => config.cross_validation_factor,
        "device" => config.device,
        // The report contains these four for every method, with 0 where the method has no such hyperparameter.
        "beta" => models.iter().map(|model| model.beta).collect_vec(),
        "capacity" => models.iter().map(|model| model.capacity).collect_vec(),
        "gamma" => models.iter().map(|model| model.gamma).collect_vec(),
        "seed" => models.iter().map(|model| model.seed).collect_vec(),
    }
}

/// Returns the values that only some methods read.
fn get_method_values(config: &RunConfig) -> ValuesByKey {
    let preprocess_config = &config.preprocess;
    match &config.method {
        MethodConfig::Vae(config) => format_values! {
            "method" => (config.objective, config.is_additive),
            "preset" => config.is_paper_preset,
            "latents" => config.latent_count,
            "steps" => config.schedule.step_count,
            "ramp" => config.schedule.ramp_fraction,
            "hidden" => config.hidden_width,
            "batch" => config.schedule.batch_size,
            "rate" => config.schedule.learning_rate,
            "pcs" => config.pc_count,
            "restarts" => config.restart_count,
            "covariate" => config.covariate_names,
        },
        MethodConfig::Nmf(config) => format_values! {
            "method" => "NMF",
            "latents" => config.latent_count,
        },
        MethodConfig::Pca(config) => format_values! {
            "method" => ("PCA", config.is_probabilistic),
            "latents" => config.latent_count,
        },
        MethodConfig::Dpca(config) => format_values! {
            "method" => ("dPCA", config.is_probabilistic, config.seed),
            "components" => config.component_count,
            "group" => config.groups,
            "cut" => config.time_splits,
            "sample" => config.sample_column,
            "lambda" => config.lambda,
            "noise" => config.noise_model,
            "shuffles" => config.shuffle_count,
            "splits" => config.split_count,
            "min-level-trials" => preprocess_config.min_level_trial_count,
        },
    }
}

/// Returns the value of every setting that a run of `link` reads.
fn get_effective_values(link: &Link) -> ValuesByKey {
    let config = RunConfig::from_link(link).unwrap();
    let (_, method_keys) = METHOD_KEYS.iter().find(|(method, _)| *method == link.get_or_default("method")).unwrap();
    let method_values = get_method_values(&config);
    let mut values = get_common_values(&config);
    values.extend(method_keys.iter().chain(&["method"]).map(|&key| (key, method_values[key].clone())));
    // `Link::get_or_default` applies the default and the rule that the last value counts. Only `hide` takes several values.
    values.extend(UNTYPED_KEYS.map(|key| (key, link.get_or_default(key).to_string())));
    values.insert("hide", format!("{:?}", link.get_values("hide")));
    values
}

/// Returns the keys whose effective value differs between `link` and its serialized canonical form.
fn find_changed_keys(link: &Link) -> Vec<&'static str> {
    // `noise=full` implies `recorded=together`, and the engine writes `recorded` before it canonicalizes the link.
    let mut resolved_link = link.clone();
    if RunConfig::from_link(link).unwrap().preprocess.is_simultaneous == Some(true) {
        resolved_link.set("recorded", "together");
    }
    let actual_values = get_effective_values(&Link::parse(&resolved_link.canonicalize().to_string()));
    let changed_values = get_effective_values(link).into_iter().filter(|(key, value)| actual_values[key] != *value);
    changed_values.map(|(key, _)| key).collect()
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn canonical_link_preserves_every_effective_setting(mut link in generate_link()) {
        for (method, _) in METHOD_KEYS {
            link.set("method", method);
            let changed_keys = find_changed_keys(&link);
            prop_assert!(changed_keys.is_empty(), "the canonical form of {} changes {:?}", link, changed_keys);
        }
    }
}

#[test]
fn round_trip_covers_every_setting() {
    let links = METHOD_KEYS.map(|(method, _)| Link::parse(&format!("method={method}")));
    let compared_keys = links.iter().flat_map(|link| get_effective_values(link).into_keys()).unique().sorted();
    assert_eq!(compared_keys.collect_vec(), SETTINGS.iter().map(|setting| setting.key).sorted().collect_vec());
}
