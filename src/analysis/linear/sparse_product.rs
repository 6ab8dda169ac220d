//! The products of an implicitly centered sparse matrix with a few dense axes.
//!
//! A block of axes takes 128 bytes per feature, so a long row would evict it from the cache before the next row reads
//! it. A few rows therefore advance together through tiles of features, which keeps the time per value independent of
//! the number of features. Each sum has its terms in the order of the columns or of the rows, so neither the tiles nor
//! the threads change a bit of the result.

use std::future::ready;

use futures::FutureExt;
use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use unbraid_core::progress::{CallbackSink, ProgressThrottle};
use unbraid_math::{csr_matrix::CsrMatrix, parallel::for_each_in_parallel};
use wide::f32x4;

/// The number of axes per block: as many as fit in SIMD registers during a pass over one row.
pub(super) const BLOCK_AXIS_COUNT: usize = 32;
const BLOCK_VECTOR_COUNT: usize = BLOCK_AXIS_COUNT / 4;
/// The number of rows that share a tile. Each is two streams, and a hardware prefetcher tracks about 32.
const TILE_ROW_COUNT: usize = 16;
/// The size of the weights that a mean row reads in one tile: half of a 32 kB L1 cache.
const TILE_BYTE_COUNT: usize = 16 << 10;
/// A block of axes up to this size stays in the L2 cache, so whole rows are faster than tiles.
const MAX_UNTILED_BYTE_COUNT: usize = 512 << 10;
/// If fewer than one in this many values is stored, the rows of a tile share too few features to gain from it.
const MAX_TILED_SPARSITY: usize = 8;
/// The number of values between two progress reports, which take about 20 ms.
const CHUNK_VALUE_COUNT: usize = 1 << 21;

/// Receives one unit for each row that is read for one block of axes.
pub(super) type Progress<'a> = ProgressThrottle<'a, ()>;

/// Returns the output of `compute`, which must await nothing but its progress reports.
pub(super) fn run_without_progress<T>(compute: impl AsyncFnOnce(&mut Progress) -> T) -> T {
    let sink = CallbackSink::new(|_| {}, || ready(()).boxed_local());
    compute(&mut Progress::new(&sink)).now_or_never().expect("`sink` never waits")
}

/// Returns `matrix · axesᵀ`.
pub(crate) fn multiply_by_axes(matrix: &CsrMatrix, axes: ArrayView2<f32>) -> Array2<f32> {
    run_without_progress(async |progress| {
        project_rows(matrix, axes, Array1::zeros(axes.ncols()).view(), progress).await
    })
}

/// Returns `(matrix − mean) · axesᵀ`.
pub(super) async fn project_rows(
    matrix: &CsrMatrix,
    axes: ArrayView2<'_, f32>,
    mean: ArrayView1<'_, f32>,
    progress: &mut Progress<'_>,
) -> Array2<f32> {
    match axes.nrows() {
        ..=8 => project_in_blocks::<2>(matrix, axes, mean, progress).await,
        9..=16 => project_in_blocks::<4>(matrix, axes, mean, progress).await,
        _ => project_in_blocks::<BLOCK_VECTOR_COUNT>(matrix, axes, mean, progress).await,
    }
}

/// Projects `matrix` with one pass for each block of `4 * N` axes.
async fn project_in_blocks<const N: usize>(
    matrix: &CsrMatrix,
    axes: ArrayView2<'_, f32>,
    mean: ArrayView1<'_, f32>,
    progress: &mut Progress<'_>,
) -> Array2<f32> {
    let rows = (0..matrix.row_count()).collect_vec();
    let (tiling, mut scores) = (Tiling::new::<N>(matrix, &rows), Array2::zeros([rows.len(), axes.nrows()]));
    for (axes, mut block_scores) in
        axes.axis_chunks_iter(Axis(0), 4 * N).zip(scores.axis_chunks_iter_mut(Axis(1), 4 * N))
    {
        let (block, mut score_rows) = (AxisBlock::<N>::new(axes, mean), block_scores.outer_iter_mut());
        for rows in rows.chunks(tiling.chunk_row_count) {
            for (lanes, mut row_scores) in block.compute_scores(&tiling, rows).iter().zip(&mut score_rows) {
                row_scores.assign(&ArrayView1::from(&bytemuck::cast_slice(lanes)[..axes.nrows()]));
            }
            progress.record_progress(rows.len()).await;
        }
    }
    scores
}

/// Returns `axes · XᵀX`, where `X` is the `rows` of `matrix` minus `feature_means`. It reads each row twice for each
/// block of axes.
pub(super) async fn multiply_by_gram(
    matrix: &CsrMatrix,
    rows: &[usize],
    feature_means: ArrayView1<'_, f32>,
    axes: ArrayView2<'_, f32>,
    progress: &mut Progress<'_>,
) -> Array2<f64> {
    let (tiling, mut product) = (Tiling::new::<BLOCK_VECTOR_COUNT>(matrix, rows), Array2::zeros(axes.dim()));
    for (block_axes, mut block_product) in
        axes.axis_chunks_iter(Axis(0), BLOCK_AXIS_COUNT).zip(product.axis_chunks_iter_mut(Axis(0), BLOCK_AXIS_COUNT))
    {
        let block = AxisBlock::<BLOCK_VECTOR_COUNT>::new(block_axes, feature_means);
        let mut score_sums = AxisBlock::ZERO;
        let mut feature_sums = vec![AxisBlock::ZERO; block_axes.ncols()];
        for rows in rows.chunks(tiling.chunk_row_count) {
            let scores = block.compute_scores(&tiling, rows);
            scores.iter().for_each(|row_scores| add_scaled_lanes(&mut score_sums, 1.0, row_scores));
            add_transposed_product(&tiling, rows, &scores, &mut feature_sums);
            progress.record_progress(2 * rows.len()).await;
        }
        for (sums, mean, product_column) in izip!(&mut feature_sums, feature_means, block_product.columns_mut()) {
            add_scaled_lanes(sums, -mean, &score_sums);
            izip!(product_column, bytemuck::cast_slice::<_, f32>(sums)).for_each(|(entry, &sum)| *entry = sum.into());
        }
    }
    product
}

pub(crate) type Lanes<const N: usize> = [f32x4; N];

/// Performs `sums += weight * lanes`.
#[inline(always)]
pub(crate) fn add_scaled_lanes<const N: usize>(sums: &mut Lanes<N>, weight: f32, lanes: &Lanes<N>) {
    let weight = f32x4::splat(weight);
    sums.iter_mut().zip(lanes).for_each(|(sum, lane)| *sum += weight * lane);
}

/// The partition of a pass over `matrix`.
struct Tiling<'a> {
    matrix: &'a CsrMatrix,
    /// The number of features in a tile.
    tile_width: usize,
    /// The number of rows between two progress reports.
    chunk_row_count: usize,
}

impl<'a> Tiling<'a> {
    fn new<const N: usize>(matrix: &'a CsrMatrix, rows: &[usize]) -> Self {
        let (feature_count, row_length) = (matrix.column_count().max(1), matrix.compute_mean_row_length(rows).max(1));
        let is_tiled = feature_count <= MAX_TILED_SPARSITY * row_length
            && feature_count > MAX_UNTILED_BYTE_COUNT / size_of::<Lanes<N>>();
        let tile_row_length = TILE_BYTE_COUNT / size_of::<Lanes<N>>();
        Self {
            matrix,
            tile_width: if is_tiled { tile_row_length * feature_count / row_length } else { feature_count },
            chunk_row_count: CHUNK_VALUE_COUNT.div_ceil(row_length).next_multiple_of(TILE_ROW_COUNT),
        }
    }

    /// Returns a cursor at `start_column` for each of `rows`, of which there are at most `TILE_ROW_COUNT`.
    fn create_cursors(&self, rows: &[usize], start_column: usize) -> [RowCursor<'a>; TILE_ROW_COUNT] {
        let mut cursors = [RowCursor::default(); TILE_ROW_COUNT];
        for (cursor, &row) in cursors.iter_mut().zip(rows) {
            (cursor.columns, cursor.values) = self.matrix.find_entries(row, &(start_column..usize::MAX));
        }
        cursors
    }
}

/// The entries of a row that have not been visited.
#[derive(Clone, Copy, Default)]
struct RowCursor<'a> {
    columns: &'a [u32],
    values: &'a [f32],
}

impl RowCursor<'_> {
    /// Passes the offset from `start_column` and the value of each entry in the next `width` columns to `visit_entry`.
    #[inline(always)]
    fn visit_tile(&mut self, start_column: usize, width: usize, mut visit_entry: impl FnMut(usize, f32)) {
        let mut entry_count = 0;
        for (&column, &value) in self.columns.iter().zip(self.values) {
            let offset = (column as usize).wrapping_sub(start_column);
            // This comparison also replaces the bounds check of `visit_entry`.
            if offset >= width {
                break;
            }
            visit_entry(offset, value);
            entry_count = usize::wrapping_add(entry_count, 1);
        }
        (self.columns, self.values) = (&self.columns[entry_count..], &self.values[entry_count..]);
    }

    /// Performs `scores += row · weights`, where `weights` is the tile at `start_column`.
    #[inline(never)]
    fn gather_tile<const N: usize>(&mut self, start_column: usize, weights: &[Lanes<N>], scores: &mut Lanes<N>) {
        let mut sums = *scores;
        self.visit_tile(start_column, weights.len(), |offset, value| {
            add_scaled_lanes(&mut sums, value, &weights[offset])
        });
        *scores = sums;
    }

    /// Performs `sums += rowᵀ · scores`, where `sums` is the tile at `start_column`.
    #[inline(never)]
    fn scatter_tile<const N: usize>(&mut self, start_column: usize, sums: &mut [Lanes<N>], &scores: &Lanes<N>) {
        self.visit_tile(start_column, sums.len(), |offset, value| add_scaled_lanes(&mut sums[offset], value, &scores));
    }
}

/// Up to `4 * N` axes, stored in feature-major order.
struct AxisBlock<const N: usize> {
    weights: Vec<Lanes<N>>,
    /// The scores of an all-zero row, `−axes · mean`.
    offset: Lanes<N>,
}

impl<const N: usize> AxisBlock<N> {
    const ZERO: Lanes<N> = [f32x4::ZERO; N];

    fn new(axes: ArrayView2<f32>, feature_means: ArrayView1<f32>) -> Self {
        let (mut weights, mut offset) = (vec![Self::ZERO; axes.ncols()], Self::ZERO);
        for (lanes, feature_weights, mean) in izip!(&mut weights, axes.columns(), feature_means) {
            izip!(bytemuck::cast_slice_mut::<_, f32>(lanes), feature_weights)
                .for_each(|(lane, weight)| *lane = *weight);
            add_scaled_lanes(&mut offset, -mean, lanes);
        }
        Self { weights, offset }
    }

    fn compute_scores(&self, tiling: &Tiling, rows: &[usize]) -> Vec<Lanes<N>> {
        let mut scores = vec![self.offset; rows.len()];
        for_each_in_parallel(rows.chunks(TILE_ROW_COUNT).zip(scores.chunks_mut(TILE_ROW_COUNT)), |(rows, scores)| {
            let mut cursors = tiling.create_cursors(rows, 0);
            for (tile_index, weights) in self.weights.chunks(tiling.tile_width).enumerate() {
                for (cursor, row_scores) in cursors.iter_mut().zip(&mut *scores) {
                    cursor.gather_tile(tile_index * tiling.tile_width, weights, row_scores);
                }
            }
        });
        scores
    }
}

/// Performs `feature_sums += Xᵀ · scores`, where `X` is the `rows` of the matrix.
fn add_transposed_product<const N: usize>(
    tiling: &Tiling,
    rows: &[usize],
    scores: &[Lanes<N>],
    feature_sums: &mut [Lanes<N>],
) {
    let stripe_width = tiling.matrix.compute_stripe_width(rows);
    for_each_in_parallel(feature_sums.chunks_mut(stripe_width).enumerate(), |(stripe_index, stripe_sums)| {
        let start_column = stripe_index * stripe_width;
        for (rows, scores) in rows.chunks(TILE_ROW_COUNT).zip(scores.chunks(TILE_ROW_COUNT)) {
            let mut cursors = tiling.create_cursors(rows, start_column);
            for (tile_index, sums) in stripe_sums.chunks_mut(tiling.tile_width).enumerate() {
                for (cursor, row_scores) in cursors.iter_mut().zip(scores) {
                    cursor.scatter_tile(start_column + tile_index * tiling.tile_width, sums, row_scores);
                }
            }
        }
    });
}
