//! The matrix multiplication that every dense computation on the CPU uses.
//!
//! Its tile of 4 rows × 2 SIMD vectors is the largest that V8 keeps in registers. The larger tile of the `gemm` crate
//! spills, and runs at two thirds of the speed. A native build uses AVX2 where it exists, and all cores. It
//! uses no fused multiply-add and sums each element in the same order, so every machine gets the same bits.

use std::{array::from_fn, ops::AddAssign};

use multiversion::multiversion;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, LinalgScalar, s};

use crate::parallel::for_each_in_parallel;

const TILE_ROW_COUNT: usize = 4;
/// The length of the inner dimension that one pass accumulates.
const BLOCK_DEPTH: usize = 256;
/// The size of a packed block of the right operand, which must fit in the L2 cache.
const BLOCK_BYTE_COUNT: usize = 128 << 10;
/// A native product is divided among the cores in tasks of at least this many multiplications.
const TASK_MULTIPLICATION_COUNT: usize = 1 << 22;
/// The least number of rows or columns in a task. It is a multiple of every tile size.
const TASK_LENGTH_STEP: usize = 64;

/// `f32` or `f64`.
pub trait SimdScalar: LinalgScalar + AddAssign + Send + Sync {}

impl SimdScalar for f32 {}
impl SimdScalar for f64 {}

/// Returns `left · right`.
pub fn matmul<T: SimdScalar>(left: ArrayView2<T>, right: ArrayView2<T>) -> Array2<T> {
    let mut result = Array2::zeros([left.nrows(), right.ncols()]);
    add_matmul(left, right, result.view_mut());
    result
}

/// Adds `left · right` to `result`, whose rows must be contiguous.
#[inline(never)]
pub fn add_matmul<T: SimdScalar>(left: ArrayView2<T>, right: ArrayView2<T>, mut result: ArrayViewMut2<T>) {
    assert_eq!((left.nrows(), left.ncols(), right.ncols()), (result.nrows(), right.nrows(), result.ncols()));
    // Packing a column-major operand is slow. The transposed product packs `left` instead, if that is smaller.
    if right.strides()[1] != 1 && left.nrows() < right.ncols() {
        result += &matmul(right.t(), left.t()).t();
        return;
    }
    let task_count = result.len().saturating_mul(left.ncols()) / TASK_MULTIPLICATION_COUNT;
    if cfg!(target_family = "wasm") || task_count < 2 {
        return add_product(left, right, result);
    }
    let axis = Axis(usize::from(result.ncols() > result.nrows()));
    let task_length = result.len_of(axis).div_ceil(task_count).next_multiple_of(TASK_LENGTH_STEP);
    for_each_in_parallel(result.axis_chunks_iter_mut(axis, task_length).enumerate(), |(task_index, result)| {
        let range = task_index * task_length..task_index * task_length + result.len_of(axis);
        match axis {
            Axis(0) => add_product(left.slice(s![range, ..]), right, result),
            _ => add_product(left, right.slice(s![.., range]), result),
        }
    });
}

/// Selects the width of a panel, which is two SIMD vectors.
fn add_product<T: SimdScalar>(left: ArrayView2<T>, right: ArrayView2<T>, result: ArrayViewMut2<T>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        return match size_of::<T>() {
            8 => add_panel_products::<T, 8>(left, right, result),
            _ => add_panel_products::<T, 16>(left, right, result),
        };
    }
    match size_of::<T>() {
        8 => add_panel_products::<T, 4>(left, right, result),
        _ => add_panel_products::<T, 8>(left, right, result),
    }
}

fn add_panel_products<T: SimdScalar, const WIDTH: usize>(
    left: ArrayView2<T>,
    right: ArrayView2<T>,
    mut result: ArrayViewMut2<T>,
) {
    let (mut panels, mut left_buffer) = (Vec::<[T; WIDTH]>::new(), Vec::new());
    for (left, right) in left.axis_chunks_iter(Axis(1), BLOCK_DEPTH).zip(right.axis_chunks_iter(Axis(0), BLOCK_DEPTH)) {
        let block_width = WIDTH * (BLOCK_BYTE_COUNT / (right.nrows() * size_of::<[T; WIDTH]>()));
        for (right, mut result) in
            right.axis_chunks_iter(Axis(1), block_width).zip(result.axis_chunks_iter_mut(Axis(1), block_width))
        {
            pack_panels(right, &mut panels);
            let mut result_rows =
                result.outer_iter_mut().map(|row| row.into_slice().expect("the rows of `result` are contiguous"));
            for left in left.axis_chunks_iter(Axis(0), TILE_ROW_COUNT) {
                // Rows beyond the last are padding, whose products are discarded.
                let result_rows = from_fn(|_| result_rows.next().unwrap_or_default());
                if left.strides()[1] == 1 {
                    let get_row = |row: usize| left.index_axis_move(Axis(0), row.min(left.nrows() - 1)).to_slice();
                    let rows = from_fn(|row| get_row(row).expect("the column stride of `left` is 1"));
                    add_tiles(LeftTile::Rows(rows), &panels, result_rows);
                } else {
                    pack_panels(left.t(), &mut left_buffer);
                    add_tiles(LeftTile::Columns(&left_buffer), &panels, result_rows);
                }
            }
        }
    }
}

/// Copies the columns of `matrix` into `panels` of `WIDTH` columns. The last panel is padded with zeros.
#[inline(never)]
fn pack_panels<T: SimdScalar, const WIDTH: usize>(matrix: ArrayView2<T>, panels: &mut Vec<[T; WIDTH]>) {
    let (depth, column_count) = matrix.dim();
    panels.resize(depth * column_count.div_ceil(WIDTH), [T::zero(); WIDTH]);
    let full_panel_count = if matrix.strides().contains(&1) { column_count / WIDTH } else { 0 };
    let (full_columns, other_columns) = matrix.split_at(Axis(1), full_panel_count * WIDTH);
    let (full_panels, other_panels) = panels.split_at_mut(full_panel_count * depth);
    if full_panel_count > 0 && matrix.strides()[1] == 1 {
        for (k, row) in full_columns.outer_iter().enumerate() {
            let (chunks, _) = row.to_slice().expect("the column stride is 1").as_chunks();
            chunks.iter().enumerate().for_each(|(panel_index, chunk)| full_panels[panel_index * depth + k] = *chunk);
        }
    } else {
        for (panel_index, panel) in full_panels.chunks_exact_mut(depth).enumerate() {
            let get_column = |lane| full_columns.index_axis_move(Axis(1), panel_index * WIDTH + lane).to_slice();
            let columns: [_; WIDTH] = from_fn(|lane| &get_column(lane).expect("the row stride is 1")[..panel.len()]);
            panel.iter_mut().enumerate().for_each(|(k, row)| *row = from_fn(|lane| columns[lane][k]));
        }
    }
    other_panels.fill([T::zero(); WIDTH]);
    for (column, values) in other_columns.axis_iter(Axis(1)).enumerate() {
        let rows = &mut other_panels[column / WIDTH * depth..][..depth];
        rows.iter_mut().enumerate().for_each(|(k, row)| row[column % WIDTH] = values[k]);
    }
}

/// `TILE_ROW_COUNT` rows of the left operand.
#[derive(Clone, Copy)]
enum LeftTile<'a, T> {
    Rows([&'a [T]; TILE_ROW_COUNT]),
    Columns(&'a [[T; TILE_ROW_COUNT]]),
}

/// Adds the product of `left` with each of `panels` to `result_rows`, and ignores the columns beyond their ends.
#[multiversion(targets("x86_64+avx2"))]
fn add_tiles<T: SimdScalar, const WIDTH: usize>(
    left: LeftTile<T>,
    panels: &[[T; WIDTH]],
    mut result_rows: [&mut [T]; TILE_ROW_COUNT],
) {
    let depth = match left {
        LeftTile::Rows(rows) => rows[0].len(),
        LeftTile::Columns(columns) => columns.len(),
    };
    for (panel_index, panel) in panels.chunks_exact(depth).enumerate() {
        let tile = match left {
            LeftTile::Rows(rows) => multiply_rows(rows, panel),
            LeftTile::Columns(columns) => multiply_columns(columns, panel),
        };
        for (result_row, sums) in result_rows.iter_mut().zip(&tile) {
            let output = result_row.get_mut(panel_index * WIDTH..).unwrap_or_default();
            match output.first_chunk_mut::<WIDTH>() {
                Some(chunk) => *chunk = from_fn(|lane| chunk[lane] + sums[lane]),
                None => output.iter_mut().zip(sums).for_each(|(output, &sum)| *output += sum),
            }
        }
    }
}

#[inline(always)]
fn add_scaled<T: SimdScalar, const WIDTH: usize>(sums: &mut [T; WIDTH], factor: T, values: &[T; WIDTH]) {
    for lane in 0..WIDTH {
        sums[lane] += factor * values[lane];
    }
}

// V8 keeps the tile in registers only in a function of its own. Natively, inlining selects the vector width.
#[cfg_attr(target_family = "wasm", inline(never))]
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn multiply_rows<T: SimdScalar, const WIDTH: usize>(
    rows: [&[T]; TILE_ROW_COUNT],
    panel: &[[T; WIDTH]],
) -> [[T; WIDTH]; TILE_ROW_COUNT] {
    let [row_0, row_1, row_2, row_3] = rows;
    let [mut sums_0, mut sums_1, mut sums_2, mut sums_3] = [[T::zero(); WIDTH]; TILE_ROW_COUNT];
    for ((((values, &factor_0), &factor_1), &factor_2), &factor_3) in
        panel.iter().zip(row_0).zip(row_1).zip(row_2).zip(row_3)
    {
        add_scaled(&mut sums_0, factor_0, values);
        add_scaled(&mut sums_1, factor_1, values);
        add_scaled(&mut sums_2, factor_2, values);
        add_scaled(&mut sums_3, factor_3, values);
    }
    [sums_0, sums_1, sums_2, sums_3]
}

#[cfg_attr(target_family = "wasm", inline(never))]
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn multiply_columns<T: SimdScalar, const WIDTH: usize>(
    columns: &[[T; TILE_ROW_COUNT]],
    panel: &[[T; WIDTH]],
) -> [[T; WIDTH]; TILE_ROW_COUNT] {
    let [mut sums_0, mut sums_1, mut sums_2, mut sums_3] = [[T::zero(); WIDTH]; TILE_ROW_COUNT];
    for (values, factors) in panel.iter().zip(columns) {
        add_scaled(&mut sums_0, factors[0], values);
        add_scaled(&mut sums_1, factors[1], values);
        add_scaled(&mut sums_2, factors[2], values);
        add_scaled(&mut sums_3, factors[3], values);
    }
    [sums_0, sums_1, sums_2, sums_3]
}
