//! A program in each level of a label column: its activity, and the measured expression of its genes.

use itertools::Itertools;
use ndarray::ArrayView1;
use unbraid_api::{
    factor::Factor,
    programs::{ActivityDistribution, Direction, Expression, LevelProfile, ReplicateMean},
};
use unbraid_core::text::format_count;
use unbraid_data::PreprocessedData;

const MAX_LEVEL_COUNT: usize = 60;
const MAX_REPLICATE_MEAN_COUNT: usize = 3_000;
const PERCENTILES: [usize; 5] = [5, 25, 50, 75, 95];

pub struct LevelProfiler<'a> {
    pub data: &'a PreprocessedData,
    /// The latent's value in each row.
    pub activities: ArrayView1<'a, f32>,
    pub direction: Direction,
    pub features: &'a [usize],
    pub split_factor: Option<&'a Factor>,
    pub replicates: Option<&'a Factor>,
}

impl LevelProfiler<'_> {
    /// Returns the profiles of the levels of `factor` that have fit rows, and a note for each omission.
    pub fn profile_levels(&self, factor: &Factor) -> (Vec<LevelProfile>, Vec<String>) {
        let (mut groups, mut notes) = (group_rows(factor, &self.data.fit_rows), Vec::new());
        if groups.len() > MAX_LEVEL_COUNT {
            notes.push(format!(
                "Of the {} levels of {}, the {MAX_LEVEL_COUNT} in which the program is most active are shown.",
                format_count(groups.len()),
                factor.name
            ));
            let sign = if self.direction == Direction::Low { -1.0 } else { 1.0 };
            groups = (groups.into_iter().map(|(level, rows)| (sign * self.compute_mean(&rows), level, rows)))
                .k_largest_by(MAX_LEVEL_COUNT, |(left_mean, ..), (right_mean, ..)| left_mean.total_cmp(right_mean))
                .map(|(_, level, rows)| (level, rows))
                .sorted_by_key(|&(level, _)| level)
                .collect();
        }
        let mut profiles = groups.iter().map(|(level, rows)| self.profile_level(*level, rows)).collect_vec();
        let mean_count: usize = (profiles.iter().flat_map(|profile| &profile.distributions))
            .map(|distribution| distribution.replicates.len())
            .sum();
        if mean_count > MAX_REPLICATE_MEAN_COUNT {
            notes.push(format!(
                "The replicates would be {} points, and the limit is {}. Choose a column with fewer levels.",
                format_count(mean_count),
                format_count(MAX_REPLICATE_MEAN_COUNT)
            ));
            let distributions = profiles.iter_mut().flat_map(|profile| &mut profile.distributions);
            distributions.for_each(|distribution| distribution.replicates.clear());
        }
        (profiles, notes)
    }

    fn profile_level(&self, level_index: usize, rows: &[usize]) -> LevelProfile {
        let distributions = match self.split_factor {
            Some(factor) => (group_rows(factor, rows).iter())
                .map(|(split_level, rows)| self.summarize_activity(Some(*split_level), rows))
                .collect(),
            None => vec![self.summarize_activity(None, rows)],
        };
        LevelProfile { level_index, distributions, expression: self.measure_expression(rows) }
    }

    /// `rows` must not be empty.
    fn summarize_activity(&self, split_level: Option<usize>, rows: &[usize]) -> ActivityDistribution {
        let sorted_values = rows.iter().map(|&row| self.activities[row]).sorted_by(f32::total_cmp).collect_vec();
        let replicate_means = self.replicates.into_iter().flat_map(|replicates| {
            group_rows(replicates, rows).into_iter().map(|(replicate, rows)| ReplicateMean {
                name: replicates.levels[replicate].clone(),
                row_count: rows.len(),
                mean: self.compute_mean(&rows),
            })
        });
        ActivityDistribution {
            split_level,
            row_count: rows.len(),
            percentiles: PERCENTILES.map(|percentile| sorted_values[((rows.len() - 1) * percentile + 50) / 100]),
            replicates: replicate_means.collect(),
        }
    }

    fn compute_mean(&self, rows: &[usize]) -> f32 {
        (rows.iter().map(|&row| f64::from(self.activities[row])).sum::<f64>() / rows.len() as f64) as f32
    }

    /// Imputed values are ignored.
    fn measure_expression(&self, rows: &[usize]) -> Vec<Expression> {
        let matrix = self.data.measured_matrix.as_ref().unwrap_or(&self.data.dataset.matrix);
        // By feature: the count of measured values, the count of positive ones, and their sum.
        let mut totals = vec![[0.0_f64; 3]; self.features.len()];
        for &row in rows {
            for ([measured_count, positive_count, sum], &feature) in totals.iter_mut().zip(self.features) {
                let value = matrix.get_value(row, feature);
                if !value.is_nan() {
                    *measured_count += 1.0;
                    *positive_count += f64::from(value > 0.0);
                    *sum += f64::from(value);
                }
            }
        }
        let to_expression = |[measured_count, positive_count, sum]: [f64; 3]| Expression {
            positive_fraction: (positive_count / measured_count.max(1.0)) as f32,
            mean: (sum / measured_count.max(1.0)) as f32,
        };
        totals.into_iter().map(to_expression).collect()
    }
}

/// Returns each level of `factor` that occurs in `rows`, with those of `rows` that have it.
fn group_rows(factor: &Factor, rows: &[usize]) -> Vec<(usize, Vec<usize>)> {
    let mut rows_by_level = vec![Vec::new(); factor.levels.len()];
    for &row in rows {
        factor.get_level(row).into_iter().for_each(|level| rows_by_level[level].push(row));
    }
    rows_by_level.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()).collect()
}
