//! Finds the input files of a link: among the opened files, in the saved runs, or at a URL.

use std::ops::ControlFlow;

use leptos::prelude::*;
use unbraid_api::{link::Link, protocol::RunId};
use unbraid_core::{Error, Result};
use unbraid_rpc::Attachment;

use super::services::Services;
use crate::{
    browser::{assets::get_asset_url, fetch::fetch_blob, files::Files},
    file_registry::FileSet,
    state::{Progress, RunState, RunStatus},
};

/// The action that starts a run.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum RunTrigger {
    /// A control, a drop or a script requests a new run.
    #[default]
    Edit,
    /// The page loads, or its history entry changes.
    Navigation,
    /// The user opens a saved run, or provides the data that the current history entry needs.
    Reopening,
}

#[derive(Default)]
pub struct RunOptions {
    /// The input files. If this is empty, they are resolved from the link.
    pub files: Files,
    /// Whether a URL in the link's `data` may be downloaded without confirmation.
    pub is_download_allowed: bool,
    pub trigger: RunTrigger,
    /// The fit to restore. If this is `None`, it is looked up in the store.
    pub fit: Option<Attachment>,
    /// Whether a link without `method` gets the method that is offered for cells, if the files hold cells.
    pub is_method_offered: bool,
}

pub struct RunFiles {
    /// It is empty for a simulated example.
    pub file_set: FileSet,
    /// The fit to restore.
    pub stored_fit: Option<Attachment>,
}

/// Returns the data of `link`, and its stored fit unless the run is a new one.
pub async fn resolve_files(services: Services, run_id: RunId, link: &Link, options: RunOptions) -> Result<RunFiles> {
    let is_run_restorable = options.trigger != RunTrigger::Edit && is_store_allowed(link);
    if is_run_restorable {
        services.saved_runs.load_entries().await;
        services.run_state.ensure_run_active(run_id)?;
    }
    let stored_fit = options.fit.clone().or_else(|| is_run_restorable.then(|| services.saved_runs.find_fit(link))?);
    let file_set = resolve_file_set(services, run_id, link, options).await?;
    Ok(RunFiles { file_set, stored_fit })
}

/// A link with `expect` verifies a result, so it must be recomputed from the original data.
fn is_store_allowed(link: &Link) -> bool {
    link.get("expect").is_none()
}

async fn resolve_file_set(services: Services, run_id: RunId, link: &Link, options: RunOptions) -> Result<FileSet> {
    let Services { run_state, saved_runs, file_registry, .. } = services;
    let register_files = |data_source, files| file_registry.write_value().register_files(data_source, files);
    let data_source = link.get_or_default("data");
    let is_source_url = data_source.starts_with("https://");
    if !options.files.is_empty() {
        return Ok(register_files(if is_source_url { data_source } else { "file" }, options.files));
    }
    if !is_source_url && !matches!(data_source, "file" | "pbmc") {
        return Ok(FileSet::default());
    }
    let open_file_set = file_registry.write_value().activate_for_link(link);
    // Stored data has fixed import options, so the store may have a better match than the one that is open.
    let is_file_set_open =
        open_file_set.as_ref().is_some_and(|file_set| !file_set.is_stored() || options.trigger == RunTrigger::Edit);
    let is_store_used = !is_file_set_open && is_store_allowed(link);
    // `resolve_files` has read the store for the other triggers.
    if is_store_used && options.trigger == RunTrigger::Edit {
        saved_runs.load_entries().await;
    }
    let stored_files = if is_store_used { saved_runs.find_files(link) } else { None };
    run_state.ensure_run_active(run_id)?;
    if let Some(file_set) = stored_files.map(|files| register_files(data_source, files)).or(open_file_set) {
        return Ok(file_set);
    }
    if data_source == "file" {
        return Err(Error::FileRequired);
    }
    if is_source_url && !options.is_download_allowed {
        run_state.set_status(run_id, RunStatus::AwaitingConfirmation(data_source.into()));
        return Err(Error::Canceled);
    }
    let url = if is_source_url { data_source.into() } else { get_asset_url("pbmc.h5ad") };
    Ok(register_files(data_source, vec![download_file(run_state, run_id, url).await?]))
}

/// Downloads `url`, and aborts if the run `run_id` is replaced.
async fn download_file(run_state: RunState, run_id: RunId, url: String) -> Result<Attachment> {
    run_state.set_status(run_id, RunStatus::Running("Downloading".into()));
    let report_progress = move |fraction: Option<f64>| {
        let progress = fraction.map(|fraction| Progress { fraction, remaining_seconds: None });
        run_state.update_run(run_id, |run| run.progress = progress);
        if run_state.is_active(run_id) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    match fetch_blob(&url, report_progress).await {
        _ if !run_state.is_active(run_id) => Err(Error::Canceled),
        Ok(blob) => Ok(Attachment { name: derive_file_name(&url), blob }),
        Err(error) => {
            run_state.set_status(run_id, RunStatus::DownloadFailed(url, error.clone()));
            Err(error)
        }
    }
}

/// Returns the last segment of the path of `url`. Without a supported extension, the reader inspects the content.
///
/// The `Content-Disposition` header is not used, because a link must give the same result if a server hides it.
fn derive_file_name(url: &str) -> String {
    let path = url.split(['?', '#']).next().unwrap_or_default();
    let path = js_sys::decode_uri_component(path).map_or_else(|_| path.into(), String::from);
    let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    // A name with a leading dot would be a hidden file.
    name.trim_start_matches('.').into()
}
