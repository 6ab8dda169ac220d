//! The application of the selected model to another file.

use std::sync::Arc;

use unbraid_api::apply::AppliedView;
use unbraid_core::Error;
use web_sys::Blob;

use super::run::SelectedModel;

pub struct Application {
    pub model: Arc<SelectedModel>,
    pub status: ApplicationStatus,
}

pub enum ApplicationStatus {
    Running,
    /// `csv` has a line for every row, whereas `view` has a sample.
    Done {
        view: Box<AppliedView>,
        csv: Blob,
    },
    Failed(Error),
}

impl Application {
    pub fn get_view(&self) -> Option<&AppliedView> {
        match &self.status {
            ApplicationStatus::Done { view, .. } => Some(view),
            ApplicationStatus::Running | ApplicationStatus::Failed(_) => None,
        }
    }
}
