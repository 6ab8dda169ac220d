//! The run name that starts the name of every downloaded file.

use leptos::prelude::*;
use unbraid_api::{file_name::format_download_prefix, link::Link};

use super::{run::SelectedModel, run_state::RunState};
use crate::storage::SavedRunEntry;

impl SelectedModel {
    /// Returns the name of the whole run, for a file that holds all models of a sweep.
    pub fn format_run_download_name(&self) -> String {
        format_download_prefix(&self.run.dataset.title, self.run.link.get_method().key, &self.run.summary.fingerprint)
    }

    /// Returns the name of the run, with the model's number if it is one of a sweep.
    pub fn format_download_name(&self) -> String {
        let run_name = self.format_run_download_name();
        if self.run.summary.models.len() > 1 { format!("{run_name} model {}", self.index + 1) } else { run_name }
    }
}

impl SavedRunEntry {
    /// An entry of release 0.1.0 has no fingerprint, so the data's `sha` and the time identify its run.
    pub fn format_download_name(&self) -> String {
        if !self.download_prefix.is_empty() {
            return self.download_prefix.clone();
        }
        let link = Link::parse(&self.link);
        let data_id = link.get("sha").unwrap_or(link.get_or_default("data"));
        format!("{:.40} {data_id:.10} {:.0}", self.name, self.timestamp_ms)
    }
}

impl RunState {
    /// Returns `run_name`, or else the name of the run that the figures show. It tracks no signal.
    pub fn get_download_name(self, run_name: Option<Signal<String>>) -> String {
        if let Some(run_name) = run_name {
            return run_name.get_untracked();
        }
        untrack(|| match self.selected_model.get().filter(|_| !self.has_preview.get()) {
            Some(model) => model.format_download_name(),
            None => {
                let title = self.dataset.get().map(|dataset| dataset.title.clone()).unwrap_or_default();
                format_download_prefix(&title, self.link.read().get_method().key, "")
            }
        })
    }
}
