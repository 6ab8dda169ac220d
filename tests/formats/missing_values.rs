//! NaN among values other than counts is missing, and not 0.

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis, s};
use serde_json::Value;
use unbraid_formats::File;

use crate::{
    fixtures::*,
    helpers::*,
    support::{get_number, get_numbers, run_engine, run_link},
    writers::*,
};

const SHAPE: [usize; 2] = [120, 30];

/// Returns log intensities near 20. Odd rows have an effect with standard deviation `effect_sd`.
pub fn simulate_intensities(effect_sd: f32, missing_fraction: f32, seed: u32) -> Array2<f32> {
    let rng = &mut create_rng(seed);
    let parameters =
        (0..SHAPE[1]).map(|_| (17.0 + 6.0 * rng.sample_uniform(), effect_sd * rng.sample_normal())).collect_vec();
    Array2::from_shape_fn(SHAPE, |(cell, feature)| {
        let (mean, effect) = parameters[feature];
        let value = mean + effect * (cell % 2) as f32 + 0.2 * rng.sample_normal();
        if rng.sample_uniform() < missing_fraction { f32::NAN } else { value }
    })
}

/// Adds the columns `condition`, which alternates between rows, `kind`, which is crossed with it, and `donor`.
pub fn write_table(values: &Array2<f32>) -> [File; 1] {
    let rows = 0..values.nrows();
    let table = append_column(&format_csv(values), "condition", rows.clone().map(|row| ["ctrl", "stim"][row % 2]));
    let table = append_column(&table, "kind", rows.clone().map(|row| ["B", "T"][row / 2 % 2]));
    [make_text_file("table.csv", &append_column(&table, "donor", rows.map(|row| format!("d{}", row % 6))))]
}

fn get_max_eta(report: &Value) -> f64 {
    get_numbers(report, "/models/0/scores/eta2/condition").into_iter().fold(0.0, f64::max)
}

fn compute_measured_mean<'a>(values: impl IntoIterator<Item = &'a f32>) -> f64 {
    let measured_values =
        values.into_iter().filter(|value| !value.is_nan()).map(|&value| f64::from(value)).collect_vec();
    measured_values.iter().sum::<f64>() / measured_values.len() as f64
}

#[test]
fn simulated_effect_is_detected_with_missing_values() {
    for method in ["pca", "probabilistic-pca", "dpca", "beta-vae&steps=300"] {
        let [complete_eta, etas @ ..] = [0.0, 0.1, 0.3].map(|missing_fraction| {
            let files = write_table(&simulate_intensities(1.2, missing_fraction, 1));
            get_max_eta(&run_link(&format!("factor=condition&sample=&method={method}"), &files).unwrap())
        });
        assert!(
            complete_eta > 0.99 && etas.iter().all(|eta| complete_eta - eta < 0.005),
            "{method}: {complete_eta}, {etas:?}"
        );
    }
}

#[test]
fn simulated_effect_is_detected_in_normalized_integer_intensities() {
    let [complete_eta, eta] = [0.0, 0.1].map(|missing_fraction| {
        let files = write_table(&simulate_intensities(1.2, missing_fraction, 1).mapv(|value| value.exp2().round()));
        get_max_eta(&run_link("factor=condition&method=pca", &files).unwrap())
    });
    assert!(complete_eta > 0.99 && complete_eta - eta < 0.01, "{complete_eta}, {eta}");
}

#[test]
fn dpca_means_are_those_of_measured_values() {
    let values = simulate_intensities(0.3, 0.3, 1);
    for (sample_column, sample_count) in [("", 1), ("donor", 3)] {
        let link = format!("method=dpca&factor=condition&sample={sample_column}");
        let result = run_engine(&link, &write_table(&values)).unwrap();
        for condition in 0..2 {
            let actual_means = result.dpca.as_ref().unwrap().model.conditions.get_condition_mean(condition);
            for (actual_mean, column) in izip!(actual_means, values.columns()) {
                let sample_means = (0..sample_count)
                    .map(|sample| compute_measured_mean(column.slice(s![2 * sample + condition..; 2 * sample_count])));
                assert!((actual_mean - sample_means.sum::<f64>() / sample_count as f64).abs() < 1e-5, "{link}");
            }
        }
    }
}

#[test]
fn prediction_target_is_mean_of_measured_values() {
    let values = simulate_intensities(0.3, 0.3, 1);
    let link = "method=pca&factor=kind&factor=condition&hold.kind=T&hold.condition=stim";
    let target_means = run_engine(link, &write_table(&values)).unwrap().task.unwrap().target.feature_means;
    for (actual_mean, column) in izip!(target_means, values.columns()) {
        assert!((actual_mean - compute_measured_mean(column.slice(s![3..; 4]))).abs() < 1e-9);
    }
}

#[test]
fn imputation_uses_neither_labels_nor_held_out_rows() {
    let impute_fit_rows = |link: &str, values: &Array2<f32>| {
        let result = run_engine(&format!("method=pca&{link}"), &write_table(values)).unwrap();
        to_dense(&result.stage.data.dataset.matrix.select_rows(&result.stage.data.fit_rows))
    };
    let values = simulate_intensities(1.2, 0.2, 1);
    assert_eq!(impute_fit_rows("factor=condition", &values), impute_fit_rows("factor=", &values));
    let mut modified_values = values.clone();
    modified_values
        .slice_mut(s![3..; 4, ..])
        .assign(&(simulate_intensities(5.0, 0.5, 2).slice(s![3..; 4, ..]).to_owned() - 20.0));
    let link = "factor=kind&factor=condition&hold.kind=T&hold.condition=stim";
    assert_eq!(impute_fit_rows(link, &values), impute_fit_rows(link, &modified_values));
}

#[test]
fn missingness_that_depends_on_condition_is_not_an_effect() {
    let mut values = simulate_intensities(0.0, 0.0, 1);
    values.slice_mut(s![1..; 2, ..]).assign(&simulate_intensities(0.0, 0.5, 1).slice(s![1..; 2, ..]));
    values.slice_mut(s![1..; 2, 0]).fill(f32::NAN);
    let files = write_table(&values);
    assert!(get_max_eta(&run_link("method=pca&factor=condition", &files).unwrap()) < 0.1);
    let result = run_engine("method=dpca&factor=condition&sample=", &files).unwrap();
    let [control_means, means] =
        [0, 1].map(|condition| result.dpca.as_ref().unwrap().model.conditions.get_condition_mean(condition));
    assert!((means - control_means).iter().all(|difference| difference.abs() < 0.2));
    assert_note_contains(&result.notes, "1 mean of a feature that is missing throughout a condition");
}

#[test]
fn rows_and_features_without_measured_values_are_excluded() {
    let mut values = simulate_intensities(1.2, 0.1, 1);
    values.row_mut(5).fill(f32::NAN);
    values.column_mut(2).fill(f32::NAN);
    let report = run_link("method=pca&factor=condition", &write_table(&values)).unwrap();
    assert_report_finite(&report);
    assert_eq!(get_number(&report, "/data/rows"), 119.0);
    assert!(get_max_eta(&report) > 0.99);
    let expected_total: f64 = values.iter().filter(|value| !value.is_nan()).map(|&value| f64::from(value)).sum();
    assert!((get_number(&report, "/data/total") - expected_total).abs() < 1e-6);
}

#[test]
fn run_rejects_mostly_missing_matrix() {
    assert_error_contains(run_link("", &write_table(&simulate_intensities(1.2, 0.9, 1))), "of the values are missing");
    let files = write_anndata(&simulate_intensities(1.2, 1.0, 1), &[], Encoding::Dense, &[]);
    assert_error_contains(try_read_files("", &files), "Every value of the matrix is missing");
}

#[test]
fn blank_counts_are_zero_unless_link_declares_another_scale() {
    let counts = simulate_counts(1, SHAPE, 2.0);
    let blank_counts = counts.mapv(|count| if count == 0.0 { f32::NAN } else { count });
    let preprocess_dataset =
        |link, values| to_dense(&run_engine(link, &write_table(values)).unwrap().stage.data.dataset.matrix);
    assert_eq!(preprocess_dataset("method=pca", &blank_counts), preprocess_dataset("method=pca", &counts));
    assert!(
        preprocess_dataset("method=pca&values=scaled", &blank_counts)
            .fold_axis(Axis(0), 1.0, |min, &value| value.min(*min))
            .iter()
            .all(|&min| min == 1.0)
    );
}
