//! Parses a wide table into a matrix and the text around it, in the orientation of the file.

use csv::StringRecord;
use itertools::{Itertools, izip};
use unbraid_api::{config::LoadConfig, import::Role};
use unbraid_core::{Error, Result, bail, limits};
use unbraid_data::Labels;
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};

use super::name_form::{NameForm, NameProfile, is_phrase};
use crate::table::{
    delimited::{DelimitedTable, LabelBudget, get_line_number},
    names::{is_index_name, is_label_name, is_total_name},
    numbers::{NumberParser, is_missing, is_number},
};

/// The target number of fields from which the column types are inferred.
const SAMPLE_FIELD_COUNT: usize = 500_000;
const MAX_TEXT_ROW_COUNT: usize = 1_000;

pub struct ParsedTable {
    /// It has each data row that is not in `text_rows`.
    pub matrix: CsrMatrix,
    /// The index in the file of each column of `matrix`.
    pub matrix_columns: Vec<usize>,
    /// For each column of `matrix`, whether it has text. That is stored as NaN.
    pub mixed_column_mask: Vec<bool>,
    pub text_columns: Vec<TextColumn>,
    pub text_rows: Vec<TextRow>,
    pub parser: NumberParser,
}

/// A column of names or labels, with one for each row of the matrix.
pub struct TextColumn {
    /// The index in the file.
    pub index: usize,
    pub name: String,
    pub labels: Labels,
    pub role: Role,
}

impl TextColumn {
    pub fn is_mostly_unique(&self) -> bool {
        2 * self.labels.dictionary.len() > self.labels.codes.len()
    }
}

pub fn is_numeric(labels: &Labels) -> bool {
    !labels.dictionary.is_empty() && labels.dictionary.iter().all(|label| is_number(label))
}

/// A row of labels or totals, with one for each column of the matrix.
pub struct TextRow {
    /// The index among the data rows of the file.
    pub index: usize,
    pub line_number: u64,
    pub name: String,
    pub labels: Labels,
    pub role: Role,
    /// If the row has numbers too: the error that applies unless it turns out to be a label.
    pub number_error: Option<Error>,
}

#[derive(Clone, Copy, PartialEq)]
enum ColumnType {
    Text,
    Numbers,
    /// The first rows have no majority of text, but the header or their blanks suggest a label.
    Mixed,
}

impl ParsedTable {
    pub fn parse(table: &DelimitedTable, config: &LoadConfig) -> Result<Self> {
        table.check_row_count(limits::ROW_LIMIT)?;
        let (header, column_types) = (&table.column_names, infer_column_types(table, config)?);
        let (text_indices, matrix_columns): (Vec<_>, Vec<_>) =
            (0..header.len()).partition(|&column| column_types[column] == ColumnType::Text);
        if matrix_columns.is_empty() {
            bail!(
                "The table has no numeric columns, so it contains no matrix. If it contains labels, \
                 open it together with the matrix."
            );
        }
        let create_column = |index: usize| {
            let role = config.get_role(&header[index]).unwrap_or(Role::Label);
            TextColumn { index, name: header[index].clone(), labels: Labels::default(), role }
        };
        let mut parsed = Self {
            matrix: CsrMatrix::default(),
            mixed_column_mask: vec![false; matrix_columns.len()],
            matrix_columns,
            text_columns: text_indices.into_iter().map(create_column).collect(),
            text_rows: vec![],
            parser: NumberParser::default(),
        };
        parsed.read_rows(table, config, &column_types)?;
        Ok(parsed)
    }

    fn read_rows(&mut self, table: &DelimitedTable, config: &LoadConfig, column_types: &[ColumnType]) -> Result<()> {
        let mut builder = CsrMatrixBuilder::new(self.matrix_columns.len(), 0);
        let (mut rows, mut budget, mut row_count) = (table.open_rows()?, LabelBudget::default(), 0);
        let (mut values, mut text_indices) = (vec![0.0; self.matrix_columns.len()], Vec::new());
        let has_index_column = is_index_name(&table.column_names[0]);
        while let Some(row) = rows.read_row()? {
            let (index, name) = (row_count, row[0].trim());
            row_count += 1;
            let is_total = is_total_name(name) && config.get_role(name).is_none();
            text_indices.clear();
            if !is_total {
                self.parse_values(row, &mut values, &mut text_indices);
            }
            let is_text_row = is_total || !text_indices.is_empty() && self.is_text_row(row, config);
            let invalid_column = text_indices
                .iter()
                .map(|&index| self.matrix_columns[index])
                .find(|&column| column_types[column] == ColumnType::Numbers);
            if is_text_row || invalid_column.is_some() {
                let number_error = invalid_column.map(|column| make_number_error(table, row, column));
                let may_be_label =
                    is_text_row || text_indices.len() > 1 && is_phrase(name) && config.get_role(name).is_none();
                if !may_be_label || self.text_rows.len() == MAX_TEXT_ROW_COUNT {
                    return Err(number_error.unwrap_or_else(|| make_text_row_error(get_line_number(row))));
                }
                let mut labels = Labels::default();
                self.matrix_columns.iter().try_for_each(|&column| budget.push_field(&mut labels, &row[column]))?;
                let (line_number, number_error) = (get_line_number(row), number_error.filter(|_| !is_text_row));
                let role = config.get_role(name).unwrap_or(if is_total { Role::Ignored } else { Role::Label });
                self.text_rows.push(TextRow { index, line_number, name: name.into(), labels, role, number_error });
                continue;
            }
            text_indices.iter().for_each(|&index| self.mixed_column_mask[index] = true);
            builder.add_row(values.iter().copied().enumerate())?;
            for TextColumn { index, labels, .. } in &mut self.text_columns {
                // In the index column, `NA` and `nan` are gene symbols.
                if *index == 0 && has_index_column {
                    budget.push_label(labels, name)?;
                } else {
                    budget.push_field(labels, &row[*index])?;
                }
            }
        }
        self.matrix = builder.build();
        Ok(())
    }

    /// Overwrites `values` with the matrix fields of `row`, and appends the index of each text to `text_indices`.
    fn parse_values(&mut self, row: &StringRecord, values: &mut [f32], text_indices: &mut Vec<usize>) {
        let (mut fields, mut next_column) = (row.iter(), 0);
        for (index, (value, &column)) in izip!(values, &self.matrix_columns).enumerate() {
            let field = fields.nth(column - next_column).unwrap_or_default();
            next_column = column + 1;
            *value = self.parser.parse(field).unwrap_or_else(|| {
                text_indices.push(index);
                f64::NAN
            }) as f32;
        }
    }

    /// Returns whether `row`, which has text in the matrix, is a row of labels.
    fn is_text_row(&self, row: &StringRecord, config: &LoadConfig) -> bool {
        let name = row[0].trim();
        let is_label = || is_label_name(name) || !self.matrix_columns.iter().any(|&column| is_number(&row[column]));
        config.get_role(name).map_or_else(|| self.matrix_columns.len() > 1 && is_label(), |role| !is_matrix_role(role))
    }

    /// Returns the index among the data rows of the file of the matrix's `row`.
    pub fn get_file_row(&self, row: usize) -> usize {
        self.text_rows.iter().fold(row, |index, text_row| index + usize::from(text_row.index <= index))
    }

    /// Reads the matrix's ascending `rows` and `columns` again as text, which an `f32` does not preserve.
    pub fn read_labels(&self, table: &DelimitedTable, rows: &[usize], columns: &[usize]) -> Result<[Vec<Labels>; 2]> {
        let (mut row_labels, mut column_labels) = (Vec::new(), vec![Labels::default(); columns.len()]);
        let row_count = if columns.is_empty() { rows.last().map_or(0, |row| row + 1) } else { self.matrix.row_count() };
        let (mut reader, mut budget) = (table.open_rows()?, LabelBudget::default());
        let (mut text_rows, mut matrix_row, mut file_row) = (self.text_rows.iter().peekable(), 0, 0);
        while matrix_row < row_count {
            let Some(row) = reader.read_row()? else { bail!("The file changed while it was read. Open it again.") };
            file_row += 1;
            if text_rows.next_if(|text_row| text_row.index + 1 == file_row).is_some() {
                continue;
            }
            for (labels, &column) in column_labels.iter_mut().zip(columns) {
                budget.push_field(labels, &row[self.matrix_columns[column]])?;
            }
            if rows.get(row_labels.len()) == Some(&matrix_row) {
                let labels = row_labels.push_mut(Labels::default());
                self.matrix_columns.iter().try_for_each(|&column| budget.push_field(labels, &row[column]))?;
            }
            matrix_row += 1;
        }
        Ok([row_labels, column_labels])
    }
}

pub fn is_matrix_role(role: Role) -> bool {
    matches!(role, Role::Feature | Role::Value)
}

fn make_number_error(table: &DelimitedTable, row: &StringRecord, column: usize) -> Error {
    Error::Data(format!(
        "Line {} has \"{}\" in the column \"{}\", which is numeric. Enter a number, or leave the field empty.",
        get_line_number(row),
        row[column].trim(),
        table.column_names[column]
    ))
}

pub fn make_text_row_error(line_number: u64) -> Error {
    Error::Data(format!(
        "Line {line_number} has text in the numeric columns. If it is a second header, remove it, or set \
         role.NAME=ignored with its first field."
    ))
}

/// Returns the type of each column, by the link, by its header or by a majority of the first rows.
fn infer_column_types(table: &DelimitedTable, config: &LoadConfig) -> Result<Vec<ColumnType>> {
    let header = &table.column_names;
    // The number of text fields minus the number of numeric fields.
    let (mut text_scores, mut rows) = (vec![0; header.len()], table.open_rows()?);
    for _ in 0..(SAMPLE_FIELD_COUNT / header.len()).clamp(20, 500) {
        let Some(row) = rows.read_row()? else { break };
        for (text_score, field) in text_scores.iter_mut().zip(row) {
            *text_score += if is_number(field) { -1 } else { i32::from(!is_missing(field.trim())) };
        }
    }
    let (has_header, profile) = (table.has_header(), NameProfile::new(header));
    let infer_type = |(column, (name, &text_score)): (usize, (&String, &i32))| {
        let is_column_blank = name.is_empty() && text_score == 0;
        let has_text_header = is_label_name(name) || is_total_name(name) || column == 0 && is_index_name(name);
        match config.get_role(name).map(is_matrix_role) {
            Some(true) => ColumnType::Numbers,
            Some(false) => ColumnType::Text,
            None if text_score > 0 || has_header && (has_text_header || is_column_blank) => ColumnType::Text,
            None => match profile.classify(name) {
                NameForm::Phrase | NameForm::Annotation => ColumnType::Mixed,
                NameForm::Unusual if text_score == 0 => ColumnType::Mixed,
                _ => ColumnType::Numbers,
            },
        }
    };
    Ok(header.iter().zip(&text_scores).enumerate().map(infer_type).collect_vec())
}
