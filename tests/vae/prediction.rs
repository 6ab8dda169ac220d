//! Predictions of held-out rows, and their metrics.

use itertools::{Itertools, izip};
use serde_json::Value;
use unbraid_api::{protocol::ExportKind, queries::GetPrediction, report::PredictionMetrics};
use unbraid_data::Dataset;
use unbraid_engine::QueryHandler;
use unbraid_math::correlation::compute_pearson;

use crate::{
    fixtures::{
        HOLD_OUT_COMBINATION, HOLD_OUT_LEVEL, create_files, create_immune_files, has_labels, run_immune_subset,
        simulate_immune_subset,
    },
    report::{get_only_model, get_prediction_metric, get_predictions},
    support::{get_field, get_numbers, get_string, parse_report, run_engine, run_link},
};

/// Returns the mean of each gene over the rows that have `labels`, and the squared standard error of that mean.
fn compute_gene_moments(dataset: &Dataset, labels: &[&str]) -> (Vec<f64>, Vec<f64>) {
    let rows = (0..dataset.matrix.row_count()).filter(|&row| has_labels(dataset, row, labels)).collect_vec();
    let row_count = rows.len() as f64;
    let compute_moments = |gene| {
        let values = rows.iter().map(move |&row| f64::from(dataset.matrix.get_value(row, gene)));
        let mean = values.clone().sum::<f64>() / row_count;
        (mean, values.map(|value| (value - mean).powi(2)).sum::<f64>() / (row_count - 1.0) / row_count)
    };
    (0..dataset.matrix.column_count()).map(compute_moments).unzip()
}

/// Asserts that the metrics of `method` in `model` are those of the predicted, source and target means.
fn assert_metrics(model: &Value, method: &str, [means, source_means, target_means]: [&[f64]; 3], degs: &[usize]) {
    let genes = (0..means.len()).collect_vec();
    let compute_r2 =
        |genes: &[usize]| compute_pearson(genes.iter().map(|&gene| (means[gene], target_means[gene]))).powi(2);
    let compute_deltas = |&gene: &usize| (means[gene] - source_means[gene], target_means[gene] - source_means[gene]);
    for (metric, expected) in [
        ("r2", compute_r2(&genes)),
        ("r2_deg", compute_r2(degs)),
        ("delta_pearson", compute_pearson(genes.iter().map(compute_deltas))),
        ("delta_pearson_deg", compute_pearson(degs.iter().map(compute_deltas))),
        ("mse_deg", degs.iter().map(|&gene| (means[gene] - target_means[gene]).powi(2)).sum::<f64>() / 100.0),
    ] {
        let actual = get_prediction_metric(model, method, metric);
        assert!((actual - expected).abs() < 1e-5, "{method}, {metric}: expected {expected}, got {actual}");
    }
}

#[test]
fn exported_means_give_the_metrics_of_every_method() {
    for hold_out in [HOLD_OUT_COMBINATION, HOLD_OUT_LEVEL] {
        let result = run_engine(&format!("{hold_out}&steps=100"), &create_immune_files()).unwrap();
        let csv = String::from_utf8(result.export_file(ExportKind::Predictions(0)).unwrap()).unwrap();
        let records = csv.lines().map(|line| line.split(',').collect_vec()).collect_vec();
        let read_column = |name: &str| -> Vec<f64> {
            let column = records[0].iter().position(|header| *header == name).unwrap();
            records[1..].iter().map(|record| record[column].parse().unwrap()).collect()
        };
        let report = parse_report(&result);
        let model = get_only_model(&report);
        let csv_degs = read_column("deg").into_iter().positions(|flag| flag == 1.0).collect_vec();
        let report_degs = get_numbers(&report, "/target/deg_indices").iter().map(|&gene| gene as usize).collect_vec();
        assert!(get_predictions(model).contains_key("split-half"));
        for method in get_predictions(model).keys() {
            let (target_header, target_pointer) = match method.as_str() {
                "split-half" => ("split-half-other", "/models/0/prediction/split-half/other_half_mean"),
                _ => ("real", "/target/mean"),
            };
            let [means, source_means, target_means] = [method.as_str(), "no-change", target_header].map(read_column);
            assert_metrics(model, method, [&means, &source_means, &target_means], &csv_degs);
            let [means, source_means] =
                [method.as_str(), "no-change"].map(|name| get_numbers(model, &format!("/prediction/{name}/mean")));
            assert_metrics(model, method, [&means, &source_means, &get_numbers(&report, target_pointer)], &report_degs);
        }
    }
}

#[test]
fn split_half_compares_disjoint_halves_of_the_target() {
    let result = run_engine(&format!("data=immune&method=pca&{HOLD_OUT_COMBINATION}"), &[]).unwrap();
    let (target_means, mean_variances) = compute_gene_moments(&result.stage.data.dataset, &["B", "stim"]);
    let report = parse_report(&result);
    let [first_means, second_means] =
        ["mean", "other_half_mean"].map(|key| get_numbers(&report, &format!("/models/0/prediction/split-half/{key}")));
    let row_count = result.task.as_ref().unwrap().target.rows.len();
    let first_fraction = (row_count / 2) as f64 / row_count as f64;
    for (&first_mean, &second_mean, &expected) in izip!(&first_means, &second_means, &target_means) {
        let actual = first_fraction * first_mean + (1.0 - first_fraction) * second_mean;
        assert!((actual - expected).abs() < 1e-5, "expected {expected}, got {actual}");
    }
    // The difference of two independent means of n/2 rows has the variance 4σ²/n.
    let squared_error = izip!(&first_means, &second_means)
        .map(|(&first_mean, &second_mean)| (first_mean - second_mean).powi(2))
        .sum::<f64>();
    let ratio = squared_error / (4.0 * mean_variances.iter().sum::<f64>());
    assert!((0.8..1.25).contains(&ratio), "{ratio}");

    let view =
        result.handle_query(GetPrediction { model_index: 0, method: Some("split-half".into()) }).unwrap().unwrap();
    let plotted_degs = view.features.iter().filter(|feature| feature.deg_rank.is_some());
    let plotted_errors =
        plotted_degs.map(|feature| f64::from(feature.predicted_mean - feature.observed_mean.unwrap()).powi(2));
    let (actual, expected) = (plotted_errors.sum::<f64>() / 100.0, view.methods["split-half"].metrics.unwrap().mse_deg);
    assert!((actual - expected).abs() < 1e-5, "expected {expected}, got {actual}");
}

#[test]
fn mean_shift_and_its_metrics_match_their_definitions() {
    let mut dataset = simulate_immune_subset();
    dataset.matrix = dataset.matrix.map_values(|_, _, count| count.ln_1p());
    let report = run_link(&format!("{HOLD_OUT_COMBINATION}&method=pca"), &create_files(&dataset)).unwrap();
    let model = get_only_model(&report);
    let compute_condition_moments =
        |cell_type| ["ctrl", "stim"].map(|condition| compute_gene_moments(&dataset, &[cell_type, condition]));
    let [(source_means, source_variances), (target_means, target_variances)] = compute_condition_moments("B");
    let mut expected_means = source_means.clone();
    for cell_type in dataset.columns[0].levels.iter().filter(|level| *level != "B") {
        let [(control_means, _), (stimulated_means, _)] = compute_condition_moments(cell_type);
        for (mean, control_mean, stimulated_mean) in izip!(&mut expected_means, control_means, stimulated_means) {
            *mean += (stimulated_mean - control_mean) / 6.0;
        }
    }
    let means = get_numbers(model, "/prediction/mean-shift/mean");
    assert!(means.iter().zip_eq(expected_means).all(|(actual, expected)| (actual - expected.max(0.0)).abs() < 1e-5));

    let compute_welch_t = |gene: usize| {
        (target_means[gene] - source_means[gene]).abs() / (source_variances[gene] + target_variances[gene]).sqrt()
    };
    let ranked_genes =
        (0..means.len()).sorted_by(|&a, &b| compute_welch_t(b).total_cmp(&compute_welch_t(a))).collect_vec();
    assert_metrics(model, "mean-shift", [&means, &source_means, &target_means], &ranked_genes[..100]);
    assert_eq!(get_prediction_metric(model, "no-change", "delta_pearson"), 0.0);
}

#[test]
fn recommended_prediction_outperforms_mean_shift_for_heterogeneous_responses() {
    let cell_types = ["Naive+T", "Cytotoxic+T", "NK", "B", "Dendritic", "Monocyte", "Patrolling+monocyte"];
    let reports = cell_types.map(|cell_type| {
        run_link(&format!("method=pca&hold.cell_type={cell_type}&hold.condition=stim&from.condition=ctrl"), &[])
            .unwrap()
    });
    let models = reports.each_ref().map(get_only_model);
    let sum_errors = |method| models.iter().map(|model| get_prediction_metric(model, method, "mse_deg")).sum::<f64>();
    assert!(sum_errors("recommended") < sum_errors("mean-shift"));
    assert!(sum_errors("mean-shift") < sum_errors("no-change"));
    let selection = get_string(models[0], "/prediction/recommended/chosen");
    assert!(selection.contains("each of 6 other types"), "{selection}");
}

#[test]
fn recommended_prediction_equals_mean_shift_with_one_reference_type() {
    let report = run_immune_subset(&format!("{HOLD_OUT_COMBINATION}&method=pca&keep.cell_type=B&keep.cell_type=NK"));
    let predictions = get_field(get_only_model(&report), "/prediction");
    assert_eq!(get_numbers(predictions, "/recommended/mean"), get_numbers(predictions, "/mean-shift/mean"));
    assert!(get_string(predictions, "/recommended/chosen").contains("NK"));
}

#[test]
fn unmeasured_combination_is_predicted_without_metrics() {
    let (dataset, link) = (simulate_immune_subset(), format!("{HOLD_OUT_COMBINATION}&steps=100"));
    let non_target_rows = (0..dataset.matrix.row_count()).filter(|&row| !has_labels(&dataset, row, &["B", "stim"]));
    let filtered_dataset = dataset.select_rows(&non_target_rows.collect_vec());
    let reports = [dataset, filtered_dataset].map(|dataset| run_link(&link, &create_files(&dataset)).unwrap());
    let [held_out_model, unmeasured_model] = reports.each_ref().map(get_only_model);
    assert_eq!(
        get_predictions(unmeasured_model).keys().sorted().collect_vec(),
        ["latent-shift", "mean-shift", "nearest-shift", "no-change", "recommended", "weighted-shift"]
    );
    for (method, prediction) in get_predictions(unmeasured_model) {
        let held_out_prediction = get_field(held_out_model, &format!("/prediction/{method}"));
        for pointer in ["/r2", "/mse_deg", "/r2_variance", "/energy_distance"] {
            assert!(get_field(held_out_prediction, pointer).is_number());
            assert_eq!(prediction.pointer(pointer), None, "{method}{pointer}");
        }
        for (actual, expected) in
            get_numbers(prediction, "/mean").iter().zip_eq(get_numbers(held_out_prediction, "/mean"))
        {
            assert!((actual - expected).abs() < 1e-4, "{method}: expected {expected}, got {actual}");
        }
    }
    assert!(get_string(unmeasured_model, "/verdict").contains("never measured"));
    assert_eq!(reports[1].pointer("/target"), None);
}

#[test]
fn traversal_prediction_lies_on_its_path_and_declares_uses_target() {
    let result = run_engine(&format!("{HOLD_OUT_LEVEL}&steps=600"), &create_immune_files()).unwrap();
    assert!(result.task.as_ref().unwrap().reference_pairs.is_empty(), "a held-out level has no reference pairs");
    let view = result.handle_query(GetPrediction { model_index: 0, method: None }).unwrap().unwrap();
    assert!(view.verdict.contains("used the target"), "{}", view.verdict);
    assert_eq!((view.source.as_str(), view.target.as_str()), ("Naive T, ctrl", "Cytotoxic T, ctrl"));
    for (method, latent_index) in [("traversal", view.factor_latent), ("traversal-best", view.closest_latent)] {
        let prediction = &view.methods[method];
        assert!(prediction.uses_target);
        let metrics = PredictionMetrics { r2_variance: None, energy_distance: None, ..prediction.metrics.unwrap() };
        assert!(view.paths[&latent_index.unwrap()].metrics.contains(&metrics), "{method}");
    }
    assert!(view.methods["nearest-seen"].uses_target);
}
