//! PCA of a sparse matrix by randomized subspace iteration (Halko, Martinsson and Tropp 2011).

use futures::{FutureExt, future::LocalBoxFuture};
use ndarray::{Array1, Array2, Axis, s};
use unbraid_core::{Result, limits, progress::ProgressThrottle, text::pluralize};
use unbraid_data::PreprocessedData;
use unbraid_math::{
    gram::GramAxis,
    matmul::matmul,
    parallel::map_in_parallel,
    rng::{Rng, RngStream},
};

use super::{
    linalg::{compute_eigenpairs, orthonormalize_rows},
    projection::Projection,
    sparse_product::{BLOCK_AXIS_COUNT, multiply_by_gram, project_rows, run_without_progress},
};

const POWER_ITERATION_COUNT: usize = 4;
const OVERSAMPLING_COUNT: usize = 10;
/// The maximum number of rows from which the subspace is estimated. The axes within it are fitted on all fit rows.
const MAX_SUBSPACE_ROWS: usize = 20_000;
/// The number of rows of scores that are converted to f64 at a time.
const GRAM_CHUNK_ROW_COUNT: usize = 4_096;

pub struct Pca {
    pub projection: Projection,
    /// Shape [row_count, component_count], including the held-out rows.
    pub scores: Array2<f32>,
    /// The variance of each component, in descending order.
    pub variances: Array1<f64>,
    pub total_variance: f64,
    /// Whether the axes were fitted in a randomized subspace, and not in the space of all features.
    is_randomized: bool,
}

impl Pca {
    /// Fits `max_component_count` components on `data.fit_rows`, or fewer if the data has a lower rank.
    pub fn fit(data: &PreprocessedData, max_component_count: usize) -> Result<Self> {
        run_without_progress(async |progress| Self::fit_with_progress(data, max_component_count, progress).await)
    }

    /// As [`Self::fit`], but it yields, and reports [`Self::count_progress_units`] units in total.
    pub fn fit_with_progress<'a>(
        data: &'a PreprocessedData,
        max_component_count: usize,
        progress: &'a mut ProgressThrottle<()>,
    ) -> LocalBoxFuture<'a, Result<Self>> {
        // Boxing compiles the future in this crate, which is optimized for speed.
        Self::fit_components(data, max_component_count, progress).boxed_local()
    }

    pub fn count_progress_units(data: &PreprocessedData, max_component_count: usize) -> usize {
        let (matrix, subspace_rank) = (&data.dataset.matrix, compute_subspace_rank(data, max_component_count));
        let gram_pass_count = if subspace_rank < matrix.column_count() { 2 * POWER_ITERATION_COUNT } else { 0 };
        let row_count = gram_pass_count * data.fit_rows.len().min(MAX_SUBSPACE_ROWS) + matrix.row_count();
        row_count.saturating_mul(subspace_rank.div_ceil(BLOCK_AXIS_COUNT))
    }

    async fn fit_components(
        data: &PreprocessedData,
        max_component_count: usize,
        progress: &mut ProgressThrottle<'_, ()>,
    ) -> Result<Self> {
        let (matrix, feature_means, fit_rows) = (&data.dataset.matrix, &data.feature_means, &data.fit_rows);
        let (feature_count, subspace_rank) = (matrix.column_count(), compute_subspace_rank(data, max_component_count));
        limits::PCA_VALUE_LIMIT.check_size([subspace_rank, matrix.row_count().max(feature_count)])?;
        let mut subspace_rows = fit_rows[..fit_rows.len().min(MAX_SUBSPACE_ROWS)].to_vec();
        subspace_rows.sort_unstable();

        let mut basis = Array2::eye(subspace_rank);
        let is_randomized = subspace_rank < feature_count;
        if is_randomized {
            let mut rng = Rng::new(RngStream::Subspace, 0, 0);
            basis = Array2::from_shape_fn([subspace_rank, feature_count], |_| rng.sample_uniform() - 0.5);
            for _ in 0..POWER_ITERATION_COUNT {
                let product =
                    multiply_by_gram(matrix, &subspace_rows, feature_means.view(), basis.view(), progress).await;
                basis = orthonormalize_rows(product.view()).mapv(|weight| weight as f32);
            }
        }
        let subspace_scores = project_rows(matrix, basis.view(), feature_means.view(), progress).await;
        let chunk_grams = map_in_parallel(fit_rows.chunks(GRAM_CHUNK_ROW_COUNT), |rows| {
            GramAxis::Columns.compute_gram(subspace_scores.select(Axis(0), rows).mapv(f64::from).view())
        });
        let gram = chunk_grams.into_iter().reduce(|sum, chunk_gram| sum + chunk_gram).expect("`fit_rows` is not empty");
        let (eigenvalues, eigenvectors) = compute_eigenpairs(gram.view());
        let rank = eigenvalues.iter().take_while(|&&eigenvalue| eigenvalue > 1e-10 * eigenvalues[0]).count();
        let component_count = rank.min(max_component_count).max(1);

        let mut rotation = eigenvectors.slice(s![..component_count, ..]).mapv(|weight| weight as f32);
        let mut axes = matmul(rotation.view(), basis.view());
        // The weight with the largest magnitude on each axis is made positive.
        for (mut axis, mut rotation_row) in axes.outer_iter_mut().zip(rotation.outer_iter_mut()) {
            let sign = axis
                .fold(0.0, |peak_value: f32, &weight| if weight.abs() > peak_value.abs() { weight } else { peak_value })
                .signum();
            axis *= sign;
            rotation_row *= sign;
        }
        let row_count = fit_rows.len() as f64;
        Ok(Self {
            projection: Projection { mean: feature_means.clone(), to_latents: axes.clone(), to_features: axes },
            scores: matmul(subspace_scores.view(), rotation.t()),
            variances: &eigenvalues.slice(s![..component_count]) / row_count,
            total_variance: data.total_variance * (row_count - 1.0) / row_count,
            is_randomized,
        })
    }

    /// Returns the sentence of the methods paragraph for this PCA of `data`.
    pub fn describe_fit(&self, data: &PreprocessedData) -> String {
        let ([row_noun, _], row_count) = (data.dataset.get_axis_nouns(), data.fit_rows.len());
        let algorithm = match (self.is_randomized, row_count > MAX_SUBSPACE_ROWS) {
            (false, _) => "eigendecomposition of the covariance matrix".into(),
            (true, false) => "randomized subspace iteration (Halko et al. 2011)".into(),
            (true, true) => format!(
                "randomized subspace iteration (Halko et al. 2011), with the subspace estimated from a random {}",
                pluralize(MAX_SUBSPACE_ROWS, row_noun)
            ),
        };
        format!("Principal components of {} were computed by {algorithm}.", pluralize(row_count, row_noun))
    }
}

fn compute_subspace_rank(data: &PreprocessedData, max_component_count: usize) -> usize {
    (max_component_count + OVERSAMPLING_COUNT)
        .next_multiple_of(BLOCK_AXIS_COUNT)
        .min(data.dataset.matrix.column_count())
}
