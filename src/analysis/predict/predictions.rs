//! The predictions of all methods for one task.

use std::{borrow::Cow, collections::BTreeMap, rc::Rc};

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};
use unbraid_api::{
    cross_validation::CEILING_METHOD,
    report::{PredictionMetrics, PredictionSummary, find_best_latent, is_latent_active},
    views::TraversalPath,
};
use unbraid_core::NamedMap;
use unbraid_data::PreprocessedData;

use super::{
    accuracy::{compute_prediction_metrics, compute_variance_r2, measure_cells},
    cells::CellGenerator,
    energy_distance::ObservedSample,
    ensemble::Ensemble,
    group::{MeanVector, RowGroup, compute_squared_distance},
    latent_path::{ClosestPoint, evaluate_path},
    latent_shift::predict_latent_shift,
    model_candidate::predict_model_candidate,
    shift::{ShiftEstimator, ShiftMethod},
    task::PredictionTask,
};
use crate::{linear::Conditions, metrics::eta::compute_factor_eta2, model::Model};

const RECOMMENDED_METHOD: &str = "recommended";
const NO_ACTIVE_LATENT_REASON: &str = "no latent is active";
const SHIFT_BASELINES: [(&str, ShiftMethod); 3] = [
    ("mean-shift", ShiftMethod::Mean),
    ("nearest-shift", ShiftMethod::Nearest),
    ("weighted-shift", ShiftMethod::Weighted),
];

/// One method's prediction.
pub struct PredictedMeans {
    pub feature_means: Array1<f32>,
    /// The variance of each feature over the predicted cells.
    pub feature_variances: Array1<f32>,
    /// For `split-half`, the means of the other half of the target's rows, which replace the target's in its metrics.
    pub other_half_means: Option<Array1<f32>>,
    /// For `split-half`, the variances of that half.
    pub other_half_variances: Option<Array1<f32>>,
    pub summary: PredictionSummary,
}

/// The model's part in `recommended`.
#[derive(Clone, Copy, Debug)]
pub struct ModelContribution {
    /// Between 0 and 1.
    pub weight: f64,
    /// The metrics of `recommended` without the model.
    pub baseline_metrics: Option<PredictionMetrics>,
}

#[derive(Clone, Default)]
pub struct PredictionSet {
    pub methods: NamedMap<Rc<PredictedMeans>>,
    /// The path of each active latent, by latent index, if an entire level is held out.
    pub traversal_paths: BTreeMap<usize, TraversalPath>,
    /// The active latent with the highest η² for the first changed factor that varies among the fit rows.
    pub factor_latent: Option<usize>,
    /// The active latent whose path comes closest to the target.
    pub closest_latent: Option<usize>,
    /// `None` if there is no `recommended` method, or no model.
    pub model_contribution: Option<ModelContribution>,
    /// `None` with fewer than 2 reference pairs.
    pub(super) ensemble: Option<Rc<Ensemble>>,
    /// Whether the model has no active latent.
    pub(super) is_model_collapsed: bool,
    /// The names of the changed factors if none of them varies among the fit rows, and empty otherwise.
    pub(super) constant_factor_names: Vec<String>,
}

impl PredictionSet {
    /// Returns the predictions of the methods that require no model. `conditions` enables the `dpca` method.
    pub fn from_baselines(task: &PredictionTask, data: &PreprocessedData, conditions: Option<&Conditions>) -> Self {
        let mut predictions = Self::default();
        let mut add_baseline = |name: &str, feature_means, uses_target, selection| {
            predictions.add_method(task, data, name, feature_means, uses_target, selection);
        };
        add_baseline("no-change", task.source.feature_means.clone(), false, None);
        if !task.reference_pairs.is_empty() {
            let estimator = ShiftEstimator::new(&task.source, &task.reference_pairs, 0..task.reference_pairs.len());
            let nearest_name = &estimator.get_nearest_pair().source.name;
            for (name, method) in SHIFT_BASELINES {
                let selection = (method == ShiftMethod::Nearest).then(|| nearest_name.clone());
                add_baseline(name, estimator.predict_means(method, data), false, selection);
            }
            if let Some(feature_means) = conditions.and_then(|conditions| average_target_conditions(task, conditions)) {
                add_baseline("dpca", feature_means, false, None);
            }
            let ensemble = Ensemble::new(task, &estimator, data);
            let (feature_means, selection) = match &ensemble {
                Some(ensemble) => (ensemble.feature_means.clone(), ensemble.describe_weights(0.0)),
                None => (
                    estimator.predict_means(ShiftMethod::Mean, data),
                    format!("the shift of {nearest_name}, the only other type that was seen on both sides"),
                ),
            };
            add_baseline(RECOMMENDED_METHOD, feature_means, false, Some(selection));
            predictions.ensemble = ensemble.map(Rc::new);
        } else if task.is_target_measured() {
            // Summing in row order gives exactly the source's means if the source has all fit rows.
            let [overall_means, _] = data.compute_moments(&data.fit_rows.iter().copied().sorted().collect_vec());
            add_baseline("overall-mean", overall_means, false, None);
            let nearest_group = find_nearest_group(task, data);
            add_baseline("nearest-seen", nearest_group.feature_means, true, Some(nearest_group.name));
        }
        if task.target.rows.len() > 1 {
            predictions.methods.insert(CEILING_METHOD.into(), Rc::new(predict_split_half(task, data)));
        }
        predictions
    }

    /// Returns these predictions together with those of `model`. `latents` holds the latents of all rows of `data`, and
    /// `kl` holds the mean KL divergence of each latent.
    #[must_use]
    pub fn with_model(
        &self,
        task: &PredictionTask,
        data: &PreprocessedData,
        model: &dyn Model,
        latents: &Array2<f32>,
        kl: &[f64],
    ) -> Self {
        let mut predictions = self.clone();
        predictions.is_model_collapsed = !(0..latents.ncols()).any(|latent| is_latent_active(kl, latent));
        if !task.reference_pairs.is_empty() {
            let (feature_means, selection) = if predictions.is_model_collapsed {
                (task.source.feature_means.clone(), Some(NO_ACTIVE_LATENT_REASON.into()))
            } else {
                (predict_latent_shift(task, model, latents), None)
            };
            predictions.add_method(task, data, "latent-shift", feature_means, false, selection);
            predictions.add_model_candidate(task, data, model, latents);
        } else if task.is_target_measured() {
            predictions.add_traversals(task, data, model, latents, kl);
        }
        predictions
    }

    /// Blends the candidate of `model` into `recommended`, if cross-validation gives it a weight.
    fn add_model_candidate(
        &mut self,
        task: &PredictionTask,
        data: &PreprocessedData,
        model: &dyn Model,
        latents: &Array2<f32>,
    ) {
        let (baseline_metrics, mut weight) = (self.methods[RECOMMENDED_METHOD].summary.metrics, 0.0);
        if let Some(ensemble) = self.ensemble.clone()
            && ensemble.can_validate_model()
            && !self.is_model_collapsed
        {
            let candidate = predict_model_candidate(task, data, &ensemble, model, latents);
            weight = ensemble.fit_model_weight(&candidate);
            if weight > 0.0 {
                let feature_means = candidate.feature_means * weight + &ensemble.feature_means * (1.0 - weight);
                let selection = Some(ensemble.describe_weights(weight));
                self.add_method(task, data, RECOMMENDED_METHOD, feature_means, false, selection);
            }
        }
        self.model_contribution = Some(ModelContribution { weight, baseline_metrics });
    }

    /// Traverses each active latent, and adds the closest points of `factor_latent` and `closest_latent`.
    fn add_traversals(
        &mut self,
        task: &PredictionTask,
        data: &PreprocessedData,
        model: &dyn Model,
        latents: &Array2<f32>,
        kl: &[f64],
    ) {
        let mut closest_points = BTreeMap::new();
        for latent in (0..latents.ncols()).filter(|&latent| is_latent_active(kl, latent)) {
            let (path, closest_point) = evaluate_path(task, data, model, latents, latent);
            self.traversal_paths.insert(latent, path);
            closest_points.insert(latent, closest_point);
        }
        self.closest_latent = (closest_points.iter())
            .min_by(|(_, left), (_, right)| left.squared_distance.total_cmp(&right.squared_distance))
            .map(|(&latent, _)| latent);

        let mut fit_factors = task.changed_factors.iter().map(|factor| factor.select_rows(&data.fit_rows));
        if let Some(factor) = fit_factors.find(|factor| factor.count_rows_by_level().len() > 1) {
            let eta2 = compute_factor_eta2(latents.select(Axis(0), &data.fit_rows).view(), &factor);
            self.factor_latent = find_best_latent(&eta2, kl).map(|(latent, _)| latent);
        } else {
            self.constant_factor_names = task.changed_factors.iter().map(|factor| factor.name.clone()).collect();
        }

        for (name, latent) in [("traversal", self.factor_latent), ("traversal-best", self.closest_latent)] {
            let source_means = &task.source.feature_means;
            let (feature_means, selection) = match latent {
                Some(latent) => {
                    let ClosestPoint { position, feature_means, .. } = &closest_points[&latent];
                    (feature_means, format!("latent {} at {position:.2}", latent + 1))
                }
                None if self.is_model_collapsed => (source_means, NO_ACTIVE_LATENT_REASON.into()),
                None => (source_means, "the factor has no latent, since it has one fitted level".into()),
            };
            self.add_method(task, data, name, feature_means.clone(), true, Some(selection));
        }
    }

    /// Clips `feature_means` to the range of `data`, generates their cells, and scores both if the target was measured.
    /// The prediction replaces the method `name`, or is appended so that `CEILING_METHOD` remains last.
    fn add_method(
        &mut self,
        task: &PredictionTask,
        data: &PreprocessedData,
        name: &str,
        feature_means: MeanVector,
        uses_target: bool,
        selection: Option<String>,
    ) {
        let exact_means = data.clip_to_range(feature_means);
        let feature_means = exact_means.mapv(|mean| mean as f32);
        let equal_prediction = (self.methods.values())
            .find(|method| method.other_half_means.is_none() && method.feature_means == feature_means);
        let (feature_variances, energy_distance) = match equal_prediction {
            Some(method) => {
                (method.feature_variances.clone(), method.summary.metrics.and_then(|metrics| metrics.energy_distance))
            }
            None => measure_cells(&task.cell_generator, &feature_means, task.target_sample.as_ref()),
        };
        let metrics = (task.is_target_measured())
            .then(|| score_prediction(task, &task.target, &exact_means, &feature_variances, energy_distance));
        let prediction = Rc::new(PredictedMeans {
            feature_means,
            feature_variances,
            other_half_means: None,
            other_half_variances: None,
            summary: PredictionSummary { metrics, uses_target, selection },
        });
        let index = (self.methods.get_index_of(name))
            .or(self.methods.get_index_of(CEILING_METHOD))
            .unwrap_or(self.methods.len());
        self.methods.shift_insert(index, name.into(), prediction);
    }

    /// Returns `requested_method` if it exists, and the default method otherwise.
    pub fn resolve_method(&self, requested_method: Option<String>) -> String {
        (requested_method.filter(|method| self.methods.contains_key(method)))
            .unwrap_or_else(|| self.get_default_method().into())
    }

    /// Returns the name of the method that figures and exports use unless another is requested.
    pub fn get_default_method(&self) -> &'static str {
        [RECOMMENDED_METHOD, "traversal-best"]
            .into_iter()
            .find(|name| self.methods.contains_key(*name))
            .unwrap_or("no-change")
    }
}

impl PredictedMeans {
    /// Returns the generator of this prediction's cells, and the measured rows that they are scored against.
    pub fn get_cell_generator<'a>(
        &self,
        task: &'a PredictionTask,
        data: &PreprocessedData,
    ) -> (Cow<'a, CellGenerator>, &'a [usize]) {
        if self.other_half_means.is_none() {
            return (Cow::Borrowed(&task.cell_generator), &task.target.rows);
        }
        let (first_rows, second_rows) = split_target_rows(task);
        (Cow::Owned(CellGenerator::new(data, first_rows, None)), second_rows)
    }
}

/// Scores a prediction against `observed`. The metrics of the distribution require 2 cells on each side, as
/// `energy_distance` does.
fn score_prediction(
    task: &PredictionTask,
    observed: &RowGroup,
    feature_means: &MeanVector,
    feature_variances: &Array1<f32>,
    energy_distance: Option<f64>,
) -> PredictionMetrics {
    PredictionMetrics {
        r2_variance: energy_distance.map(|_| compute_variance_r2(feature_variances, &observed.feature_variances)),
        energy_distance,
        ..compute_prediction_metrics(
            feature_means,
            &task.source.feature_means,
            &observed.feature_means,
            &task.deg_indices,
        )
    }
}

/// Returns the neighbor group whose means are nearest to the target's.
fn find_nearest_group(task: &PredictionTask, data: &PreprocessedData) -> RowGroup {
    let (_, nearest_group) = task
        .neighbor_groups
        .iter()
        .map(|(name, rows)| RowGroup::new(data, name.clone(), rows.clone()))
        .map(|group| (compute_squared_distance(&group.feature_means, &task.target.feature_means), group))
        .min_by(|(left_distance, _), (right_distance, _)| left_distance.total_cmp(right_distance))
        .expect("neighbor_groups contains the source");
    nearest_group
}

fn split_target_rows(task: &PredictionTask) -> (&[usize], &[usize]) {
    task.target.rows.split_at(task.target.rows.len() / 2)
}

/// Predicts the second half of the target's rows by the first half. The halves are disjoint, so their sampling errors
/// are independent.
fn predict_split_half(task: &PredictionTask, data: &PreprocessedData) -> PredictedMeans {
    let (first_rows, second_rows) = split_target_rows(task);
    let [first_means, _] = data.compute_moments(first_rows);
    let second_half = RowGroup::new(data, task.target.name.clone(), second_rows.to_vec());
    let round_values = |values: &Array1<f64>| values.mapv(|value| value as f32);
    let feature_means = round_values(&first_means);
    let observed_sample = ObservedSample::new(&data.dataset.matrix, second_rows);
    let (feature_variances, energy_distance) =
        measure_cells(&CellGenerator::new(data, first_rows, None), &feature_means, observed_sample.as_ref());
    let metrics = score_prediction(task, &second_half, &first_means, &feature_variances, energy_distance);
    PredictedMeans {
        feature_means,
        feature_variances,
        other_half_means: Some(round_values(&second_half.feature_means)),
        other_half_variances: Some(round_values(&second_half.feature_variances)),
        summary: PredictionSummary { metrics: Some(metrics), uses_target: true, selection: None },
    }
}

/// Returns the average of dPCA's imputed means over the conditions that match the target, or `None` if none matches.
fn average_target_conditions(task: &PredictionTask, conditions: &Conditions) -> Option<MeanVector> {
    let is_target = |&condition: &usize| {
        conditions.factors.iter().zip(conditions.get_level_names(condition)).all(|(factor, level)| {
            task.target_levels.iter().all(|(name, target_level)| *name != factor.name || *target_level == level)
        })
    };
    let target_conditions = (0..conditions.design.condition_count()).filter(is_target).collect_vec();
    let condition_means = target_conditions.iter().map(|&condition| conditions.get_condition_mean(condition));
    Some(condition_means.reduce(|sum, mean| sum + mean)? / target_conditions.len() as f64)
}
