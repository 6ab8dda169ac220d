//! Takes a `.gmt` file out of the files that the user opens. It annotates the programs, and is no data set.

use std::sync::Arc;

use leptos::{prelude::*, task::spawn_local};
use unbraid_api::programs::GeneSetFile;
use unbraid_core::{Error, Result, limits};
use unbraid_rpc::Attachment;
use wasm_bindgen_futures::JsFuture;

use crate::{
    browser::files::Files,
    state::{RunState, UiState},
};

/// Opens the gene sets among `files`, and returns the other files.
pub fn extract_gene_sets(files: Files, run_state: RunState, ui_state: UiState) -> Files {
    let (gene_set_files, data_files): (Files, Files) =
        files.into_iter().partition(|file| file.name.to_lowercase().ends_with(".gmt"));
    let is_result_expected = !data_files.is_empty() || untrack(|| run_state.has_programs() || run_state.is_running());
    if let Some(file) = gene_set_files.first() {
        open_gene_sets(gene_set_files.clone(), ui_state);
        if !is_result_expected {
            ui_state.show_warning(format!(
                "The gene sets of \"{}\" will be tested in the Programs panel, once a run on cells has finished.",
                file.name
            ));
        }
    }
    data_files
}

/// Reads the first of `files` into `ui_state`, whatever its extension.
pub fn open_gene_sets(files: Files, ui_state: UiState) {
    let Some(file) = files.first().cloned() else { return };
    if files.len() > 1 {
        ui_state.show_warning(format!("One file of gene sets is tested at a time, and \"{}\" was read.", file.name));
    }
    spawn_local(async move {
        match read_gene_set_file(file).await {
            Ok(file) => ui_state.gene_set_file.set(Some(Arc::new(file))),
            Err(error) => ui_state.show_warning(error),
        }
    });
}

async fn read_gene_set_file(Attachment { name, blob }: Attachment) -> Result<GeneSetFile> {
    limits::GENE_SET_BYTE_LIMIT.check_size([blob.size() as u64])?;
    match JsFuture::from(blob.text()).await.ok().and_then(|text| text.as_string()) {
        Some(text) => Ok(GeneSetFile { name, text }),
        None => Err(Error::File { name, message: "The file could not be read. Choose it again.".into() }),
    }
}
