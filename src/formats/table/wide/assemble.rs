//! Builds the dataset of a wide table whose roles are decided.

use std::mem;

use itertools::{Itertools, chain};
use unbraid_api::{
    import::{FeatureKind, PREVIEW_ANNOTATION_COUNT, Role},
    read_options::ReadOptions,
};
use unbraid_core::{
    Result, bail,
    text::{format_count, widen_f32},
};
use unbraid_data::{Column, Dataset, Labels};

use super::{
    annotation::MatrixAxis,
    parse::is_numeric,
    recording::build_recording,
    roles::{WideTable, is_label_role},
};
use crate::{
    gene_names::resolve_gene_names,
    table::{delimited::infer_column_types, numbers::NumberParser},
};

type NamedLabels = Vec<(String, Labels)>;

impl WideTable<'_> {
    pub fn into_dataset(mut self) -> Result<Dataset> {
        let has_cells_in_rows = self.has_cells_in_rows.unwrap_or(true);
        let (mut read_options, notes) = (self.record_options()?, self.list_notes());
        let [rows, columns] = [&self.rows, &self.columns].map(MatrixAxis::list_matrix_indices);
        if columns.is_empty() {
            bail!("No column is left in the matrix. Set the role of its columns, as in role.NAME=feature.");
        }
        let time_name = self.parsed.text_columns.iter().find(|column| column.role == Role::Time);
        let time_name = time_name.map(|column| column.name.clone()).filter(|_| has_cells_in_rows);
        let (row_names, row_annotation) = self.take_row_annotation(&mut read_options)?;
        let row_annotation = select_labels(row_annotation, &rows);
        let (column_names, [text_rows, numeric_rows]) = self.take_column_annotation();

        let mut parser = mem::take(&mut self.parsed.parser);
        let mut feature_parser = NumberParser::default();
        let (row_parser, column_parser) =
            if has_cells_in_rows { (&mut parser, &mut feature_parser) } else { (&mut feature_parser, &mut parser) };
        let row_annotation = infer_column_types(row_annotation, row_parser);
        let mut column_annotation = infer_column_types(select_labels(text_rows, &columns), column_parser);
        let numeric_rows = infer_column_types(select_labels(numeric_rows, &columns), column_parser);
        column_annotation.extend(numeric_rows.into_iter().map(|(name, column)| (name, round_fractions(column))));
        parser.check_separators(self.table.delimiter)?;

        // No other reference to the storage remains, so each step frees its source.
        let mut matrix = mem::take(&mut self.parsed.matrix);
        matrix = matrix.select_rows(&rows);
        if columns.len() < matrix.column_count() || has_cells_in_rows && rows.len() < self.rows.roles.len() {
            matrix = matrix.into_selected_columns(&columns)?;
        }
        let row_parts = (select_names(row_names, &rows), row_annotation);
        let column_parts = (select_names(column_names, &columns), column_annotation);
        let (matrix, (cell_names, labels), (feature_names, feature_columns)) = if has_cells_in_rows {
            (matrix, row_parts, column_parts)
        } else {
            (matrix.into_transposed(), column_parts, row_parts)
        };
        let mut dataset = if self.is_recording {
            build_recording(&matrix, cell_names, feature_names, labels, time_name.as_deref())?
        } else {
            let mut dataset = Dataset::new(matrix, cell_names, feature_names)?;
            dataset.add_columns(labels);
            dataset
        };
        dataset.add_feature_columns(feature_columns);
        dataset.notes.splice(..0, notes);
        Ok(Dataset { read_options, ..dataset })
    }

    fn record_options(&self) -> Result<ReadOptions> {
        let mut read_options = ReadOptions::default();
        read_options.resolve_index("cells", Some(self.get_cell_axis()), vec!["rows".into(), "columns".into()], 0)?;
        if let Some(kind) = self.config.feature_kind {
            read_options.record_value("features", if kind == FeatureKind::Genes { "genes" } else { "neurons" });
        }
        if self.config.table_layout.is_some() {
            read_options.record_value("layout", "wide");
        }
        Ok(read_options)
    }

    /// Returns the link value of `cells`.
    pub fn get_cell_axis(&self) -> &'static str {
        if self.has_cells_in_rows == Some(false) { "columns" } else { "rows" }
    }

    /// Returns the name of each row of the parsed matrix, and the columns that describe those rows.
    fn take_row_annotation(&mut self, read_options: &mut ReadOptions) -> Result<(Vec<String>, NamedLabels)> {
        let index_name = self.get_index_column().map(|column| column.name.clone()).filter(|name| !name.is_empty());
        let mut columns = mem::take(&mut self.parsed.text_columns);
        columns.retain(|column| is_label_role(column.role));
        let (mut names, mut index_column) = (mem::take(&mut self.rows.names), None);
        if self.has_cells_in_rows == Some(false) {
            let aliases = columns.iter().filter(|column| column.is_mostly_unique());
            let aliases = aliases.map(|column| (column.name.clone(), column.labels.to_strings()));
            let name_columns = chain([("index".into(), names.clone())], aliases).collect();
            let index = mem::replace(&mut names, resolve_gene_names(read_options, self.config, name_columns, 0)?);
            // The index is annotation too if another column provides the names.
            let index_name = index_name.unwrap_or_else(|| "gene_ids".into());
            index_column = (!index.is_empty() && names != index).then(|| (index_name, index.iter().collect()));
        }
        Ok((names, chain(index_column, columns.into_iter().map(|column| (column.name, column.labels))).collect()))
    }

    /// Returns the name of each column of the parsed matrix, and the text rows and the numeric rows that describe them.
    fn take_column_annotation(&mut self) -> (Vec<String>, [NamedLabels; 2]) {
        let mut names = mem::take(&mut self.columns.names);
        let text_rows = mem::take(&mut self.parsed.text_rows).into_iter().map(|row| (row.role, row.name, row.labels));
        let annotation = [text_rows.collect_vec(), mem::take(&mut self.label_rows)].map(|rows| {
            if let Some((.., labels)) = rows.iter().find(|(role, ..)| *role == Role::Identifier) {
                names = labels.to_strings();
            }
            rows.into_iter().filter(|(role, ..)| is_label_role(*role)).map(|(_, name, labels)| (name, labels)).collect()
        });
        (names, annotation)
    }

    fn list_notes(&self) -> Vec<String> {
        let list_removed_names = |axis: &MatrixAxis| {
            let indices = (0..axis.roles.len()).filter(|&index| !axis.is_in_matrix(index));
            indices.map(|index| axis.get_name(index).to_string()).collect_vec()
        };
        let label_columns = self.parsed.text_columns.iter().filter(|column| is_label_role(column.role));
        let column_names = label_columns.filter(|column| is_numeric(&column.labels)).map(|column| column.name.clone());
        let total_rows = self.parsed.text_rows.iter().filter(|row| row.role == Role::Ignored);
        let row_names = chain(list_removed_names(&self.rows), total_rows.map(|row| row.name.clone())).collect_vec();
        let column_names = chain(column_names, list_removed_names(&self.columns)).collect_vec();
        let roles = if self.has_cells_in_rows == Some(false) { ["feature", "value"] } else { ["value", "feature"] };
        let mut notes = Vec::new();
        for (noun, mut names, role) in [("rows", row_names, roles[0]), ("columns", column_names, roles[1])] {
            names.retain(|name| self.config.get_role(name).is_none());
            notes.extend(describe_annotation(noun, &names.iter().map(String::as_str).unique().collect_vec(), role));
        }
        if !self.table.has_header() {
            notes.push("The first row holds numbers, so the table was read as having no header.".into());
        }
        let noun = if self.is_recording { "Trials" } else { "Cells" };
        notes.push(format!("{noun} were read from the table's {}.{}", self.get_cell_axis(), self.orientation_warning));
        if self.is_recording && self.config.feature_kind.is_none() {
            notes.push(
                "The values were read as the activity of neurons. If they are of genes, set features=genes.".into(),
            );
        }
        notes
    }
}

/// Returns the note on the numeric rows or columns called `names`, which the role `matrix_role` would restore.
fn describe_annotation(noun: &str, names: &[&str], matrix_role: &str) -> Option<String> {
    let Some(example) = names.iter().find(|name| !name.is_empty()) else {
        return names
            .first()
            .map(|_| format!("One of the {noun}, without a name, is an index or a total, and was left out."));
    };
    let mut list = names.iter().filter(|name| !name.is_empty()).take(PREVIEW_ANNOTATION_COUNT).join(", ");
    if names.len() > PREVIEW_ANNOTATION_COUNT {
        list += &format!(" and {} more", format_count(names.len() - PREVIEW_ANNOTATION_COUNT));
    }
    Some(format!(
        "These {noun} of numbers are not part of the matrix: {list}. To include one, set its role, as in \
         role.{example}={matrix_role}."
    ))
}

/// `names` may be empty.
fn select_names(mut names: Vec<String>, indices: &[usize]) -> Vec<String> {
    indices.iter().filter_map(|&index| names.get_mut(index).map(mem::take)).collect()
}

/// Restricts each of `columns` to `indices`, so that a label elsewhere does not affect its type.
fn select_labels(mut columns: NamedLabels, indices: &[usize]) -> NamedLabels {
    for (_, labels) in columns.iter_mut().filter(|(_, labels)| labels.codes.len() > indices.len()) {
        *labels = select_names(labels.to_strings(), indices).iter().collect();
    }
    columns
}

/// A numeric row has the precision of the matrix, on which the hashes in released links depend.
fn round_fractions(column: Column) -> Column {
    let Column::Numbers(numbers) = column else { return column };
    let round_number = |number: f64| if number.fract() == 0.0 { number } else { widen_f32(number as f32) };
    Column::Numbers(numbers.into_iter().map(round_number).collect())
}
