//! The nearest-mean classifier of dPCA's significance test.

use itertools::{Itertools, izip};
use ndarray::{ArrayView1, ArrayViewMut1};

use super::design::{Design, TermGroup};

/// Assigns each test value to the class with the nearest training mean, separately in each time bin.
pub struct NearestMeanClassifier {
    bin_count: usize,
    /// The testable conditions of each class. Classes without one are omitted.
    class_conditions: Vec<Vec<usize>>,
}

impl NearestMeanClassifier {
    /// Returns a classifier of the level combinations of `group`'s factors. `testable_mask` has one flag per condition.
    pub fn new(design: &Design, group: &TermGroup, testable_mask: &[bool]) -> Self {
        let (condition_classes, class_count) = design.assign_classes(group);
        let mut class_conditions = vec![Vec::new(); class_count];
        for (condition, class, &is_testable) in izip!(0.., condition_classes, testable_mask) {
            if is_testable {
                class_conditions[class].push(condition);
            }
        }
        class_conditions.retain(|conditions| !conditions.is_empty());
        Self { bin_count: design.bin_count, class_conditions }
    }

    /// Returns the accuracy of a uniform random guess, or 1 if no condition is testable.
    pub fn compute_chance_accuracy(&self) -> f64 {
        1.0 / self.class_conditions.len().max(1) as f64
    }

    /// Adds the fraction of correctly classified conditions in each time bin to `accuracy_sums`.
    ///
    /// `train_scores` and `test_scores` have one value per point. A tie goes to the class with the lower index.
    pub fn accumulate_accuracy(
        &self,
        train_scores: ArrayView1<f64>,
        test_scores: ArrayView1<f64>,
        mut accuracy_sums: ArrayViewMut1<f64>,
    ) {
        let condition_weight = 1.0 / self.class_conditions.iter().map(Vec::len).sum::<usize>() as f64;
        for (bin, accuracy_sum) in accuracy_sums.iter_mut().enumerate() {
            let compute_class_mean = |conditions: &Vec<usize>| {
                conditions.iter().map(|condition| train_scores[condition * self.bin_count + bin]).sum::<f64>()
                    / conditions.len() as f64
            };
            let class_means = self.class_conditions.iter().map(compute_class_mean).collect_vec();
            for (true_class, conditions) in self.class_conditions.iter().enumerate() {
                let is_correct = |&&condition: &&usize| {
                    let compute_distance =
                        |class: usize| (class_means[class] - test_scores[condition * self.bin_count + bin]).abs();
                    let true_distance = compute_distance(true_class);
                    (0..true_class).all(|class| compute_distance(class) > true_distance)
                        && (true_class..class_means.len()).all(|class| compute_distance(class) >= true_distance)
                };
                *accuracy_sum += condition_weight * conditions.iter().filter(is_correct).count() as f64;
            }
        }
    }
}
