//! The statistic of the significance test: how well a component's effect in the training trials predicts the test trials.
//!
//! Accuracy is unsuitable for a maximum over groups: it saturates, its chance level differs between groups, and a main
//! effect raises it for an interaction. This t-like statistic reads only the contrasts of its own group.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Array3, Axis};
use unbraid_math::matmul::matmul;

use super::{
    design::{Design, TermGroup},
    linalg::{orthogonalize_vector, stack_rows},
    terms::get_contrast_term,
};

/// Residuals below this fraction of the scores' sum of squares are rounding errors of the f32 data.
const MIN_RESIDUAL_FRACTION: f64 = 1e-10;
/// A contrast whose norm falls below this fraction is linearly dependent on the earlier ones.
const RANK_TOLERANCE: f64 = 1e-8;

/// Accumulates the statistic of one group's components over the splits.
pub struct StatisticAccumulator {
    /// Orthonormal rows, with shape [contrast_count, condition_count].
    contrasts: Array2<f64>,
    testable_conditions: Vec<usize>,
    /// Whether the noise is the same in all contrasts, so that those of the other groups also estimate it.
    should_pool_residuals: bool,
    /// Shape [component_count, bin_count, 4]: `a·a`, `a·b`, `b·b` and the residual outside the contrasts, where `a` and
    /// `b` are the contrasts of the training and the test scores.
    sums: Array3<f64>,
}

impl StatisticAccumulator {
    pub fn new(
        design: &Design,
        group: &TermGroup,
        testable_mask: &[bool],
        component_count: usize,
        should_pool_residuals: bool,
    ) -> Self {
        let contrasts = compute_contrasts(design, group, testable_mask);
        Self {
            sums: Array3::zeros([if contrasts.is_empty() { 0 } else { component_count }, design.bin_count, 4]),
            contrasts,
            testable_conditions: testable_mask.iter().positions(|&is_testable| is_testable).collect(),
            should_pool_residuals,
        }
    }

    /// Adds one split of component `component_index`. `train_scores` and `test_scores` have one value per point.
    pub fn add_split(&mut self, component_index: usize, train_scores: &Array1<f64>, test_scores: &Array1<f64>) {
        if self.contrasts.is_empty() {
            return;
        }
        let shape = [self.contrasts.ncols(), self.sums.dim().1];
        let scores = [train_scores, test_scores]
            .map(|scores| scores.view().into_shape_with_order(shape).expect("there is one score per point"));
        let [train_contrasts, test_contrasts] = scores.map(|scores| matmul(self.contrasts.view(), scores));
        for (bin, mut sums) in self.sums.index_axis_mut(Axis(0), component_index).outer_iter_mut().enumerate() {
            let residual_weight = f64::from(u8::from(self.should_pool_residuals));
            for (a, b) in izip!(train_contrasts.column(bin), test_contrasts.column(bin)) {
                sums[0] += a * a;
                sums[1] += a * b;
                sums[2] += b * b;
                sums[3] -= residual_weight * (b - a).powi(2);
            }
            for &condition in &self.testable_conditions {
                let [train_score, test_score] = scores.map(|scores| scores[[condition, bin]]);
                sums[3] +=
                    residual_weight * (test_score - train_score).powi(2) + MIN_RESIDUAL_FRACTION * test_score.powi(2);
            }
        }
    }

    /// Returns the test trials' mean effect along the training trials' effect, in units of the noise of one trial.
    ///
    /// The shape is [component_count, bin_count]. There are no rows if the group's terms are not estimable.
    pub fn compute_statistics(&self) -> Array2<f64> {
        let noise_dimension =
            if self.should_pool_residuals { self.testable_conditions.len() } else { self.contrasts.nrows() } as f64;
        self.sums.map_axis(Axis(2), |sums| {
            let denominator = (sums[0] * (sums[2] + sums[3]) - sums[1] * sums[1]) / noise_dimension;
            if denominator > 0.0 { sums[1] / denominator.sqrt() } else { 0.0 }
        })
    }
}

/// Returns an orthonormal basis of `group`'s terms on the testable conditions, with one row per contrast.
///
/// It is orthogonal to every term that does not contain one of them, as in a type II ANOVA.
fn compute_contrasts(design: &Design, group: &TermGroup, testable_mask: &[bool]) -> Array2<f64> {
    let condition_levels =
        (0..design.condition_count()).map(|condition| design.combinations.decode_levels(condition)).collect_vec();
    let (group_contrasts, mut nuisance_contrasts): (Vec<_>, Vec<_>) =
        condition_levels.iter().partition(|levels| group.factor_terms.contains(&get_contrast_term(levels)));
    nuisance_contrasts.retain(|levels| group.factor_terms.iter().all(|term| term & !get_contrast_term(levels) != 0));
    let mut basis = Vec::new();
    let [nuisance_rank, _] = [nuisance_contrasts, group_contrasts].map(|contrasts| {
        for contrast_levels in contrasts {
            let mut contrast =
                Array1::from_iter(izip!(&condition_levels, testable_mask).map(|(levels, &is_testable)| {
                    if is_testable { izip!(contrast_levels, levels).map(get_helmert_weight).product() } else { 0.0 }
                }));
            let min_norm = RANK_TOLERANCE * contrast.dot(&contrast).sqrt();
            let norm = orthogonalize_vector(&mut contrast, &basis);
            if norm > min_norm {
                basis.push(contrast / norm);
            }
        }
        basis.len()
    });
    stack_rows(&basis[nuisance_rank..])
}

/// Returns the weight of `level` in the Helmert contrast `contrast_index`. Contrast 0 is the constant.
fn get_helmert_weight((&contrast_index, &level): (&usize, &usize)) -> f64 {
    match level.cmp(&contrast_index) {
        _ if contrast_index == 0 => 1.0,
        std::cmp::Ordering::Less => 1.0,
        std::cmp::Ordering::Equal => -(level as f64),
        std::cmp::Ordering::Greater => 0.0,
    }
}
