//! The distribution of predicted cells, and the query for one feature of it.

use itertools::{Itertools, izip};
use unbraid_api::predicted_feature::{GetPredictedFeature, PredictedFeatureView};
use unbraid_data::examples::simulate_example;
use unbraid_engine::{QueryHandler, RunResult};

use crate::{
    fixtures::{HOLD_OUT_COMBINATION, create_files, has_labels, simulate_immune_subset},
    report::{get_only_model, get_prediction_metric},
    support::{get_field, get_numbers, parse_report, run_engine},
};

fn query_feature(result: &RunResult, method: &str, feature_name: Option<&str>) -> Option<PredictedFeatureView> {
    let (method, feature_name) = (Some(method.into()), feature_name.map(String::from));
    result.handle_query(GetPredictedFeature { model_index: 0, method, feature_name }).unwrap()
}

/// Runs the immune subset with only `target_count` rows of the target.
fn run_with_target_count(target_count: usize) -> RunResult {
    let dataset = simulate_immune_subset();
    let (target_rows, other_rows): (Vec<_>, Vec<_>) =
        (0..dataset.matrix.row_count()).partition(|&row| has_labels(&dataset, row, &["B", "stim"]));
    let dataset = dataset.select_rows(&[&other_rows, &target_rows[..target_count]].concat());
    run_engine(&format!("method=pca&{HOLD_OUT_COMBINATION}"), &create_files(&dataset)).unwrap()
}

#[test]
fn predicted_distribution_lies_between_the_source_and_the_noise_ceiling() {
    let report = parse_report(&run_engine(&format!("data=immune&method=pca&{HOLD_OUT_COMBINATION}"), &[]).unwrap());
    let [distances, r2_scores] = ["energy_distance", "r2_variance"].map(|metric| {
        ["split-half", "recommended", "no-change"]
            .map(|method| get_prediction_metric(get_only_model(&report), method, metric))
    });
    assert!(distances[0].abs() < 0.05 * distances[2] && distances[1] < 0.25 * distances[2], "{distances:?}");
    assert!(r2_scores[1] > r2_scores[2], "{r2_scores:?}");
}

#[test]
fn gene_that_is_off_in_the_source_gains_the_variance_and_zeros_of_the_target() {
    let mut dataset = simulate_example("immune").unwrap().unwrap();
    let [is_control, is_stimulated] = ["ctrl", "stim"]
        .map(|level| (0..dataset.matrix.row_count()).map(|row| has_labels(&dataset, row, &[level])).collect_vec());
    let [control_means, stimulated_means] = [&is_control, &is_stimulated].map(|mask| {
        dataset.matrix.compute_measured_means(&mask.iter().positions(|&is_selected| is_selected).collect_vec())
    });
    let induced_genes = izip!(control_means, stimulated_means)
        .positions(|(control_mean, stimulated_mean)| stimulated_mean > (3.0 * control_mean).max(0.5))
        .collect_vec();
    assert!(induced_genes.len() >= 10, "{induced_genes:?}");
    dataset.matrix = (dataset.matrix)
        .map_values(|row, gene, count| if is_control[row] && induced_genes.contains(&gene) { 0.0 } else { count });
    let result = run_engine(&format!("method=pca&{HOLD_OUT_COMBINATION}"), &create_files(&dataset)).unwrap();

    let (mut deviation_sums, mut zero_fraction_error) = ([0.0; 2], 0.0);
    for &gene in &induced_genes {
        let view = query_feature(&result, "recommended", Some(&dataset.feature_names[gene])).unwrap();
        let (predicted, observed) = (view.predicted, view.observed.unwrap());
        assert_eq!(view.source.zero_fraction, 1.0);
        assert!(predicted.quantiles[0] >= 0.0);
        deviation_sums[0] += predicted.standard_deviation;
        deviation_sums[1] += observed.standard_deviation;
        zero_fraction_error += (predicted.zero_fraction - observed.zero_fraction).abs() / induced_genes.len() as f64;
    }
    assert!((0.8..1.25).contains(&(deviation_sums[0] / deviation_sums[1])), "{deviation_sums:?}");
    assert!(zero_fraction_error < 0.15, "{zero_fraction_error}");
}

#[test]
fn feature_query_has_the_reported_moments_and_starts_with_the_top_deg() {
    let result = run_with_target_count(20);
    let (report, gene) = (parse_report(&result), result.task.as_ref().unwrap().deg_indices[0]);
    for method in result.models[0].predictions.as_ref().unwrap().methods.keys() {
        let view = query_feature(&result, method, None).unwrap();
        assert_eq!(view.feature_name, result.stage.data.dataset.feature_names[gene]);
        for (key, actual) in [("mean", view.predicted.mean), ("variance", view.predicted.standard_deviation.powi(2))] {
            let expected = get_numbers(&report, &format!("/models/0/prediction/{method}/{key}"))[gene];
            assert!((actual - expected).abs() < 1e-5, "{method}, {key}: expected {expected}, got {actual}");
        }
        assert_eq!(view.observed.unwrap().count, if method == "split-half" { 10 } else { 20 });
    }
    let view = query_feature(&result, "no-change", None).unwrap();
    assert_eq!(view.predicted, view.source);
    assert_eq!(query_feature(&result, "recommended", Some("no such gene")), None);
}

#[test]
fn unmeasured_target_has_only_source_and_predicted_values() {
    let view = query_feature(&run_with_target_count(0), "recommended", None).unwrap();
    assert_eq!((view.observed, view.predicted.count), (None, view.source.count));
    assert!((view.predicted.mean - view.source.mean).abs() > 0.5);
}

#[test]
fn distribution_metrics_require_two_cells_on_each_side() {
    for (target_count, method, is_defined) in
        [(1, "recommended", false), (2, "recommended", true), (3, "split-half", false), (4, "split-half", true)]
    {
        let report = parse_report(&run_with_target_count(target_count));
        for metric in ["r2_variance", "energy_distance"] {
            let value = get_field(&report, &format!("/models/0/prediction/{method}/{metric}"));
            assert_eq!(value.is_number(), is_defined, "{target_count} rows, {method}, {metric}");
        }
    }
}
