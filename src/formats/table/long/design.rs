//! The columns of a table with one value or one spike in each row, and the roles that they have so far.

use itertools::Itertools;
use unbraid_api::import::{FeatureKind, Role};
use unbraid_core::{Error, SuggestedFix, text::format_series};

use super::{
    column::{RecordColumn, cross_columns},
    partition::Partition,
};

pub struct Design<'a> {
    pub columns: &'a [RecordColumn],
    /// One for each column. A column's role from the link is never changed.
    pub roles: Vec<Option<Role>>,
    pub feature_kind: Option<FeatureKind>,
    /// The columns that together identify a record.
    pub key: Vec<usize>,
    /// The columns that could have been the values, and are ignored.
    pub other_measures: Vec<usize>,
}

impl<'a> Design<'a> {
    pub fn new(columns: &'a [RecordColumn], roles: Vec<Option<Role>>, feature_kind: Option<FeatureKind>) -> Self {
        Self { columns, roles, feature_kind, key: vec![], other_measures: vec![] }
    }

    pub fn record_count(&self) -> usize {
        self.columns[0].groups.codes.len()
    }

    /// Returns the indices of the columns with one of `roles`.
    pub fn list_indices(&self, roles: &[Role]) -> Vec<usize> {
        self.roles.iter().positions(|role| role.is_some_and(|role| roles.contains(&role))).collect()
    }

    pub fn list_columns(&self, roles: &[Role]) -> Vec<&'a RecordColumn> {
        self.list_indices(roles).into_iter().map(|index| &self.columns[index]).collect()
    }

    pub fn find_column(&self, role: Role) -> Option<&'a RecordColumn> {
        self.list_columns(&[role]).first().copied()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.roles.contains(&Some(role))
    }

    /// Returns the indices of the columns that have no role yet and satisfy `predicate`.
    pub fn list_unassigned(&self, predicate: impl Fn(&RecordColumn) -> bool) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|&index| self.roles[index].is_none() && predicate(&self.columns[index]))
            .collect()
    }

    pub fn assign_role(&mut self, indices: impl IntoIterator<Item = usize>, role: Role) {
        indices.into_iter().for_each(|index| self.roles[index] = Some(role));
    }

    pub fn cross_columns(&self, indices: impl IntoIterator<Item = usize>) -> Partition {
        cross_columns(self.record_count(), indices.into_iter().map(|index| &self.columns[index]))
    }

    pub fn cross_roles(&self, roles: &[Role]) -> Partition {
        self.cross_columns(self.list_indices(roles))
    }

    pub fn format_names(&self, indices: &[usize]) -> String {
        format_series(indices.iter().map(|&index| format!("\"{}\"", self.columns[index].name)))
    }

    /// Returns the question which of the columns `indices` has the role `role_name`. `predicate` says what such a
    /// column does, as in "holds the values".
    pub fn ask_for_role(&self, indices: &[usize], role_name: &str, predicate: &str) -> (String, Vec<SuggestedFix>) {
        let message = format!(
            "The table does not show which of the columns {} {predicate}. Set the role of that column, as in \
             role.{}={role_name}.",
            self.format_names(indices),
            self.columns[indices[0]].name
        );
        let make_fix = |&index: &usize| {
            let name = &self.columns[index].name;
            SuggestedFix::set_key(format!("\"{name}\" {predicate}"), &format!("role.{name}"), role_name)
        };
        (message, indices.iter().map(make_fix).collect())
    }
}

pub fn make_question((message, fixes): (String, Vec<SuggestedFix>)) -> Error {
    Error::Fixable { message, fixes }
}
