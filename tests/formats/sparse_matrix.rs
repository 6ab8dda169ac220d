//! The operations of the sparse matrix, at sizes that divide their work among threads, compared with dense ones.

use itertools::Itertools;
use ndarray::{Array2, Axis};
use unbraid_data::are_counts;
use unbraid_math::csr_matrix::CsrMatrix;

use crate::helpers::to_dense;

/// Returns values of which a fifth are 0. Row 1 is empty.
fn make_values(shape: [usize; 2]) -> Array2<f32> {
    Array2::from_shape_fn(shape, |(row, column)| if row == 1 { 0.0 } else { ((row + column * 3) % 5) as f32 / 7.0 })
}

#[test]
fn values_are_mapped_in_reordered_and_repeated_rows() {
    let (values, rows) = (make_values([6, 9]), [4, 1, 0, 4, 2]);
    let matrix = CsrMatrix::from_dense(values.view()).unwrap().select_rows(&rows);
    let mut expected = values.select(Axis(0), &rows);
    expected.indexed_iter_mut().for_each(|((_, column), value)| *value *= column as f32);
    assert_eq!(to_dense(&matrix.map_values(|_, column, value| value * column as f32)), expected);
}

#[test]
fn column_selection_stores_only_nonzero_values() {
    let (values, rows, columns) = (make_values([6, 9]), [4, 1, 0, 4, 2], [0, 3, 4, 7]);
    let matrix = CsrMatrix::from_dense(values.view()).unwrap().select_rows(&rows);
    for threshold in [0.0, 0.2] {
        let apply_threshold = |value: f32| if value > threshold { value } else { 0.0 };
        let selection =
            matrix.map_values(|_, _, value| apply_threshold(value)).into_selected_columns(&columns).unwrap();
        let expected = values.select(Axis(0), &rows).select(Axis(1), &columns).mapv(apply_threshold);
        assert_eq!(to_dense(&selection), expected);
        assert_eq!(selection.nonzero_count(), expected.iter().filter(|&&value| value != 0.0).count());
    }
}

#[test]
fn moments_of_long_rows_are_summed_in_the_order_of_the_rows() {
    let (values, rows) = (make_values([20, 2_003]), (0..20).rev().collect_vec());
    let matrix = CsrMatrix::from_dense(values.view()).unwrap();
    assert!(matrix.compute_stripe_width(&rows) < values.ncols() / 2);
    let compute_mean = |column| rows.iter().map(|&row| f64::from(values[[row, column]])).sum::<f64>() / 20.0;
    assert_eq!(matrix.compute_moments(&rows)[0].to_vec(), (0..values.ncols()).map(compute_mean).collect_vec());
}

/// A block has 2²⁴ values.
#[test]
fn matrix_of_two_blocks_is_transposed() {
    let values = make_values([4_501, 4_703]);
    let matrix = CsrMatrix::from_dense(values.view()).unwrap();
    assert!(matrix.nonzero_count() > 1 << 24);
    assert!(to_dense(&matrix.into_transposed()) == values.t());
}

#[test]
fn counts_are_non_negative_integers_of_any_size() {
    assert!(are_counts(&[0.0, -0.0, 1.0, 8_388_607.0, 8_388_609.0, 1e30, f32::NAN]));
    for value in [-1.0, 1e-30, 0.5, 1.000_000_1, 8_388_607.5, f32::INFINITY] {
        assert!(!are_counts(&[1.0, value]), "{value}");
    }
}
