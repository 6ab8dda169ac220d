//! What the additive VAE trains on, and the layer that maps its programs to the features.

use std::{iter, rc::Rc};

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis, s};
use unbraid_analysis::{
    covariates::remove_covariates,
    linear::{Pca, elastic_net::fit_elastic_net},
    neighbors::find_approximate_neighbors,
};
use unbraid_api::{factor::Factor, report::is_latent_active};
use unbraid_core::{Result, text::pluralize, training::Split};
use unbraid_data::PreprocessedData;
use unbraid_nn::vae::{Architecture, ProgramSettings, TrainOutput};

use super::{
    input_transform::InputTransform,
    model::{FEATURE_WEIGHTS_NAME, VaeModel},
};

/// A row's target is mostly the mean of this many other rows, so that the latents hold what similar rows share.
pub const NEIGHBOR_COUNT: usize = 10;
/// The weight of the row itself, which preserves a program that too few of its neighbors have.
pub const OWN_WEIGHT: f32 = 0.2;
/// The neighbors of a row are at most this fraction of the rows.
const MAX_NEIGHBOR_FRACTION: f64 = 0.05;
/// Each component is divided by this power of its variance, so that weak programs are not neglected.
const WHITENING_EXPONENT: f64 = 1.0 / 6.0;
/// Each target is divided by this power of its length, so that programs encode its direction more than its distance.
const LENGTH_EXPONENT: f32 = 0.75;
/// A row is sampled in proportion to this power of its leverage, so that a rare cell type gets a program.
const LEVERAGE_EXPONENT: f64 = 0.75;
/// The mean number of copies of a row in `ProgramSettings::weighted_rows`.
const MEAN_COPY_COUNT: f64 = 8.0;
/// The total variances of the inputs and of the targets, which make β and γ independent of the data's units.
const INPUT_VARIANCE: f64 = 40.0;
const TARGET_VARIANCE: f32 = 120.0;
/// The sparsity penalty covers this many features, those with the largest weights on the components.
const PENALIZED_FEATURE_COUNT: usize = 128;

/// The leading principal components, weighted by their signal.
pub struct ProgramSpace<'a> {
    data: &'a PreprocessedData,
    pca: &'a Pca,
    /// By component: the square root of the fraction of its variance that is signal.
    signal_weights: Array1<f32>,
    /// By component: its factor in the network's inputs.
    pub input_weights: Array1<f32>,
}

impl<'a> ProgramSpace<'a> {
    pub fn new(data: &'a PreprocessedData, pca: &'a Pca, max_component_count: usize) -> Self {
        let signal_fractions = pca.estimate_signal_fractions(data);
        let signal_count = signal_fractions.iter().rposition(|&fraction| fraction > 0.0).unwrap_or_default() + 1;
        let leading = s![..signal_count.min(max_component_count)];
        let (signal_weights, variances) = (signal_fractions.slice(leading).sqrt(), pca.variances.slice(leading));
        let weights = &signal_weights / variances.powf(WHITENING_EXPONENT);
        let total_variance = weights.pow2().dot(&variances);
        let scale = if total_variance > 0.0 { (INPUT_VARIANCE / total_variance).sqrt() } else { 0.0 };
        let [signal_weights, input_weights] =
            [signal_weights, weights * scale].map(|weights| weights.mapv(|weight| weight as f32));
        Self { data, pca, signal_weights, input_weights }
    }

    fn count_signal_components(&self) -> usize {
        self.signal_weights.iter().filter(|&&weight| weight > 0.0).count()
    }

    /// Returns a note if no component has signal.
    pub fn describe_missing_signal(&self) -> Option<String> {
        (self.count_signal_components() == 0).then(|| {
            "No principal component has more variance than noise and sequencing depth would give it, so there are no \
             programs to find."
                .into()
        })
    }

    pub fn describe_inputs(&self) -> Vec<String> {
        let sentence = format!(
            "The network's input was the {} above the Marchenko–Pastur edge of the noise, weighted by their signal \
             and partly whitened.",
            pluralize(self.count_signal_components(), "principal component")
        );
        vec![self.pca.describe_fit(self.data), sentence]
    }

    /// Returns the target of each fit row, and the other settings of training. No held-out row is a neighbor.
    pub fn compute_targets(&self, covariates: &[Factor]) -> (Array2<f32>, ProgramSettings) {
        let scores = self.pca.scores.slice(s![.., ..self.signal_weights.len()]).select(Axis(0), &self.data.fit_rows);
        let smoothed_scores = self.average_neighbors(&remove_covariates(scores.view(), covariates));
        let mut targets = divide_by_length(&smoothed_scores * &self.input_weights, LENGTH_EXPONENT);
        targets *= compute_scale(targets.pow2().sum() / targets.nrows() as f32);
        let feature_axes = self.select_feature_axes(&targets);
        (targets, ProgramSettings { weighted_rows: self.weight_rows(&smoothed_scores), feature_axes })
    }

    /// Returns the weighted mean of each row and its nearest other rows, by the cosine distance of the network's
    /// inputs.
    fn average_neighbors(&self, scores: &Array2<f32>) -> Array2<f32> {
        if self.count_signal_components() == 0 {
            return scores.clone();
        }
        // In one or two dimensions, the cosine would discard too much of a position.
        let exponent = if self.count_signal_components() > 2 { 1.0 } else { 0.0 };
        let points = divide_by_length(scores * &self.input_weights, exponent);
        let neighbor_count = NEIGHBOR_COUNT.min((MAX_NEIGHBOR_FRACTION * scores.nrows() as f64).ceil() as usize);
        let neighbors = find_approximate_neighbors(points.view(), points.view(), neighbor_count + 1);
        let mut means = scores * OWN_WEIGHT;
        for (row, (mut mean, row_neighbors)) in izip!(means.outer_iter_mut(), neighbors.outer_iter()).enumerate() {
            for &neighbor in row_neighbors.iter().filter(|&&neighbor| neighbor != row).take(neighbor_count) {
                mean.scaled_add((1.0 - OWN_WEIGHT) / neighbor_count as f32, &scores.row(neighbor));
            }
        }
        means
    }

    /// Returns each training row at least once, and more often the more atypical its neighborhood is.
    fn weight_rows(&self, smoothed_scores: &Array2<f32>) -> Vec<usize> {
        let precisions =
            self.signal_weights.mapv(f64::from).pow2() / self.pca.variances.slice(s![..self.signal_weights.len()]);
        let weights = smoothed_scores.mapv(f64::from).pow2().dot(&precisions).powf(LEVERAGE_EXPONENT);
        let copy_counts = &weights * (MEAN_COPY_COUNT * weights.len() as f64 / weights.sum());
        izip!(&self.data.fit_rows, copy_counts)
            .filter(|&(&row, _)| self.data.row_splits[row] == Split::Train)
            .flat_map(|(&row, copy_count)| iter::repeat_n(row, (copy_count.round() as usize).max(1)))
            .collect()
    }

    /// Returns the map from the targets to the penalized features, scaled to keep the total variance of `targets`.
    fn select_feature_axes(&self, targets: &Array2<f32>) -> Array2<f32> {
        let component_count = self.signal_weights.len();
        let (axes, variances) = (
            self.pca.projection.to_features.slice(s![..component_count, ..]),
            self.pca.variances.slice(s![..component_count]),
        );
        let importances =
            (self.signal_weights.pow2() * variances.mapv(|variance| variance.sqrt() as f32)).dot(&axes.pow2());
        let features = (0..axes.ncols())
            .k_largest_by(PENALIZED_FEATURE_COUNT, |&left, &right| importances[left].total_cmp(&importances[right]))
            .collect_vec();
        let unwhitening = variances.mapv(|variance| (variance / variances[0]).powf(WHITENING_EXPONENT) as f32);
        let feature_axes = axes.select(Axis(1), &features) * unwhitening.insert_axis(Axis(1));
        let target_variances = targets.pow2().sum_axis(Axis(0)) / targets.nrows() as f32;
        &feature_axes * compute_scale(target_variances.dot(&feature_axes.pow2()).sum())
    }
}

/// Returns the factor that changes `total_variance` to `TARGET_VARIANCE`, or 0 if there is no variance.
fn compute_scale(total_variance: f32) -> f32 {
    if total_variance > 0.0 { (TARGET_VARIANCE / total_variance).sqrt() } else { 0.0 }
}

/// Divides each nonzero row of `points` by its length to the power of `exponent`.
fn divide_by_length(mut points: Array2<f32>, exponent: f32) -> Array2<f32> {
    for mut point in points.outer_iter_mut() {
        let length = point.dot(&point).sqrt();
        point /= if length > 0.0 { length.powf(exponent) } else { 1.0 };
    }
    points
}

/// Fixes each inactive latent of `output` at 0, and fits the layer from the decoder's units to the features of `data`.
pub fn fit_feature_layer(
    output: &mut TrainOutput,
    architecture: Architecture,
    transform: Rc<InputTransform>,
    data: &PreprocessedData,
    covariates: &[Factor],
) -> Result<()> {
    for latent_index in (0..architecture.latent_count).filter(|&index| !is_latent_active(&output.summary.kl, index)) {
        output.weights["encoder.posterior.weights"].column_mut(latent_index).fill(0.0);
        output.latent.column_mut(latent_index).fill(0.0);
    }
    let model = VaeModel::new(architecture, output.weights.clone(), transform)?;
    let activations = model.decode_hidden(output.latent.select(Axis(0), &data.fit_rows).view());
    let weights = fit_elastic_net(activations.view(), &data.dataset.matrix, &data.fit_rows, covariates);
    output.weights.insert(FEATURE_WEIGHTS_NAME.into(), weights);
    Ok(())
}
