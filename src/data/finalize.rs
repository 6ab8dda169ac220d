//! The validation, defaults and notes that apply to a dataset of any format once it is read.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use unbraid_api::config::LoadConfig;
use unbraid_core::{
    Result, bail,
    text::{format_list, pluralize},
};
use unbraid_math::parallel::map_in_parallel;

use crate::dataset::Dataset;

/// With fewer rows, the validation split is too small to be useful.
pub const MIN_ROW_COUNT: usize = 10;

impl Dataset {
    /// Validates a dataset that a reader returned, applies the roles in `config` to its label columns, and selects the
    /// default factors and the replicate column.
    pub fn finalize_import(self, title: &str, config: &LoadConfig) -> Result<Self> {
        let mut dataset = self.finalize_values(title)?;
        dataset.apply_roles(config);
        dataset.infer_design();
        dataset.add_label_notes();
        Ok(dataset)
    }

    /// Sets `title`, validates the values, removes the unobserved ones, and makes the feature names unique.
    pub(crate) fn finalize_values(mut self, title: &str) -> Result<Self> {
        self.title = title.into();
        self.check_non_finite_values()?;
        self = self.remove_unobserved_values()?;
        if self.recording.is_none() {
            self.add_row_notes();
        }
        let duplicate_count = deduplicate_names(&mut self.feature_names);
        if duplicate_count > 0 {
            let [_, feature_noun] = self.get_axis_nouns();
            self.notes.push(format!(
                "Numbers were added to {} to tell duplicates apart.",
                pluralize(duplicate_count, &format!("{feature_noun} name"))
            ));
        }
        Ok(self)
    }

    /// Rejects infinite values, and adds notes on NaN.
    fn check_non_finite_values(&mut self) -> Result<()> {
        let count_values = |predicate: fn(f32) -> bool, rows: &[usize]| {
            rows.iter().flat_map(|&row| self.matrix.get_row_values(row)).filter(|&&value| predicate(value)).count()
        };
        let is_row_finite = map_in_parallel(0..self.matrix.row_count(), |row| {
            self.matrix.get_row_values(row).iter().fold(true, |is_finite, value| is_finite & value.is_finite())
        });
        let non_finite_rows = is_row_finite.into_iter().positions(|is_finite| !is_finite).collect_vec();
        let [nan_count, infinite_count] =
            [f32::is_nan, f32::is_infinite].map(|predicate| count_values(predicate, &non_finite_rows));
        if infinite_count > 0 {
            bail!(
                "The matrix has {} (or a magnitude above 3e38). Every value must be finite: correct the matrix, and \
                 save the file again.",
                pluralize(infinite_count, "infinite value")
            );
        }
        let (row_count, [row_noun, _]) = (self.matrix.row_count(), self.get_axis_nouns());
        let missing_rows = (0..row_count).filter(|&row| self.matrix.is_row_missing(row)).collect_vec();
        if missing_rows.len() == row_count {
            bail!("Every value of the matrix is missing (blank or NaN).");
        }
        if nan_count > 0 {
            self.notes.push(format!("The matrix has {} (blank or NaN).", pluralize(nan_count, "missing value")));
        }
        if !missing_rows.is_empty() {
            self.notes.push(format!(
                "Left out for having only missing values: {}, {}.",
                pluralize(missing_rows.len(), row_noun),
                format_list(missing_rows.iter().map(|&row| &self.row_names[row]))
            ));
        }
        Ok(())
    }

    /// Adds notes on empty rows and on a row count below [`MIN_ROW_COUNT`].
    fn add_row_notes(&mut self) {
        let (row_count, [row_noun, _]) = (self.matrix.row_count(), self.get_axis_nouns());
        let empty_rows = (0..row_count).filter(|&row| self.matrix.get_row_values(row).is_empty());
        let empty_row_names = empty_rows.map(|row| &self.row_names[row]).collect_vec();
        if !empty_row_names.is_empty() {
            self.notes.push(format!(
                "The matrix has {} with all values zero: {}.",
                pluralize(empty_row_names.len(), &format!("empty {row_noun}")),
                format_list(empty_row_names)
            ));
        }
        if row_count < MIN_ROW_COUNT {
            self.notes.push(format!(
                "There are too few {row_noun}s to analyze: {row_count}, where {MIN_ROW_COUNT} are needed."
            ));
        }
    }

    /// Adds notes on unlabeled rows of the default factors, and on a dataset without labels.
    fn add_label_notes(&mut self) {
        let [row_noun, _] = self.get_axis_nouns();
        for factor in self.columns.iter().filter(|column| self.default_factor_names.contains(&column.name)) {
            let unlabeled_count = factor.iter_codes().filter(Option::is_none).count();
            if unlabeled_count > 0 {
                self.notes.push(format!(
                    "{} has {}, used in training but not in scores.",
                    factor.name,
                    pluralize(unlabeled_count, &format!("unlabeled {row_noun}"))
                ));
            }
        }
        if self.columns.is_empty() && self.recording.as_ref().is_none_or(|recording| recording.bin_times.is_empty()) {
            self.notes.push(
                "There are no labels, so a model can be trained but not scored against them. Labels may come in a \
                 second table."
                    .into(),
            );
        }
    }
}

/// Appends -1, -2, … to the duplicates in `names`, as anndata does. Returns the number of modified names.
pub(crate) fn deduplicate_names(names: &mut [String]) -> usize {
    let mut used_names: HashSet<String> = names.iter().cloned().collect();
    let mut next_suffixes = HashMap::new();
    let mut duplicate_count = 0;
    for name in names {
        let suffix = next_suffixes.entry(name.clone()).or_insert(0);
        if *suffix > 0 {
            while !used_names.insert(format!("{name}-{suffix}")) {
                *suffix += 1;
            }
            *name = format!("{name}-{suffix}");
            duplicate_count += 1;
        }
        *suffix += 1;
    }
    duplicate_count
}
