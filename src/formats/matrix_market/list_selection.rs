//! Identifies the lists of the cells and of the genes among the files beside a matrix, and thereby its orientation.

use std::cmp::Reverse;

use itertools::Itertools;
use unbraid_api::config::LoadConfig;
use unbraid_core::{
    Error, Result, SuggestedFix, bail,
    text::{format_count, format_list, pluralize},
};

use super::{
    list::{List, ListView},
    list_hints::{ListHints, ListKind, NameRank, classify_word},
};
use crate::{file::File, words::split_words};

pub struct ListSelection<'a> {
    pub cell_list: ListView<'a>,
    /// One list, or several with one column each, such as identifiers and symbols.
    pub gene_lists: Vec<ListView<'a>>,
    pub has_cells_in_rows: bool,
}

/// Reads those of `files` that are readable. One that is named as a list must be, so that no other takes its role.
pub fn read_lists<'a>(files: &[&'a File], matrix_file: &File, shape: [usize; 2]) -> Result<Vec<List<'a>>> {
    let mut lists = Vec::new();
    for &file in files.iter().sorted_by_key(|file| &file.name) {
        let hints = ListHints::from_name(file, matrix_file);
        let is_required = hints.is_named_as_list();
        match List::read(file, hints, shape[0].max(shape[1]) + 1) {
            Ok(list) => lists.push(list),
            Err(error) if is_required => return Err(error.with_file_name(&file.name)),
            Err(_) => {}
        }
    }
    Ok(lists)
}

/// `shape` is that of the matrix in `matrix_file`.
pub fn select_lists<'a>(
    lists: &'a [List<'a>],
    matrix_file: &File,
    shape: [usize; 2],
    config: &LoadConfig,
) -> Result<ListSelection<'a>> {
    let find_candidates = |cell_axis: usize| {
        let mut cell_lists = list_candidates(lists, ListKind::Cells, cell_axis, shape);
        let mut gene_lists = list_candidates(lists, ListKind::Genes, 1 - cell_axis, shape);
        // Only the lists of a square matrix can fit both axes.
        let first_cell_file = cell_lists.first()?.list.file;
        gene_lists.retain(|view| view.list.file.name != first_cell_file.name);
        let first_gene_file = gene_lists.first()?.list.file;
        cell_lists.retain(|view| view.list.file.name != first_gene_file.name);
        Some((cell_axis == 0, cell_lists, gene_lists))
    };
    let mut orientations = (0..2).filter_map(find_candidates).collect_vec();
    if let [(_, cell_lists, gene_lists), _] = &orientations[..] {
        let has_cells_in_rows = (config.has_cells_in_rows)
            .or_else(|| infer_orientation(matrix_file, cell_lists[0], gene_lists[0]))
            .ok_or_else(|| make_orientation_question(shape))?;
        orientations.retain(|(is_in_rows, ..)| *is_in_rows == has_cells_in_rows);
    }
    let Some((has_cells_in_rows, cell_lists, gene_lists)) = orientations.pop() else {
        return Err(describe_mismatch(lists, shape));
    };
    let has_hints = |view: ListView| view.list.hints.kind.is_some() || view.list.hints.axis.is_some();
    if shape[0] == shape[1] && !has_hints(cell_lists[0]) && !has_hints(gene_lists[0]) {
        bail!(
            "The matrix is square, and nothing shows which list has the cells. Name them barcodes.tsv and genes.tsv."
        );
    }
    check_row_order(&cell_lists, "barcodes")?;
    check_row_order(&gene_lists, "features")?;
    Ok(ListSelection { cell_list: cell_lists[0], gene_lists: select_gene_lists(&gene_lists), has_cells_in_rows })
}

/// Returns the lists that can name the `axis` of the matrix as one of `kind`, the most likely first.
fn list_candidates<'a>(lists: &'a [List<'a>], kind: ListKind, axis: usize, shape: [usize; 2]) -> Vec<ListView<'a>> {
    // If the matrix's own list has the wrong length, a table of labels in another order must not replace it.
    let lists_of_kind = lists.iter().filter(|list| list.hints.kind == Some(kind));
    let min_rank = lists_of_kind.map(|list| list.hints.name_rank.min(NameRank::Conventional)).max();
    let mut views = (lists.iter())
        .filter(|list| list.hints.kind.is_none_or(|own| own == kind) && list.hints.axis.is_none_or(|own| own == axis))
        .filter_map(|list| list.fit_rows(shape[axis]))
        .collect_vec();
    views.sort_by_cached_key(|&view| Reverse(compute_rank(view)));
    let Some(&first_view) = views.first().filter(|&&view| !is_plain_list(view)) else { return views };
    let first_rank = first_view.list.hints.name_rank;
    let is_real_list = |&view: &ListView| {
        (first_rank < NameRank::Exact || view.list.hints.name_rank >= NameRank::Conventional)
            && is_plain_list(view)
            && compare_names(first_view, view) == NameOrder::Permuted
    };
    if let Some(index) = views.iter().position(is_real_list) {
        views[..=index].rotate_right(1);
    } else if min_rank.is_some_and(|min_rank| first_rank < min_rank) {
        views.clear();
    }
    views
}

/// A table of labels has a header and several columns, and a list of names usually has neither.
fn is_plain_list(view: ListView) -> bool {
    view.find_name_column().is_some() && (view.list_column_indices().len() == 1 || !view.has_header)
}

fn compute_rank(view: ListView) -> (NameRank, bool, bool, bool) {
    let hints = &view.list.hints;
    (hints.name_rank, view.find_name_column().is_some(), is_plain_list(view), hints.kind.is_some())
}

/// Returns whether a square matrix has its cells in rows, by a name such as `cells_x_genes` or by 10x's convention.
fn infer_orientation(matrix_file: &File, cell_list: ListView, gene_list: ListView) -> Option<bool> {
    let words = split_words(matrix_file.base_name());
    if let Some((row_kind, column_kind)) = words.iter().filter_map(|word| classify_word(word)).collect_tuple()
        && row_kind != column_kind
    {
        return Some(row_kind == ListKind::Cells);
    }
    let is_tenx_list =
        |view: &ListView| view.list.hints.name_rank >= NameRank::Conventional && view.list.hints.axis.is_none();
    [cell_list, gene_list].iter().all(is_tenx_list).then_some(false)
}

fn make_orientation_question([row_count, column_count]: [usize; 2]) -> Error {
    Error::Fixable {
        message: format!(
            "The matrix is {} × {}, and its lists do not show whether the cells are its rows or its columns. Set \
             cells=rows or cells=columns.",
            format_count(row_count),
            format_count(column_count)
        ),
        fixes: ["rows", "columns"].map(|axis| SuggestedFix::set_key(format!("Cells are {axis}"), "cells", axis)).into(),
    }
}

fn describe_mismatch(lists: &[List], [row_count, column_count]: [usize; 2]) -> Error {
    let is_missing = |kind| lists.iter().all(|list| list.hints.kind != Some(kind));
    let are_kinds_known = lists.len() < 2 || lists.iter().all(|list| list.hints.kind.is_some());
    let missing_list =
        [(ListKind::Cells, "barcodes"), (ListKind::Genes, "features")].into_iter().find(|&(kind, _)| is_missing(kind));
    let describe_list = |list: &List| format!("\"{}\" has {}", list.file.name, pluralize(list.count_rows(), "row"));
    Error::Data(match missing_list.filter(|_| are_kinds_known) {
        Some((_, name)) => format!("A .mtx file requires {name}.tsv. Open its directory, or all three files at once."),
        None => format!(
            "The matrix is {} × {}, and needs a list of its cells and one of its genes with these lengths, but {}.",
            format_count(row_count),
            format_count(column_count),
            format_list(lists.iter().map(describe_list))
        ),
    })
}

/// Fails if the first of `views` is no more likely than another that has the same names in a different order.
fn check_row_order(views: &[ListView], conventional_name: &str) -> Result<()> {
    let (first_view, rank) = (views[0], compute_rank(views[0]));
    let mut rivals = views[1..].iter().filter(|&&view| rank.0 < NameRank::Exact && compute_rank(view) == rank);
    if let Some(rival) = rivals.find(|&&view| compare_names(first_view, view) == NameOrder::Permuted) {
        bail!(
            "\"{}\" and \"{}\" have the same names in different orders. Rename the one that is in the order of the \
             matrix to {conventional_name}.tsv.",
            first_view.list.file.name,
            rival.list.file.name
        );
    }
    Ok(())
}

#[derive(PartialEq)]
enum NameOrder {
    Equal,
    Permuted,
    Unrelated,
}

fn compare_names(left: ListView, right: ListView) -> NameOrder {
    let [left_names, right_names] = [left, right].map(|view| view.iter_column(view.find_name_column().unwrap_or(0)));
    if left_names.clone().eq(right_names.clone()) {
        NameOrder::Equal
    } else if left_names.sorted_unstable().eq(right_names.sorted_unstable()) {
        NameOrder::Permuted
    } else {
        NameOrder::Unrelated
    }
}

/// Returns the first of `views`, and if it has one column, the others that give other names to the same genes.
fn select_gene_lists<'a>(views: &[ListView<'a>]) -> Vec<ListView<'a>> {
    let has_one_column = |view: &ListView| view.list_column_indices().len() == 1;
    let is_companion = |view: &&ListView| {
        has_one_column(view)
            && view.list.hints.kind == Some(ListKind::Genes)
            && compare_names(views[0], **view) == NameOrder::Unrelated
    };
    let companions = views[1..].iter().filter(|_| has_one_column(&views[0])).filter(is_companion);
    [&views[0]].into_iter().chain(companions).copied().collect()
}
