//! The forms in which applied rows leave the engine. The JSON keys and the CSV header are public: see `docs/links.md`.

use std::iter::once;

use itertools::{Itertools, chain, izip};
use ndarray::{Array2, Axis};
use serde::Serialize;
use unbraid_api::{
    apply::{AppliedSample, AppliedView, LevelCount},
    csv::write_csv,
    factor::Factor,
};
use unbraid_data::PreprocessedData;

use super::AppliedRows;

#[derive(Serialize)]
struct AppliedReport<'a> {
    row_names: &'a [String],
    latent: Vec<Vec<f32>>,
    reconstruction_error: &'a [f32],
    flagged: &'a [bool],
    missing_features: &'a [String],
    notes: &'a [String],
}

impl AppliedRows {
    /// Returns the result of `unbraid.apply`.
    pub fn to_json(&self) -> Vec<u8> {
        let report = AppliedReport {
            row_names: &self.dataset.row_names,
            latent: self.latent.outer_iter().map(|values| values.to_vec()).collect(),
            reconstruction_error: &self.reconstruction_errors,
            flagged: &self.is_flagged,
            missing_features: &self.missing_feature_names,
            notes: &self.notes,
        };
        serde_json::to_vec(&report).expect("the report has only string keys")
    }

    /// Writes a line for each row, with its labels, its error, 1 if it is flagged, and its latents.
    pub fn to_csv(&self) -> Vec<u8> {
        let ([row_noun, _], factors) = (self.dataset.get_axis_nouns(), self.list_default_factors());
        let header = chain!(
            [row_noun.into()],
            factors.iter().map(|factor| factor.name.clone()),
            ["reconstruction_error".into(), "flagged".into()],
            (1..=self.latent.ncols()).map(|latent_number| format!("latent {latent_number}")),
        );
        let records = izip!(0.., &self.dataset.row_names, self.latent.outer_iter()).map(|(row, name, values)| {
            let labels = factors.iter().map(|factor| factor.get_label(row).unwrap_or_default().into());
            let error_fields =
                [self.reconstruction_errors[row].to_string(), u8::from(self.is_flagged[row]).to_string()];
            chain!([name.clone()], labels, error_fields, values.iter().map(f32::to_string)).collect()
        });
        write_csv(once(header.collect_vec()).chain(records))
    }

    /// `embedding` has a point for each of `plot_rows`. `data` is the training data.
    pub(super) fn to_view(&self, data: &PreprocessedData, plot_rows: &[usize], embedding: Array2<f32>) -> AppliedView {
        let default_factors = self.list_default_factors();
        let is_run_factor = |column: &&Factor| data.selected_factors().iter().any(|factor| factor.name == column.name);
        let factors = chain(default_factors.iter().copied(), self.dataset.columns.iter().filter(is_run_factor));
        AppliedView {
            title: self.dataset.title.clone(),
            row_count: self.is_flagged.len(),
            flagged_count: self.is_flagged.iter().filter(|&&is_flagged| is_flagged).count(),
            model_feature_count: data.feature_indices.len(),
            missing_feature_count: self.missing_feature_names.len(),
            level_counts: default_factors
                .iter()
                .map(|factor| (factor.name.clone(), self.count_levels(factor)))
                .collect(),
            notes: self.notes.clone(),
            sample: AppliedSample {
                row_names: plot_rows.iter().map(|&row| self.dataset.row_names[row].clone()).collect(),
                latent: self.latent.select(Axis(0), plot_rows),
                embedding,
                is_flagged: plot_rows.iter().map(|&row| self.is_flagged[row]).collect(),
                factors: factors.unique_by(|factor| &factor.name).map(|factor| factor.select_rows(plot_rows)).collect(),
            },
        }
    }

    fn list_default_factors(&self) -> Vec<&Factor> {
        let find_column = |name: &String| self.dataset.columns.iter().find(|column| column.name == *name);
        self.dataset.default_factor_names.iter().filter_map(find_column).collect()
    }

    /// Omits the levels without rows.
    fn count_levels(&self, factor: &Factor) -> Vec<LevelCount> {
        let levels = izip!(&factor.levels, factor.group_rows_by_level()).filter(|(_, rows)| !rows.is_empty());
        let count_rows = |(level, rows): (&String, Vec<usize>)| LevelCount {
            level: level.clone(),
            row_count: rows.len(),
            flagged_count: rows.iter().filter(|&&row| self.is_flagged[row]).count(),
        };
        levels.map(count_rows).collect()
    }
}
