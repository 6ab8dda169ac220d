//! Checks that the values of another file are on the scale of the training data, and measures their depth.

use itertools::Itertools;
use unbraid_api::config::{ValueScale, format_choice};
use unbraid_core::{Result, bail, text::format_number};
use unbraid_math::csr_matrix::CsrMatrix;

use crate::{
    dataset::Dataset,
    feature_match::FeatureMatch,
    missing_values::zero_blank_counts,
    value_scale::{MAX_LOG_VALUE, infer_value_scale},
};

/// The factor by which the median size of the new rows may be outside the range of the training rows.
const SIZE_TOLERANCE: f64 = 1.25;

/// Returns an error unless the values of `dataset` are comparable to those of `training_dataset`, which were taken as
/// `value_scale`. Among counts, it replaces missing values with 0, as preprocessing does.
pub fn conform_values(
    dataset: &mut Dataset,
    training_dataset: &Dataset,
    value_scale: ValueScale,
    feature_match: &FeatureMatch,
) -> Result<()> {
    let list_rows = |dataset: &Dataset| (0..dataset.matrix.row_count()).collect_vec();
    if training_dataset.image_shape.is_none() {
        let (inferred_scale, reason) = infer_value_scale(&dataset.matrix, &list_rows(dataset));
        // The link can override the inferred scale of the training data, and then also does so for similar data.
        if inferred_scale != value_scale
            && inferred_scale != infer_value_scale(&training_dataset.matrix, &list_rows(training_dataset)).0
        {
            bail!(
                "The values are taken as {}, since {reason}, but the training values were taken as {}. Save both files \
                 with raw counts, or with the same normalization.",
                format_choice(inferred_scale),
                format_choice(value_scale)
            );
        }
    }
    if value_scale == ValueScale::Counts {
        let (matrix, note) = resolve_blank_values(&dataset.matrix, value_scale);
        dataset.matrix = matrix;
        dataset.notes.extend(note);
        return Ok(());
    }

    // Values other than counts are not normalized again, so their units, total and logarithm base must agree.
    let sizes = compute_sorted_sizes(&dataset.matrix, feature_match, value_scale);
    let training_sizes =
        compute_sorted_sizes(&training_dataset.matrix, &feature_match.to_training_match(), value_scale);
    let (Some(&size), Some(&min_size), Some(&max_size)) =
        (sizes.get(sizes.len() / 2), training_sizes.first(), training_sizes.last())
    else {
        return Ok(());
    };
    if !(min_size / SIZE_TOLERANCE..=max_size * SIZE_TOLERANCE).contains(&size) {
        let ([row_noun, feature_noun], [size, min_size, max_size]) =
            (training_dataset.get_axis_nouns(), [size, min_size, max_size].map(format_number));
        let quantity = if value_scale == ValueScale::Logged { "total before the logarithm" } else { "norm" };
        bail!(
            "The values are not normalized like the training values: over the shared {feature_noun}s, the median \
             {row_noun}'s {quantity} is {size}, but that of the training {row_noun}s is {min_size} to {max_size}. Save \
             both files with raw values, or with the same normalization."
        );
    }
    Ok(())
}

/// Returns `matrix` with 0 for each blank among counts, and a note if it had any.
pub fn resolve_blank_values(matrix: &CsrMatrix, value_scale: ValueScale) -> (CsrMatrix, Option<String>) {
    let (mut matrix, rows) = (matrix.clone(), (0..matrix.row_count()).collect_vec());
    let note = (value_scale == ValueScale::Counts).then(|| zero_blank_counts(&mut matrix, &rows)).flatten();
    (matrix, note)
}

fn undo_logarithm(value: f32) -> f64 {
    f64::from(value.min(MAX_LOG_VALUE)).exp_m1()
}

/// Returns the positive sizes of the rows over the matched columns: the total before the logarithm for logged values,
/// and otherwise the Euclidean norm.
fn compute_sorted_sizes(matrix: &CsrMatrix, feature_match: &FeatureMatch, value_scale: ValueScale) -> Vec<f64> {
    let mut is_matched = vec![false; matrix.column_count()];
    feature_match.columns.iter().flatten().for_each(|&column| is_matched[column] = true);
    let compute_size = |row| {
        let entries = matrix.iter_row(row).filter(|&(column, value)| is_matched[column] && !value.is_nan());
        match value_scale {
            ValueScale::Logged => entries.map(|(_, value)| undo_logarithm(value)).sum(),
            _ => entries.map(|(_, value)| f64::from(value).powi(2)).sum::<f64>().sqrt(),
        }
    };
    (0..matrix.row_count()).map(compute_size).filter(|&size| size > 0.0).sorted_by(f64::total_cmp).collect()
}

/// Returns the total count and the number of detected genes of a row with these `values`, or zeros for scaled values.
/// The smallest value is taken as a count of 1, even among integers, which normalized counts can also be.
pub fn estimate_depth(values: &[f32], value_scale: ValueScale) -> [f64; 2] {
    let (mut total, mut detected_count, mut min_value) = (0.0, 0.0, f64::INFINITY);
    for &value in values.iter().filter(|&&value| value > 0.0 && value_scale != ValueScale::Scaled) {
        let value = if value_scale == ValueScale::Logged { undo_logarithm(value) } else { value.into() };
        (total, detected_count, min_value) = (total + value, detected_count + 1.0, min_value.min(value));
    }
    [total / min_value, detected_count]
}
