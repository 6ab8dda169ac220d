//! No information leaks from the held-out rows into a model.

use ndarray::Array2;
use unbraid_api::protocol::ExportKind;
use unbraid_data::Dataset;
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

use crate::{
    fixtures::{HOLD_OUT_COMBINATION, HOLD_OUT_LEVEL, create_files, has_labels, simulate_immune_subset},
    report::{get_only_model, get_predictions},
    support::{get_field, get_number, parse_report, run_engine},
};

/// Replaces the rows that have `labels` with noise. The noise is negative and fractional, so a leak would also change
/// the detected value scale.
pub fn replace_rows_with_noise(mut dataset: Dataset, labels: &[&str]) -> Dataset {
    let mut rng = Rng::new(RngStream::Simulation, 1, 0);
    let shape = [dataset.matrix.row_count(), dataset.matrix.column_count()];
    let values = Array2::from_shape_fn(shape, |(row, gene)| {
        if has_labels(&dataset, row, labels) { 50.0 * rng.sample_normal() } else { dataset.matrix.get_value(row, gene) }
    });
    dataset.matrix = CsrMatrix::from_dense(values.view()).unwrap();
    dataset
}

/// Asserts that noise in the rows with `held_out_labels` changes only what depends on the target. Returns the
/// prediction methods that were compared, which are those that do not declare `uses_target`.
fn assert_no_leakage(link: &str, held_out_labels: &[&str]) -> Vec<String> {
    let datasets = [simulate_immune_subset(), replace_rows_with_noise(simulate_immune_subset(), held_out_labels)];
    let [(weights, report), (noisy_weights, noisy_report)] = datasets.map(|dataset| {
        let result = run_engine(link, &create_files(&dataset)).unwrap();
        (result.export_file(ExportKind::Weights(0)).unwrap(), parse_report(&result))
    });
    assert!(weights == noisy_weights, "{link}: the weights differ");
    assert_eq!(get_field(&report, "/references"), get_field(&noisy_report, "/references"), "{link}");
    let (model, noisy_model) = (get_only_model(&report), get_only_model(&noisy_report));
    for pointer in ["/kl", "/curves", "/validation", "/scores"] {
        assert_eq!(get_field(model, pointer), get_field(noisy_model, pointer), "{link}: {pointer}");
    }
    let mut compared_methods = Vec::new();
    for (method, prediction) in get_predictions(model) {
        let noisy_prediction = get_field(noisy_model, &format!("/prediction/{method}"));
        let [error, noisy_error] = [prediction, noisy_prediction].map(|prediction| get_number(prediction, "/mse_deg"));
        assert_ne!(error, noisy_error, "{link}: the noise did not change the target of {method}");
        if !get_field(prediction, "/uses_target").as_bool().unwrap() {
            for pointer in ["/mean", "/variance", "/chosen"] {
                let are_fields_equal = get_field(prediction, pointer) == get_field(noisy_prediction, pointer);
                assert!(are_fields_equal, "{link}: {method}{pointer} depends on the target");
            }
            compared_methods.push(method.clone());
        }
    }
    compared_methods
}

#[test]
fn held_out_combination_does_not_affect_weights_or_predictions() {
    for settings in
        ["steps=60", "method=tc-vae&steps=20", "preset=paper&hidden=16&steps=60", "method=pca", "method=dpca"]
    {
        let compared_methods = assert_no_leakage(&format!("{HOLD_OUT_COMBINATION}&{settings}"), &["B", "stim"]);
        for method in ["no-change", "mean-shift", "nearest-shift", "weighted-shift", "recommended", "latent-shift"] {
            assert!(compared_methods.contains(&method.into()), "{method} is missing from {compared_methods:?}");
        }
    }
}

#[test]
fn held_out_level_affects_only_predictions_that_declare_uses_target() {
    let compared_methods = assert_no_leakage(&format!("{HOLD_OUT_LEVEL}&steps=60"), &["Cytotoxic T"]);
    assert_eq!(compared_methods, ["no-change", "overall-mean"]);
}
