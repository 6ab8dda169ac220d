//! The URL fragment that specifies a run.

use std::fmt;

use unbraid_core::SuggestedFix;

use crate::{
    methods::{METHODS, MethodFamily, MethodSpec},
    setting_spec::{SettingSpec, SettingValues, Stage, ValueKind},
    settings::{SETTINGS, is_example},
};

/// Unvalidated `key=value` pairs in their original order. `RunConfig` is the validated form.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link(Vec<(String, String)>);

impl Link {
    pub fn parse(fragment: &str) -> Self {
        let fragment = fragment.strip_prefix('#').unwrap_or(fragment);
        Self(form_urlencoded::parse(fragment.as_bytes()).into_owned().collect())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    fn iter_values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.pairs().filter(move |&(pair_key, _)| pair_key == key).map(|(_, value)| value)
    }

    pub fn get_values(&self, key: &str) -> Vec<String> {
        self.iter_values(key).map(String::from).collect()
    }

    /// Returns the explicit value of `key`, which is the last one if the key is repeated.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter_values(key).last()
    }

    /// Returns the default of `key` given this link's other settings. It is empty if it depends on the data.
    pub fn get_default(&self, key: &str) -> &'static str {
        SettingSpec::find(key).map_or("", |setting| (setting.get_default)(self))
    }

    pub fn get_or_default(&self, key: &str) -> &str {
        self.get(key).unwrap_or_else(|| self.get_default(key))
    }

    pub fn is_default(&self, key: &str, value: &str) -> bool {
        SettingSpec::find(key).is_some() && self.get_default(key) == value
    }

    /// Returns the factor and the level of every key that starts with `prefix`, such as `hold.`.
    pub fn get_levels(&self, prefix: &str) -> Vec<(String, String)> {
        self.pairs().filter_map(|(key, level)| Some((key.strip_prefix(prefix)?.into(), level.into()))).collect()
    }

    /// Returns the link's method, or the default one if the value is invalid.
    pub fn get_method(&self) -> &'static MethodSpec {
        MethodSpec::find(self.get_or_default("method")).unwrap_or(&METHODS[0])
    }

    /// Whether the link's method reads `setting`.
    pub fn is_applicable(&self, setting: &SettingSpec) -> bool {
        setting.stage != Stage::Method
            || MethodSpec::find(self.get_or_default("method"))
                .is_some_and(|method| method.setting_keys.contains(&setting.key))
    }

    pub fn set_values(&mut self, key: &str, values: impl IntoIterator<Item = impl ToString>) {
        self.0.retain(|(pair_key, _)| pair_key != key);
        self.0.extend(values.into_iter().map(|value| (key.into(), value.to_string())));
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.set_values(key, [value]);
    }

    /// Removes `keys`. One that ends in a dot, such as `hold.`, removes every key with that prefix.
    pub fn remove_keys(&mut self, keys: &[&str]) {
        let is_match = |key: &str, pattern: &str| key == pattern || pattern.ends_with('.') && key.starts_with(pattern);
        self.0.retain(|(key, _)| !keys.iter().any(|pattern| is_match(key, pattern)));
    }

    /// Makes the user's files the data, if the link names an example or no data.
    pub fn replace_example_with_files(&mut self) {
        if is_example(self.get_or_default("data")) {
            self.set("data", "file");
        }
    }

    pub fn apply_fix(&mut self, fix: &SuggestedFix) {
        for (key, value) in &fix.edits {
            match value {
                Some(value) => self.set(key, value),
                None => self.remove_keys(&[key]),
            }
        }
    }

    /// Returns the pairs whose setting belongs to a stage that satisfies `predicate`.
    #[must_use]
    pub fn filter_stages(&self, predicate: impl Fn(Stage) -> bool) -> Self {
        let is_selected = |key| SettingSpec::find(key).is_some_and(|setting| predicate(setting.stage));
        self.0.iter().filter(|(key, _)| is_selected(key)).cloned().collect()
    }

    /// Replaces the values of every key that `overrides` has.
    #[must_use]
    pub fn with_overrides(mut self, overrides: &Self) -> Self {
        self.0.retain(|(key, _)| overrides.get(key).is_none());
        self.0.extend_from_slice(&overrides.0);
        self
    }

    /// Changes a setting as a control does. Settings at their default take the new default, and settings that depend on
    /// the previous value are removed. Empty `values` select the default.
    pub fn edit_setting(&mut self, key: &str, values: &[String]) {
        let previous_link = self.clone();
        self.0.retain(|(key, value)| {
            matches!(key.as_str(), "method" | "preset")
                || SettingSpec::find(key)
                    .is_some_and(|setting| setting.stage == Stage::Source || setting.engine_1_value.is_some())
                || !previous_link.is_default(key, value)
        });
        self.remove_keys(SettingSpec::find(key).map_or(&[], |setting| setting.dependent_keys));
        if let Some(column_name) = key.strip_prefix("role.") {
            self.0.extend(previous_link.list_unaffected_label_settings(column_name));
            if values == ["replicate"] {
                self.0.retain(|(key, role)| !key.starts_with("role.") || role != "replicate");
            }
        } else if matches!(key, "cells" | "layout") {
            // The same names then refer to items of another kind.
            self.remove_keys(&["role."]);
        }
        let prediction_levels = [self.get_levels("hold."), self.get_levels("from.")].concat();
        let is_excluded =
            |(factor, level): &(String, String)| key.strip_prefix("keep.") == Some(factor) && !values.contains(level);
        if !values.is_empty() && prediction_levels.iter().any(is_excluded) {
            self.remove_keys(&["hold.", "from.", "cross-validate"]);
        }
        self.set_values(key, values);
        // These settings have another scale and meaning in the additive VAE.
        let is_additive = |link: &Self| link.get_method().family == MethodFamily::AdditiveVae;
        if is_additive(self) != is_additive(&previous_link) {
            self.remove_keys(&["beta", "gamma", "ramp"]);
        }
    }

    /// Returns the edits and filters of levels, unless one of them refers to the column `column_name`.
    fn list_unaffected_label_settings(&self, column_name: &str) -> Vec<(String, String)> {
        let mut settings = Vec::new();
        for (key, value) in &self.0 {
            if let Some((prefix @ ("derive" | "rename" | "order" | "keep"), name)) = key.split_once('.') {
                if name == column_name || prefix == "derive" && value == column_name {
                    return vec![];
                }
                settings.push((key.clone(), value.clone()));
            }
        }
        settings
    }

    /// Adds the settings that a link made by engine 1 implies by omitting them, so that it keeps its meaning.
    #[must_use]
    pub fn migrate_version(mut self) -> Self {
        if self.get("engine") == Some("1") {
            for setting in SETTINGS {
                if let (None, Some(value)) = (self.get(setting.key), setting.engine_1_value)
                    && (self.get("method").is_none() || self.is_applicable(setting))
                {
                    self.set(setting.key, value);
                }
            }
        }
        self
    }

    /// Returns every setting that the method reads, in the order of [`SETTINGS`], with explicit defaults.
    #[must_use]
    pub fn canonicalize(&self) -> Self {
        let mut canonical_link = Self::default();
        for setting in SETTINGS.iter().filter(|setting| self.is_applicable(setting)) {
            if setting.is_prefix() || matches!(setting.kind, ValueKind::TextList) {
                canonical_link.0.extend(self.0.iter().filter(|(key, _)| setting.matches_key(key)).cloned());
            } else if !self.get_or_default(setting.key).is_empty()
                || setting.engine_1_value.is_some() && self.get(setting.key).is_some()
            {
                canonical_link.set(setting.key, self.get_or_default(setting.key));
            }
        }
        canonical_link
    }
}

impl SettingValues for Link {
    fn get_value(&self, key: &str) -> &str {
        self.get_or_default(key)
    }
}

impl FromIterator<(String, String)> for Link {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl fmt::Display for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fragment = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        // These three characters are valid in a fragment, and more readable unescaped.
        formatter.write_str(&fragment.replace("%2C", ",").replace("%3A", ":").replace("%2F", "/"))
    }
}
