//! The cross-validated accuracy and test statistic of dPCA components, under the true and under permuted labels.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use unbraid_core::{Result, progress::ProgressThrottle};
use unbraid_math::correlation::compute_pearson;

use super::{
    classifier::NearestMeanClassifier, moments::Moments, permutation::PermutationSampler, resampler::Resampler,
    ridge_problem::RidgeProblem, ridge_regression::RidgeRegression, test_plan::TestPlan, test_split::TestSplit,
    test_statistic::StatisticAccumulator, trials::Trials,
};

/// The number of components per group whose accuracy is computed.
const DECODED_COMPONENT_COUNT: usize = 3;

/// The scores of one group, each with shape [component_count, bin_count]. They are empty if it was not evaluated.
#[derive(Serialize, Deserialize)]
pub struct GroupScores {
    /// The fraction of test trials that are nearest to the mean of their true class.
    pub accuracy: Array2<f64>,
    pub statistics: Array2<f64>,
}

/// The scores of all groups under one labeling of the trials.
#[derive(Serialize, Deserialize)]
pub struct LabelingScores {
    /// The permuted factor, or `None` for the true labels.
    pub factor_index: Option<usize>,
    pub groups: Vec<GroupScores>,
}

/// The scores of the true labels for shuffle 0, and otherwise those of each factor that has a further permutation.
pub type ShuffleScores = Vec<LabelingScores>;

/// The evaluation of one shuffle of the significance test.
#[derive(Clone, Copy)]
pub struct DecodingTest<'a> {
    pub resampler: Resampler<'a>,
    pub plan: &'a TestPlan,
    /// Shuffle 0 is the unshuffled data.
    pub shuffle_index: usize,
    pub batch_size: usize,
    pub lambda: f64,
}

impl DecodingTest<'_> {
    /// Scores `trials`, or one permutation of them from each of `samplers`.
    pub async fn score_shuffle<E>(
        &self,
        trials: &Trials,
        samplers: &mut [PermutationSampler<'_>],
        progress: &mut ProgressThrottle<'_, E>,
    ) -> Result<ShuffleScores> {
        if self.shuffle_index == 0 {
            return Ok(vec![self.score_labeling(trials, None, progress).await?]);
        }
        let mut scores = Vec::new();
        for sampler in samplers {
            let Some(trials) = sampler.draw_trials(self.shuffle_index) else {
                progress.record_progress(self.plan.statistic_split_count).await;
                continue;
            };
            // A sample may lack some conditions, so a permutation can change which of them have trials.
            let is_imputed = trials.sessions[0].condition_trials.iter().map(Vec::is_empty).collect();
            let design = &self.resampler.design.with_imputed_conditions(is_imputed)?;
            let test = DecodingTest { resampler: Resampler { design, ..self.resampler }, ..*self };
            scores.push(test.score_labeling(&trials, Some(sampler.factor_index), progress).await?);
        }
        Ok(scores)
    }

    /// Scores the groups that contain factor `factor_index`, or any factor, over the splits of `trials`.
    async fn score_labeling<E>(
        &self,
        trials: &Trials,
        factor_index: Option<usize>,
        progress: &mut ProgressThrottle<'_, E>,
    ) -> Result<LabelingScores> {
        let Self { resampler, plan, shuffle_index, batch_size, lambda } = *self;
        let Resampler { design, noise_model, backend, .. } = resampler;
        let (moments, testable_mask) = (Moments::new(trials, design, noise_model), trials.compute_testable_mask());
        let problem = RidgeProblem::new(design, &moments, noise_model, backend).await?;
        let regression = RidgeRegression::new(&problem, lambda, backend).await?;
        let mut evaluations = (design.groups.iter().enumerate())
            .filter(|(_, group)| group.factor_indices.iter().any(|&index| factor_index.is_none_or(|i| i == index)))
            .map(|(group_index, group)| {
                let components = regression.compute_top_components([group_index], DECODED_COMPONENT_COUNT);
                GroupEvaluation {
                    group_index,
                    reference_scores: components
                        .iter()
                        .map(|component| moments.means.dot(&component.decoder))
                        .collect(),
                    classifier: NearestMeanClassifier::new(design, group, &testable_mask),
                    accuracy_sums: Array2::zeros([components.len(), design.bin_count]),
                    statistic: StatisticAccumulator::new(
                        design,
                        group,
                        &testable_mask,
                        components.len(),
                        !plan.is_pseudobulk,
                    ),
                }
            })
            .collect_vec();

        let split_indices = plan.get_split_indices(shuffle_index);
        for start_index in split_indices.clone().step_by(batch_size) {
            let batch_indices = start_index..split_indices.end.min(start_index + batch_size);
            let (splits, problems) = resampler.build_splits(trials, &moments, batch_indices.clone()).await?;
            let regressions = RidgeRegression::build_batch(&problems, lambda, backend).await?;
            for (split_index, split, regression) in izip!(batch_indices, &splits, regressions) {
                let should_update_statistic = split_index < split_indices.start + plan.statistic_split_count;
                evaluations.iter_mut().for_each(|group| group.add_split(split, &regression, should_update_statistic));
            }
            progress.record_progress(splits.len()).await;
        }
        let create_empty_scores = || Array2::zeros([0, design.bin_count]);
        let mut groups = design
            .groups
            .iter()
            .map(|_| GroupScores { accuracy: create_empty_scores(), statistics: create_empty_scores() })
            .collect_vec();
        for GroupEvaluation { group_index, accuracy_sums, statistic, .. } in evaluations {
            let accuracy = accuracy_sums / split_indices.len() as f64;
            groups[group_index] = GroupScores { accuracy, statistics: statistic.compute_statistics() };
        }
        Ok(LabelingScores { factor_index, groups })
    }
}

/// The sums of one group's scores over the splits.
struct GroupEvaluation {
    group_index: usize,
    /// The scores of the components fitted on all trials, to which each split's components are matched.
    reference_scores: Vec<Array1<f64>>,
    classifier: NearestMeanClassifier,
    /// Shape [component_count, bin_count].
    accuracy_sums: Array2<f64>,
    statistic: StatisticAccumulator,
}

impl GroupEvaluation {
    fn add_split(&mut self, split: &TestSplit, regression: &RidgeRegression, should_update_statistic: bool) {
        let components = regression.compute_components(self.group_index, self.reference_scores.len(), &[]);
        let mut candidates = components
            .iter()
            .map(|component| ComponentScores {
                train_scores: split.train_moments.means.dot(&component.decoder),
                test_scores: split.test_points.dot(&component.decoder),
            })
            .collect_vec();
        for (component_index, bin_sums) in self.accuracy_sums.outer_iter_mut().enumerate().take(components.len()) {
            let ComponentScores { train_scores, test_scores } =
                take_best_match(&mut candidates, &self.reference_scores[component_index]);
            self.classifier.accumulate_accuracy(train_scores.view(), test_scores.view(), bin_sums);
            if should_update_statistic {
                self.statistic.add_split(component_index, &train_scores, &test_scores);
            }
        }
    }
}

/// The training means and the test trials of one split, projected on one decoder. Each has one value per point.
struct ComponentScores {
    train_scores: Array1<f64>,
    test_scores: Array1<f64>,
}

/// Removes and returns the candidate whose `train_scores` correlate most, up to sign, with `reference_scores`.
fn take_best_match(candidates: &mut Vec<ComponentScores>, reference_scores: &Array1<f64>) -> ComponentScores {
    let correlations = candidates.iter().map(|candidate| {
        compute_pearson(candidate.train_scores.iter().copied().zip(reference_scores.iter().copied())).abs()
    });
    let best_index = correlations.position_max_by(f64::total_cmp).unwrap_or(0);
    candidates.remove(best_index)
}
