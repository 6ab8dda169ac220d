//! Estimates the response of every gene in one cell type by weighted least squares, and tests it.
//!
//! A sample's weight is `1 / (v + τ²)`, where `v` is its variance from sampling cells and `τ²` is the variance between
//! replicates that all genes share. The weights only set the samples' relative precision: the test uses each gene's
//! residual variance between samples.

use itertools::{Itertools, izip};

use super::{
    pseudobulk::{GeneObservations, Observation, Pseudobulk},
    replication::Replication,
};
use crate::statistics::{
    fdr::adjust_p_values,
    moderated_t::{Variance, compute_p_value, solve_decreasing},
};

/// `τ²` is estimated from at most this many genes.
const MAX_CALIBRATION_GENE_COUNT: usize = 500;
const REPLICATE_VARIANCE_RANGE: [f64; 2] = [1e-4, 100.0];
/// `τ²` without replicates, so that a small change in an abundant gene does not count as certain. It is a convention,
/// and affects only the rank and the specificity.
const ASSUMED_REPLICATE_VARIANCE: f64 = 0.1 * 0.1;
/// Limits the influence of an outlying gene on `τ²`.
const MAX_CALIBRATION_VARIANCE: f64 = 10.0;
/// Genes are binned by their detection rate, and each bin has its own prior.
const MIN_BIN_GENE_COUNT: usize = 400;
const MAX_BIN_COUNT: usize = 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub response: f32,
    /// Without a test, it is from the sampling of cells and `ASSUMED_REPLICATE_VARIANCE`.
    pub standard_error: f32,
    /// By level: the counts per million, or the mean value.
    pub means: [f32; 2],
    /// NaN without a test, like `fdr`.
    pub p_value: f64,
    pub fdr: f64,
}

/// The response of a gene is the mean of the second group minus that of the first, which is empty for paired samples.
struct GeneModel {
    groups: [Vec<Observation>; 2],
    unit: f64,
    means: [f64; 2],
}

struct GeneFit {
    response: f64,
    /// The variance of `response` at a `residual_variance` of 1.
    unscaled_variance: f64,
    residual_variance: Variance,
}

impl GeneModel {
    /// Returns `None` if missing values leave too few samples.
    fn new(GeneObservations { levels, unit, means }: GeneObservations, replication: Replication) -> Option<Self> {
        let subtract_pair = |(reference, compared): (Observation, Observation)| Observation {
            value: compared.value - reference.value,
            variance: compared.variance + reference.variance,
        };
        let groups = if replication == Replication::Paired {
            let [reference, compared] = levels;
            let pairs = izip!(reference, compared).filter_map(|(reference, compared)| reference.zip(compared));
            [vec![], pairs.map(subtract_pair).collect()]
        } else {
            levels.map(|samples| samples.into_iter().flatten().collect_vec())
        };
        let min_sizes = match replication {
            Replication::Unreplicated => [1, 1],
            Replication::Paired => [0, 2],
            Replication::Unpaired => [2, 2],
        };
        let is_estimable = izip!(&groups, min_sizes).all(|(group, min_size)| group.len() >= min_size);
        is_estimable.then_some(Self { groups, unit, means })
    }

    fn fit(&self, replicate_variance: f64) -> GeneFit {
        let (mut response, mut unscaled_variance, mut sum_of_squares, mut degrees_of_freedom) = (0.0, 0.0, 0.0, 0.0);
        for (group, sign) in izip!(&self.groups, [-1.0, 1.0]).filter(|(group, _)| !group.is_empty()) {
            let samples = group.iter().map(|sample| (sample.value, (sample.variance + replicate_variance).recip()));
            let total_weight: f64 = samples.clone().map(|(_, weight)| weight).sum();
            let mean = samples.clone().map(|(value, weight)| value * weight).sum::<f64>() / total_weight;
            response += sign * mean;
            unscaled_variance += total_weight.recip();
            sum_of_squares += samples.map(|(value, weight)| weight * (value - mean).powi(2)).sum::<f64>();
            degrees_of_freedom += (group.len() - 1) as f64;
        }
        let residual_variance = Variance { value: sum_of_squares / degrees_of_freedom, degrees_of_freedom };
        GeneFit { response, unscaled_variance, residual_variance }
    }
}

/// Returns one entry for each gene, which is `None` if its expression is too low.
pub fn estimate_responses(pseudobulk: &Pseudobulk, replication: Replication) -> Vec<Option<Estimate>> {
    // A model has an entry for each sample, so models are rebuilt on demand instead of being stored for all genes.
    let build_model = |gene: usize| GeneModel::new(pseudobulk.observe_gene(gene)?, replication);
    let mut genes = (0..pseudobulk.gene_count()).filter(|&gene| build_model(gene).is_some()).collect_vec();
    let mut estimates = vec![None; pseudobulk.gene_count()];
    if genes.is_empty() {
        return estimates;
    }
    let is_tested = replication != Replication::Unreplicated;
    let calibration_genes = genes.iter().copied().step_by(genes.len().div_ceil(MAX_CALIBRATION_GENE_COUNT));
    let replicate_variance = if is_tested {
        estimate_replicate_variance(&calibration_genes.filter_map(build_model).collect_vec())
    } else {
        ASSUMED_REPLICATE_VARIANCE
    };

    // Rates are not negative, so their bits have the same order.
    genes.sort_by_cached_key(|&gene| pseudobulk.compute_detection_rate(gene).to_bits());
    let bin_count = (genes.len() / MIN_BIN_GENE_COUNT).clamp(1, MAX_BIN_COUNT);
    for bin_genes in genes.chunks(genes.len().div_ceil(bin_count)) {
        let fits = (bin_genes.iter())
            .filter_map(|&gene| {
                build_model(gene).map(|model| (gene, model.fit(replicate_variance), model.unit, model.means))
            })
            .collect_vec();
        let prior = is_tested
            .then(|| Variance::fit_prior(&fits.iter().map(|(_, fit, ..)| fit.residual_variance).collect_vec()));
        for (gene, fit, unit, means) in fits {
            let posterior = prior.map(|prior| fit.residual_variance.moderate(prior));
            let standard_error = (fit.unscaled_variance * posterior.map_or(1.0, |variance| variance.value)).sqrt();
            let t_statistic = fit.response / standard_error;
            estimates[gene] = Some(Estimate {
                response: (fit.response * unit) as f32,
                standard_error: (standard_error * unit) as f32,
                means: means.map(|mean| mean as f32),
                p_value: posterior
                    .map_or(f64::NAN, |variance| compute_p_value(t_statistic, variance.degrees_of_freedom)),
                fdr: f64::NAN,
            });
        }
    }
    let p_values = estimates.iter().flatten().map(|estimate| estimate.p_value).collect_vec();
    izip!(estimates.iter_mut().flatten(), adjust_p_values(&p_values)).for_each(|(estimate, fdr)| estimate.fdr = fdr);
    estimates
}

/// Returns the `τ²` at which the mean residual variance of `models` is 1 (Paule and Mandel 1982).
fn estimate_replicate_variance(models: &[GeneModel]) -> f64 {
    solve_decreasing(REPLICATE_VARIANCE_RANGE, models.len() as f64, |replicate_variance| {
        let variances = models.iter().map(|model| model.fit(replicate_variance).residual_variance.value);
        variances.map(|variance| variance.min(MAX_CALIBRATION_VARIANCE)).sum()
    })
}
