//! The Scores panel: each latent's score for each factor, and the model's scores beside those of the baselines.

use std::iter;

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::{
    methods::MethodFamily,
    report::{Scores, find_best_latent, is_latent_active},
    settings::find_label,
};

use super::spec::PanelSpec;
use crate::{
    components::{DataTable, Disclosure, IndexSelect, NoteList, TableCell, TableData, TableRow},
    state::{SelectedModel, use_run_state},
};

pub const PANEL: PanelSpec = PanelSpec {
    key: "scores",
    title: "Scores",
    is_dimmed_during_run: true,
    delay_steps: 0,
    is_available: |state| state.selected_model.read().is_some(),
    view: || view! { <ScoresPanel /> }.into_any(),
};

const BASELINE_LABELS: &[(&str, &str)] = &[
    ("pca", "PCA"),
    ("dpca", "dPCA (uses the labels)"),
    ("nmf", "Smoothed NMF"),
    ("untrained", "Untrained network"),
    ("shuffled", "Shuffled labels"),
];
const SCORE_DESCRIPTIONS: [&str; 7] = [
    "Precision: from how far apart pairs of rows lie on this one latent, a classifier guesses which factor they \
     share. An entry is how often it is right when it names that factor.",
    "Higgins: the same classifier's accuracy when it sees all the latents.",
    "η²: the fraction of a latent's variance that lies between a factor's levels.",
    "MIG: how much more the best latent says about a factor than the second best, relative to the factor's entropy.",
    "DCI: how far each latent serves one factor only (disentanglement).",
    "Matching: how well each level, such as a cell type, has an active latent of its own, from 0 (none has) to 1 \
     (all have); it needs at least as many latents as levels to approach 1.",
    "Smoothed NMF: a non-negative matrix factorization of the most variable genes, averaged over each cell and its \
     10 nearest neighbors. It is a strong baseline for Matching.",
];

/// With more latents than this, the panels rank or group them, instead of listing them by index.
pub const MAX_LISTED_LATENT_COUNT: usize = 12;

/// The score in the cells of the latents × factors table.
#[derive(Clone, Copy, PartialEq)]
pub enum LatentMeasure {
    Precision,
    EtaSquared,
}

const MEASURES: [(LatentMeasure, &str); 2] =
    [(LatentMeasure::Precision, "Precision"), (LatentMeasure::EtaSquared, "η²")];

#[component]
fn ScoresPanel() -> impl IntoView {
    let state = use_run_state();
    let measure_index = RwSignal::new(0);
    let get_latent_table = move || {
        let model = state.selected_model.get()?;
        let (summary, (measure, _)) = (model.model_summary(), MEASURES[measure_index.get()]);
        build_latent_table(&summary.scores, &summary.fit.kl, measure)
    };
    let get_baseline_table = move || build_baseline_table(&*state.selected_model.get()?);
    // The dPCA panel displays the notes of a dPCA run.
    let list_notes = move || match state.finished_run.get() {
        Some(run) if run.dpca.is_none() => run.summary.notes.clone(),
        _ => Vec::new(),
    };
    view! {
        <div class="stack scores">
            <div class="row">
                <IndexSelect
                    label="Measure"
                    options=Vec::from(MEASURES.map(|(_, label)| label.to_string()))
                    index=measure_index
                    on_change=move |index| measure_index.set(index)
                />
            </div>
            <DataTable title="Latents × factors" data=get_latent_table />
            <DataTable title="Baseline comparison" data=get_baseline_table />
            <NoteList notes=list_notes />
            <Disclosure title="What the scores mean">
                <NoteList notes=Vec::from(SCORE_DESCRIPTIONS.map(String::from)) />
            </Disclosure>
        </div>
    }
}

/// Returns a table with a row for each latent and a column for each factor. `kl` is empty for a method without KL.
///
/// Precision is undefined with fewer than two factors, so the table then has η² regardless of `measure`.
pub fn build_latent_table(scores: &Scores, kl: &[f64], measure: LatentMeasure) -> Option<TableData> {
    let (factor_scores, chance_note) = if measure == LatentMeasure::EtaSquared || scores.table.is_empty() {
        (&scores.eta2, "η² is 0 for an unrelated latent".into())
    } else {
        (&scores.table, format!("Chance is {:.2}", 1.0 / scores.table.len() as f64))
    };
    let latent_count = factor_scores.values().next()?.len();
    let find_best_index = |latent_scores: &Vec<f64>| {
        find_best_latent(latent_scores, kl).and_then(|(index, score)| (score > 0.0).then_some(index))
    };
    let best_indices = factor_scores.values().map(find_best_index).collect_vec();
    let is_ranked = latent_count > MAX_LISTED_LATENT_COUNT;
    // The best latents come first, and the inactive ones last.
    let get_rank =
        |&index: &usize| is_ranked.then(|| (!best_indices.contains(&Some(index)), !is_latent_active(kl, index)));
    let build_row = |latent_index: usize| {
        let (suffix, class) = if is_latent_active(kl, latent_index) { ("", "") } else { (" (inactive)", "inactive") };
        let mut cells = vec![format!("{}{suffix}", latent_index + 1).into()];
        cells.extend(kl.get(latent_index).map(|kl| format!("{kl:.2}").into()));
        cells.extend(factor_scores.values().zip(&best_indices).map(|(latent_scores, &best_index)| TableCell {
            is_best: best_index == Some(latent_index),
            ..TableCell::from_score(latent_scores.get(latent_index).copied())
        }));
        TableRow { class, cells }
    };
    let mut header = vec!["Latent".into()];
    header.extend((!kl.is_empty()).then(|| "KL".into()));
    header.extend(factor_scores.keys().cloned());
    Some(TableData {
        header,
        rows: (0..latent_count).sorted_by_key(get_rank).map(build_row).collect(),
        caption: format!(
            "As in the paper's Table 1, each factor's best latent is boxed{}. {chance_note}. \
             depth and detected are a row's sum and its number of non-zero values, in ten bins.",
            if is_ranked { " and listed first" } else { "" }
        ),
    })
}

/// Returns a table with a row for `model` and for each baseline, or `None` if no factor is selected.
fn build_baseline_table(model: &SelectedModel) -> Option<TableData> {
    let (run, summary) = (&model.run, model.model_summary());
    let (factors, metric_labels) = (run.plot_sample.selected_factors(), &run.summary.metric_labels);
    if factors.is_empty() {
        return None;
    }
    let factor_names: Vec<_> =
        factors.iter().map(|factor| &factor.name).filter(|name| summary.scores.table.contains_key(*name)).collect();
    let build_row = |label: &str, scores: &Scores, kl: &[f64]| {
        let best_scores = factor_names.iter().map(|name| scores.get_best_score(name, kl));
        let metric_scores = metric_labels.keys().map(|key| scores.get_summary_score(key));
        TableRow::new(iter::once(label.into()).chain(best_scores.chain(metric_scores).map(TableCell::from_score)))
    };

    let method = run.link.get_method();
    // A method replaces the baseline of its name, except that NMF differs from smoothed NMF.
    let replaced_key = if method.family == MethodFamily::Nmf { "" } else { method.key };
    let method_label = find_label(BASELINE_LABELS, replaced_key).unwrap_or(method.label);
    let mut rows = vec![build_row(method_label, &summary.scores, &summary.fit.kl).with_class("own")];
    for (key, scores) in run.summary.references.iter().filter(|(key, _)| *key != replaced_key) {
        rows.push(build_row(find_label(BASELINE_LABELS, key).unwrap_or(key), scores, &[]));
    }
    let mut header = vec!["Representation".into()];
    header.extend(factor_names.iter().map(|name| format!("Best {name}")));
    header.extend(metric_labels.values().cloned());
    let caption = "These scores are optimistic. A model has shown something only where it beats the baselines that \
                   use no labels.";
    Some(TableData { header, rows, caption: caption.into() })
}
