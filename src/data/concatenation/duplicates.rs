//! Detects files that hold the same cells, such as one sample in two formats, or its counts beside normalized values.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use itertools::Itertools;

use crate::{dataset::Dataset, value_scale::has_matching_value};

/// Fewer genes are detected in unrelated cells by chance.
const MIN_PATTERN_GENE_COUNT: usize = 10;

/// Removes each of `datasets` that repeats the cells of another, and returns a note on each. Counts are preferred, then
/// the fewer cells, the more labels and the more genes. Equal copies in one format are distinct samples, since nothing
/// else explains them.
pub fn remove_duplicate_samples(datasets: &mut Vec<Dataset>) -> Vec<String> {
    if datasets.len() < 2 {
        return vec![];
    }
    let compute_rank = |&index: &usize| {
        let matrix = &datasets[index].matrix;
        let rows = (0..matrix.row_count()).collect_vec();
        let has_fractions = has_matching_value(matrix, &rows, |value| value.fract().abs() > 0.0);
        (has_fractions, rows.len(), Reverse((datasets[index].columns.len(), matrix.column_count())))
    };
    let gene_sets = datasets.iter().map(|dataset| dataset.feature_names.iter().collect::<HashSet<_>>());
    let shared_genes = gene_sets.reduce(|left, right| &left & &right).unwrap_or_default();
    let (mut dataset_by_cell, mut notes) = (HashMap::new(), Vec::new());
    let (mut cell_counts, mut is_duplicate) = (vec![0; datasets.len()], vec![false; datasets.len()]);
    for index in (0..datasets.len()).sorted_by_cached_key(compute_rank) {
        let (dataset, cells) = (&datasets[index], compute_cell_fingerprints(&datasets[index], &shared_genes));
        cell_counts[index] = cells.len();
        let shared_counts = cells.iter().filter_map(|cell| dataset_by_cell.get(cell).copied()).counts();
        let is_same_sample =
            |&(other, shared_count): &(usize, usize)| 2 * shared_count > cells.len().min(cell_counts[other]);
        match shared_counts.into_iter().filter(is_same_sample).min().map(|(other, _)| &datasets[other]) {
            Some(other) if is_copy(dataset, other) => {
                notes.push(format!("\"{}\" has the same cells and values as \"{}\".", dataset.title, other.title))
            }
            Some(other) => {
                is_duplicate[index] = true;
                notes.push(format!("Not used: \"{}\" holds the same cells as \"{}\".", dataset.title, other.title));
            }
            None => dataset_by_cell.extend(cells.into_iter().map(|cell| (cell, index))),
        }
    }
    let mut flags = is_duplicate.into_iter();
    datasets.retain(|_| flags.next() == Some(false));
    notes
}

/// Returns a hash of the name and the detected `shared_genes` of each cell that has any. Neither normalization nor the
/// order of the genes changes it. If no name is shared, the index of a gene identifies it.
fn compute_cell_fingerprints(dataset: &Dataset, shared_genes: &HashSet<&String>) -> Vec<u64> {
    let hash_gene = |(index, name): (usize, &String)| match shared_genes.len() {
        0 => Some(compute_hash(index)),
        _ => shared_genes.contains(name).then(|| compute_hash(name)),
    };
    let gene_hashes = dataset.feature_names.iter().enumerate().map(hash_gene).collect_vec();
    let gene_count = gene_hashes.iter().flatten().count();
    let compute_fingerprint = |row: usize| {
        let entries = || dataset.matrix.iter_row(row).filter_map(|(gene, value)| Some((gene_hashes[gene]?, value)));
        let detected_count = entries().count();
        // Unrelated cells have the same genes by chance if they have nearly all.
        let has_values = gene_count < MIN_PATTERN_GENE_COUNT.max(detected_count + 2);
        let hashes =
            entries().map(|(hash, value)| if has_values { compute_hash((hash, value.to_bits())) } else { hash });
        (detected_count > 0).then(|| compute_hash((&dataset.row_names[row], hashes.fold(0, u64::wrapping_add))))
    };
    (0..dataset.matrix.row_count()).filter_map(compute_fingerprint).collect()
}

fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Returns whether `dataset` and `other` have different names with one extension, and the same cells and total.
fn is_copy(dataset: &Dataset, other: &Dataset) -> bool {
    let [extension, other_extension] = [dataset, other].map(|dataset| dataset.title.rsplit('.').next());
    dataset.title != other.title
        && extension == other_extension
        && dataset.row_names == other.row_names
        && dataset.compute_value_sum() == other.compute_value_sum()
}
