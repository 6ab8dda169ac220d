//! The figures of `docs/validation.md`, on real single-cell data.

use itertools::{Itertools, iproduct};
use serde_json::Value;

use crate::{
    report::{compute_median, get_best_latent, get_models, get_only_model, get_prediction_metric},
    support::{get_data_path, open_file, run_link},
};

const SEED_COUNT: usize = 8;
const KANG_CELL_TYPES: &[&str] = &["CD14 Mono", "CD16 Mono", "CD4 Naive T", "CD4 Memory T", "CD8 T", "B", "NK", "DC"];
const KANG_SMALL_CELL_TYPES: &[&str] =
    &["B cells", "CD14%2B Monocytes", "CD4 T cells", "CD8 T cells", "FCGR3A%2B Monocytes"];

fn run_dataset(dataset_name: &str, link: &str) -> Value {
    run_link(link, &[open_file(get_data_path(&format!("data/cells/{dataset_name}.h5ad")))]).unwrap()
}

/// Trains one model for each of the seeds 1 to [`SEED_COUNT`].
fn run_seed_sweep(dataset_name: &str, link: &str) -> Value {
    run_dataset(dataset_name, &format!("seed={}&{link}", (1..=SEED_COUNT).join(",")))
}

fn compute_median_metric(report: &Value, method: &str, metric: &str) -> f64 {
    compute_median(get_models(report, SEED_COUNT).iter().map(|model| get_prediction_metric(model, method, metric)))
}

/// Returns the score of the best latent for `factor` in each model.
fn collect_best_scores(report: &Value, factor: &str) -> Vec<f64> {
    let best_latents = get_models(report, SEED_COUNT).iter().map(|model| get_best_latent(model, "table", factor));
    best_latents.map(|(_, score)| score).collect()
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn kang_condition_is_encoded_by_every_seed_and_median_scores_exceed_paper() {
    let report = run_seed_sweep("kang", "");
    let condition_scores = collect_best_scores(&report, "condition");
    assert!(condition_scores.iter().all(|&score| score >= 0.90), "{condition_scores:?}");
    assert!(compute_median(condition_scores.clone()) >= 0.96, "{condition_scores:?}");
    let cell_type_scores = collect_best_scores(&report, "cell_type");
    assert!(compute_median(cell_type_scores.clone()) > 0.98, "{cell_type_scores:?}");
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn kang_median_cell_type_score_reaches_target() {
    let scores = collect_best_scores(&run_seed_sweep("kang", ""), "cell_type");
    assert!(compute_median(scores.clone()) >= 0.99, "{scores:?}");
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn traversal_predicts_naive_t_cells_from_b_cells_in_each_condition() {
    for condition in ["ctrl", "stim"] {
        let link = format!("hold.cell_type=CD4+Naive+T&from.cell_type=B&from.condition={condition}");
        let report = run_seed_sweep("kang", &link);
        let [r2, delta_pearson] =
            ["r2", "delta_pearson_deg"].map(|metric| compute_median_metric(&report, "traversal-best", metric));
        assert!(r2 >= 0.96 && delta_pearson >= 0.92, "{condition}: r2 {r2}, delta_pearson_deg {delta_pearson}");
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn recommended_prediction_is_accurate_and_no_worse_than_any_simple_shift() {
    let datasets = [("kang", KANG_CELL_TYPES), ("kang-small", KANG_SMALL_CELL_TYPES)];
    for ((dataset_name, cell_types), [source, target]) in iproduct!(datasets, [["ctrl", "stim"], ["stim", "ctrl"]]) {
        let run_hold_out = |cell_type| {
            let link = format!("method=pca&hold.cell_type={cell_type}&hold.condition={target}&from.condition={source}");
            run_dataset(dataset_name, &link)
        };
        let reports = cell_types.iter().map(run_hold_out).collect_vec();
        let compute_mean_metrics = |method| {
            ["delta_pearson_deg", "mse_deg"].map(|metric| {
                let values = reports.iter().map(|report| get_prediction_metric(get_only_model(report), method, metric));
                values.sum::<f64>() / reports.len() as f64
            })
        };
        let [delta_pearson, mse] = compute_mean_metrics("recommended");
        let message = format!("{dataset_name}, {target}: delta_pearson_deg {delta_pearson}, mse_deg {mse}");
        for baseline in ["mean-shift", "nearest-shift", "weighted-shift"] {
            let [baseline_delta_pearson, baseline_mse] = compute_mean_metrics(baseline);
            assert!(delta_pearson >= baseline_delta_pearson && mse <= baseline_mse, "{message}, against {baseline}");
        }
        if dataset_name == "kang" {
            assert!(delta_pearson >= 0.95 && mse <= 0.05, "{message}");
        }
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn traversal_outperforms_no_change_for_held_out_developmental_stage() {
    let tasks = [("pancreas", "Pre-endocrine", "Ngn3+high+EP"), ("dentate-gyrus", "Granule+immature", "Neuroblast")];
    for (dataset_name, target, source) in tasks {
        let report = run_seed_sweep(dataset_name, &format!("hold.cell_type={target}&from.cell_type={source}"));
        let [[r2, mse], [baseline_r2, baseline_mse]] = ["traversal-best", "no-change"]
            .map(|method| ["r2", "mse_deg"].map(|metric| compute_median_metric(&report, method, metric)));
        assert!(r2 > baseline_r2, "{dataset_name}: r2 {r2}, baseline {baseline_r2}");
        assert!(mse < baseline_mse, "{dataset_name}: mse_deg {mse}, baseline {baseline_mse}");
    }
}
