//! Gives each row and each column of a wide table its role: by the link, by a documented name, or by its values.

use std::collections::HashSet;

use itertools::{Itertools, izip};
use unbraid_api::{
    config::LoadConfig,
    import::{FeatureKind, Role},
};
use unbraid_core::Result;
use unbraid_data::Labels;

use super::{
    annotation::{Entity, MatrixAxis},
    name_form::NameForm,
    orientation::Orientation,
    parse::{ParsedTable, TextColumn, is_numeric, make_text_row_error},
    questions::{ask_for_orientation, ask_for_roles},
    recording::find_time_column,
    vector::{Axis, MAX_SAMPLE_SIZE, VectorSampler},
};
use crate::table::{
    delimited::DelimitedTable,
    names::{is_index_name, is_label_name},
    numbers::NumberParser,
};

/// A table with fewer rows and columns than this cannot be analyzed in either orientation, so none is asked for.
const MIN_QUESTIONED_LENGTH: usize = 5;

pub struct WideTable<'a> {
    pub table: &'a DelimitedTable,
    pub config: &'a LoadConfig,
    pub parsed: ParsedTable,
    pub rows: MatrixAxis,
    pub columns: MatrixAxis,
    /// `None` until it is decided.
    pub has_cells_in_rows: Option<bool>,
    /// A sentence on evidence for the orientation that is weaker than names.
    pub orientation_warning: &'static str,
    pub is_recording: bool,
    /// The role, the name and the labels of each row of the matrix that is annotation, and is not ignored.
    pub label_rows: Vec<(Role, String, Labels)>,
}

impl<'a> WideTable<'a> {
    /// Applies the roles that do not depend on the orientation.
    pub fn parse(table: &'a DelimitedTable, config: &'a LoadConfig) -> Result<Self> {
        let mut parsed = ParsedTable::parse(table, config)?;
        let row_names = select_index_column(&mut parsed.text_columns, config).map(|column| column.labels.to_strings());
        let column_names = parsed.matrix_columns.iter().map(|&column| table.column_names[column].clone());
        let column_names = if table.has_header() { column_names.collect() } else { vec![] };

        let label_columns = parsed.text_columns.iter().filter(|column| column.role == Role::Label);
        let column_boundaries =
            label_columns.map(|column| parsed.matrix_columns.partition_point(|&index| index < column.index)).collect();
        let label_rows = parsed.text_rows.iter().enumerate().filter(|(_, row)| row.role == Role::Label);
        let row_boundaries = label_rows.map(|(preceding_count, row)| row.index - preceding_count).collect();
        let mut rows = MatrixAxis::new(row_names.unwrap_or_default(), parsed.matrix.row_count(), row_boundaries);
        let mut columns = MatrixAxis::new(column_names, parsed.matrix.column_count(), column_boundaries);

        for (role, name, &is_mixed) in izip!(&mut columns.roles, &columns.names, &parsed.mixed_column_mask) {
            *role = config.get_role(name).or(is_mixed.then_some(Role::Label));
        }
        // A name that a row and a column share refers to the column.
        let row_roles = config.roles.iter().filter(|(name, _)| !table.column_names.contains(name));
        for (name, role) in row_roles {
            rows.names.iter().positions(|row_name| row_name == name).for_each(|row| rows.roles[row] = Some(*role));
        }
        Ok(Self {
            table,
            config,
            parsed,
            rows,
            columns,
            has_cells_in_rows: None,
            orientation_warning: "",
            is_recording: false,
            label_rows: vec![],
        })
    }

    /// `list_labeled_names` returns the normalized cell names in the label tables.
    pub fn infer_roles(&mut self, list_labeled_names: impl FnOnce() -> HashSet<String>) -> Result<()> {
        let has_cells_in_rows = self.infer_orientation(list_labeled_names)?;
        self.check_text_rows(has_cells_in_rows)?;
        let Self { rows, columns, parsed, .. } = self;
        if !has_cells_in_rows {
            for (role, _) in izip!(&mut rows.roles, &rows.names).filter(|(_, name)| is_label_name(name)) {
                role.get_or_insert(Role::Label);
            }
        }
        let (rows, columns) = ((rows, Axis::Rows), (columns, Axis::Columns));
        let ((cells, cell_axis), (features, feature_axis)) =
            if has_cells_in_rows { (rows, columns) } else { (columns, rows) };
        // Annotation on one axis would distort the comparisons on the other.
        let mut typical_features = features.sample_usual_indices(MAX_SAMPLE_SIZE);
        if typical_features.is_empty() {
            typical_features = features.list_matrix_indices();
        }
        cells.infer_roles(&VectorSampler::new(&parsed.matrix, cell_axis, &typical_features), Entity::Cell);
        let entity = if self.is_recording { Entity::Neuron } else { Entity::Gene };
        features.infer_roles(&VectorSampler::new(&parsed.matrix, feature_axis, &cells.list_matrix_indices()), entity);
        ask_for_roles(features, "feature")?;
        ask_for_roles(cells, "value")?;
        self.read_label_vectors()
    }

    fn infer_orientation(&mut self, list_labeled_names: impl FnOnce() -> HashSet<String>) -> Result<bool> {
        let ParsedTable { matrix, text_columns, text_rows, .. } = &self.parsed;
        let first_name = (self.columns.get_form(0) > NameForm::Usual).then(|| self.columns.get_name(0));
        let evidence = Orientation {
            matrix,
            rows: &self.rows,
            columns: &self.columns,
            index_name: self.get_index_column().map(|column| column.name.as_str()).or(first_name).unwrap_or_default(),
            text_columns: text_columns.iter().filter(|column| is_label_role(column.role)).collect(),
            has_text_rows: text_rows.iter().any(|row| row.role != Role::Ignored && row.number_error.is_none()),
        };
        let named_orientation =
            self.config.has_cells_in_rows.or_else(|| evidence.infer_from_names(&list_labeled_names()));
        let (has_cells_in_rows, warning) = match named_orientation.ok_or_else(|| evidence.infer_from_values()) {
            Ok(has_cells_in_rows) => (has_cells_in_rows, ""),
            Err(Some(has_cells_in_rows)) => (has_cells_in_rows, " The values show this, but the names do not."),
            Err(None) if let Some(has_cells_in_rows) = evidence.infer_from_convention() => {
                (has_cells_in_rows, " The names only suggest this, so check it.")
            }
            Err(None) if matrix.row_count().max(matrix.column_count()) < MIN_QUESTIONED_LENGTH => {
                (true, " The names do not show this, so check it.")
            }
            Err(None) => return Err(ask_for_orientation(&self.rows, &self.columns)),
        };
        let has_time_role = text_columns.iter().any(|column| column.role == Role::Time);
        self.is_recording = match self.config.feature_kind {
            Some(kind) => kind == FeatureKind::Neurons,
            None => has_time_role || evidence.is_recording(has_cells_in_rows),
        };
        (self.has_cells_in_rows, self.orientation_warning) = (Some(has_cells_in_rows), warning);
        Ok(has_cells_in_rows)
    }

    /// Fails for a row with text that is not a label of the cells.
    fn check_text_rows(&self, has_cells_in_rows: bool) -> Result<()> {
        for row in self.parsed.text_rows.iter().filter(|row| row.role == Role::Label) {
            let is_label = !has_cells_in_rows && self.rows.profile.classify(&row.name) >= NameForm::Phrase;
            match &row.number_error {
                Some(error) if !is_label => return Err(error.clone()),
                None if has_cells_in_rows && self.config.get_role(&row.name).is_none() => {
                    return Err(make_text_row_error(row.line_number));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads the text of the matrix's rows and columns that are labels, and selects the row names and the time.
    fn read_label_vectors(&mut self) -> Result<()> {
        let has_text = |role: &Option<Role>| role.is_some_and(|role| role == Role::Identifier || is_label_role(role));
        let [rows, columns] =
            [&self.rows, &self.columns].map(|axis| axis.roles.iter().positions(has_text).collect_vec());
        if !rows.is_empty() || !columns.is_empty() {
            let [row_labels, column_labels] = self.parsed.read_labels(self.table, &rows, &columns)?;
            let describe_row = |(row, labels): (usize, Labels)| {
                (self.rows.roles[row].unwrap_or(Role::Label), self.rows.get_name(row).into(), labels)
            };
            self.label_rows = rows.into_iter().zip(row_labels).map(describe_row).collect();
            for (column, labels) in columns.into_iter().zip(column_labels) {
                let index = self.parsed.matrix_columns[column];
                let is_identifier = index == 0
                    && self.rows.names.is_empty()
                    && labels.dictionary.len() == labels.codes.len()
                    && labels
                        .dictionary
                        .iter()
                        .all(|label| NumberParser::default().parse(label).is_some_and(|number| number.fract() == 0.0));
                let role = if is_identifier { Role::Identifier } else { Role::Label };
                if is_identifier {
                    self.rows.names = labels.to_strings();
                }
                self.parsed.text_columns.push(TextColumn {
                    index,
                    name: self.columns.get_name(column).into(),
                    labels,
                    role,
                });
            }
            self.parsed.text_columns.sort_by_key(|column| column.index);
        }
        if self.is_recording
            && self.has_cells_in_rows == Some(true)
            && let Some(index) = find_time_column(&self.parsed.text_columns, self.config)
        {
            self.parsed.text_columns[index].role = Role::Time;
        }
        Ok(())
    }

    pub fn get_index_column(&self) -> Option<&TextColumn> {
        self.parsed.text_columns.iter().find(|column| column.role == Role::Identifier)
    }
}

pub fn is_label_role(role: Role) -> bool {
    matches!(role, Role::Label | Role::Replicate | Role::Time)
}

/// Returns the one of `columns` that has the row names, and ignores empty columns and redundant row numbers.
///
/// Text is preferred to the row numbers that pandas and R write by default.
fn select_index_column<'a>(columns: &'a mut [TextColumn], config: &LoadConfig) -> Option<&'a TextColumn> {
    let is_inferred = |column: &TextColumn| config.get_role(&column.name).is_none();
    columns
        .iter_mut()
        .filter(|column| column.labels.dictionary.is_empty())
        .for_each(|column| column.role = Role::Ignored);
    let used_columns = columns.iter().enumerate().filter(|(_, column)| column.role != Role::Ignored);
    let candidates = used_columns.enumerate().filter(|&(rank, (_, column))| {
        let TextColumn { name, labels, .. } = column;
        is_inferred(column)
            && column.is_mostly_unique()
            && (is_index_name(name) || !is_numeric(labels) && (rank == 0 || !is_label_name(name)))
    });
    let inferred_index =
        candidates.map(|(_, candidate)| candidate).min_by_key(|(_, column)| is_numeric(&column.labels));
    let index =
        columns.iter().position(|column| column.role == Role::Identifier).or(inferred_index.map(|(index, _)| index))?;
    for column in columns.iter_mut() {
        if column.name.is_empty() && is_numeric(&column.labels) {
            column.role = Role::Ignored;
        } else if column.role == Role::Identifier {
            column.role = Role::Label;
        }
    }
    columns[index].role = Role::Identifier;
    Some(&columns[index])
}
