//! Lists the matrices of an AnnData file, and finds the counts from which `X` was computed.

use std::collections::HashMap;

use itertools::{Itertools, chain, izip};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};
use unbraid_core::Result;
use unbraid_data::are_counts;
use unbraid_math::correlation::compute_pearson;

use super::{
    data_frame::DataFrame,
    matrix::{read_first_block, read_first_values},
};
use crate::store::Store;

/// With at least this similarity to `X`, a matrix is its source whatever its name.
const MIN_SOURCE_SIMILARITY: f64 = 0.8;
/// Names decide between matrices whose similarities differ by less than this.
const SIMILARITY_TOLERANCE: f64 = 0.002;
/// The row total of Seurat's and of many scanpy users' normalization.
const COMMON_ROW_TOTAL: f32 = 1e4;
const COUNT_KEYWORDS: [&str; 3] = ["count", "raw", "umi"];

pub struct MatrixEntry {
    /// The value of the link key `matrix`.
    pub name: String,
    /// The path of the AnnData object with a final slash, or empty for the root group.
    pub root: String,
    pub path: String,
    /// The path of the data frame that annotates the matrix's genes.
    pub var_path: String,
}

/// What the name of a matrix says about its content, in descending order of preference.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NameHint {
    /// A layer such as `counts` or `raw_umis`.
    Counts,
    Raw,
    /// A layer such as `ambient_counts` or `counts_RNA`.
    QualifiedCounts,
    None,
}

impl MatrixEntry {
    fn get_name_hint(&self) -> NameHint {
        let name = self.name.to_lowercase();
        let qualifier = COUNT_KEYWORDS.iter().fold(name.clone(), |text, keyword| text.replace(keyword, ""));
        if self.name == "raw" {
            NameHint::Raw
        } else if qualifier == name {
            NameHint::None
        } else if qualifier.trim_start_matches("layers/").chars().all(|letter| "sx_-. ".contains(letter)) {
            NameHint::Counts
        } else {
            NameHint::QualifiedCounts
        }
    }
}

/// Returns the matrices that the object at `root` contains: X, raw, and then the layers.
pub fn list_matrices(store: &Store, root: &str) -> Result<Vec<MatrixEntry>> {
    let create_entry = |name: &str, path: &str, var_path: &str| MatrixEntry {
        name: name.into(),
        root: root.into(),
        path: format!("{root}{path}"),
        var_path: format!("{root}{var_path}"),
    };
    let standard_entries = [("X", "X", "var"), ("raw", "raw/X", "raw/var"), ("raw", "raw.X", "raw.var")]
        .map(|(name, path, var_path)| create_entry(name, path, var_path));
    let layer_entries = store.list_children(&format!("{root}layers"))?.into_iter().map(|layer_name| {
        let path = format!("layers/{layer_name}");
        create_entry(if matches!(layer_name.as_str(), "X" | "raw") { &path } else { &layer_name }, &path, "var")
    });
    let is_present = |MatrixEntry { path, .. }: &MatrixEntry| {
        store.has_object(path) && store.read_string_attribute(path, "encoding-type").as_deref() != Some("null")
    };
    Ok(chain(standard_entries, layer_entries).filter(is_present).collect())
}

/// Returns the index of the counts among `entries`, or `None` if the first entry is to be read.
///
/// They are `X` itself, or else the integer matrix that is most similar to `X`. If none is similar, because `X` is
/// absent, imputed or integrated, only a name that leaves no doubt is accepted.
pub fn find_count_matrix(store: &Store, entries: &[MatrixEntry]) -> Option<usize> {
    let has_counts =
        |entry: &MatrixEntry| read_first_values(store, &entry.path).is_some_and(|values| are_counts(&values));
    let has_x = entries[0].name == "X";
    if entries.len() == 1 || has_x && has_counts(&entries[0]) {
        return None;
    }
    // The splicing layers are parts of the counts.
    let is_candidate = |entry: &MatrixEntry| !matches!(entry.name.as_str(), "X" | "spliced" | "unspliced");
    let mut candidates = entries.iter().positions(|entry| is_candidate(entry) && has_counts(entry)).collect_vec();
    candidates.sort_by_key(|&index| entries[index].get_name_hint());
    let &best_named_index = candidates.first()?;
    let best_hint = entries[best_named_index].get_name_hint();
    if !has_x || candidates.len() == 1 && best_hint <= NameHint::Raw {
        return (best_hint != NameHint::None).then_some(best_named_index);
    }

    let x = read_first_block(store, &entries[0].path);
    let compare_entry = |&index: &usize| correlate_entry_with_x(store, x.as_ref()?.view(), &entries[index]);
    let similarities = candidates.iter().map(|index| compare_entry(index).unwrap_or(0.0)).collect_vec();
    let max_similarity = similarities.iter().copied().fold(0.0, f64::max);
    let min_similarity = (max_similarity - SIMILARITY_TOLERANCE).max(MIN_SOURCE_SIMILARITY);
    let source = izip!(candidates, similarities).find(|&(_, similarity)| similarity >= min_similarity);
    source.map(|(index, _)| index).or((best_hint <= NameHint::Raw).then_some(best_named_index))
}

/// Returns the similarity of `entry` to the block `x`, over the cells and genes that both have.
fn correlate_entry_with_x(store: &Store, x: ArrayView2<f32>, entry: &MatrixEntry) -> Option<f64> {
    let counts = read_first_block(store, &entry.path)?;
    let (x_column_indices, count_matrix_column_indices): (Vec<_>, Vec<_>) = if entry.name != "raw" {
        (0..x.ncols().min(counts.ncols())).map(|column| (column, column)).unzip()
    } else {
        let (x_genes, genes) = (
            DataFrame::read(store, &format!("{}var", entry.root)).ok()?.index,
            DataFrame::read(store, &entry.var_path).ok()?.index,
        );
        let column_by_gene: HashMap<_, _> = izip!(genes, 0..counts.ncols()).collect();
        izip!(0..x.ncols(), x_genes).filter_map(|(column, gene)| Some((column, *column_by_gene.get(&gene)?))).unzip()
    };
    let rows = s![..x.nrows().min(counts.nrows()), ..];
    Some(compute_similarity(
        x.slice(rows).select(Axis(1), &x_column_indices),
        counts.slice(rows).select(Axis(1), &count_matrix_column_indices),
    ))
}

/// Returns 1 if most rows of `x` are increasing functions of those of `counts`, as after normalization and a logarithm.
/// Otherwise returns the mean correlation of a gene with its log-normalized counts, which scaling the genes preserves.
fn compute_similarity(x: Array2<f32>, counts: Array2<f32>) -> f64 {
    let monotonic_count =
        izip!(x.rows(), counts.rows()).filter(|&(x, counts)| is_increasing_function(x, counts)).count();
    if 2 * monotonic_count > x.nrows() {
        return 1.0;
    }
    let row_sums = counts.sum_axis(Axis(1)).mapv(|sum| sum.max(1.0));
    let compute_correlation = |row_total: f32| {
        let variable_genes = izip!(x.columns(), counts.columns()).filter(|(x, _)| !x.iter().all_equal());
        let correlations = variable_genes.map(|(x, counts)| {
            let log_values =
                izip!(counts, &row_sums).map(|(count, sum)| (count * row_total / sum).ln_1p()).collect_vec();
            // A gene without counts in the block says nothing about `x`.
            let pairs = izip!(x, &log_values).map(|(&x, &log_value)| (x.into(), log_value.into()));
            log_values.iter().any(|&log_value| log_value > 0.0).then(|| compute_pearson(pairs))
        });
        let correlations = correlations.flatten().collect_vec();
        correlations.iter().sum::<f64>() / correlations.len().max(1) as f64
    };
    compute_correlation(row_sums.mean().unwrap_or(1.0)).max(compute_correlation(COMMON_ROW_TOTAL))
}

/// Returns whether `x` is a strictly increasing function of `counts`, and is not constant.
fn is_increasing_function(x: ArrayView1<f32>, counts: ArrayView1<f32>) -> bool {
    let pairs =
        izip!(counts, x).sorted_unstable_by(|(left, _), (right, _)| left.total_cmp(right)).dedup().collect_vec();
    pairs.len() > 1 && pairs.is_sorted_by(|(count, x), (next_count, next_x)| count < next_count && x < next_x)
}
