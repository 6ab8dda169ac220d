//! The options with which a file was read, and the alternatives that the file supports.

use serde::{Deserialize, Serialize};
use unbraid_core::{Error, NamedMap, Result, text::format_list};

use crate::{import::Role, link::Link};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadOptions {
    /// Link keys, each with the values that are valid for this file.
    pub available_values: Vec<(String, Vec<String>)>,
    /// Link keys, each with the value that the reader used.
    pub resolved_values: Vec<(String, String)>,
    /// The shape of an N-dimensional array.
    pub shape: Vec<usize>,
    /// Whether the array's axis names were inferred, because neither the file nor the link specifies them.
    pub has_inferred_axes: bool,
    /// The role of each column or row that is no part of a matrix, whether it was inferred or the link sets it.
    pub roles: NamedMap<Role>,
}

impl ReadOptions {
    /// Records that the reader used `value` for `key`.
    pub fn record_value(&mut self, key: &str, value: impl ToString) {
        self.resolved_values.push((key.into(), value.to_string()));
    }

    /// Returns `resolved_values` as a link.
    pub fn to_link(&self) -> Link {
        self.resolved_values.iter().cloned().collect()
    }

    /// Returns the index of `requested_value` in `available_values`, or `default_index` if no value is requested.
    /// Records the resolved value and `available_values` under `key`.
    pub fn resolve_index(
        &mut self,
        key: &str,
        requested_value: Option<&str>,
        available_values: Vec<String>,
        default_index: usize,
    ) -> Result<usize> {
        let index = requested_value.map_or(Ok(default_index), |requested_value| {
            available_values.iter().position(|value| value == requested_value).ok_or_else(|| {
                let formatted_values = format_list(&available_values);
                Error::link(key, format!("is \"{requested_value}\", but this data has only: {formatted_values}"))
            })
        })?;
        self.record_value(key, &available_values[index]);
        self.available_values.push((key.into(), available_values));
        Ok(index)
    }

    /// Returns the item of `named_items` at the index that [`Self::resolve_index`] resolves among their names.
    pub fn resolve_item<T>(
        &mut self,
        key: &str,
        requested_name: Option<&str>,
        named_items: Vec<(String, T)>,
        default_index: usize,
    ) -> Result<T> {
        let (names, mut items): (Vec<_>, Vec<_>) = named_items.into_iter().unzip();
        Ok(items.swap_remove(self.resolve_index(key, requested_name, names, default_index)?))
    }
}
