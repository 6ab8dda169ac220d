//! The files of an input, with the code that reads each of its samples.

use std::cell::RefCell;

use unbraid_api::{config::LoadConfig, import::TablePreview};
use unbraid_core::Result;
use unbraid_data::Dataset;

use crate::{
    context::ReadContext,
    file::File,
    groups::ReadFn,
    samples::{InputFiles, SampleFiles},
};

pub struct Input {
    pub files: InputFiles,
    /// One for each of the samples in `files`.
    pub read_functions: Vec<ReadFn>,
    pub previews: RefCell<Vec<TablePreview>>,
}

impl Input {
    /// Returns the dataset of `sample`, and those of `tables` that its reader did not use.
    pub fn read_sample<'a>(
        &'a self,
        sample: &'a SampleFiles,
        read: ReadFn,
        tables: Vec<&'a File>,
        config: &'a LoadConfig,
        subset_size: Option<usize>,
    ) -> Result<(Dataset, Vec<&'a File>)> {
        let SampleFiles { name, file, member_files, extension } = sample;
        let mut context = ReadContext::new(file, tables, member_files, config, subset_size, &self.previews);
        let mut dataset = read(extension, &mut context).map_err(|error| error.with_file_name(name))?;
        (dataset.title, dataset.source.file_name) = (name.clone(), name.clone());
        dataset.source.file_column_count = dataset.source.row_columns.len();
        Ok((dataset, context.table_files))
    }
}
