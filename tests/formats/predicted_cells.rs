//! The `.h5ad` file of predicted cells.

use std::collections::HashSet;

use itertools::{Itertools, iproduct};
use ndarray::{Array1, Array2, Axis};
use unbraid_api::protocol::ExportKind;
use unbraid_engine::RunResult;
use unbraid_formats::File;
use unbraid_math::correlation::compute_pearson;

use crate::{
    h5ad_export::{list_obs_columns, read_strings},
    helpers::*,
    missing_values::{simulate_intensities, write_table},
    support::{get_number, get_numbers, parse_report, run_engine},
    writers::create_rng,
};

const HOLD_OUT_LINK: &str = "steps=5&hold.cell_type=Mφ&hold.condition=IFN-β&from.condition=contrôle";

fn export_cells(result: &RunResult, method: Option<&str>) -> File {
    File::new("cells.h5ad", result.export_file(ExportKind::PredictedCells(0, method.map(String::from))).unwrap())
}

#[test]
fn predicted_cells_have_the_means_of_the_requested_method() {
    let result = run_engine(HOLD_OUT_LINK, &open_h5ad_fixture("non-ascii-names")).unwrap();
    for (method, prediction) in &result.models[0].predictions.as_ref().unwrap().methods {
        let file = export_cells(&result, Some(method));
        assert_eq!(read_strings(&file, "uns/unbraid/prediction_method"), [method.as_str()]);
        let cells = to_dense(&read_files("", &[file]).matrix);
        let errors = cells.mean_axis(Axis(0)).unwrap() - &prediction.feature_means;
        assert!(errors.iter().all(|error| error.abs() < 1e-5), "{method}: {errors}");
        assert!(cells.iter().all(|&value| value >= 0.0), "{method}");
    }
    assert_eq!(read_strings(&export_cells(&result, None), "uns/unbraid/prediction_method"), ["recommended"]);
}

#[test]
fn predicted_cells_have_the_predicted_means_if_values_are_missing() {
    let link = "method=pca&factor=kind&factor=condition&hold.kind=T&hold.condition=stim&from.condition=ctrl";
    let result = run_engine(link, &write_table(&simulate_intensities(0.3, 0.3, 1))).unwrap();
    for (method, prediction) in &result.models[0].predictions.as_ref().unwrap().methods {
        let cells = to_dense(&read_files("", &[export_cells(&result, Some(method))]).matrix);
        let errors = cells.mean_axis(Axis(0)).unwrap() - &prediction.feature_means;
        assert!(errors.iter().all(|error| error.abs() < 1e-4), "{method}: {errors}");
    }
}

/// The definition in `docs/methods.md`.
fn compute_energy_distance(x: &Array2<f64>, y: &Array2<f64>) -> f64 {
    let [x, y] = [x, y].map(|cells| {
        let sample_size = cells.nrows().min(200);
        cells.select(Axis(0), &(0..sample_size).map(|index| index * cells.nrows() / sample_size).collect_vec())
    });
    let sum_distances = |left: &Array2<f64>, right: &Array2<f64>| {
        iproduct!(left.outer_iter(), right.outer_iter()).map(|(a, b)| (&a - &b).pow2().sum().sqrt()).sum::<f64>()
    };
    let (m, n) = (x.nrows() as f64, y.nrows() as f64);
    2.0 * sum_distances(&x, &y) / (m * n)
        - sum_distances(&x, &x) / (m * (m - 1.0))
        - sum_distances(&y, &y) / (n * (n - 1.0))
}

/// Returns a table of `row_count` rows, whose values are `transform_value` of intensities near 20.
fn create_table(row_count: usize, transform_value: fn(f32) -> f32) -> [File; 1] {
    let intensities = simulate_intensities(1.0, 0.0, 1);
    let noise = &mut create_rng(2);
    write_table(&Array2::from_shape_fn([row_count, 8], |(row, feature)| {
        transform_value(intensities[[row % 4, feature]] + noise.sample_normal())
    }))
}

#[test]
fn exported_cells_give_the_reported_variances_and_scores() {
    let table_link =
        "method=pca&values=scaled&factor=kind&factor=condition&hold.kind=T&hold.condition=stim&from.condition=ctrl";
    let cases = [
        ("counts", HOLD_OUT_LINK, open_h5ad_fixture("non-ascii-names")),
        ("a held-out level", "method=pca&hold.cell_type=B&from.cell_type=T", open_h5ad_fixture("plain")),
        ("negative values", table_link, create_table(1_000, |value| value - 20.0)),
        ("a large offset", table_link, create_table(200, |value| value + 5_000.0)),
        ("more rows than are predicted", table_link, create_table(8_400, |value| (value - 20.0).max(0.0))),
    ];
    for (case, link, files) in cases {
        let result = run_engine(link, &files).unwrap();
        let (report, task, dataset) =
            (parse_report(&result), result.task.as_ref().unwrap(), &result.stage.data.dataset);
        for method in result.models[0].predictions.as_ref().unwrap().methods.keys() {
            let exported_dataset = read_files("", &[export_cells(&result, Some(method))]);
            let cells = to_dense(&exported_dataset.matrix).mapv(f64::from);
            let expected_count =
                if method == "split-half" { task.target.rows.len() / 2 } else { task.source.rows.len() };
            assert_eq!(cells.nrows(), expected_count.min(2_000), "{case}, {method}");
            // The cells of `split-half` are rows of the target, and are scored against its other rows.
            let exported_names = exported_dataset.row_names.iter().collect::<HashSet<_>>();
            let is_scored = |&row: &usize| !exported_names.contains(&format!("{} (predicted)", dataset.row_names[row]));
            let target_rows = task.target.rows.iter().copied().filter(is_scored).sorted().collect_vec();
            let target_cells = to_dense(&dataset.matrix.select_rows(&target_rows)).mapv(f64::from);

            let pointer = format!("/models/0/prediction/{method}");
            let [variances, target_variances] = [&cells, &target_cells].map(|cells| cells.var_axis(Axis(0), 1.0));
            let target_pointer = if method == "split-half" {
                format!("{pointer}/other_half_variance")
            } else {
                "/target/variance".into()
            };
            for (pointer, expected) in [
                (format!("{pointer}/mean"), &cells.mean_axis(Axis(0)).unwrap()),
                (format!("{pointer}/variance"), &variances),
                (target_pointer, &target_variances),
            ] {
                let errors = (Array1::from(get_numbers(&report, &pointer)) - expected) / (expected.abs() + 1.0);
                assert!(errors.iter().all(|error| error.abs() < 1e-5), "{case}, {pointer}: {errors}");
            }
            for (metric, expected) in [
                (
                    "r2_variance",
                    compute_pearson(variances.iter().copied().zip(target_variances.iter().copied())).powi(2),
                ),
                ("energy_distance", compute_energy_distance(&cells, &target_cells)),
            ] {
                let actual = get_number(&report, &format!("{pointer}/{metric}"));
                assert!(
                    (actual - expected).abs() < 1e-4,
                    "{case}, {method}, {metric}: expected {expected}, got {actual}"
                );
            }
        }
    }
}

#[test]
fn predicted_cells_have_only_the_labels_of_the_target() {
    let [data_file] = open_h5ad_fixture("non-ascii-names");
    let observed_dataset = read_files("", std::slice::from_ref(&data_file));
    let lines = observed_dataset.row_names.iter().zip(get_labels(&observed_dataset, "condition"));
    let table = lines.map(|(name, condition)| format!("{name},{condition} 1")).join("\n");
    let files = [data_file, make_text_file("samples.csv", &format!("cell,sample\n{table}"))];
    let result = run_engine(HOLD_OUT_LINK, &files).unwrap();
    let file = export_cells(&result, None);
    let unprefixed_names = list_obs_columns(&file).into_iter().filter(|name| !name.starts_with("source_"));
    assert_eq!(unprefixed_names.collect_vec(), ["cell_type", "condition", "unbraid_split"]);
    let (cells, source_count) = (read_files("", &[file]), result.task.unwrap().source.rows.len());
    for (name, level) in
        [("cell_type", "Mφ"), ("condition", "IFN-β"), ("unbraid_split", "predicted"), ("source_sample", "contrôle 1")]
    {
        assert_eq!(get_labels(&cells, name), vec![level; source_count]);
    }
}
