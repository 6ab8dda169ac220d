//! A model's candidate for `recommended`: the adjusted shift of the mixture of reference pairs that matches the source
//! after the model has encoded and decoded them.
//!
//! The model only reconstructs sources. It was trained on the target of every fold but not on the task's target, so
//! cross-validation would credit a decoded target with an accuracy that the task's prediction does not have.

use itertools::{Itertools, chain};
use ndarray::{Array2, s};
use unbraid_data::PreprocessedData;
use unbraid_math::gram::GramAxis;

use super::{
    ensemble::{Candidate, Ensemble},
    group::RowGroup,
    shift::{ShiftEstimator, ShiftMethod},
    task::PredictionTask,
};
use crate::model::Model;

/// `latents` holds the latents of all rows of `data`.
pub fn predict_model_candidate(
    task: &PredictionTask,
    data: &PreprocessedData,
    ensemble: &Ensemble,
    model: &dyn Model,
    latents: &Array2<f32>,
) -> Candidate {
    let pairs = ensemble.folds.iter().map(|fold| &task.reference_pairs[fold.pair_index]);
    // The task's source is last, so that a fold has the same index in `sources` and in `ensemble.folds`.
    let sources: Vec<&RowGroup> = chain(pairs.map(|pair| &pair.source), [&task.source]).collect();
    let fold_count = ensemble.folds.len();
    let mut groups = sources.iter().map(|source| model.sample_latents(latents, &source.rows));
    let decoded_means = model.decode_means(&mut groups).mapv(f64::from);
    let gram = GramAxis::Rows.compute_gram((&decoded_means - &decoded_means.slice(s![fold_count.., ..])).view());

    let predict_features = |index: usize, features: &[usize]| {
        let train_indices = (0..fold_count).filter(|&train_index| train_index != index).collect_vec();
        let products = Array2::from_shape_fn([train_indices.len(); 2], |(row, column)| {
            let (left, right) = (train_indices[row], train_indices[column]);
            gram[[left, right]] - gram[[left, index]] - gram[[index, right]] + gram[[index, index]]
        });
        let pair_indices =
            train_indices.iter().map(|&train_index| ensemble.folds[train_index].pair_index).collect_vec();
        ShiftEstimator::from_inner_products(sources[index], &task.reference_pairs, &pair_indices, &products)
            .predict_features(&[ShiftMethod::AdjustedMixture], features, data)
            .row(0)
            .to_owned()
    };
    Candidate {
        feature_means: predict_features(fold_count, &(0..decoded_means.ncols()).collect_vec()),
        fold_means: ensemble
            .folds
            .iter()
            .enumerate()
            .map(|(index, fold)| predict_features(index, &fold.deg_indices))
            .collect(),
    }
}
