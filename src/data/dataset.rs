//! The in-memory dataset that every reader produces.

use indexmap::IndexMap;
use itertools::Itertools;
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};
use unbraid_api::{config::PreprocessConfig, factor::Factor, read_options::ReadOptions};
use unbraid_core::{
    Error, Result, bail, limits,
    text::{format_count, format_list, pluralize},
};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    parallel::map_in_parallel,
    rng::{Rng, RngStream},
};

use crate::{
    column::Column,
    recording::{Coverage, Recording},
    source_metadata::{SourceMetadata, select_column_rows},
};

/// Follows a column's name in the `sample` setting to select its quantile bins, which engine 1 always used.
pub const BINNED_SAMPLE_SUFFIX: &str = " (binned)";
pub(crate) const UNUSABLE_COLUMN_NOTE_PREFIX: &str = "These columns cannot be factors";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dataset {
    pub title: String,
    /// Has shape [row_count, feature_count]. NaN is a missing value. For a recording, see [`Recording`].
    pub matrix: CsrMatrix,
    pub row_names: Vec<String>,
    /// For a recording, the names of the neurons.
    pub feature_names: Vec<String>,
    /// The metadata columns that can be factors.
    pub columns: Vec<Factor>,
    /// The names of the `columns` that were numeric in the file. They are seldom the intended factors.
    pub numeric_column_names: Vec<String>,
    /// The factors to use if the link specifies none.
    pub default_factor_names: Vec<String>,
    /// The column whose levels are the independent samples, such as donors. It is not a default factor.
    pub replicate_column_name: Option<String>,
    pub notes: Vec<String>,
    pub read_options: ReadOptions,
    /// The embedding stored in the file, of shape [row_count, 2].
    pub embedding: Option<Array2<f32>>,
    /// The spliced and the unspliced counts. They may have other genes than `matrix`.
    pub splicing_layers: Option<[CsrMatrix; 2]>,
    /// The height and the width, if each row is an image.
    pub image_shape: Option<[usize; 2]>,
    pub recording: Option<Recording>,
    /// Set by a reader whose file stores unmeasured values as numbers. [`Self::finalize_import`] removes those values.
    pub coverage: Option<Coverage>,
    /// The result of [`Self::compute_sha`] before the values outside `coverage` were removed.
    pub unmasked_sha: Option<String>,
    /// Whether only a random subset of the rows was read, because the file exceeds the size limit.
    pub is_subsampled: bool,
    pub source: SourceMetadata,
}

impl Dataset {
    /// Creates a dataset of cells × genes. If `row_names` or `feature_names` is empty, numbered names are generated.
    pub fn new(matrix: CsrMatrix, row_names: Vec<String>, feature_names: Vec<String>) -> Result<Self> {
        limits::ROW_LIMIT.check_size([matrix.row_count()])?;
        limits::FEATURE_LIMIT.check_size([matrix.column_count()])?;
        let feature_names = resolve_axis_names(feature_names, matrix.column_count(), "gene")?;
        let row_names = resolve_axis_names(row_names, matrix.row_count(), "cell")?;
        Ok(Self { matrix, row_names, feature_names, ..Self::default() })
    }

    /// Returns the singular nouns that messages use for a row and for a feature.
    pub fn get_axis_nouns(&self) -> [&'static str; 2] {
        match (&self.recording, self.image_shape) {
            (Some(_), _) => ["trial", "neuron"],
            (_, Some(_)) => ["picture", "pixel"],
            _ => ["cell", "gene"],
        }
    }

    /// Returns the name of the matrix column `column`, which includes the time if there is a time axis.
    pub fn format_column_name(&self, column: usize) -> String {
        match self.recording.as_ref().map_or(&[][..], |recording| recording.bin_times.as_slice()) {
            [] => self.feature_names[column].clone(),
            times => format!("{} at {}", self.feature_names[column / times.len()], times[column % times.len()]),
        }
    }

    /// Adds each of `columns` that converts to a factor, and a note that lists the unusable ones with the reasons.
    pub fn add_columns(&mut self, columns: impl IntoIterator<Item = (String, Column)>) {
        let mut unusable_names_by_reason = IndexMap::<String, Vec<String>>::new();
        for (name, column) in columns {
            // A link refers to a column by name, so the name must not be empty.
            let name = if name.is_empty() { format!("column {}", self.columns.len() + 1) } else { name };
            if column.row_count() == self.matrix.row_count() {
                self.source.add_row_column(&name, &column);
            }
            let reason = match column.to_factor(&name) {
                Ok(factor) if factor.row_count() != self.matrix.row_count() => "the wrong length".into(),
                Ok(factor) => {
                    let level_count = factor.levels.len();
                    self.add_factor(factor, matches!(column, Column::Numbers(_)));
                    if level_count > 1 {
                        continue;
                    }
                    "one value only".into()
                }
                Err(reason) => reason,
            };
            unusable_names_by_reason.entry(reason).or_default().push(name);
        }
        if !unusable_names_by_reason.is_empty() {
            let formatted_columns = unusable_names_by_reason
                .iter()
                .map(|(reason, names)| format!("{} ({reason})", names.join(", ")))
                .join("; ");
            self.notes.push(format!("{UNUSABLE_COLUMN_NOTE_PREFIX}: {formatted_columns}."));
        }
    }

    /// Keeps those of `columns` that have a value for each feature, for exports.
    pub fn add_feature_columns(&mut self, columns: impl IntoIterator<Item = (String, Column)>) {
        let valid_columns = columns.into_iter().filter(|(_, column)| column.row_count() == self.feature_names.len());
        self.source.feature_columns.extend(valid_columns);
    }

    /// Appends `factor` to `columns`, and removes any column of the same name.
    fn add_factor(&mut self, factor: Factor, is_numeric: bool) {
        let name = &factor.name;
        if self.columns.extract_if(.., |column| column.name == *name).count() > 0 {
            self.notes.push(format!("There are two columns called {name}, and the later one is used."));
        }
        self.numeric_column_names.retain(|column_name| column_name != name);
        self.numeric_column_names.extend(is_numeric.then(|| name.clone()));
        let normalize_spelling = |level: &&String| level.trim_end_matches('.').to_lowercase();
        let near_duplicates = factor
            .levels
            .iter()
            .filter(|level| level.chars().count() > 1)
            .duplicates_by(normalize_spelling)
            .collect_vec();
        if !near_duplicates.is_empty() {
            self.notes.push(format!(
                "Levels of {name} are kept apart although they differ from another only in case or a full stop: {}.",
                format_list(near_duplicates)
            ));
        }
        self.columns.push(factor);
    }

    /// Returns the column called `name`. The error names `link_key` as the source of the name.
    pub fn find_column(&self, name: &str, link_key: &str) -> Result<&Factor> {
        find_column(&self.columns, name, link_key)
    }

    /// Returns the column that the `sample` setting `name` selects. Integer identifiers are not binned.
    pub fn find_sample_column(&self, name: &str) -> Result<Factor> {
        match (self.find_column(name, "sample"), name.strip_suffix(BINNED_SAMPLE_SUFFIX)) {
            (Ok(column), _) => Ok(self.restore_integer_levels(column).unwrap_or_else(|| column.clone())),
            (Err(_), Some(column_name)) => self.find_column(column_name, "sample").cloned(),
            (Err(error), None) => Err(error),
        }
    }

    /// Returns `column` with one level per value, if it has the quantile bins of integers that `source` retains.
    pub fn restore_integer_levels(&self, column: &Factor) -> Option<Factor> {
        if !column.is_binned() {
            return None;
        }
        let (name, source_column) = self.source.row_columns.iter().rfind(|(name, _)| *name == column.name)?;
        source_column.to_integer_factor(name).filter(|factor| factor.row_count() == column.row_count())
    }

    /// Returns the indices of the rows that have a measured value, and remain after the `keep` and `subset` settings of
    /// `config`.
    pub fn filter_rows(&self, config: &PreprocessConfig) -> Result<Vec<usize>> {
        let mut rows = (0..self.matrix.row_count()).filter(|&row| !self.matrix.is_row_missing(row)).collect_vec();
        for name in config.included_levels.iter().map(|(name, _)| name).unique() {
            let link_key = format!("keep.{name}");
            let factor = self.find_column(name, &link_key)?;
            let selected_levels: Vec<_> = config
                .included_levels
                .iter()
                .filter(|(factor_name, _)| factor_name == name)
                .map(|(_, level_name)| factor.find_level(level_name, &link_key))
                .try_collect()?;
            rows.retain(|&row| factor.get_level(row).is_some_and(|level| selected_levels.contains(&level)));
        }
        Ok(Rng::new(RngStream::Subset, 0, 0).sample_subset(rows, config.subset_size.unwrap_or(usize::MAX)))
    }

    /// Returns the dataset restricted to `rows`. Each column keeps all its levels.
    #[must_use]
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        Self {
            matrix: self.matrix.select_rows(rows),
            row_names: rows.iter().map(|&row| self.row_names[row].clone()).collect(),
            columns: self.columns.iter().map(|column| column.select_rows(rows)).collect(),
            source: self.source.select_rows(rows, self.matrix.row_count()),
            embedding: self.embedding.as_ref().map(|embedding| embedding.select(Axis(0), rows)),
            splicing_layers: self
                .splicing_layers
                .as_ref()
                .map(|layers| layers.each_ref().map(|layer| layer.select_rows(rows))),
            recording: self.recording.as_ref().map(|recording| Recording {
                trial_mask: recording.trial_mask.select(Axis(0), rows),
                bin_times: recording.bin_times.clone(),
                observed_bins: recording.observed_bins.clone(),
                ..*recording
            }),
            coverage: self.coverage.as_ref().map(|coverage| Coverage {
                trial_mask: coverage.trial_mask.select(Axis(0), rows),
                bins: coverage.bins.clone(),
            }),
            title: self.title.clone(),
            feature_names: self.feature_names.clone(),
            numeric_column_names: self.numeric_column_names.clone(),
            default_factor_names: self.default_factor_names.clone(),
            replicate_column_name: self.replicate_column_name.clone(),
            notes: self.notes.clone(),
            read_options: self.read_options.clone(),
            unmasked_sha: self.unmasked_sha.clone(),
            ..*self
        }
    }

    /// Restricts a matrix of cells to the ascending `genes`. The splicing layers keep theirs, so that RNA velocity is
    /// normalized by the totals of all genes.
    pub(crate) fn retain_genes(&mut self, genes: &[usize]) -> Result<()> {
        self.matrix = std::mem::take(&mut self.matrix).into_selected_columns(genes)?;
        self.feature_names = genes.iter().map(|&gene| self.feature_names[gene].clone()).collect();
        self.source.feature_columns =
            select_column_rows(&self.source.feature_columns, &genes.iter().copied().map(Some).collect_vec());
        Ok(())
    }

    /// Returns whether `matrix` has NaN, or values outside `coverage` were removed from it.
    pub fn has_unmeasured_values(&self) -> bool {
        self.unmasked_sha.is_some() || (0..self.matrix.row_count()).any(|row| self.matrix.count_missing_values(row) > 0)
    }

    /// Returns the sum of all measured values of `matrix`.
    pub fn compute_value_sum(&self) -> f64 {
        let row_sums = map_in_parallel(0..self.matrix.row_count(), |row| self.matrix.sum_row(row));
        row_sums.into_iter().fold(0.0, |value_sum, row_sum| value_sum + row_sum)
    }
}

/// As [`Dataset::find_column`], among `columns`.
pub(crate) fn find_column<'a>(columns: &'a [Factor], name: &str, link_key: &str) -> Result<&'a Factor> {
    columns.iter().find(|column| column.name == name).ok_or_else(|| {
        let formatted_columns =
            if columns.is_empty() { "none".into() } else { format_list(columns.iter().map(|column| &column.name)) };
        Error::link(
            link_key,
            format!("names \"{name}\", which is not among the data's usable columns ({formatted_columns})"),
        )
    })
}

/// Returns `names` after checking that there are `axis_length` of them, or numbered names if `names` is empty.
fn resolve_axis_names(names: Vec<String>, axis_length: usize, noun: &str) -> Result<Vec<String>> {
    match names.len() {
        _ if axis_length == 0 => bail!("The file has no {noun}s."),
        0 => Ok(generate_names(noun, axis_length)),
        name_count if name_count == axis_length => Ok(names),
        name_count => bail!(
            "The matrix has {}, but there are {} names for them. Provide one name per {noun}.",
            pluralize(axis_length, noun),
            format_count(name_count)
        ),
    }
}

/// Returns the names `{noun} 1` to `{noun} {name_count}`.
pub(crate) fn generate_names(noun: &str, name_count: usize) -> Vec<String> {
    (1..=name_count).map(|number| format!("{noun} {number}")).collect()
}
