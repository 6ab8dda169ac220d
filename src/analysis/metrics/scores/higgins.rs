//! The metric of Higgins et al. 2017: the accuracy of a linear classifier that predicts the factor of each vote.

use itertools::Itertools;
use ndarray::{ArrayView2, Axis, s};
use unbraid_api::report::Scores;
use unbraid_core::text::format_series;

use crate::metrics::{
    logistic::LogisticRegression,
    spec::{MetricInput, MetricSpec},
    votes::VOTES_PER_FACTOR,
};

const KEY: &str = "higgins";
const TRAIN_VOTES_PER_FACTOR: usize = VOTES_PER_FACTOR * 7 / 10;

pub const METRIC: MetricSpec = MetricSpec { labels: &[(KEY, "Higgins")], insert_scores, describe_scores };

/// The numbers of test votes that a classifier assigns to one class.
#[derive(Clone, Default)]
struct ClassCounts {
    predicted_count: u32,
    correct_count: u32,
}

/// Inserts the accuracy from all latents, and each factor's precision from each single latent. Both need two factors.
fn insert_scores(input: &MetricInput, scores: &mut Scores) {
    let factor_names = &input.vote_pairs.factor_names;
    let class_count = factor_names.len();
    if class_count < 2 {
        scores.summary.insert(KEY.into(), None);
        return;
    }
    // The classifiers read the votes by column.
    let votes = input.vote_pairs.compute_votes(input.latents).t().as_standard_layout().into_owned().reversed_axes();
    let counts_by_latent = (0..votes.ncols())
        .map(|latent| classify_votes(votes.slice(s![.., latent..=latent]), class_count))
        .collect_vec();
    for (class, factor_name) in factor_names.iter().enumerate() {
        let precisions = counts_by_latent
            .iter()
            .map(|counts| f64::from(counts[class].correct_count) / f64::from(counts[class].predicted_count.max(1)));
        scores.table.insert(factor_name.clone(), precisions.collect());
    }
    let correct_count: u32 = classify_votes(votes.view(), class_count).iter().map(|counts| counts.correct_count).sum();
    let test_vote_count = (VOTES_PER_FACTOR - TRAIN_VOTES_PER_FACTOR) * class_count;
    scores.summary.insert(KEY.into(), Some(f64::from(correct_count) / test_vote_count as f64));
}

/// Fits a classifier to the training split of `votes`, and returns each class's counts on the test split.
fn classify_votes(votes: ArrayView2<f32>, class_count: usize) -> Vec<ClassCounts> {
    let (train_votes, test_votes) = votes.split_at(Axis(0), TRAIN_VOTES_PER_FACTOR * class_count);
    let predicted_classes = LogisticRegression::fit(train_votes, class_count).predict_classes(test_votes);
    let mut counts = vec![ClassCounts::default(); class_count];
    for (vote_index, class) in predicted_classes.into_iter().enumerate() {
        counts[class].predicted_count += 1;
        counts[class].correct_count += u32::from(class == vote_index % class_count);
    }
    counts
}

fn describe_scores(scores: &Scores, _: &str) -> Option<String> {
    scores.get_summary_score(KEY)?;
    Some(format!("the classifier of Higgins et al. 2017 for {}", format_series(scores.table.keys())))
}
