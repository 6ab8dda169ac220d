//! The files that `run` and `apply` write. Their names are public: see `docs/command-line.md`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use unbraid_api::{programs::GetPrograms, protocol::ExportKind};
use unbraid_core::{Error, text::pluralize};
use unbraid_engine::{AppliedRows, QueryHandler, RunResult};
use unbraid_formats::File;

use crate::{
    checksums::read_checksums,
    messages::describe_error,
    output_directory::{OutputDirectory, OutputSpec},
    staging::StagingDirectory,
    terminal::Terminal,
};

const REPORT: &str = "report.json";
const SAVED_RUN: &str = "run.unbraid";
const METHODS_TEXT: &str = "methods.txt";
const DPCA_AXES: &str = "axes.csv";
const RESPONSE: &str = "response.csv";
const LATENTS: &str = "latents.csv";
const WEIGHTS: &str = "weights.safetensors";
const PROGRAMS: &str = "programs.csv";
const PROGRAMS_BY_LEVEL: &str = "programs-by-level.csv";
const PREDICTIONS: &str = "predictions.csv";
const PREDICTED_CELLS: &str = "predicted-cells.h5ad";
const ANNOTATED_DATA: &str = "annotated.h5ad";
const LOADED_DATA: &str = "matrix-and-latents.h5ad";
const APPLIED_JSON: &str = "applied.json";
const APPLIED_TABLE: &str = "applied.csv";

const RUN_FILE_NAMES: [&str; 5] = [REPORT, SAVED_RUN, METHODS_TEXT, DPCA_AXES, RESPONSE];
/// In a sweep, these have the prefix `model-N-`.
const MODEL_FILE_NAMES: [&str; 8] =
    [LATENTS, WEIGHTS, PROGRAMS, PROGRAMS_BY_LEVEL, PREDICTIONS, PREDICTED_CELLS, ANNOTATED_DATA, LOADED_DATA];

pub const RUN_OUTPUTS: OutputSpec = OutputSpec {
    checksum_file_name: "unbraid-run.sha256",
    is_output_name: |name| RUN_FILE_NAMES.contains(&name) || MODEL_FILE_NAMES.contains(&strip_model_prefix(name)),
};
pub const APPLY_OUTPUTS: OutputSpec = OutputSpec {
    checksum_file_name: "unbraid-apply.sha256",
    is_output_name: |name| [APPLIED_JSON, APPLIED_TABLE].contains(&name),
};

/// Returns the checksum files of the directory at `path`, and the files that they list.
pub fn list_output_paths(path: &Path) -> HashSet<PathBuf> {
    let checksum_paths = [RUN_OUTPUTS, APPLY_OUTPUTS].map(|spec| path.join(spec.checksum_file_name));
    let names = checksum_paths.iter().flat_map(|checksum_path| read_checksums(checksum_path).into_keys());
    names.map(|name| path.join(name)).chain(checksum_paths.clone()).collect()
}

fn strip_model_prefix(name: &str) -> &str {
    let number_and_rest = name.strip_prefix("model-").and_then(|rest| rest.split_once('-'));
    number_and_rest.filter(|(number, _)| number.parse::<usize>().is_ok()).map_or(name, |(_, rest)| rest)
}

pub fn export_applied_rows(rows: &AppliedRows, output_directory: &OutputDirectory, terminal: &Terminal) -> Result<()> {
    let mut staging = output_directory.create_staging_directory()?;
    staging.write_file(APPLIED_JSON, &rows.to_json())?;
    staging.write_file(APPLIED_TABLE, &rows.to_csv())?;
    output_directory.commit_files(staging, terminal)
}

/// A failed export, or an I/O error in an `.h5ad` file, omits only that file, since the others may have taken hours to
/// compute. They are committed before the error is returned.
pub fn export_run(
    result: &RunResult,
    output_directory: &OutputDirectory,
    omits_h5ad: bool,
    terminal: &Terminal,
) -> Result<()> {
    let staging = output_directory.create_staging_directory()?;
    let mut exporter = RunExporter { result, terminal, staging, error_count: 0 };
    exporter.write_run_files()?;
    (0..result.models.len()).try_for_each(|model_index| exporter.write_model_files(model_index))?;
    // These files are the largest, and are last so that they leave disk space for the others.
    if !omits_h5ad {
        (0..result.models.len()).for_each(|model_index| exporter.write_h5ad_files(model_index));
    }
    let RunExporter { staging, error_count, .. } = exporter;
    output_directory.commit_files(staging, terminal)?;
    ensure!(error_count == 0, "{} failed. The other files were written.", pluralize(error_count, "export"));
    Ok(())
}

struct RunExporter<'a> {
    result: &'a RunResult,
    terminal: &'a Terminal,
    staging: StagingDirectory,
    error_count: usize,
}

impl RunExporter<'_> {
    fn write_run_files(&mut self) -> Result<()> {
        let result = self.result;
        self.write_export(REPORT, ExportKind::Report)?;
        self.write_file(METHODS_TEXT, || Ok((result.format_methods_text() + "\n").into()))?;
        if let Some(error) = self.try_write_file(SAVED_RUN, || result.export_file(ExportKind::Archive))? {
            let summary = format!("{SAVED_RUN} holds the fit without the data, and opens only with the data file.");
            self.report_export_error(&summary, &error);
            self.write_export(SAVED_RUN, ExportKind::FitArchive)?;
        }
        self.write_export(DPCA_AXES, ExportKind::DpcaAxes)?;
        match self.try_write_file(RESPONSE, || result.export_file(ExportKind::Response(Default::default())))? {
            // The run has no response table, because it has too few cells to compare.
            Some(Error::Data(cause)) => {
                self.terminal.print_message(format!("warning: {RESPONSE} was not written. {cause}"));
            }
            Some(error) => self.report_omission(RESPONSE, &error),
            None => {}
        }
        Ok(())
    }

    fn write_model_files(&mut self, model_index: usize) -> Result<()> {
        let (result, prefix) = (self.result, self.format_prefix(model_index));
        let add_prefix = |name: &str| prefix.clone() + name;
        self.write_export(&add_prefix(LATENTS), ExportKind::Latents(model_index))?;
        self.write_export(&add_prefix(WEIGHTS), ExportKind::Weights(model_index))?;
        if result.loaded_data.summary.has_programs() {
            self.write_export(&add_prefix(PROGRAMS), ExportKind::Programs(model_index))?;
            self.write_file(&add_prefix(PROGRAMS_BY_LEVEL), || {
                let view = result.handle_query(GetPrograms { model_index })?;
                if view.level_names.is_empty() { Err(Error::Canceled) } else { Ok(view.to_level_csv()) }
            })?;
        }
        self.write_export(&add_prefix(PREDICTIONS), ExportKind::Predictions(model_index))
    }

    fn write_h5ad_files(&mut self, model_index: usize) {
        let (result, prefix) = (self.result, self.format_prefix(model_index));
        let add_prefix = |name: &str| prefix.clone() + name;
        self.stream_file(&add_prefix(PREDICTED_CELLS), || {
            Ok(File::new(PREDICTED_CELLS, result.export_file(ExportKind::PredictedCells(model_index, None))?))
        });
        let error = self.stream_file(&add_prefix(ANNOTATED_DATA), || result.stream_anndata(model_index));
        if matches!(error, Some(Error::AnnDataFileRequired(_))) {
            self.stream_file(&add_prefix(LOADED_DATA), || result.stream_loaded_anndata(model_index));
        }
    }

    fn format_prefix(&self, model_index: usize) -> String {
        if self.result.models.len() > 1 { format!("model-{}-", model_index + 1) } else { String::new() }
    }

    fn write_export(&mut self, name: &str, kind: ExportKind) -> Result<()> {
        let result = self.result;
        self.write_file(name, || result.export_file(kind))
    }

    fn write_file(&mut self, name: &str, export: impl FnOnce() -> Result<Vec<u8>, Error>) -> Result<()> {
        self.try_write_file(name, export)?.inspect(|error| self.report_omission(name, error));
        Ok(())
    }

    /// Returns the error of `export`, if there is one. Only an I/O error is an `Err`.
    fn try_write_file(&mut self, name: &str, export: impl FnOnce() -> Result<Vec<u8>, Error>) -> Result<Option<Error>> {
        self.terminal.start_stage(format!("Writing {name}"));
        match export() {
            Ok(bytes) => self.staging.write_file(name, &bytes).map(|()| None),
            Err(error) => Ok(Some(error)),
        }
    }

    /// Writes an export that may be larger than memory, and reports any error. Returns the error of `export`.
    fn stream_file(&mut self, name: &str, export: impl FnOnce() -> Result<File, Error>) -> Option<Error> {
        self.terminal.start_stage(format!("Writing {name}"));
        let file = export().inspect_err(|error| self.report_omission(name, error));
        if let Ok(file) = &file
            && let Err(error) = self.staging.copy_file(name, file.open_reader())
        {
            self.report_failure(&format!("{name} was not written. {error}"));
        }
        file.err()
    }

    fn report_omission(&mut self, name: &str, error: &Error) {
        self.report_export_error(&format!("{name} was not written."), error);
    }

    fn report_export_error(&mut self, summary: &str, error: &Error) {
        let message = format!("{summary} {}", describe_error(error));
        match error {
            // The run has no such result, as with the predictions of a run without a hold-out.
            Error::Canceled => {}
            Error::TooLarge { .. } | Error::AnnDataFileRequired(_) => {
                self.terminal.print_message(format!("warning: {message}"));
            }
            _ => self.report_failure(&message),
        }
    }

    fn report_failure(&mut self, message: &str) {
        self.error_count += 1;
        self.terminal.print_message(format!("error: {message}"));
    }
}
