//! Selects highly variable genes as scanpy's `highly_variable_genes(flavor="seurat")` does (Satija et al. 2015).

use itertools::Itertools;
use unbraid_math::csr_matrix::CsrMatrix;

use crate::value_scale::{MAX_LOG_VALUE, has_matching_value};

const MEAN_BIN_COUNT: usize = 20;
/// Normalized counts repeat within a row, so a direct-mapped cache of this many bits saves most calls of `exp_m1`.
const CACHE_INDEX_BITS: u32 = 8;

/// The sums over the measured values of one gene.
#[derive(Clone, Copy, Default)]
struct Moments {
    sum: f64,
    square_sum: f64,
    missing_count: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Criterion {
    /// The dispersion of the `expm1` values, standardized among genes of similar mean.
    Dispersion,
    Variance,
}

impl Criterion {
    /// Returns `Dispersion` if `is_logged` and each measured value in `rows` can be `log1p` of an expression level.
    pub fn select(matrix: &CsrMatrix, rows: &[usize], is_logged: bool) -> Self {
        let is_invalid = |value: f32| (value < 0.0) | (value > MAX_LOG_VALUE);
        if is_logged && !has_matching_value(matrix, rows, is_invalid) { Self::Dispersion } else { Self::Variance }
    }
}

/// Returns the `gene_count` most variable of the columns `candidates` over `rows`, in ascending order. NaN is ignored.
///
/// If `is_logged`, genes are ranked by the dispersion of their `expm1` values, standardized within bins of the mean.
/// Otherwise, or if a value cannot be `log1p` of an expression level, they are ranked by variance.
pub fn find_variable_genes(
    matrix: &CsrMatrix,
    rows: &[usize],
    candidates: &[usize],
    gene_count: usize,
    is_logged: bool,
) -> Vec<usize> {
    select_top_genes(matrix, rows, candidates, gene_count, Criterion::select(matrix, rows, is_logged))
}

/// Returns the `gene_count` of `candidates` that rank highest by `criterion`, in ascending order.
pub(crate) fn select_top_genes(
    matrix: &CsrMatrix,
    rows: &[usize],
    candidates: &[usize],
    gene_count: usize,
    criterion: Criterion,
) -> Vec<usize> {
    if gene_count >= candidates.len() {
        return candidates.iter().copied().sorted().collect();
    }
    // Ascending rows are read sequentially.
    let rows = rows.iter().copied().sorted_unstable().collect_vec();
    let scores = match criterion {
        Criterion::Dispersion => {
            compute_normalized_dispersions(&compute_moments(matrix, &rows, candidates, create_cached_exp_m1))
        }
        Criterion::Variance => {
            compute_moments(matrix, &rows, candidates, || f64::from).into_iter().map(|[_, variance]| variance).collect()
        }
    };
    let ranking = (0..candidates.len()).sorted_by(|&left, &right| scores[right].total_cmp(&scores[left]));
    ranking.take(gene_count).map(|index| candidates[index]).sorted().collect()
}

fn create_cached_exp_m1() -> impl FnMut(f32) -> f64 {
    let mut cache = [(0.0_f32, 0.0); 1 << CACHE_INDEX_BITS];
    move |value| {
        // Fibonacci hashing (Knuth, TAOCP 6.4).
        let entry = &mut cache[(value.to_bits().wrapping_mul(0x9e37_79b9) >> (u32::BITS - CACHE_INDEX_BITS)) as usize];
        if entry.0 != value {
            *entry = (value, f64::from(value).exp_m1());
        }
        entry.1
    }
}

/// Returns the mean and the variance of the transformed values of each of `columns`. Each thread calls
/// `create_transform` for its own function, which must map 0 to 0.
fn compute_moments<F: FnMut(f32) -> f64>(
    matrix: &CsrMatrix,
    rows: &[usize],
    columns: &[usize],
    create_transform: impl Fn() -> F + Sync,
) -> Vec<[f64; 2]> {
    let column_moments = matrix.fold_columns(rows, Moments::default(), || {
        let mut transform_value = create_transform();
        move |moments: &mut Moments, value: f32| {
            if value.is_nan() {
                moments.missing_count += 1;
            } else {
                let value = transform_value(value);
                moments.sum += value;
                moments.square_sum += value * value;
            }
        }
    });
    let summarize_column = |&column: &usize| {
        let Moments { sum, square_sum, missing_count } = column_moments[column];
        let value_count = (rows.len() - missing_count).max(1) as f64;
        [sum / value_count, (square_sum - sum * sum / value_count).max(0.0) / (value_count - 1.0).max(1.0)]
    };
    columns.iter().map(summarize_column).collect()
}

/// Returns the z-score of each gene's `ln(variance / mean)` within its bin of `log1p(mean)`. It is 1 for the only gene
/// of a bin, and negative infinity for a constant gene.
fn compute_normalized_dispersions(moments: &[[f64; 2]]) -> Vec<f64> {
    let log_means = moments.iter().map(|[mean, _]| mean.ln_1p()).collect_vec();
    let (min_log_mean, max_log_mean) = log_means.iter().copied().minmax().into_option().unwrap_or_default();
    let mut bins = vec![Vec::new(); MEAN_BIN_COUNT];
    for (gene, &[mean, variance]) in moments.iter().enumerate().filter(|(_, [_, variance])| *variance > 0.0) {
        let position = MEAN_BIN_COUNT as f64 * (log_means[gene] - min_log_mean) / (max_log_mean - min_log_mean);
        // A bin includes its upper edge, as in `pandas.cut`.
        bins[(position.ceil() as usize).clamp(1, MEAN_BIN_COUNT) - 1].push((gene, (variance / mean).ln()));
    }
    let mut scores = vec![f64::NEG_INFINITY; moments.len()];
    for bin in bins {
        let bin_mean = bin.iter().map(|(_, dispersion)| dispersion).sum::<f64>() / bin.len() as f64;
        let square_sum: f64 = bin.iter().map(|(_, dispersion)| (dispersion - bin_mean).powi(2)).sum();
        let standard_deviation = (square_sum / (bin.len() as f64 - 1.0)).sqrt().max(f64::EPSILON);
        for &(gene, dispersion) in &bin {
            scores[gene] = if bin.len() == 1 { 1.0 } else { (dispersion - bin_mean) / standard_deviation };
        }
    }
    scores
}
