//! Selects the object of a file, and reads a matrix that has no container.

use itertools::Itertools;
use unbraid_core::{Result, bail, text::format_list};
use unbraid_data::Dataset;

use super::{
    experiment::{is_experiment, read_experiment},
    frame::Frame,
    matrix::{Matrix, get_plain_numbers},
    orientation::infer_cells_in_rows,
    parser::parse_file,
    reader::{Block, ObjectReader},
    seurat::{is_seurat, read_seurat},
    tree::Object,
    variables::{SUPPORTED_CLASSES, format_variables, is_container, join_labels, list_variables, select_variable},
};
use crate::{context::ReadContext, spec::FormatSpec};

pub const FORMAT: FormatSpec = FormatSpec::new(&["rds", "rdata", "rda"], read_rds);

fn read_rds(context: &mut ReadContext) -> Result<Dataset> {
    let parsed_file = parse_file(context.file)?;
    let mut reader = ObjectReader::new(context);
    let mut other_variables = list_variables(&mut reader.vectors, &parsed_file)?;
    let object = select_variable(&mut reader, &mut other_variables)?;
    let mut dataset = if is_seurat(object) {
        read_seurat(&mut reader, object)
    } else if is_experiment(object) {
        read_experiment(&mut reader, object)
    } else if object.has_class("data.frame") {
        read_data_frame(&mut reader, object)
    } else {
        read_bare_matrix(&mut reader, object)
    }?;
    if !is_container(object) {
        join_labels(&mut reader.vectors, &mut dataset, &mut other_variables)?;
    }
    if !other_variables.is_empty() {
        dataset.notes.push(format!("These variables were not read: {}.", format_variables(&other_variables)));
    }
    Ok(reader.finish_dataset(dataset))
}

fn read_bare_matrix(reader: &mut ObjectReader, object: Object) -> Result<Dataset> {
    let class = object.get_class();
    if object.get_shape().is_none() {
        let advice = match class {
            "seurat" => "Convert it from Seurat 2 with UpdateSeuratObject(object), and save it again.",
            _ => "Save its counts with saveRDS(as(counts, \"dgCMatrix\"), file), and its labels with write.csv.",
        };
        bail!("The object has the class {class}, expected {SUPPORTED_CLASSES}. {advice}");
    }
    let matrix = Matrix::from_layer(object, "of the file")?;
    let [row_names, column_names] = object.get_axis_names().map(|names| reader.vectors.read_names(names));
    read_in_either_orientation(reader, matrix, row_names?, column_names?)
}

/// Reads a data frame of numbers that is not a table. A tibble or a data.table has its row names in a column of text.
fn read_data_frame(reader: &mut ObjectReader, object: Object) -> Result<Dataset> {
    let mut row_names = reader.vectors.read_frame_index(object)?.row_names;
    let (mut column_names, mut columns, mut text_columns) = (Vec::new(), Vec::new(), Vec::new());
    for (name, column) in reader.vectors.read_named_elements(object)? {
        match get_plain_numbers(column) {
            Some(numbers) => {
                column_names.push(name);
                columns.push(numbers);
            }
            None => text_columns.push((name, column)),
        }
    }
    if let [(_, column)] = text_columns[..] {
        let names = reader.vectors.read_names(column)?;
        // A few gene symbols may repeat, whereas a label has few distinct values.
        if names == row_names || row_names.is_empty() && 10 * names.iter().unique().count() > 9 * names.len() {
            (row_names, text_columns) = (names, Vec::new());
        }
    }
    if !text_columns.is_empty() || columns.is_empty() {
        bail!(
            "The data frame is not a matrix of numbers, because of the columns [{}]. Save a table with labels with \
             write.csv(object, file).",
            format_list(text_columns.iter().map(|(name, _)| name))
        );
    }
    read_in_either_orientation(reader, Matrix::from_columns(columns), row_names, column_names)
}

/// R's convention is genes × cells, unless the link or the names show the opposite.
fn read_in_either_orientation(
    reader: &mut ObjectReader,
    matrix: Matrix,
    row_names: Vec<String>,
    column_names: Vec<String>,
) -> Result<Dataset> {
    let known_orientation = reader
        .config
        .has_cells_in_rows
        .or_else(|| infer_cells_in_rows([&row_names, &column_names], &reader.table_files));
    let has_cells_in_rows = known_orientation.unwrap_or(false);
    let axis_names = vec!["rows".into(), "columns".into()];
    reader.read_options.resolve_index("cells", None, axis_names, usize::from(!has_cells_in_rows))?;
    let (cell_names, gene_names) =
        if has_cells_in_rows { (row_names, column_names) } else { (column_names, row_names) };
    let genes = Frame { row_names: gene_names, ..Frame::default() };
    let mut dataset =
        reader.build_dataset(&[Block { matrix, gene_indices: None }], has_cells_in_rows, cell_names, genes)?;
    if known_orientation.is_none() {
        dataset
            .notes
            .push("The columns were read as cells, as is usual in R. If they are genes, set cells=rows.".into());
    }
    Ok(dataset)
}
