//! The settings that rename, merge and order the levels of label columns, and derive a column from others.

use itertools::Itertools;

use crate::{
    link::Link,
    rename_record::{format_rename, parse_rename},
};

/// Each list has pairs of a column's name and a value, in the order of the link.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnEdits {
    /// A level as it was read or derived, and its new name. Levels with the same new name are merged.
    pub renames: Vec<(String, [String; 2])>,
    /// The first levels, by their new names.
    pub orders: Vec<(String, String)>,
    /// The columns whose edited levels a new column combines.
    pub derivations: Vec<(String, String)>,
}

fn select_values<'a, T>(pairs: &'a [(String, T)], column_name: &str) -> Vec<&'a T> {
    pairs.iter().filter(|(name, _)| name == column_name).map(|(_, value)| value).collect()
}

impl ColumnEdits {
    pub fn from_link(link: &Link) -> Self {
        let renames = link.get_levels("rename.").into_iter();
        Self {
            renames: renames.filter_map(|(name, record)| Some((name, parse_rename(&record)?))).collect(),
            orders: link.get_levels("order."),
            derivations: link.get_levels("derive."),
        }
    }

    pub fn list_renames(&self, column_name: &str) -> Vec<&[String; 2]> {
        select_values(&self.renames, column_name)
    }

    pub fn list_ordered_levels(&self, column_name: &str) -> Vec<&String> {
        select_values(&self.orders, column_name)
    }

    /// Is empty unless `column_name` is derived.
    pub fn list_sources(&self, column_name: &str) -> Vec<&String> {
        select_values(&self.derivations, column_name)
    }

    /// Returns the new name of each of `levels`.
    pub fn rename_levels(&self, column_name: &str, levels: &[String]) -> Vec<String> {
        let renames = self.list_renames(column_name);
        let rename_level =
            |level| renames.iter().rfind(|[old_name, _]| old_name == level).map_or(level, |[_, name]| name);
        levels.iter().map(rename_level).cloned().collect()
    }

    /// Returns the distinct `new_names` in the order of the edited column.
    pub fn order_levels(&self, column_name: &str, new_names: &[String]) -> Vec<String> {
        let first_names = self.list_ordered_levels(column_name).into_iter().filter(|name| new_names.contains(name));
        remove_duplicates(first_names.chain(new_names))
    }
}

fn remove_duplicates<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut distinct_names = Vec::new();
    for name in names {
        if !distinct_names.contains(name) {
            distinct_names.push(name.clone());
        }
    }
    distinct_names
}

/// The edits that the page's controls make. Each leaves the other settings valid.
impl Link {
    /// Gives the unedited `levels` of a column the `new_names`, also in the settings that select a level.
    pub fn rename_levels(&mut self, column_name: &str, levels: &[String], new_names: &[String]) {
        let old_names = ColumnEdits::from_link(self).rename_levels(column_name, levels);
        if old_names == new_names {
            return;
        }
        let [keep_key, order_key, hold_key, source_key, rename_key] =
            ["keep.", "order.", "hold.", "from.", "rename."].map(|prefix| format!("{prefix}{column_name}"));
        let translate_values = |link: &Self, key: &str| {
            let values = link.get_values(key);
            let indices = values.iter().flat_map(|value| old_names.iter().positions(move |name| name == value));
            remove_duplicates(indices.map(|index| &new_names[index]))
        };
        let [targets, sources] = [&hold_key, &source_key].map(|key| translate_values(self, key));
        let is_contrast_merged = targets == sources && self.get(&hold_key) != self.get(&source_key);
        if targets.len() > 1 || sources.len() > 1 || is_contrast_merged {
            self.remove_keys(&["hold.", "from.", "cross-validate"]);
        }
        for key in [keep_key, order_key, hold_key, source_key] {
            self.set_values(&key, translate_values(self, &key));
        }
        let renames = levels.iter().zip(new_names).filter(|(level, name)| level != name);
        self.set_values(&rename_key, renames.map(|(level, name)| format_rename([level, name])));
        self.remove_keys(&["min-level-trials"]);
        for derived_name in self.list_dependent_columns(column_name) {
            self.remove_level_settings(&derived_name);
        }
    }

    /// Removes the derived column `column_name`, those that are derived from it, and the settings that name them.
    pub fn remove_derived_column(&mut self, column_name: &str) {
        for name in self.list_dependent_columns(column_name).into_iter().chain([column_name.into()]) {
            self.remove_level_settings(&name);
            self.set_values(&format!("derive.{name}"), None::<&str>);
            for key in ["factor", "covariate", "sample"] {
                let mut names = self.get_values(key);
                if names.contains(&name) {
                    names.retain(|other_name| *other_name != name);
                    self.edit_setting(key, &names);
                }
            }
        }
    }

    /// Returns the columns that are derived from `column_name`, directly or not.
    fn list_dependent_columns(&self, column_name: &str) -> Vec<String> {
        let (derivations, mut names) = (self.get_levels("derive."), vec![column_name.to_string()]);
        let is_new =
            |names: &[String], (name, source): &(String, String)| names.contains(source) && !names.contains(name);
        while let Some((name, _)) = derivations.iter().find(|derivation| is_new(&names, derivation)) {
            names.push(name.clone());
        }
        names.split_off(1)
    }

    fn remove_level_settings(&mut self, column_name: &str) {
        let is_predicted =
            ["hold.", "from."].iter().any(|prefix| self.get(&format!("{prefix}{column_name}")).is_some());
        if is_predicted || self.get("cross-validate") == Some(column_name) {
            self.remove_keys(&["hold.", "from.", "cross-validate"]);
        }
        for prefix in ["rename.", "order.", "keep."] {
            self.set_values(&format!("{prefix}{column_name}"), None::<&str>);
        }
    }
}
