//! Removes the records of a long table that repeat an earlier one. Their values are never summed.

use unbraid_core::{
    Result, bail,
    text::{format_count, pluralize},
};

use super::{column::RecordColumn, design::Design, partition::Partition};

pub struct DistinctRecords {
    /// One record for each group of the key.
    pub indices: Vec<u32>,
    pub note: Option<String>,
}

impl DistinctRecords {
    /// Fails if two records in a group of `key_groups` have different `values`, neither of which is missing.
    pub fn new(design: &Design, key_groups: &Partition, values: &RecordColumn) -> Result<Self> {
        let mut indices = Vec::with_capacity(key_groups.group_count);
        for (record, &code) in key_groups.codes.iter().enumerate() {
            let Some(kept_record) = indices.get_mut(code as usize) else {
                indices.push(record as u32);
                continue;
            };
            let [kept_value, value] = [*kept_record as usize, record].map(|record| values.get_number(record));
            if kept_value.is_nan() {
                *kept_record = record as u32;
            } else if value != kept_value && !value.is_nan() {
                bail!(
                    "Row {} of the data repeats the {} of row {}, but its \"{}\" is {value} instead of {kept_value}. \
                     Remove one of the duplicates, or add a column that distinguishes them, such as \"trial\", \
                     \"time\" or \"sample\".",
                    format_count(record + 1),
                    design.format_names(&design.key),
                    format_count(*kept_record + 1),
                    values.name
                );
            }
        }
        let duplicate_count = key_groups.codes.len() - indices.len();
        let note = (duplicate_count > 0)
            .then(|| format!("Left out as duplicates of earlier rows: {}.", pluralize(duplicate_count, "row")));
        Ok(Self { indices, note })
    }
}
