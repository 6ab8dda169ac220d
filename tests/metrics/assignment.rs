//! The optimal assignment of rows to columns.

use itertools::Itertools;
use ndarray::{Array2, array};
use unbraid_analysis::assignment::find_best_assignment;
use unbraid_math::rng::{Rng, RngStream};

use crate::fixtures::assert_near;

#[test]
fn sum_equals_that_of_an_exhaustive_search() {
    let mut rng = Rng::new(RngStream::Simulation, 0, 0);
    for (row_count, column_count, repeat_index) in itertools::iproduct!(0..6, 0..6, 0..10) {
        // Rounded scores have ties.
        let mut sample_score = |_| if repeat_index < 5 { rng.sample_normal() } else { rng.sample_normal().round() };
        let scores = Array2::from_shape_fn([row_count, column_count], |index| f64::from(sample_score(index)));
        let assignment = find_best_assignment(scores.view());
        assert_eq!(assignment.len(), row_count);
        assert_eq!(assignment.iter().flatten().unique().count(), row_count.min(column_count));
        assert_eq!(assignment.iter().flatten().count(), row_count.min(column_count));
        let sum = assignment.iter().enumerate().filter_map(|(row, column)| Some(scores[[row, (*column)?]])).sum();
        let wide_scores = if row_count <= column_count { scores.view() } else { scores.t() };
        let expected_sum = (0..wide_scores.ncols())
            .permutations(wide_scores.nrows())
            .map(|columns| columns.into_iter().enumerate().map(|index| wide_scores[index]).sum())
            .fold(f64::MIN, f64::max);
        assert_near(sum, expected_sum, 1e-9);
    }
}

#[test]
fn non_finite_scores_count_as_zero() {
    let scores = array![[f64::NAN, 1.0], [f64::NEG_INFINITY, 0.5]];
    assert_eq!(find_best_assignment(scores.view()), [Some(1), Some(0)]);
}
