//! Selects dPCA's λ by cross-validation on held-out trials.

use std::cell::RefCell;

use itertools::{Itertools, izip};
use ndarray::Array1;
use unbraid_analysis::linear::{Conditions, DpcaModel, ResamplingEvent, ResamplingTask};
use unbraid_core::Result;

use super::jobs::create_resampling_jobs;
use crate::{context::RunContext, job::JobEvent};

const REPEAT_COUNT: usize = 10;
/// An `X` with this many values averages over so many that `LARGE_REPEAT_COUNT` repeats suffice.
const LARGE_VALUE_COUNT: usize = 2_000_000;
const LARGE_REPEAT_COUNT: usize = 2;
/// The grid is `λ = 1e-7 · 1.5^exponent`, with exponents from 0 to this initially.
pub const GRID_SIZE: i32 = 26;
/// Errors within this fraction of the minimum are tied with it, since the refits are no more precise.
const ERROR_TOLERANCE: f64 = 1e-3;
/// As a fraction of `‖X‖²`, a smaller ridge has no effect, and a larger one suppresses every component.
const MIN_RIDGE_FRACTION: f64 = 1e-6;
const MAX_RIDGE_FRACTION: f64 = 1.0;

#[derive(Clone, Copy)]
struct GridPoint {
    exponent: i32,
    error: f64,
}

pub fn compute_lambda(exponent: i32) -> f64 {
    1e-7 * 1.5f64.powi(exponent)
}

/// Returns the best λ, and every λ tried with its error. The grid is extended while an end of it ties with the best.
/// `component_counts` has one entry per group.
pub async fn search_lambda(
    context: &mut RunContext<'_>,
    model: &DpcaModel,
    seed: u32,
    component_counts: &[usize],
) -> Result<(f64, Vec<[f64; 2]>)> {
    let get_ridge_fraction = |exponent| model.compute_ridge_fraction(compute_lambda(exponent));
    let (mut grid, mut exponents) = (Vec::new(), 0..GRID_SIZE);
    loop {
        let lambdas = exponents.clone().map(compute_lambda).collect_vec();
        let errors = cross_validate(context, model, seed, &lambdas, component_counts).await?;
        grid.extend(izip!(exponents, errors).map(|(exponent, error)| GridPoint { exponent, error }));
        grid.sort_by_key(|point| point.exponent);

        // Among equal errors, the largest λ is the most conservative.
        let best_point = *grid.iter().rev().min_by(|a, b| a.error.total_cmp(&b.error)).expect("the grid is not empty");
        let is_tied = |point: GridPoint| point.error <= best_point.error * (1.0 + ERROR_TOLERANCE);
        let (first_point, last_point) = (grid[0], grid[grid.len() - 1]);
        let (min_exponent, max_exponent) = (first_point.exponent, last_point.exponent);
        exponents = if is_tied(first_point) && get_ridge_fraction(min_exponent) > MIN_RIDGE_FRACTION {
            min_exponent - GRID_SIZE / 2..min_exponent
        } else if is_tied(last_point) && get_ridge_fraction(max_exponent) < MAX_RIDGE_FRACTION {
            let candidates = max_exponent..max_exponent + GRID_SIZE / 2;
            let extra_count = candidates.filter(|&exponent| get_ridge_fraction(exponent) < MAX_RIDGE_FRACTION).count();
            max_exponent + 1..max_exponent + 1 + extra_count as i32
        } else {
            let curve = grid.iter().map(|point| [compute_lambda(point.exponent), point.error]).collect();
            return Ok((compute_lambda(best_point.exponent), curve));
        };
    }
}

/// Returns the number of train/test splits over which the error is averaged.
pub fn count_repeats(conditions: &Conditions) -> usize {
    if conditions.value_count() >= LARGE_VALUE_COUNT { LARGE_REPEAT_COUNT } else { REPEAT_COUNT }
}

/// Returns the error at each of `lambdas`, averaged over the repeats.
async fn cross_validate(
    context: &mut RunContext<'_>,
    model: &DpcaModel,
    seed: u32,
    lambdas: &[f64],
    component_counts: &[usize],
) -> Result<Array1<f64>> {
    let (conditions, core_count) = (&model.conditions, context.host.core_count());
    let repeat_count = count_repeats(conditions);
    let create_task = |repeat_indices| ResamplingTask::LambdaSearch {
        repeat_indices,
        lambdas: lambdas.to_vec(),
        component_counts: component_counts.to_vec(),
    };
    let create_jobs = |device| create_resampling_jobs(conditions, seed, device, core_count, repeat_count, create_task);
    let errors_by_repeat = RefCell::new(vec![Array1::zeros(lambdas.len()); repeat_count]);
    let on_event = |event| {
        if let JobEvent::Resample(ResamplingEvent::Errors { repeat_index, errors }) = event {
            errors_by_repeat.borrow_mut()[repeat_index] = Array1::from(errors);
        }
    };
    context.run_jobs(repeat_count * lambdas.len(), create_jobs, on_event).await?;
    let error_sums = errors_by_repeat.into_inner().into_iter().reduce(|sums, errors| sums + errors);
    Ok(error_sums.unwrap_or_default() / repeat_count as f64)
}
