//! The declaration of one setting, and the validation of its values.

use itertools::Itertools;
use unbraid_core::{Error, Result};

use crate::{import::ROLES, methods::METHODS, rename_record::parse_rename};

/// The other settings, which a default value may depend on.
pub trait SettingValues {
    /// Returns the explicit value of `key`, or else its default.
    fn get_value(&self, key: &str) -> &str;
}

pub struct SettingSpec {
    /// A key that ends in a dot is a prefix, which a column's name follows.
    pub key: &'static str,
    pub stage: Stage,
    pub kind: ValueKind,
    /// Returns an empty string if there is no default, or if it depends on the data.
    pub(crate) get_default: fn(&dyn SettingValues) -> &'static str,
    /// The keys that a change of this setting invalidates.
    pub(crate) dependent_keys: &'static [&'static str],
    /// The value that a link made by engine 1 implies by omitting this setting, if the default has changed since.
    pub(crate) engine_1_value: Option<&'static str>,
    pub label: &'static str,
    pub help: &'static str,
}

/// The stage of the pipeline that reads a setting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Identifies the data, and the release that made the link.
    Source,
    Load,
    Preprocess,
    /// Read by every method.
    Fit,
    /// Read by the methods that list it in their `setting_keys`.
    Method,
    /// Changes the page and not the result.
    View,
}

#[derive(Clone, Copy)]
pub enum ValueKind {
    Number(NumberRange),
    /// Comma-separated numbers.
    NumberList(NumberRange),
    /// Two comma-separated numbers in ascending order.
    Interval(NumberRange),
    AutoOrNumber(NumberRange),
    /// Values and their labels.
    Choice(&'static [(&'static str, &'static str)]),
    /// A key of [`METHODS`].
    Method,
    Text,
    /// The key may be repeated.
    TextList,
    /// A level of the factor that the key names.
    Level,
    /// The role of the column that the key names.
    Role,
    /// A CSV record of a level of the column that the key names, and its new name.
    Rename,
}

#[derive(Clone, Copy)]
pub struct NumberRange {
    pub min: f64,
    pub max: f64,
    pub is_integer: bool,
}

impl SettingSpec {
    pub(crate) const fn new(
        key: &'static str,
        stage: Stage,
        kind: ValueKind,
        label: &'static str,
        help: &'static str,
    ) -> Self {
        Self { key, stage, kind, get_default: |_| "", dependent_keys: &[], engine_1_value: None, label, help }
    }

    pub(crate) const fn with_default(self, get_default: fn(&dyn SettingValues) -> &'static str) -> Self {
        Self { get_default, ..self }
    }

    pub(crate) const fn with_dependents(self, dependent_keys: &'static [&'static str]) -> Self {
        Self { dependent_keys, ..self }
    }

    pub(crate) const fn with_engine_1_value(self, value: &'static str) -> Self {
        Self { engine_1_value: Some(value), ..self }
    }

    pub fn matches_key(&self, key: &str) -> bool {
        if self.is_prefix() { key.starts_with(self.key) } else { key == self.key }
    }

    /// Whether the name of a column follows the key in a link.
    pub fn is_prefix(&self) -> bool {
        self.key.ends_with('.')
    }

    /// The error names `key`, which includes the name of a column if this setting is a prefix.
    pub fn validate_value(&self, key: &str, value: &str) -> Result<()> {
        let is_ascending_pair = |numbers: Vec<f64>| numbers.len() == 2 && numbers.is_sorted();
        let is_valid = match self.kind {
            ValueKind::Number(range) => range.parse_number(value).is_some(),
            ValueKind::AutoOrNumber(range) => value == "auto" || range.parse_number(value).is_some(),
            ValueKind::NumberList(range) => range.parse_list(value).is_some(),
            ValueKind::Interval(range) => range.parse_list(value).is_some_and(is_ascending_pair),
            ValueKind::Rename => parse_rename(value).is_some(),
            kind => kind.list_choices().is_none_or(|choices| find_label(&choices, value).is_some()),
        };
        if is_valid {
            return Ok(());
        }
        let hint_text = if self.key == "v" { "; a newer Unbraid may have made it" } else { "" };
        Err(Error::link(key, format!("is \"{value}\", but must be {}{hint_text}", self.kind.describe_values())))
    }
}

impl ValueKind {
    /// Describes the valid values, in words that continue "It must be".
    pub fn describe_values(self) -> String {
        match self {
            Self::Number(range) => range.to_string(),
            Self::AutoOrNumber(range) => format!("auto or {range}"),
            Self::NumberList(range) => format!("{range}, or a comma list of them"),
            Self::Interval(range) => format!("a start and an end with a comma between, each {range}"),
            Self::Choice([(value, _)]) => value.to_string(),
            Self::Choice(_) | Self::Method | Self::Role => {
                format!("one of {}", self.list_choices().iter().flatten().map(|(value, _)| value).join(", "))
            }
            Self::Text => "text".into(),
            Self::TextList => "text, with the key repeated for several".into(),
            Self::Level => "a level of that factor".into(),
            Self::Rename => {
                "a level, a comma and its new name, with double quotes around a name that has a comma".into()
            }
        }
    }

    /// The valid values and their labels, if they can be listed.
    pub fn list_choices(self) -> Option<Vec<(&'static str, &'static str)>> {
        match self {
            Self::Choice(choices) => Some(choices.to_vec()),
            Self::Role => Some(ROLES.to_vec()),
            Self::Method => Some(METHODS.iter().map(|method| (method.key, method.label)).collect()),
            _ => None,
        }
    }
}

impl NumberRange {
    pub(crate) const fn new_integer(min: u32, max: u32) -> Self {
        Self { min: min as f64, max: max as f64, is_integer: true }
    }

    pub(crate) const fn new_real(min: f64, max: f64) -> Self {
        Self { min, max, is_integer: false }
    }

    fn parse_number(self, text: &str) -> Option<f64> {
        let value: f64 = text.trim().parse().ok()?;
        ((self.min..=self.max).contains(&value) && (!self.is_integer || value.fract() == 0.0)).then_some(value)
    }

    fn parse_list(self, text: &str) -> Option<Vec<f64>> {
        text.split(',').map(|item| self.parse_number(item)).collect()
    }
}

impl std::fmt::Display for NumberRange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let noun = if self.is_integer { "an integer" } else { "a number" };
        write!(formatter, "{noun} from {} to {}", self.min, self.max)
    }
}

/// Returns the label of `value` among `choices`.
pub fn find_label(choices: &[(&str, &'static str)], value: &str) -> Option<&'static str> {
    choices.iter().find(|&&(choice_value, _)| choice_value == value).map(|&(_, label)| label)
}
