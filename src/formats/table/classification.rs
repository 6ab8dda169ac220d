//! Decides which of several tables are samples, and which describe the samples.

use std::collections::HashSet;

use itertools::Itertools;
use unbraid_data::{Dataset, strip_gene_version};

use super::{
    names::{has_barcode, normalize_barcode},
    numbers::is_number,
    profile::{MIN_MATRIX_COLUMN_COUNT, TableProfile, ValueType},
};

/// The fraction of a table's names that must be among the genes or the cells to be taken for them.
const MIN_OVERLAP_FRACTION: f64 = 0.2;

/// The names in the samples that were read.
pub struct KnownNames {
    genes: HashSet<String>,
    cells: HashSet<String>,
    gene_count: usize,
    is_recording: bool,
}

impl KnownNames {
    pub fn new(datasets: &[Dataset]) -> Self {
        let mut genes = HashSet::new();
        for Dataset { feature_names, source, .. } in datasets.iter().unique_by(|dataset| &dataset.feature_names) {
            let aliases = source.feature_columns.iter().flat_map(|(_, column)| column.to_strings());
            let names = feature_names.iter().cloned().chain(aliases.filter(|alias| !is_number(alias)));
            genes.extend(names.filter(|name| !name.is_empty()).map(|name| normalize_name(&name)));
        }
        Self {
            genes,
            cells: datasets.iter().flat_map(|dataset| &dataset.row_names).map(|name| normalize_name(name)).collect(),
            gene_count: datasets[0].feature_names.len(),
            is_recording: datasets[0].recording.is_some(),
        }
    }
}

fn normalize_name(name: &str) -> String {
    normalize_barcode(strip_gene_version(name)).to_lowercase()
}

/// How a table came to be in the input.
#[derive(Clone, Copy, PartialEq)]
pub enum TableOrigin {
    /// The user selected the file itself.
    Selected,
    /// It is in a directory that has samples.
    BesideSamples,
    /// It is in another directory, where a pipeline may keep statistics and loadings.
    OtherDirectory,
}

/// Returns the index of the table that is read first if no other file is a sample.
pub fn select_first_table(profiles: &[&TableProfile]) -> Option<usize> {
    let has_matrix = profiles.iter().any(|profile| profile.is_matrix());
    profiles.iter().position_max_by_key(|profile| {
        (
            profile.is_malformed_matrix,
            profile.is_count_matrix() && profile.has_row_names(),
            !(has_matrix && profile.is_gene_table()),
            profile.estimated_row_count * profile.numeric_column_count as u64,
        )
    })
}

impl TableProfile {
    /// Returns whether the rows may be the cells or the trials of `first_table`, so that its reader can rely on them.
    pub fn may_label(&self, first_table: &Self) -> bool {
        let min_column_count = first_table.numeric_column_count.min(MIN_MATRIX_COLUMN_COUNT);
        let may_be_sample = self.is_matrix() && (self.matrix_column_count >= min_column_count || self.has_serial_names);
        // A table of spikes has few columns, and far more rows than its table of trials.
        let may_list_trials = first_table.numeric_column_count < MIN_MATRIX_COLUMN_COUNT
            && 2 * self.estimated_row_count <= first_table.estimated_row_count;
        !self.has_same_columns(first_table) && !self.is_gene_table() && (!may_be_sample || may_list_trials)
    }

    /// Returns `None` unless the table is a sample, and otherwise whether its cells are in rows, if its genes show it.
    /// `first_table` is the first sample, if that is a table.
    pub fn classify(
        &self,
        first_table: Option<&Self>,
        names: &KnownNames,
        origin: TableOrigin,
    ) -> Option<Option<bool>> {
        let has_same_columns = first_table.is_some_and(|table| self.has_same_columns(table));
        let is_loading_matrix = origin == TableOrigin::OtherDirectory && self.value_type == ValueType::Signed;
        if self.is_malformed_matrix {
            return Some(None);
        }
        if !has_same_columns && (!self.is_matrix() || names.is_recording || is_loading_matrix) {
            return None;
        }
        let overlaps = |values: &[String], names: &HashSet<String>| {
            let match_count = values.iter().filter(|value| names.contains(&normalize_name(value))).count();
            match_count as f64 > MIN_OVERLAP_FRACTION * values.len() as f64
        };
        let has_column_of = |names| self.text_columns.iter().any(|values| overlaps(values, names));
        let has_cells = has_column_of(&names.cells);
        let has_barcodes = self.text_columns.iter().any(|values| values.iter().all(|value| has_barcode(value)));
        // It is a sample although its genes are unknown, so that the error names them.
        let is_unknown_matrix = self.is_count_matrix()
            || origin == TableOrigin::Selected
                && self.matrix_column_count >= MIN_MATRIX_COLUMN_COUNT
                && !(has_cells || has_barcodes || self.has_label_column());
        match (overlaps(&self.column_names, &names.genes), has_column_of(&names.genes)) {
            // The labels of the same cells may include a few marker genes.
            (true, false) if has_cells && has_barcodes && 4 * self.matrix_column_count < names.gene_count => None,
            (true, false) => Some(Some(true)),
            (false, true) => Some(Some(false)),
            (has_genes, _) => (has_genes || has_same_columns || is_unknown_matrix).then_some(None),
        }
    }

    /// A file of one cell names its last column after that cell.
    fn has_same_columns(&self, other: &Self) -> bool {
        let (names, other_names) = (&self.column_names, &other.column_names);
        self.numeric_column_count > 0
            && (self.numeric_column_count, names.len()) == (other.numeric_column_count, other_names.len())
            && (names.iter().sorted().eq(other_names.iter().sorted())
                || self.has_row_names()
                    && other.has_row_names()
                    && names[..names.len() - 1] == other_names[..names.len() - 1])
    }
}
