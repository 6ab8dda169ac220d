//! The table of metrics. To add a metric, define a `MetricSpec` in a new file here, and list it in `METRICS`.

mod dci;
pub mod eta;
mod higgins;
pub mod matching;
mod mig;

use unbraid_core::NamedMap;

use super::spec::MetricSpec;

/// The order determines the order of the keys in `Scores::summary`, and of the columns in the page's tables.
pub const METRICS: &[MetricSpec] = &[higgins::METRIC, mig::METRIC, dci::METRIC, matching::METRIC, eta::METRIC];

/// Returns the keys of `Scores::summary` that the page's tables show, each with its column label.
pub fn get_metric_labels() -> NamedMap<String> {
    METRICS.iter().flat_map(|metric| metric.labels).map(|&(key, label)| (key.into(), label.into())).collect()
}
