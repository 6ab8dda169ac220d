//! Applies the selected model to another file. The data, the link and the finished run remain.

use std::sync::Arc;

use leptos::prelude::*;
use unbraid_core::{Error, Result};
use web_sys::Blob;

use super::services::Services;
use crate::{
    browser::files::Files,
    state::{Application, ApplicationStatus},
};

/// Replaces the latest application before the future is polled. The future returns the JSON of `unbraid.apply`, or
/// `Error::Canceled` if the application has been replaced or its model is no longer selected.
pub fn apply_selected_model(services: Services, files: Files) -> impl Future<Output = Result<Blob>> {
    let Services { run_state, client, .. } = services;
    let request = run_state.selected_model.get_untracked().map(|model| {
        let response = client.request_application(model.run.id, model.index, files);
        let application = Arc::new(Application { model, status: ApplicationStatus::Running });
        run_state.latest_application.set(Some(application.clone()));
        (application, response)
    });
    async move {
        let Some((application, response)) = request else {
            return Err(Error::Data(
                "There is no model to apply. Wait until a run has finished, or open a saved run.".into(),
            ));
        };
        let response = response.await;
        if !untrack(|| run_state.get_application()).is_some_and(|latest| Arc::ptr_eq(&latest, &application)) {
            return Err(Error::Canceled);
        }
        let (status, json) = match response {
            Ok((view, [json, csv])) => (ApplicationStatus::Done { view: Box::new(view), csv }, Ok(json)),
            Err(error) => {
                let error = match error {
                    Error::Canceled => {
                        Error::Data("That run is no longer in memory. Open it again from the saved runs.".into())
                    }
                    error => error,
                };
                (ApplicationStatus::Failed(error.clone()), Err(error))
            }
        };
        run_state.latest_application.set(Some(Arc::new(Application { model: application.model.clone(), status })));
        json
    }
}
