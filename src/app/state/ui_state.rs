//! The state of the page that belongs to no run.

use std::sync::Arc;

use leptos::prelude::*;
use unbraid_api::{programs::GeneSetFile, protocol::RunId};

#[derive(Clone, PartialEq)]
pub struct Tooltip {
    pub text: String,
    /// The pointer's x and y in the viewport, in CSS pixels.
    pub position: [i32; 2],
}

#[derive(Clone, Copy, Default)]
pub struct UiState {
    /// An error that does not stop the run, such as a failed export or a full browser store.
    pub warning: RwSignal<Option<String>>,
    pub tooltip: RwSignal<Option<Tooltip>>,
    /// The prediction method whose figures are shown.
    pub prediction_method: RwSignal<Option<String>>,
    /// The gene sets that the programs of every run are tested against.
    pub gene_set_file: RwSignal<Option<Arc<GeneSetFile>>>,
    /// The run whose `.h5ad` export has asked for the original file.
    pub run_awaiting_file: RwSignal<Option<RunId>>,
}

pub fn use_ui_state() -> UiState {
    expect_context()
}

impl UiState {
    pub fn show_warning(self, message: impl ToString) {
        self.warning.set(Some(message.to_string()));
    }
}
