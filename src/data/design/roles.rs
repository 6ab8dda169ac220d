//! Gives the label columns of an imported dataset their roles: those in the link, and then those in the design.

use itertools::{Itertools, chain};
use unbraid_api::{
    config::{LoadConfig, format_choice},
    factor::Factor,
    import::Role,
};
use unbraid_core::NamedMap;
use unbraid_math::rng::{Rng, RngStream};

use super::{
    crossing::is_nested, default_factors::select_default_factors, hints::has_annotation_name, replicates::CellLabels,
};
use crate::dataset::Dataset;

/// The design is inferred from a random sample of at most this many rows.
const MAX_DESIGN_ROW_COUNT: usize = 10_000;

impl Dataset {
    /// Removes the ignored label columns, and records the roles in `read_options`, which saved runs store.
    pub(crate) fn apply_roles(&mut self, config: &LoadConfig) {
        // Several readers may apply one key, and a saved run must have each key once.
        self.read_options.resolved_values.retain(|(key, _)| !key.starts_with("role."));
        for (name, role) in config.roles.iter().cloned().collect::<NamedMap<_>>() {
            self.read_options.record_value(&format!("role.{name}"), format_choice(role));
        }
        let is_ignored = |name: &str| config.get_role(name) == Some(Role::Ignored);
        let source = &mut self.source;
        let names =
            chain(source.row_columns.iter().map(|(name, _)| name), self.columns.iter().map(|column| &column.name));
        self.read_options.roles.extend(names.filter(|name| is_ignored(name)).map(|name| (name.clone(), Role::Ignored)));
        let file_columns = source.row_columns.iter().take(source.file_column_count);
        source.file_column_count = file_columns.filter(|(name, _)| !is_ignored(name)).count();
        source.row_columns.retain(|(name, _)| !is_ignored(name));
        source.sample_column_name.take_if(|name| is_ignored(name));
        self.columns.retain(|column| !is_ignored(&column.name));
        self.numeric_column_names.retain(|name| !is_ignored(name));
        self.default_factor_names.retain(|name| !is_ignored(name) && config.get_role(name) != Some(Role::Replicate));
    }

    /// Returns the role that the link gives to the column `name`, if it is [`Role::Label`] or [`Role::Replicate`].
    pub(super) fn get_declared_role(&self, name: &str) -> Option<Role> {
        let mut values = self.read_options.resolved_values.iter();
        let (_, value) = values.rfind(|(key, _)| key.strip_prefix("role.") == Some(name))?;
        [Role::Label, Role::Replicate].into_iter().find(|role| format_choice(role) == *value)
    }

    /// Returns the name of the first column to which the link gives [`Role::Replicate`].
    pub(super) fn find_declared_replicate_column(&self) -> Option<&str> {
        let mut names = self.columns.iter().map(|column| column.name.as_str());
        names.find(|name| self.get_declared_role(name) == Some(Role::Replicate))
    }

    /// Sets `replicate_column_name`, and `default_factor_names` unless the reader has set them.
    pub(crate) fn infer_design(&mut self) {
        let all_rows = (0..self.matrix.row_count()).collect();
        let rows = Rng::new(RngStream::Subset, 4, 0).sample_subset(all_rows, MAX_DESIGN_ROW_COUNT);
        let find_column = |name: &String| self.columns.iter().find(|column| column.name == *name);
        let samples = self.source.sample_column_name.as_ref().and_then(find_column);
        let mut factors = match self.default_factor_names.as_slice() {
            [] => select_default_factors(self, &rows, samples).iter().filter_map(find_column).collect_vec(),
            names => names.iter().filter_map(find_column).collect(),
        };
        let samples = samples.filter(|samples| self.get_declared_role(&samples.name) != Some(Role::Replicate));
        let nested_samples = samples.filter(|samples| !insert_sample_factor(&mut factors, samples));
        let factors = factors.into_iter().cloned().collect_vec();
        let labels = CellLabels::from_rows(self, &factors, rows.into_iter());
        let nested_name = nested_samples.map(|samples| samples.name.as_str());
        let replicate_name = (self.find_declared_replicate_column())
            .or_else(|| labels.as_ref()?.find_replicate_column())
            .or(nested_name.filter(|name| self.get_declared_role(name).is_none()));
        self.replicate_column_name = replicate_name.map(String::from);
        self.default_factor_names = factors.into_iter().map(|factor| factor.name).collect();
    }
}

/// Inserts the `samples` of concatenated files after the cell type, unless a factor groups them. Returns whether they
/// are among `factors`.
fn insert_sample_factor<'a>(factors: &mut Vec<&'a Factor>, samples: &'a Factor) -> bool {
    if factors.iter().any(|factor| factor.levels.len() < samples.levels.len() && is_nested(samples, factor)) {
        return false;
    }
    factors.retain(|factor| factor.name != samples.name);
    let has_cell_type = factors.first().is_some_and(|factor| has_annotation_name(factor) || factor.levels.len() > 2);
    factors.insert(usize::from(has_cell_type), samples);
    true
}
