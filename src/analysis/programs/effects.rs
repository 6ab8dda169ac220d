//! The effect of each latent on the features: the change in the decoded mean when that latent alone varies.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1, s};
use unbraid_api::programs::{Direction, ProgramDirection};

use crate::{model::Model, predict::traversal::vary_latent};

/// Each end of a latent's range omits one row in this many, rounded up. An end is then not a single outlier, and lies
/// among the rows of a program that is active in 0.2 % of them.
const ROWS_PER_TRIMMED_ROW: usize = 1_000;
const MAX_TRIMMED_ROW_COUNT: usize = 10;
/// The number of rows that supply the other latents. They do not matter to a linear or an additive decoder.
const MAX_CONTEXT_ROW_COUNT: usize = 128;
/// A direction is negligible if the norm of its effect is below this fraction of the other direction's.
const MIN_RELATIVE_NORM: f64 = 0.25;

/// A direction mostly lowers genes if the norm of its decreases is more than this multiple of that of its increases.
const MIN_DECREASE_RATIO: f64 = 2.0;

/// The decoded changes from the baseline of each latent to the ends of its range.
///
/// The baseline is the median. If a latent has one direction, and that mostly lowers genes, the baseline is the end of
/// that direction instead, so that those genes are the top genes of the opposite direction.
pub struct ProgramEffects {
    /// By latent: the low end, the baseline and the high end.
    pub positions: Vec<[f32; 3]>,
    /// For the low end and the high end: latents × features.
    pub end_effects: [Array2<f32>; 2],
}

impl ProgramEffects {
    /// `latent` has all rows. `fit_rows` must be in random order, and not empty.
    pub fn new(model: &dyn Model, latent: &Array2<f32>, fit_rows: &[usize]) -> Self {
        let positions = latent.columns().into_iter().map(|values| find_positions(values, fit_rows)).collect_vec();
        let z = model.sample_latents(latent, &fit_rows[..fit_rows.len().min(MAX_CONTEXT_ROW_COUNT)]);
        let decoded_means = model
            .decode_means(&mut positions.iter().enumerate().flat_map(|(index, values)| vary_latent(&z, index, values)));
        let end_effects =
            [0_usize, 2].map(|offset| &decoded_means.slice(s![offset..;3, ..]) - &decoded_means.slice(s![1..;3, ..]));
        let mut effects = Self { positions, end_effects };
        for latent_index in 0..latent.ncols() {
            if let [program] = effects.list_directions(latent_index)[..]
                && is_mostly_negative(effects.get_effect(program))
            {
                effects.move_baseline(program);
            }
        }
        effects
    }

    /// Sets the baseline of a latent to its end in the direction of `program`.
    fn move_baseline(&mut self, program: ProgramDirection) {
        let (offset, [_, end]) = (self.get_effect(program).to_owned(), self.get_activity_range(program));
        self.positions[program.latent_index][1] = end;
        for effects in &mut self.end_effects {
            effects.row_mut(program.latent_index).scaled_add(-1.0, &offset);
        }
    }

    /// Returns latents × features: the decoded change from the low end to the high end.
    pub fn compute_total_effects(&self) -> Array2<f32> {
        let [low_effects, high_effects] = &self.end_effects;
        high_effects - low_effects
    }

    pub fn get_effect(&self, program: ProgramDirection) -> ArrayView1<'_, f32> {
        self.end_effects[program.direction as usize].row(program.latent_index)
    }

    /// Returns the latent's baseline, and its end in the direction of `program`.
    pub fn get_activity_range(&self, program: ProgramDirection) -> [f32; 2] {
        let [low_end, baseline, high_end] = self.positions[program.latent_index];
        [baseline, if program.direction == Direction::Low { low_end } else { high_end }]
    }

    /// Estimates the effect of `program` on a feature that the model did not analyze: the least-squares slope of its
    /// `values` on the activity, which is 0 up to the baseline and 1 at the end. `values` has one value for each of
    /// `rows` of `latent`, and NaN is ignored.
    pub fn regress_effect(
        &self,
        program: ProgramDirection,
        latent: &Array2<f32>,
        rows: &[usize],
        values: &[f32],
    ) -> f32 {
        let [baseline, end] = self.get_activity_range(program).map(f64::from);
        if end == baseline {
            return 0.0;
        }
        let [mut count, mut x_sum, mut y_sum, mut xx_sum, mut xy_sum] = [0.0; 5];
        for (&row, &value) in izip!(rows, values).filter(|(_, value)| !value.is_nan()) {
            let x = ((f64::from(latent[[row, program.latent_index]]) - baseline) / (end - baseline)).max(0.0);
            let y = f64::from(value);
            count += 1.0;
            x_sum += x;
            y_sum += y;
            xx_sum += x * x;
            xy_sum += x * y;
        }
        let denominator: f64 = count * xx_sum - x_sum * x_sum;
        if denominator > 0.0 { ((count * xy_sum - x_sum * y_sum) / denominator) as f32 } else { 0.0 }
    }

    /// Returns the Euclidean norm of the effect of `program`.
    pub fn compute_norm(&self, program: ProgramDirection) -> f64 {
        self.get_effect(program).iter().map(|&effect| f64::from(effect).powi(2)).sum::<f64>().sqrt()
    }

    /// Returns the one or two directions of `latent_index` whose effect is not negligible, the stronger first.
    pub fn list_directions(&self, latent_index: usize) -> Vec<ProgramDirection> {
        let mut programs = [Direction::High, Direction::Low]
            .map(|direction| ProgramDirection { latent_index, direction })
            .map(|program| (program, self.compute_norm(program)));
        programs.sort_by(|(_, left_norm), (_, right_norm)| right_norm.total_cmp(left_norm));
        let [(stronger, max_norm), (weaker, min_norm)] = programs;
        if min_norm > MIN_RELATIVE_NORM * max_norm { vec![stronger, weaker] } else { vec![stronger] }
    }
}

fn is_mostly_negative(effect: ArrayView1<f32>) -> bool {
    let compute_norm =
        |sign: f32| effect.iter().map(|&value| f64::from(sign * value).max(0.0).powi(2)).sum::<f64>().sqrt();
    compute_norm(-1.0) > MIN_DECREASE_RATIO * compute_norm(1.0)
}

/// Returns at most `feature_count` features whose `effect` is positive, by descending effect and then by index.
pub fn find_top_features(effect: ArrayView1<f32>, feature_count: usize) -> Vec<usize> {
    let compare_features = |left: &usize, right: &usize| effect[*right].total_cmp(&effect[*left]).then(left.cmp(right));
    effect.iter().positions(|&value| value > 0.0).k_smallest_by(feature_count, compare_features).collect()
}

/// Returns latents × features: the decoded change from the low to the high end of each latent's range over `fit_rows`,
/// with the other latents unchanged. `fit_rows` must be in random order, and not empty.
pub fn compute_effects(model: &dyn Model, latent: &Array2<f32>, fit_rows: &[usize]) -> Array2<f32> {
    ProgramEffects::new(model, latent, fit_rows).compute_total_effects()
}

/// Returns the low end, the median and the high end of `values` in `rows`.
fn find_positions(values: ArrayView1<f32>, rows: &[usize]) -> [f32; 3] {
    let mut values = rows.iter().map(|&row| values[row]).collect_vec();
    let max_rank = values.len() - 1;
    let trimmed_count = values.len().div_ceil(ROWS_PER_TRIMMED_ROW).min(MAX_TRIMMED_ROW_COUNT).min(max_rank / 4);
    [trimmed_count, max_rank / 2, max_rank - trimmed_count]
        .map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1)
}
