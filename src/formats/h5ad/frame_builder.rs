//! Adds columns to a new or an existing data frame, each under a distinct name.

use itertools::{Itertools, chain};
use unbraid_core::Result;
use unbraid_data::Column;

use super::elements::{create_group, write_column};
use crate::hdf5::append::{AttributeValue, Group, Hdf5Writer, Link};

pub struct FrameBuilder {
    pub group: Group,
    pub column_names: Vec<String>,
}

impl FrameBuilder {
    /// Returns a data frame without columns.
    pub fn new(writer: &mut Hdf5Writer, index_name: &str, index: Link) -> Self {
        let mut group = create_group(writer, "dataframe");
        writer.set_attribute(&mut group, "_index", AttributeValue::String(index_name));
        group.links.insert(index_name.into(), index);
        Self { group, column_names: Vec::new() }
    }

    /// Appends the column `name`, or replaces it.
    pub fn set_column(&mut self, name: &str, column: Link) {
        self.group.links.insert(name.into(), column);
        if self.column_names.iter().all(|column_name| column_name != name) {
            self.column_names.push(name.into());
        }
    }

    /// Appends `columns` without replacing any.
    pub fn add_columns(&mut self, writer: &mut Hdf5Writer, columns: &[(String, Column)]) -> Result<()> {
        let mut names = vec![String::new(); columns.len()];
        // Names with a slash are resolved last, so that the substitute for `a/b` does not displace a column `a_b`.
        for (index, (name, column)) in columns.iter().enumerate().sorted_by_key(|(_, (name, _))| name.contains('/')) {
            names[index] = self.find_unused_name(name);
            self.group.links.insert(names[index].clone(), write_column(writer, column)?);
        }
        self.column_names.extend(names);
        Ok(())
    }

    /// Returns `name` if it is a valid HDF5 path that collides with no member, and otherwise a variant of it.
    fn find_unused_name(&self, name: &str) -> String {
        let name = name.replace('\0', "_");
        let flat_name = name.replace('/', "_");
        let numbered_names = (1..).map(|number| format!("{flat_name}-{number}"));
        let is_within = |path: &str, parent: &str| {
            path.strip_prefix(parent).is_some_and(|subpath| subpath.is_empty() || subpath.starts_with('/'))
        };
        chain([name, flat_name.clone()], numbered_names)
            .filter(|path| path.split('/').all(|component| !matches!(component, "" | ".")))
            .find(|path| !self.group.links.keys().any(|member| is_within(path, member) || is_within(member, path)))
            .expect("the sequence of names is infinite")
    }

    pub fn finish(mut self, writer: &mut Hdf5Writer) -> Result<Link> {
        writer.set_attribute(&mut self.group, "column-order", AttributeValue::Strings(&self.column_names));
        writer.write_group(self.group)
    }
}
