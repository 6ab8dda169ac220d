//! The sentences that say what a model found, and how it compares with the baselines.

use itertools::Itertools;
use unbraid_api::programs::{ProgramStatus, ProgramsView};
use unbraid_core::text::{format_list, format_series, pluralize};

use crate::state::SelectedModel;

const MATCHING_KEY: &str = "matching";
/// The key of each baseline among the references, which is also that of its method, and its name.
const BASELINES: [(&str, &str); 2] = [("nmf", "smoothed NMF"), ("pca", "PCA")];
/// Seeds differ by about this much in the matching score.
const MATCHING_TOLERANCE: f64 = 0.03;

pub fn format_headline(model: &SelectedModel, view: &ProgramsView) -> String {
    let program_count = view.programs.iter().filter(|program| program.status == ProgramStatus::Active).count();
    let noun = if model.model_summary().fit.stability.is_empty() { "active program" } else { "stable program" };
    let count_text = if program_count == 0 { format!("no {noun}") } else { pluralize(program_count, noun) };
    let score_text = match model.model_summary().scores.get_summary_score(MATCHING_KEY) {
        _ if view.level_names.is_empty() => "There are no labels to compare with.".into(),
        Some(score) => describe_matching(model, score),
        None => String::new(),
    };
    let latents_text = pluralize(view.programs.len(), "latent");
    format!("Found {count_text} in {latents_text}. {score_text}{}", describe_unmarked_levels(view))
}

/// The assignment matches a level even to a program that does not mark it, which the diagonal does not show.
fn describe_unmarked_levels(view: &ProgramsView) -> String {
    let marked_levels = (0..view.programs.len()).filter_map(|index| view.get_marked_level(index)).collect_vec();
    let levels = (0..view.level_names.len()).filter(|level| !marked_levels.contains(level));
    match format_list(levels.map(|level| &view.level_names[level])) {
        names_text if names_text.is_empty() => names_text,
        names_text => format!(" Without a program of their own: {names_text}."),
    }
}

fn describe_matching(model: &SelectedModel, score: f64) -> String {
    let compare_baseline = |(key, name): (&str, &str)| {
        let baseline_score = model.run.summary.references.get(key)?.get_summary_score(MATCHING_KEY)?;
        let relation = match score - baseline_score {
            difference if difference >= MATCHING_TOLERANCE => "better than",
            difference if difference <= -MATCHING_TOLERANCE => "worse than",
            _ => "about the same as",
        };
        Some(format!("{relation} {name} ({baseline_score:.2})"))
    };
    let other_baselines = BASELINES.into_iter().filter(|&(key, _)| key != model.run.link.get_method().key);
    let comparisons = other_baselines.filter_map(compare_baseline).collect_vec();
    let comparison_text =
        if comparisons.is_empty() { String::new() } else { format!(", {}", format_series(comparisons)) };
    let mut text = format!(
        "The matching score is {score:.2}{comparison_text}. It would be 1 if every level had a program of its own."
    );
    if model.run.dpca.is_some() {
        text += " dPCA was given the labels, so the score does not measure discovery.";
    }
    text
}
