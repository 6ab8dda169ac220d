//! Non-negative least squares by coordinate descent, for many rows that share one design.

use std::array;

use bytemuck::{cast_slice, cast_slice_mut};
use itertools::izip;
use ndarray::Array2;
use wide::f32x4;

use crate::linear::sparse_product::{Lanes, add_scaled_lanes};

const VECTOR_COUNT: usize = 8;
/// The number of rows that are solved at a time, one in each SIMD lane.
const BLOCK_ROW_COUNT: usize = 4 * VECTOR_COUNT;
/// A row has converged when a sweep's squared change is below this fraction of its squared norm.
const TOLERANCE: f32 = 1e-7;

/// One coordinate of each row of a block.
type Block = Lanes<VECTOR_COUNT>;
const ZERO_BLOCK: Block = [f32x4::ZERO; VECTOR_COUNT];

/// Moves each row `w` of `solutions` toward the minimum of `w·gram·wᵀ/2 − w·bᵀ` over `w ≥ 0`, where `b` is that row of
/// `products`, by at most `max_sweep_count` sweeps over the coordinates. No row's result depends on another row.
pub fn refine_solutions(
    solutions: &mut Array2<f32>,
    products: &Array2<f32>,
    gram: &Array2<f32>,
    max_sweep_count: usize,
) {
    let coordinate_count = gram.nrows();
    // A coordinate without curvature keeps its value.
    let step_sizes = gram.diag().mapv(|curvature| if curvature.is_normal() { curvature.recip() } else { 0.0 }).to_vec();
    let step_weights: Vec<_> = gram.indexed_iter().map(|((row, _), value)| -value * step_sizes[row]).collect();
    let (mut values, mut targets) = (vec![ZERO_BLOCK; coordinate_count], vec![ZERO_BLOCK; coordinate_count]);
    let solutions = solutions.as_slice_mut().expect("`solutions` is row-major");
    let products = products.as_slice().expect("`products` is row-major");
    let block_length = BLOCK_ROW_COUNT * coordinate_count;
    for (solutions, products) in izip!(solutions.chunks_mut(block_length), products.chunks(block_length)) {
        for (coordinate, (values, targets, step_size)) in izip!(&mut values, &mut targets, &step_sizes).enumerate() {
            let gather_column = |matrix: &[f32]| -> Block {
                let get_value = |row| matrix.get(row * coordinate_count + coordinate).copied().unwrap_or(0.0);
                bytemuck::cast::<[f32; BLOCK_ROW_COUNT], _>(array::from_fn(get_value))
            };
            (*values, *targets) = (gather_column(solutions), gather_column(products).map(|lanes| lanes * *step_size));
        }
        solve_block(&mut values, &targets, &step_weights, max_sweep_count);
        for (lane, solution) in solutions.chunks_exact_mut(coordinate_count).enumerate() {
            izip!(solution, &values).for_each(|(output, block)| *output = cast_slice(block)[lane]);
        }
    }
}

/// The unconstrained step of coordinate `j` is `targets[j] + step_weights[j]·values`. `step_weights` is square.
fn solve_block(values: &mut [Block], targets: &[Block], step_weights: &[f32], max_sweep_count: usize) {
    // A lane's step scale becomes 0 when its row has converged.
    let mut step_scales = [f32x4::ONE; VECTOR_COUNT];
    for _ in 0..max_sweep_count {
        let (mut squared_changes, mut squared_norms) = (ZERO_BLOCK, ZERO_BLOCK);
        for (coordinate, weights) in step_weights.chunks_exact(values.len()).enumerate() {
            let steps = add_weighted_blocks(&targets[coordinate], weights, values);
            for (index, value) in values[coordinate].iter_mut().enumerate() {
                let change = step_scales[index] * steps[index].fast_max(-*value);
                *value += change;
                squared_changes[index] += change * change;
                squared_norms[index] += *value * *value;
            }
        }
        let [changes, norms] = [&squared_changes, &squared_norms].map(|block| cast_slice::<_, f32>(block));
        izip!(cast_slice_mut::<_, f32>(&mut step_scales), changes, norms)
            .for_each(|(scale, change, norm)| *scale = if *change > TOLERANCE * norm { 1.0 } else { 0.0 });
        if step_scales == ZERO_BLOCK {
            break;
        }
    }
}

/// Returns `start + weights·blocks`. As a separate function, it has all SIMD registers for its sums.
#[inline(never)]
fn add_weighted_blocks(start: &Block, weights: &[f32], blocks: &[Block]) -> Block {
    let mut sums = *start;
    izip!(weights, blocks).for_each(|(&weight, block)| add_scaled_lanes(&mut sums, weight, block));
    sums
}
