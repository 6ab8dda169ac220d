//! Reads every sample, concatenates them, and joins the tables that remain.

use std::collections::HashSet;

use itertools::Itertools;
use unbraid_api::config::LoadConfig;
use unbraid_core::{Result, limits};
use unbraid_data::{Concatenation, Dataset};

use crate::{
    file::File,
    groups::ReadFn,
    input::Input,
    join::{join_tables, name_sample_genes},
    samples::{SampleFiles, derive_sample_names, get_directory},
    table::{KnownNames, TableOrigin, TableProfile, select_first_table},
};

/// The samples that were read, and the names of the tables that they used.
struct SampleReader<'a> {
    input: &'a Input,
    subset_size: Option<usize>,
    datasets: Vec<Dataset>,
    used_table_names: HashSet<String>,
}

/// `read_table` reads a table as a sample.
pub fn assemble_dataset(
    input: &Input,
    read_table: ReadFn,
    config: &LoadConfig,
    subset_size: Option<usize>,
) -> Result<Dataset> {
    let mut samples = SampleReader { input, subset_size, datasets: vec![], used_table_names: HashSet::new() };
    let all_tables = input.files.tables.iter().collect_vec();
    for (sample, &read) in input.files.samples.iter().zip(&input.read_functions) {
        samples.read_sample(sample, read, &all_tables, config)?;
    }
    samples.read_matrix_tables(read_table, config)?;

    let tables = samples.list_unused_tables();
    name_sample_genes(&mut samples.datasets, &tables, config);
    let mut concatenation = Concatenation::new(samples.datasets, derive_sample_names)?;
    join_tables(&mut concatenation, &tables, config, &input.previews)?;
    Ok(concatenation.dataset)
}

impl<'a> SampleReader<'a> {
    fn list_unused_tables(&self) -> Vec<&'a File> {
        self.input.files.tables.iter().filter(|table| !self.used_table_names.contains(&table.name)).collect()
    }

    fn read_sample(&mut self, sample: &SampleFiles, read: ReadFn, tables: &[&File], config: &LoadConfig) -> Result<()> {
        let (dataset, unused_tables) =
            self.input.read_sample(sample, read, tables.to_vec(), config, self.subset_size)?;
        let unused_names: HashSet<_> = unused_tables.iter().map(|table| &table.name).collect();
        let used_names = tables.iter().map(|table| &table.name).filter(|name| !unused_names.contains(name));
        self.used_table_names.extend(used_names.chain([&sample.file.name]).cloned());
        self.datasets.push(dataset);
        let nonzero_count: u64 = self.datasets.iter().map(|dataset| dataset.matrix.nonzero_count() as u64).sum();
        limits::NONZERO_VALUE_LIMIT.check_size([nonzero_count])
    }

    /// Reads the unused tables that are samples. If no other file is one, the most likely table is.
    fn read_matrix_tables(&mut self, read_table: ReadFn, config: &LoadConfig) -> Result<()> {
        let tables = self.list_unused_tables();
        let mut profiles = tables.into_iter().map(|table| (table, TableProfile::read(table))).collect_vec();
        let mut first_profile = None;
        if self.datasets.is_empty() {
            let index = select_first_table(&profiles.iter().map(|(_, profile)| profile).collect_vec());
            let (table, profile) = profiles.remove(index.expect("an input has a sample or a table"));
            let other_tables = profiles.iter().filter(|(_, other)| other.may_label(&profile));
            let other_tables = other_tables.map(|&(table, _)| table).collect_vec();
            self.read_sample(&SampleFiles::new(table.clone(), vec![]), read_table, &other_tables, config)?;
            // Two samples may have the same file name.
            profiles.retain(|(other, _)| other.name == table.name || !self.used_table_names.contains(&other.name));
            first_profile = Some(profile);
        }

        if profiles.is_empty() {
            return Ok(());
        }
        let known_names = KnownNames::new(&self.datasets);
        let directories: HashSet<_> =
            self.input.files.samples.iter().map(|sample| get_directory(&sample.name)).collect();
        let (mut sample_tables, mut label_tables) = (Vec::new(), Vec::new());
        for (table, profile) in profiles {
            let origin = match get_directory(&table.name) {
                "" => TableOrigin::Selected,
                directory if directories.is_empty() || directories.contains(directory) => TableOrigin::BesideSamples,
                _ => TableOrigin::OtherDirectory,
            };
            match profile.classify(first_profile.as_ref(), &known_names, origin) {
                Some(orientation) => sample_tables.push((table, orientation)),
                None => label_tables.extend((!profile.is_gene_table()).then_some(table)),
            }
        }
        for (table, orientation) in sample_tables {
            let config = LoadConfig { has_cells_in_rows: config.has_cells_in_rows.or(orientation), ..config.clone() };
            self.read_sample(&SampleFiles::new(table.clone(), vec![]), read_table, &label_tables, &config)?;
        }
        Ok(())
    }
}
