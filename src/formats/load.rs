//! Finds the samples among the user's files, and dispatches each to its reader.

use std::cell::RefCell;

use unbraid_api::{config::LoadConfig, import::TablePreview};
use unbraid_core::{Result, bail, text::format_list};
use unbraid_data::Dataset;
use wasm_split_helpers::wasm_split;

use crate::{
    assemble::assemble_dataset,
    containers::{ARCHIVE_EXTENSIONS, WORKBOOK_EXTENSIONS, unpack_files},
    file::File,
    groups::{find_group, format_extensions},
    input::Input,
    samples::InputFiles,
    table,
};

/// Reads an input of several files, given the subset size.
type AssembleFn = fn(&Input, &LoadConfig, Option<usize>) -> Result<Dataset>;

/// The user's files, with the code that reads them.
pub struct DatasetReader {
    input: Input,
    /// Absent if the input is one sample without tables.
    assemble: Option<AssembleFn>,
}

impl DatasetReader {
    /// Hidden files and files with an unsupported extension are ignored. In a browser, it may fetch modules.
    pub async fn load(files: &[File]) -> Result<Self> {
        let input = InputFiles::new(unpack_files(files).await?);
        if input.samples.is_empty() && input.tables.is_empty() {
            bail!(
                "Unbraid cannot read {}. The supported extensions are {}.",
                describe_files(files),
                format_extensions(&[&WORKBOOK_EXTENSIONS, &ARCHIVE_EXTENSIONS])
            );
        }
        let mut read_functions = Vec::new();
        for sample in &input.samples {
            let Some(group) = find_group(&sample.extension) else { bail!("Unbraid cannot read \"{}\".", sample.name) };
            read_functions.push((group.load)().await?);
        }
        let is_single_file = input.samples.len() == 1 && input.tables.is_empty();
        let assemble = if is_single_file { None } else { Some(load_assembler().await?) };
        Ok(Self { input: Input { files: input, read_functions, previews: RefCell::default() }, assemble })
    }

    /// Reads and concatenates the samples, and joins the other tables to them.
    ///
    /// A random subset of `subset_size` cells is read only from a matrix that exceeds the limit on non-zero values.
    pub fn read_dataset(&self, config: &LoadConfig, subset_size: Option<usize>) -> Result<Dataset> {
        let input = &self.input;
        let mut dataset = match self.assemble {
            Some(assemble) => assemble(input, config, subset_size)?,
            None => input.read_sample(&input.files.samples[0], input.read_functions[0], vec![], config, subset_size)?.0,
        };
        dataset.notes.extend_from_slice(&input.files.notes);
        let title = dataset.title.clone();
        dataset.finalize_import(&title, config).map_err(|error| error.with_file_name(&title))
    }

    /// Returns the previews of the tables that [`Self::read_dataset`] has read, or has failed to read.
    pub fn take_previews(&self) -> Vec<TablePreview> {
        self.input.previews.take()
    }

    /// Returns the main file of each sample that is not a table. It may be an entry of an archive.
    pub fn list_sample_files(&self) -> Vec<File> {
        self.input.files.samples.iter().map(|sample| sample.file.clone()).collect()
    }
}

#[wasm_split(text, fallible)]
fn load_assembler() -> Result<AssembleFn> {
    Ok(|input, config, subset_size| {
        assemble_dataset(input, |_, context| (table::FORMAT.read)(context), config, subset_size)
    })
}

/// Reads the dataset in `files` with a [`DatasetReader`].
#[cfg(not(target_family = "wasm"))]
pub fn read_dataset(files: &[File], config: &LoadConfig, subset_size: Option<usize>) -> Result<Dataset> {
    unbraid_core::code_splitting::run_synchronously(DatasetReader::load(files))?.read_dataset(config, subset_size)
}

fn describe_files(files: &[File]) -> String {
    if files.is_empty() {
        return "an empty directory".into();
    }
    format_list(files.iter().map(|file| format!("\"{}\"", file.name)))
}
