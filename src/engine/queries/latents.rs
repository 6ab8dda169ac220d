//! Queries for what a model's latents encode.

use itertools::izip;
use ndarray::{ArrayView1, Axis};
use unbraid_analysis::{metrics::eta::compute_level_eta2, predict::traversal, programs::find_top_features};
use unbraid_api::{
    factor::Factor,
    queries::{GetModel, GetTraversal},
    views::{ModelView, Traversal},
};
use unbraid_core::{Error, NamedMap, Result, training::Split};
use unbraid_data::PreprocessedData;

use super::handler::QueryHandler;
use crate::{methods::estimator::ModelFit, result::RunResult};

const TRAVERSAL_POSITION_COUNT: usize = 33;
const TRAVERSAL_FEATURE_COUNT: usize = 24;
/// The number of features listed for each direction of a latent.
const TOP_FEATURE_COUNT: usize = 20;

impl RunResult {
    /// Returns the selected factors that are scored, restricted to the scored rows.
    pub(super) fn list_scored_factors(&self) -> Vec<&Factor> {
        let selected_factors = self.stage.data.selected_factors();
        let is_selected =
            |factor: &&Factor| selected_factors.iter().any(|selected_factor| selected_factor.name == factor.name);
        self.stage.evaluator.factors().iter().filter(is_selected).collect()
    }
}

impl QueryHandler<GetModel> for RunResult {
    fn handle_query(&self, GetModel { model_index }: GetModel) -> Result<ModelView> {
        let (fit, data) = (&self.get_model(model_index)?.fit, &self.stage.data);
        let scored_latent = self.stage.evaluator.select_rows(fit.latent.view());
        let level_eta2 = self.list_scored_factors().into_iter().map(|factor| {
            let eta2 = compute_level_eta2(scored_latent.view(), factor);
            let eta2_by_level = izip!(factor.levels.clone(), eta2.outer_iter().map(|level_eta2| level_eta2.to_vec()));
            (factor.name.clone(), eta2_by_level.collect::<NamedMap<_>>())
        });
        let effects = self.get_effects(model_index)?.compute_total_effects();
        Ok(ModelView {
            latent: fit.latent.select(Axis(0), &data.plot_rows),
            level_eta2: level_eta2.collect(),
            top_features: effects.outer_iter().map(|effect| list_top_features(data, effect)).collect(),
        })
    }
}

/// Returns the features that decrease most between the ends of a latent's range, and those that increase most.
fn list_top_features(data: &PreprocessedData, effect: ArrayView1<f32>) -> [Vec<(String, f32)>; 2] {
    [-1.0, 1.0].map(|sign| {
        let columns = find_top_features((&effect * sign).view(), TOP_FEATURE_COUNT);
        columns.into_iter().map(|column| (data.dataset.format_column_name(column), effect[column])).collect()
    })
}

impl QueryHandler<GetTraversal> for RunResult {
    fn handle_query(&self, GetTraversal { model_index, latent_index, group }: GetTraversal) -> Result<Traversal> {
        let (ModelFit { latent, model, .. }, data) = (&self.get_model(model_index)?.fit, &self.stage.data);
        let mut z = model.sample_latents(latent, &select_group_rows(data, group));
        let centroid = z.mean_axis(Axis(0)).ok_or(Error::Canceled)?;
        let start_position = *centroid.get(latent_index).ok_or(Error::Canceled)?;
        let is_image_dataset = data.dataset.image_shape.is_some();
        // The mean of many decoded images is blurred, so only the centroid is decoded.
        if is_image_dataset {
            z = centroid.insert_axis(Axis(0));
        }
        let positions = traversal::compute_positions(latent, &data.fit_rows, latent_index, TRAVERSAL_POSITION_COUNT);
        let decoded_means = data.clip_to_range(traversal::decode_path(&**model, &z, latent_index, &positions));
        if is_image_dataset {
            return Ok(Traversal { positions, start_position, feature_names: vec![], decoded_means });
        }
        let get_change =
            |column: usize| decoded_means[[TRAVERSAL_POSITION_COUNT - 1, column]] - decoded_means[[0, column]];
        let mut columns = traversal::find_top_features(&decoded_means, TRAVERSAL_FEATURE_COUNT);
        columns.sort_by(|&a, &b| get_change(b).total_cmp(&get_change(a)));
        let feature_names = columns.iter().map(|&column| data.dataset.format_column_name(column)).collect();
        Ok(Traversal {
            positions,
            start_position,
            feature_names,
            decoded_means: decoded_means.select(Axis(1), &columns),
        })
    }
}

/// Returns the fit rows and the plotted held-out rows that have the level of `group`.
fn select_group_rows(data: &PreprocessedData, group: Option<[usize; 2]>) -> Vec<usize> {
    let is_member = |&row: &usize| {
        group.is_none_or(|[factor_index, level_index]| {
            data.factors.get(factor_index).is_some_and(|factor| factor.get_level(row) == Some(level_index))
        })
    };
    let held_out_start = data.plot_rows.partition_point(|&row| data.row_splits[row] != Split::HeldOut);
    data.fit_rows.iter().chain(&data.plot_rows[held_out_start..]).copied().filter(is_member).collect()
}
