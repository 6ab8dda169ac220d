//! Accessors for the entries of a report.

use itertools::Itertools;
use serde_json::{Map, Value};
use unbraid_api::report::find_best_latent;

use crate::support::{get_field, get_number, get_numbers};

/// Returns the models of `report`, of which there must be `expected_count`.
#[track_caller]
pub fn get_models(report: &Value, expected_count: usize) -> &[Value] {
    let models = get_field(report, "/models").as_array().unwrap();
    assert_eq!(models.len(), expected_count, "model count");
    models
}

#[track_caller]
pub fn get_only_model(report: &Value) -> &Value {
    &get_models(report, 1)[0]
}

/// Returns the index and the score of the active latent with the highest `metric` (`table` or `eta2`) for `factor`.
#[track_caller]
pub fn get_best_latent(model: &Value, metric: &str, factor: &str) -> (usize, f64) {
    find_best_latent(&get_numbers(model, &format!("/scores/{metric}/{factor}")), &get_numbers(model, "/kl"))
        .expect("at least one latent is active")
}

/// Returns the predictions of `model`, by method name.
#[track_caller]
pub fn get_predictions(model: &Value) -> &Map<String, Value> {
    get_field(model, "/prediction").as_object().unwrap()
}

#[track_caller]
pub fn get_prediction_metric(model: &Value, method: &str, metric: &str) -> f64 {
    get_number(model, &format!("/prediction/{method}/{metric}"))
}

pub fn compute_median(values: impl IntoIterator<Item = f64>) -> f64 {
    let sorted_values = values.into_iter().sorted_by(f64::total_cmp).collect_vec();
    sorted_values[(sorted_values.len() - 1) / 2].midpoint(sorted_values[sorted_values.len() / 2])
}
