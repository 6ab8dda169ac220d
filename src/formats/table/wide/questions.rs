//! The errors that ask the user what the names and the values of a wide table do not show.

use itertools::Itertools;
use unbraid_core::{
    Error, Result, SuggestedFix,
    text::{format_series, pluralize},
};

use super::annotation::MatrixAxis;

pub fn ask_for_orientation(rows: &MatrixAxis, columns: &MatrixAxis) -> Error {
    let describe_axis = |axis: &MatrixAxis, noun| match axis.names.first() {
        Some(name) => format!("{} ({name}, …)", pluralize(axis.roles.len(), noun)),
        None => pluralize(axis.roles.len(), noun),
    };
    Error::Fixable {
        message: format!(
            "Are the cells the {} or the {}? Neither the names nor the values show it. Set cells=rows or \
                 cells=columns.",
            describe_axis(rows, "row"),
            describe_axis(columns, "column")
        ),
        fixes: vec![
            SuggestedFix::set_key("Each row is a cell", "cells", "rows"),
            SuggestedFix::set_key("Each column is a cell", "cells", "columns"),
        ],
    }
}

/// Fails with a question if `axis` has undecided vectors. `matrix_role` is the link value that keeps them.
pub fn ask_for_roles(axis: &MatrixAxis, matrix_role: &str) -> Result<()> {
    let names = axis.undecided_indices.iter().map(|&index| axis.get_name(index)).collect_vec();
    let Some(first_name) = names.first() else { return Ok(()) };
    let create_fix = |label: &str, role: &str| SuggestedFix {
        label: label.into(),
        edits: names.iter().map(|name| (format!("role.{name}"), Some(role.into()))).collect(),
    };
    Err(Error::Fixable {
        message: format!(
            "The names and the values do not show whether these numbers are part of the matrix: {}. Set the role of \
             each, as in role.{first_name}={matrix_role} or role.{first_name}=label.",
            format_series(&names)
        ),
        fixes: vec![create_fix("Part of the matrix", matrix_role), create_fix("Annotation", "label")],
    })
}
