//! The report's entries for a cross-validation. Their keys are public: see `docs/links.md`.

use serde::Serialize;
use unbraid_core::NamedMap;

use super::summary::CrossValidation;

impl CrossValidation {
    /// Adds the entries to `report`, a serialized JSON object with at least one entry. The folds are already
    /// serialized, and parsing their vectors again would take several times their memory.
    pub fn append_to_report(&self, report: &mut Vec<u8>) {
        assert_eq!(report.pop(), Some(b'}'), "the report is a JSON object");
        report.extend(br#","cross_validation":{"#);
        for (index, fold) in self.folds.iter().enumerate() {
            report.extend((index > 0).then_some(b','));
            write_json(report, &fold.level);
            report.push(b':');
            report.extend(fold.predictions_json.as_bytes());
        }
        report.extend(br#"},"cross_validation_summary":"#);
        write_json(report, &self.view);
        let feature_names: NamedMap<_> =
            self.folds.iter().filter_map(|fold| Some((fold.level.clone(), fold.feature_names.as_ref()?))).collect();
        if !feature_names.is_empty() {
            report.extend(br#","cross_validation_features":"#);
            write_json(report, &feature_names);
        }
        report.push(b'}');
    }
}

fn write_json(output: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(output, value).expect("every map key is a string");
}
