//! The query for one feature's values in the source, the predicted cells and the target.

use itertools::Itertools;
use ndarray::Array1;
use unbraid_analysis::predict::PredictionTask;
use unbraid_api::predicted_feature::{GetPredictedFeature, PredictedFeatureView, ValueDistribution};
use unbraid_core::Result;

use super::handler::QueryHandler;
use crate::result::RunResult;

const MAX_QUANTILE_COUNT: usize = 500;

impl QueryHandler<GetPredictedFeature> for RunResult {
    fn handle_query(&self, query: GetPredictedFeature) -> Result<Option<PredictedFeatureView>> {
        let (data, model) = (&self.stage.data, self.get_model(query.model_index)?);
        let (Some(task), Some(predictions)) = (&self.task, &model.predictions) else { return Ok(None) };
        let feature = match query.feature_name {
            Some(name) => data.find_feature(&name),
            None => find_default_feature(task, &predictions.methods[predictions.get_default_method()].feature_means),
        };
        let Some(feature) = feature else { return Ok(None) };
        let method = predictions.resolve_method(query.method);
        let prediction = &predictions.methods[&method];
        let (generator, observed_rows) = prediction.get_cell_generator(task, data);
        let mut predicted_values = vec![0.0; generator.rows.len()];
        for (cell, value) in generator.generate_feature(feature, prediction.feature_means[feature]) {
            predicted_values[cell] = value;
        }
        let summarize_rows = |rows: &[usize]| {
            summarize_values(rows.iter().map(|&row| data.dataset.matrix.get_value(row, feature)).collect())
        };
        Ok(Some(PredictedFeatureView {
            feature_name: data.dataset.format_column_name(feature),
            source: summarize_rows(&task.source.rows),
            predicted: summarize_values(predicted_values),
            observed: task.is_target_measured().then(|| summarize_rows(observed_rows)),
            method,
        }))
    }
}

fn find_default_feature(task: &PredictionTask, predicted_means: &Array1<f32>) -> Option<usize> {
    let changes = (predicted_means.mapv(f64::from) - &task.source.feature_means).abs();
    task.deg_indices.first().copied().or_else(|| changes.into_iter().position_max_by(f64::total_cmp))
}

/// `values` must not be empty.
fn summarize_values(mut values: Vec<f32>) -> ValueDistribution {
    values.sort_by(f32::total_cmp);
    let (count, quantile_count) = (values.len(), values.len().min(MAX_QUANTILE_COUNT));
    let mean = values.iter().copied().map(f64::from).sum::<f64>() / count as f64;
    let square_sum = values.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum::<f64>();
    ValueDistribution {
        count,
        mean,
        standard_deviation: (square_sum / (count - 1).max(1) as f64).sqrt(),
        zero_fraction: values.iter().filter(|&&value| value == 0.0).count() as f64 / count as f64,
        quantiles: (0..quantile_count).map(|index| values[(2 * index + 1) * count / (2 * quantile_count)]).collect(),
    }
}
