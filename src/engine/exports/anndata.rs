//! The `.h5ad` export: the user's data and annotation, with the results of a run.

use itertools::Itertools;
use ndarray::Array2;
use unbraid_api::{column_edits::ColumnEdits, factor::Factor, link::Link, settings::is_example};
use unbraid_core::{Error, Result};
use unbraid_data::{Column, EditedColumns, select_column_rows};
use unbraid_formats::{
    File,
    h5ad::{FeatureAnnotation, RunAnnotation, annotate_h5ad, write_h5ad},
};
use wasm_split_helpers::wasm_split;

use crate::result::RunResult;

/// The levels of `unbraid_split`: the variants of `Split` in order, then the level of rows that the run did not select.
const SPLIT_LEVELS: [&str; 4] = ["train", "validation", "held-out", "unused"];

/// Annotates the original file if it is an AnnData file, and otherwise a new file of the data as it was read.
pub async fn export_anndata(result: &RunResult, model_index: usize) -> Result<Vec<u8>> {
    annotate_data(result, model_index, find_original_file(result)?).await
}

#[cfg(not(target_family = "wasm"))]
impl RunResult {
    /// Returns the export `ExportKind::AnnData` as a file that reads the data on demand, and so may be of any size.
    pub fn stream_anndata(&self, model_index: usize) -> Result<File> {
        self.stream_annotated_data(model_index, find_original_file(self)?)
    }

    /// As [`Self::stream_anndata`], for `ExportKind::LoadedAnnData`.
    pub fn stream_loaded_anndata(&self, model_index: usize) -> Result<File> {
        self.stream_annotated_data(model_index, None)
    }

    fn stream_annotated_data(&self, model_index: usize, original_file: Option<&File>) -> Result<File> {
        use unbraid_formats::h5ad::{stream_annotated_h5ad, stream_h5ad};

        let file = original_file.map_or_else(|| stream_h5ad(&self.loaded_data.dataset), |file| Ok(file.clone()))?;
        stream_annotated_h5ad(&file, &build_annotation(self, model_index, original_file.is_some())?)
    }
}

/// Returns the AnnData file that the data was read from, or `None` if the export must write a new one.
fn find_original_file(result: &RunResult) -> Result<Option<&File>> {
    let (dataset, source) = (&result.loaded_data.dataset, &result.loaded_data.dataset.source);
    let original_file = result.loaded_data.files.iter().find(|file| source.is_anndata && file.name == source.file_name);
    // A saved run holds all the content of an example.
    if source.is_anndata && original_file.is_none() && !is_example(Link::parse(&result.link).get_or_default("data")) {
        return Err(Error::AnnDataFileRequired(dataset.title.clone()));
    }
    Ok(original_file)
}

/// Annotates `original_file`, or a new file of the data as it was read if that is `None`.
#[wasm_split(export, fallible)]
pub fn annotate_data(result: &RunResult, model_index: usize, original_file: Option<&File>) -> Result<Vec<u8>> {
    let file = match original_file {
        Some(file) => file.clone(),
        None => File::new("", write_h5ad(&result.loaded_data.dataset)?),
    };
    annotate_h5ad(&file, &build_annotation(result, model_index, original_file.is_some())?)
}

fn build_annotation(result: &RunResult, model_index: usize, is_original_file: bool) -> Result<RunAnnotation> {
    let (dataset, data) = (&result.loaded_data.dataset, &result.stage.data);
    let (source, row_count) = (&dataset.source, dataset.matrix.row_count());
    let fit = &result.get_model(model_index)?.fit;
    let latents = &fit.latent;
    // For each exported row, its index among the rows of the run.
    let mut run_rows = data.dataset.source.invert_file_rows(latents.nrows());
    let edited_columns = list_edited_columns(result)?;
    let label_columns = if is_original_file {
        let columns = [&source.row_columns[source.file_column_count..], &edited_columns].concat();
        select_column_rows(&columns, &source.invert_file_rows(row_count))
    } else {
        let (file_rows, _) = source.get_file_rows(row_count);
        run_rows = file_rows.into_iter().map(|file_row| run_rows[file_row]).collect();
        edited_columns
    };

    let get_split_code = |row: &Option<usize>| row.map_or(SPLIT_LEVELS.len() - 1, |row| data.row_splits[row] as usize);
    let split_codes = run_rows.iter().map(get_split_code).map(Some).collect_vec();
    let select_run_rows = |values: &Array2<f32>| {
        Array2::from_shape_fn([run_rows.len(), values.ncols()], |(row, column)| {
            run_rows[row].map_or(f32::NAN, |row| values[[row, column]])
        })
    };
    Ok(RunAnnotation {
        label_columns,
        split: Column::Categories(SPLIT_LEVELS.into_iter().collect()).select_rows(&split_codes),
        latents: select_run_rows(latents),
        umap: result.embeddings.compute_full_umap(data, fit, model_index).as_ref().map(select_run_rows),
        model_index,
        metadata: list_run_metadata(result),
        features: annotate_features(result, model_index, is_original_file)?,
    })
}

/// Returns the derived columns, and each column with edited levels as `NAME_edited`, so that the original remains.
fn list_edited_columns(result: &RunResult) -> Result<Vec<(String, Column)>> {
    let dataset = &result.loaded_data.dataset;
    let columns = EditedColumns::new(dataset, &ColumnEdits::from_link(&Link::parse(&result.link)))?.columns;
    let name_column = |(index, column): (usize, &Factor)| match dataset.columns.get(index) {
        Some(original) => (original != column).then(|| (format!("{}_edited", column.name), column.into())),
        None => Some((column.name.clone(), column.into())),
    };
    Ok(columns.iter().enumerate().filter_map(name_column).collect())
}

/// Returns the effects of the programs, or `None` for a recording, whose file may have other columns than its run.
fn annotate_features(
    result: &RunResult,
    model_index: usize,
    is_original_file: bool,
) -> Result<Option<FeatureAnnotation>> {
    let dataset = &result.loaded_data.dataset;
    if dataset.recording.is_some() {
        return Ok(None);
    }
    let effects = result.get_effects(model_index)?;
    let [low_effects, high_effects] = effects.end_effects.clone().map(Array2::reversed_axes);
    Ok(Some(FeatureAnnotation {
        matrix_name: dataset.read_options.to_link().get("matrix").filter(|_| is_original_file).map(String::from),
        column_count: dataset.matrix.column_count(),
        kept_columns: result.stage.data.feature_indices.clone(),
        matrices: vec![
            ("unbraid_effect", effects.compute_total_effects().reversed_axes()),
            ("unbraid_effect_high", high_effects),
            ("unbraid_effect_low", low_effects),
        ],
        stability: result.get_model(model_index)?.fit.summary.stability.clone(),
    }))
}

/// Returns the entries of `uns/unbraid` that identify the run.
pub fn list_run_metadata(result: &RunResult) -> Vec<(&'static str, String)> {
    vec![("link", result.link.clone()), ("fingerprint", result.fingerprint.clone())]
}
