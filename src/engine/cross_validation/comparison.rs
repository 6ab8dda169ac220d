//! Ranks the prediction methods on one metric, and compares them with the simple shifts level by level.

use itertools::Itertools;
use unbraid_api::cross_validation::{MethodRow, MetricTable};
use unbraid_core::{NamedMap, text::format_number};

use super::statistics::{MeanEstimate, estimate_mean};
use crate::fold::Fold;

const MEAN_SHIFT: &str = "mean-shift";
/// The earlier method wins a tie.
const SIMPLE_SHIFTS: [&str; 3] = [MEAN_SHIFT, "nearest-shift", "weighted-shift"];
/// A smaller difference, relative to the baseline's mean, is a rounding error between equivalent methods.
const TIE_TOLERANCE: f64 = 1e-6;
/// This metric differs by orders of magnitude between levels, so a t interval of its differences would depend only on
/// the largest. It is compared by log ratios.
const RATIO_METRIC_KEY: &str = "mse_deg";

pub struct PredictionMetric {
    /// The key in a prediction entry of the report.
    pub key: &'static str,
    label: &'static str,
    is_higher_better: bool,
    /// The values that the metric can have, to which an interval is clipped.
    range: [f64; 2],
}

/// The page shows the first by default.
pub const PREDICTION_METRICS: [PredictionMetric; 7] = [
    PredictionMetric::new(RATIO_METRIC_KEY, "Error, DEGs", false, [0.0, f64::MAX]),
    PredictionMetric::new("delta_pearson_deg", "Δ Pearson, DEGs", true, [-1.0, 1.0]),
    PredictionMetric::new("delta_pearson", "Δ Pearson", true, [-1.0, 1.0]),
    PredictionMetric::new("r2_deg", "R², DEGs", true, [0.0, 1.0]),
    PredictionMetric::new("r2", "R²", true, [0.0, 1.0]),
    PredictionMetric::new("r2_variance", "R², variances", true, [0.0, 1.0]),
    // An unbiased estimate of the energy distance can be negative.
    PredictionMetric::new("energy_distance", "Energy distance", false, [f64::MIN, f64::MAX]),
];

impl PredictionMetric {
    const fn new(key: &'static str, label: &'static str, is_higher_better: bool, range: [f64; 2]) -> Self {
        Self { key, label, is_higher_better, range }
    }

    /// Returns `None` unless a method has this metric in two of `folds`.
    pub fn build_table(&self, folds: &[Fold]) -> Option<MetricTable> {
        // The fold with the most methods determines their order.
        let method_names = (folds.iter().sorted_by_key(|fold| usize::MAX - fold.methods.len()))
            .flat_map(|fold| fold.methods.keys())
            .unique();
        let methods: NamedMap<_> =
            method_names.filter_map(|name| Some((name.clone(), self.build_row(folds, name)?))).collect();
        (!methods.is_empty()).then(|| MetricTable {
            label: self.label.into(),
            is_higher_better: self.is_higher_better,
            best_method: self.find_best_method(&methods, methods.keys().map(String::as_str)).map(String::from),
            verdict: self.format_verdict(&methods).unwrap_or_default(),
            methods,
        })
    }

    fn build_row(&self, folds: &[Fold], method_name: &str) -> Option<MethodRow> {
        let mut scores = folds.iter().map(|fold| fold.methods.get(method_name));
        let values = scores.clone().map(|scores| scores?.metrics.get(self.key).copied()).collect_vec();
        let MeanEstimate { mean, interval } = estimate_mean(&values.iter().flatten().copied().collect_vec())?;
        Some(MethodRow {
            values,
            mean,
            interval: interval.map(|bound| bound.clamp(self.range[0], self.range[1])),
            uses_target: scores.any(|scores| scores.is_some_and(|scores| scores.uses_target)),
        })
    }

    /// Returns `value` with the sign that makes a higher value better.
    fn orient_value(&self, value: f64) -> f64 {
        if self.is_higher_better { value } else { -value }
    }

    /// A mean over fewer folds is not comparable, so a method with a missing value is never the best.
    fn find_best_method<'a>(
        &self,
        methods: &NamedMap<MethodRow>,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        let candidates = (names.into_iter())
            .filter_map(|name| Some((name, methods.get(name)?)))
            .filter(|(_, row)| !row.uses_target && row.values.iter().all(Option::is_some))
            .map(|(name, row)| (name, -self.orient_value(row.mean)));
        candidates.min_by(|(_, left_loss), (_, right_loss)| left_loss.total_cmp(right_loss)).map(|(name, _)| name)
    }

    /// Returns the mean improvement of `row` over `baseline`, in the folds that have both: a log ratio for
    /// `RATIO_METRIC_KEY`, and otherwise a difference.
    fn estimate_gain(&self, row: &MethodRow, baseline: &MethodRow) -> Option<MeanEstimate> {
        let tolerance = (TIE_TOLERANCE * baseline.mean.abs()).max(f64::MIN_POSITIVE);
        let gains = row.values.iter().zip(&baseline.values).filter_map(|(&value, &baseline_value)| {
            let (value, baseline_value) = (value?, baseline_value?);
            Some(if (value - baseline_value).abs() <= tolerance {
                0.0
            } else if self.key == RATIO_METRIC_KEY {
                baseline_value.max(tolerance).ln() - value.max(tolerance).ln()
            } else {
                self.orient_value(value - baseline_value)
            })
        });
        estimate_mean(&gains.collect_vec())
    }

    fn format_verdict(&self, methods: &NamedMap<MethodRow>) -> Option<String> {
        let shift_name = self.find_best_method(methods, SIMPLE_SHIFTS)?;
        let predictors = methods.iter().filter(|(name, row)| !row.uses_target && *name != "no-change");
        let is_unbeaten = |baseline: &MethodRow| {
            predictors
                .clone()
                .filter_map(|(_, row)| self.estimate_gain(row, baseline))
                .all(|gain| gain.interval[0] <= 0.0)
        };
        let conclusion = if methods.get(MEAN_SHIFT).is_some_and(is_unbeaten) {
            "Nothing clearly beats a mean shift: against"
        } else if is_unbeaten(&methods[shift_name]) {
            "Nothing clearly beats a simple shift: against"
        } else {
            "Against"
        };
        let other_predictors = predictors.clone().filter(|(name, _)| !SIMPLE_SHIFTS.contains(&name.as_str()));
        let mut comparisons = other_predictors.filter_map(|(name, row)| {
            Some(format!("{name} {}", self.describe_gain(self.estimate_gain(row, &methods[shift_name])?)))
        });
        Some(format!(
            "{conclusion} the best simple shift ({shift_name}, {}), level by level, {}.",
            format_number(methods[shift_name].mean),
            comparisons.join("; ")
        ))
    }

    fn describe_gain(&self, MeanEstimate { mean, interval: [min_gain, max_gain] }: MeanEstimate) -> String {
        let (ranking, gains) = match (min_gain > 0.0, max_gain < 0.0) {
            (true, _) => ("better", [mean, min_gain, max_gain]),
            (_, true) => ("worse", [-mean, -max_gain, -min_gain]),
            _ => return "is not clearly different".into(),
        };
        let (prefix, values) =
            if self.key == RATIO_METRIC_KEY { ("a factor of ", gains.map(f64::exp)) } else { ("", gains) };
        let [estimate, lower_bound, upper_bound] = values.map(format_number);
        format!("is {ranking} by {prefix}{estimate} (95 % interval {lower_bound} to {upper_bound})")
    }
}
