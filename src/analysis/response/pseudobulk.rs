//! Sums cells into pseudobulk samples, and estimates the variance that sampling cells gives each sum.
//!
//! A sample's expression of a gene is the sum of its values divided by its *exposure*. The exposure of a cell is its
//! library size for counts, and 1 for other values. A cell in which the gene is missing contributes to neither.

use std::f64::consts::LN_2;

use itertools::{Itertools, izip};
use unbraid_api::config::ValueScale;
use unbraid_data::{Dataset, PreprocessedData, are_counts};
use unbraid_math::csr_matrix::CsrMatrix;

/// Added to each summed count before the logarithm, which removes the first-order bias for Poisson counts.
pub const PRIOR_COUNT: f64 = 0.5;
/// A gene is omitted unless it is expected in this many cells of the median sample of the level with smaller samples.
pub const MIN_DETECTED_CELL_COUNT: f64 = 3.0;
/// A sample's composition factor is estimated from the genes with at least this expected count, if there are enough.
const MIN_NORMALIZATION_COUNT: f64 = 10.0;
const MIN_NORMALIZATION_GENE_COUNT: usize = 20;
/// A second pass omits the genes that respond by more than this after the first, which bias the median.
const MAX_NORMALIZATION_FOLD_CHANGE: f64 = 2.0;
/// A residual sum of squares below this fraction of the raw one is rounding error.
const RESIDUAL_TOLERANCE: f64 = 1e-10;

/// The values of all genes as they were read, for each row of a run.
pub struct Measurements {
    matrix: CsrMatrix,
    pub(super) value_scale: ValueScale,
    /// The value of one molecule. It is 1 unless the counts were normalized.
    count_unit: f64,
    is_missing_zero: bool,
}

impl Measurements {
    /// `count_unit` is estimated from `fit_rows`. NaN is a missing value.
    pub fn new(matrix: CsrMatrix, value_scale: ValueScale, fit_rows: &[usize]) -> Self {
        let fit_values = fit_rows.iter().map(|&row| matrix.get_row_values(row));
        let mut count_unit = 1.0;
        if value_scale == ValueScale::Counts && !fit_values.clone().all(are_counts) {
            let find_smallest = |values: &[f32]| values.iter().copied().filter(|&value| value > 0.0).reduce(f32::min);
            count_unit = compute_median(fit_values.filter_map(find_smallest).map(f64::from).collect()).unwrap_or(1.0);
        }
        Self { matrix, value_scale, count_unit, is_missing_zero: false }
    }

    /// `data` was preprocessed from `loaded_dataset`, and may have fewer rows and genes.
    pub fn from_run(loaded_dataset: &Dataset, data: &PreprocessedData, value_scale: ValueScale) -> Self {
        let loaded_rows = loaded_dataset.source.invert_file_rows(loaded_dataset.matrix.row_count());
        let (file_rows, _) = data.dataset.source.get_file_rows(data.row_splits.len());
        let rows = file_rows.into_iter().filter_map(|file_row| loaded_rows[file_row]).collect_vec();
        Self {
            is_missing_zero: value_scale == ValueScale::Counts && data.measured_matrix.is_none(),
            ..Self::new(loaded_dataset.matrix.select_rows(&rows), value_scale, &data.fit_rows)
        }
    }

    pub(super) fn gene_count(&self) -> usize {
        self.matrix.column_count()
    }

    fn sum_rows(&self, rows: &[usize]) -> Vec<CellSums> {
        let mut gene_sums = vec![CellSums::default(); self.gene_count()];
        let mut total_exposure = [0.0; 3];
        let unit_scale = self.count_unit.recip();
        for &row in rows {
            let exposure =
                if self.value_scale == ValueScale::Counts { self.matrix.sum_row(row) * unit_scale } else { 1.0 };
            let exposure_powers = [1.0, exposure, exposure * exposure];
            izip!(&mut total_exposure, exposure_powers).for_each(|(total, power)| *total += power);
            for (gene, value) in self.matrix.iter_row(row) {
                let (sums, value) = (&mut gene_sums[gene], f64::from(value) * unit_scale);
                if !value.is_nan() {
                    sums.values += value;
                    sums.squares += value * value;
                    sums.products += value * exposure;
                    sums.detected_count += f64::from(value != 0.0);
                } else if !self.is_missing_zero {
                    izip!(&mut sums.exposure_powers, exposure_powers).for_each(|(total, power)| *total -= power);
                }
            }
        }
        for sums in &mut gene_sums {
            izip!(&mut sums.exposure_powers, total_exposure).for_each(|(total, power)| *total += power);
        }
        gene_sums
    }
}

/// The sums of one gene over the cells of a sample in which it was measured.
#[derive(Clone, Default)]
struct CellSums {
    values: f64,
    squares: f64,
    /// Of value × exposure.
    products: f64,
    detected_count: f64,
    /// Of the exposure to the powers 0, 1 and 2.
    exposure_powers: [f64; 3],
}

impl CellSums {
    /// Returns the variance of `values` at the given exposure, from the residuals of the ratio estimator.
    fn estimate_sum_variance(&self) -> f64 {
        let [cell_count, exposure, squared_exposure] = self.exposure_powers;
        let rate = self.values / exposure;
        let residual = self.squares - 2.0 * rate * self.products + rate * rate * squared_exposure;
        let is_estimable = cell_count > 1.0 && residual > RESIDUAL_TOLERANCE * self.squares;
        if is_estimable { residual * cell_count / (cell_count - 1.0) } else { 0.0 }
    }
}

/// Both fields have one entry for each gene.
struct Sample {
    sums: Vec<f32>,
    exposures: Vec<f32>,
}

/// The totals of one gene over the samples of a level.
#[derive(Clone, Default)]
struct LevelTotals {
    sum_variance: f64,
    detected_count: f64,
    measured_count: f64,
}

struct Level {
    samples: Vec<Sample>,
    gene_totals: Vec<LevelTotals>,
}

impl Level {
    fn new(measurements: &Measurements, sample_rows: &[Vec<usize>]) -> Self {
        let mut gene_totals = vec![LevelTotals::default(); measurements.gene_count()];
        let build_sample = |rows: &Vec<usize>| {
            let gene_sums = measurements.sum_rows(rows);
            for (totals, sums) in izip!(&mut gene_totals, &gene_sums) {
                totals.sum_variance += sums.estimate_sum_variance();
                totals.detected_count += sums.detected_count;
                totals.measured_count += sums.exposure_powers[0];
            }
            let (sums, exposures) =
                gene_sums.iter().map(|sums| (sums.values as f32, sums.exposure_powers[1] as f32)).unzip();
            Sample { sums, exposures }
        };
        Self { samples: sample_rows.iter().map(build_sample).collect(), gene_totals }
    }

    /// Iterates over the sum and the exposure of `gene` in each sample.
    fn iter_gene(&self, gene: usize) -> impl Iterator<Item = (f64, f64)> {
        self.samples.iter().map(move |sample| (sample.sums[gene].into(), sample.exposures[gene].into()))
    }

    /// Returns the sum and the exposure of `gene` over all samples.
    fn sum_gene(&self, gene: usize) -> (f64, f64) {
        self.iter_gene(gene).fold((0.0, 0.0), |totals, (sum, exposure)| (totals.0 + sum, totals.1 + exposure))
    }
}

/// The expression of a gene in a sample, with the variance that sampling the cells gives it.
#[derive(Clone, Copy)]
pub struct Observation {
    pub value: f64,
    pub variance: f64,
}

pub struct GeneObservations {
    /// By level and sample. An entry is `None` if the gene is missing in all cells of the sample.
    pub levels: [Vec<Option<Observation>>; 2],
    /// The unit of the observations: 1 for log2 counts, and otherwise the standard deviation between cells.
    pub unit: f64,
    /// By level: the counts per million, or the mean value.
    pub means: [f64; 2],
}

/// The samples of one cell type in the two levels of the condition.
pub struct Pseudobulk {
    levels: [Level; 2],
    is_counts: bool,
    min_detection_rate: f64,
}

impl Pseudobulk {
    pub fn new(measurements: &Measurements, sample_rows: &[Vec<Vec<usize>>; 2]) -> Self {
        let median_sizes = sample_rows
            .iter()
            .filter_map(|samples| compute_median(samples.iter().map(|rows| rows.len() as f64).collect()));
        let mut pseudobulk = Self {
            levels: sample_rows.each_ref().map(|samples| Level::new(measurements, samples)),
            is_counts: measurements.value_scale == ValueScale::Counts,
            min_detection_rate: MIN_DETECTED_CELL_COUNT / median_sizes.fold(f64::INFINITY, f64::min),
        };
        if pseudobulk.is_counts {
            pseudobulk.correct_composition(f64::INFINITY);
            pseudobulk.correct_composition(MAX_NORMALIZATION_FOLD_CHANGE);
        }
        pseudobulk
    }

    pub fn gene_count(&self) -> usize {
        self.levels[0].gene_totals.len()
    }

    /// Multiplies each sample's exposures by its median ratio of observed to expected counts (Anders and Huber 2010),
    /// so that a few strongly induced genes do not make all others appear repressed. It ignores the genes whose
    /// rates in the two levels differ by more than `max_fold_change`.
    fn correct_composition(&mut self, max_fold_change: f64) {
        // Genes are selected by their lower rate, since the pooled one would favor those that respond.
        let compute_rates = |gene| {
            let [reference, compared] = self.levels.each_ref().map(|level| level.sum_gene(gene));
            let rates = [reference.0 / reference.1, compared.0 / compared.1];
            let (min_rate, max_rate) = (rates[0].min(rates[1]), rates[0].max(rates[1]));
            let min_rate = if max_rate / max_fold_change <= min_rate { min_rate } else { 0.0 };
            (min_rate, (reference.0 + compared.0) / (reference.1 + compared.1))
        };
        let gene_rates = (0..self.gene_count()).map(compute_rates).collect_vec();
        for sample in self.levels.iter_mut().flat_map(|level| &mut level.samples) {
            let ratios = izip!(&sample.sums, &sample.exposures, &gene_rates)
                .filter(|&(_, &exposure, (min_rate, _))| f64::from(exposure) * min_rate >= MIN_NORMALIZATION_COUNT)
                .map(|(&sum, &exposure, (_, pooled_rate))| f64::from(sum) / (f64::from(exposure) * pooled_rate))
                .collect_vec();
            if ratios.len() >= MIN_NORMALIZATION_GENE_COUNT
                && let Some(factor) = compute_median(ratios).filter(|&factor| factor > 0.0)
            {
                sample.exposures.iter_mut().for_each(|exposure| *exposure *= factor as f32);
            }
        }
    }

    /// Returns the fraction of the cells in which `gene` is not 0, averaged over the levels.
    pub fn compute_detection_rate(&self, gene: usize) -> f64 {
        let totals = self.levels.iter().map(|level| &level.gene_totals[gene]);
        totals.map(|totals| totals.detected_count / totals.measured_count / 2.0).sum()
    }

    /// Returns `None` if `gene` is detected in too few cells, or its values are constant and are not counts.
    pub fn observe_gene(&self, gene: usize) -> Option<GeneObservations> {
        let is_detected = self.compute_detection_rate(gene) >= self.min_detection_rate;
        let cell_variances = (self.levels.iter().map(|level| &level.gene_totals[gene]))
            .map(|totals| totals.sum_variance / totals.measured_count);
        let unit = if self.is_counts { 1.0 } else { (cell_variances.sum::<f64>() / 2.0).sqrt() };
        if !is_detected || unit == 0.0 {
            return None;
        }
        let [(reference, reference_mean), (compared, compared_mean)] = self.levels.each_ref().map(|level| {
            let (total, total_exposure) = level.sum_gene(gene);
            // The ratio of variance to mean is 1 for Poisson counts. `max` replaces the NaN of a gene without counts.
            let (rate, dispersion) = (total / total_exposure, (level.gene_totals[gene].sum_variance / total).max(1.0));
            let observe_sample = |(sum, exposure): (f64, f64)| match self.is_counts {
                _ if exposure <= 0.0 => None,
                true => Some(Observation {
                    value: ((sum + PRIOR_COUNT) / exposure).log2(),
                    variance: dispersion / (rate * exposure + PRIOR_COUNT) / (LN_2 * LN_2),
                }),
                false => Some(Observation { value: sum / exposure / unit, variance: exposure.recip() }),
            };
            (level.iter_gene(gene).map(observe_sample).collect(), if self.is_counts { 1e6 * rate } else { rate })
        });
        Some(GeneObservations { levels: [reference, compared], unit, means: [reference_mean, compared_mean] })
    }
}

fn compute_median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}
