//! A Matrix Market file of cells × genes or of genes × cells, with the lists of its cells and its genes.

mod annotation;
mod assembler;
mod entries;
mod header;
mod list;
mod list_hints;
mod list_selection;

use std::iter;

use itertools::Itertools;
use unbraid_api::read_options::ReadOptions;
use unbraid_core::{Result, text::format_list};
use unbraid_data::Dataset;

use self::{
    annotation::{GeneAnnotation, read_cell_annotation},
    entries::read_matrix,
    header::open_matrix,
    list_hints::count_common_bytes,
    list_selection::{ListSelection, read_lists, select_lists},
};
use crate::{context::ReadContext, file::File, spec::FormatSpec, tenx::retain_gene_features, words::split_words};

pub const FORMAT: FormatSpec = FormatSpec::new(&["mtx"], read_matrix_market);

/// Prefixes of the words that name a matrix other than all counts or the spliced ones.
const DERIVED_MATRIX_HINTS: [&str; 8] = ["norm", "log", "scale", "tpm", "cpm", "unspliced", "nascent", "ambiguous"];

fn read_matrix_market(context: &mut ReadContext) -> Result<Dataset> {
    let mut read_options = ReadOptions::default();
    let (matrix_files, list_files): (Vec<_>, Vec<_>) =
        context.member_files.iter().partition(|file| file.extension() == "mtx");
    let mut notes = Vec::new();
    if !matrix_files.is_empty() {
        let matrix_files = iter::once(context.file).chain(matrix_files).collect_vec();
        context.file = select_matrix_file(&matrix_files, &mut read_options, context.config.matrix_name.as_deref())?;
        let other_names = matrix_files.iter().map(|file| &file.name).filter(|&name| *name != context.file.name);
        notes.push(format!(
            "\"{}\" was read. These matrices share its lists of cells and genes, and the key matrix selects one: {}.",
            context.file.name,
            format_list(other_names)
        ));
    }
    let (header, stream) = open_matrix(context.file)?;
    let lists = read_lists(&list_files, context.file, header.shape)?;
    let ListSelection { cell_list, gene_lists, has_cells_in_rows } =
        select_lists(&lists, context.file, header.shape, context.config)?;
    let genes = GeneAnnotation::read(&gene_lists, &mut read_options, context.config)?;
    if context.config.has_cells_in_rows == Some(has_cells_in_rows) {
        let orientations = vec!["rows".into(), "columns".into()];
        read_options.resolve_index("cells", None, orientations, usize::from(!has_cells_in_rows))?;
    }

    let matrix = read_matrix(&header, stream, has_cells_in_rows)?;
    let (cell_names, cell_columns) = read_cell_annotation(cell_list);
    let mut dataset = Dataset { read_options, notes, ..Dataset::new(matrix, cell_names, genes.names)? };
    if !cell_list.list.hints.is_named_as_list() && !cell_columns.is_empty() {
        let file_name = &cell_list.list.file.name;
        dataset.notes.push(format!("The rows of \"{file_name}\" were taken as the matrix's cells, in their order."));
    }
    dataset.add_columns(cell_columns);
    dataset.add_feature_columns(genes.columns);
    retain_gene_features(&mut dataset, &genes.feature_types)?;
    let used_names = gene_lists.iter().chain([&cell_list]).map(|list| &list.list.file.name).collect_vec();
    context.table_files.retain(|file| !used_names.contains(&&file.name));
    Ok(dataset)
}

/// Returns the one of `files` that the link key `matrix` selects. The default has counts, and the most entries.
fn select_matrix_file<'a>(
    files: &[&'a File],
    read_options: &mut ReadOptions,
    requested_name: Option<&str>,
) -> Result<&'a File> {
    // Without the prefix of the sample, one name selects the matrix of every sample.
    let stems =
        files.iter().map(|file| file.base_name().trim_end_matches(".gz").trim_end_matches(".mtx")).collect_vec();
    let prefix_length = stems.iter().map(|stem| count_common_bytes(stem, stems[0])).min().unwrap_or(0);
    let names = stems.iter().map(|stem| stem[prefix_length..].to_string()).collect_vec();
    let compute_rank = |&index: &usize| {
        let is_hint = |word: &String| DERIVED_MATRIX_HINTS.iter().any(|hint| word.starts_with(hint));
        let header = open_matrix(files[index]).ok().map(|(header, _)| (header.has_integers, header.entry_count));
        (!split_words(&names[index]).iter().any(is_hint), header)
    };
    let default_index = (0..files.len()).rev().max_by_key(compute_rank).unwrap_or(0);
    let file_index = files.iter().position(|file| Some(file.base_name()) == requested_name);
    let requested_name = requested_name.filter(|_| file_index.is_none());
    Ok(files[read_options.resolve_index("matrix", requested_name, names, file_index.unwrap_or(default_index))?])
}
