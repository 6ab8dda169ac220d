//! Preprocessing log-transforms counts exactly once, and no other values.

use ndarray::{Array2, Axis};
use unbraid_api::{
    config::{RunConfig, ValueScale},
    link::Link,
};
use unbraid_core::Result;
use unbraid_data::PreprocessedData;

use crate::{fixtures::*, helpers::*};

fn preprocess_matrix(link: &str, values: &Array2<f32>) -> Result<PreprocessedData> {
    let dataset = read_files(link, &[make_text_file("table.csv", &format_labeled_csv(values))]);
    PreprocessedData::new(&dataset, &RunConfig::from_link(&Link::parse(link))?.preprocess)
}

fn normalize_rows(counts: &Array2<f32>, row_total: f32) -> Array2<f32> {
    counts / counts.sum_axis(Axis(1)).insert_axis(Axis(1)) * row_total
}

#[test]
fn counts_are_normalized_to_median_total_and_log_transformed() {
    let counts = Array2::from_shape_fn([12, 2], |(cell, gene)| ((cell + 1) * [1, 3][gene]) as f32);
    // These cells differ only in sequencing depth, which normalization removes.
    assert_error_contains(preprocess_matrix("", &counts), "Every cell is the same");

    let counts = counts + 2.0;
    let data = preprocess_matrix("", &counts).unwrap();
    assert_eq!(data.value_scale, Some(ValueScale::Counts));
    assert_matrix_close(&data.dataset.matrix, &normalize_rows(&counts, 30.0).mapv(f32::ln_1p));
    assert_note_contains(&data.notes, "median total, 30,");
}

#[test]
fn log_transformed_and_scaled_values_are_unchanged() {
    for (values, expected_scale) in [
        (make_counts().mapv(f32::ln_1p), ValueScale::Logged),
        (make_counts().mapv(|count| (count * 1e5 + 1.0).log2()), ValueScale::Logged),
        (make_counts() - 2.0, ValueScale::Scaled),
    ] {
        let data = preprocess_matrix("", &values).unwrap();
        assert_eq!((data.value_scale, to_dense(&data.dataset.matrix)), (Some(expected_scale), values));
    }
}

#[test]
fn normalized_counts_are_detected_as_counts() {
    let mut fractional_counts = make_counts() * 1.3;
    fractional_counts[[0, 1]] = 500.5;
    for values in [fractional_counts, normalize_rows(&make_counts(), 1e6)] {
        assert_eq!(preprocess_matrix("", &values).unwrap().value_scale, Some(ValueScale::Counts));
    }
}

#[test]
fn link_overrides_detected_scale() {
    assert_eq!(to_dense(&preprocess_matrix("values=logged", &make_counts()).unwrap().dataset.matrix), make_counts());
    assert_error_contains(preprocess_matrix("values=counts", &(make_counts() - 2.0)), "some are negative");
}

#[test]
fn held_out_rows_do_not_affect_preprocessing() {
    let mut modified_counts = make_counts();
    modified_counts.row_mut(2).fill(1000.5);
    let preprocess_fit_rows = |values| {
        let data = preprocess_matrix("hold.cell_type=NK", values).unwrap();
        assert_eq!(data.fit_rows.len(), 8);
        to_dense(&data.dataset.matrix.select_rows(&data.fit_rows))
    };
    assert_eq!(preprocess_fit_rows(&make_counts()), preprocess_fit_rows(&modified_counts));
}
