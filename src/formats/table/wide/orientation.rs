//! Infers whether the cells of a table are its rows or its columns, and whether they are the trials of a recording.

use std::collections::HashSet;

use itertools::Itertools;
use unbraid_math::csr_matrix::CsrMatrix;

use super::{
    annotation::MatrixAxis,
    name_form::{NameForm, sample_indices},
    parse::{TextColumn, is_numeric},
    vector::{Axis, Vector, VectorSampler, get_value},
};
use crate::table::names::{
    classify_index_name, has_barcode, has_noun, is_cell_name, is_design_name, is_gene_id, is_gene_property_name,
    is_housekeeping_gene, is_label_name, is_read_counter_name, normalize_barcode,
};

const MAX_SAMPLED_NAME_COUNT: usize = 2_000;
#[rustfmt::skip]
const OBSERVATION_NOUNS: &[&str] = &[
    "barcode", "cell", "donor", "err", "gsm", "mouse", "nucleus", "obs", "patient", "sample", "spot", "srr", "subject",
    "trial", "well",
];
#[rustfmt::skip]
const FEATURE_NOUNS: &[&str] = &[
    "ensembl", "entrez", "entrezid", "feature", "gene", "marker", "metabolite", "neuron", "peak", "probe", "protein",
    "symbol", "transcript", "var",
];
const FEATURE_INITIALS: &[&str] = &["f", "g", "x"];
/// Rows that are named by one of these and a number are observations, unless something else shows otherwise.
const ROW_NOUNS: &[&str] = &["c", "i", "id", "r", "row", "s"];
const NEURON_NOUNS: &[&str] = &["neuron", "nrn", "unit"];
/// These name neurons only in a table of trials.
const AMBIGUOUS_NEURON_NOUNS: &[&str] = &["cell", "ch", "chan", "channel", "cluster", "electrode", "n", "roi", "u"];
const TASK_NOUNS: &[&str] = &["choice", "decision", "stimulus", "trial"];
const TIME_NOUNS: &[&str] = &["bin", "frame", "ms", "t", "time"];
/// A clinical trial is a label with fewer levels.
const MIN_TRIAL_COUNT: usize = 5;
const MIN_SYMBOL_COUNT: usize = 8;
const MAX_SYMBOL_LENGTH: usize = 15;
/// Genes differ in their means by more than cells do. The ratio of the variances must exceed the first value, or the
/// second with fewer cells than `MIN_CELL_COUNT`, which could be a panel of genes with similar means.
const MIN_VARIANCE_RATIOS: [f64; 2] = [3.0, 16.0];
const MIN_CELL_COUNT: usize = 20;
const MAX_SAMPLED_VECTOR_COUNT: usize = 256;
const STANDARDIZED_VECTOR_COUNT: usize = 16;
/// The number of names at each end of an axis that may be annotation.
const EDGE_LENGTH: usize = 8;

/// The evidence on a table's orientation. Each method returns true for cells in rows, and `None` if undecided.
pub struct Orientation<'a> {
    pub matrix: &'a CsrMatrix,
    pub rows: &'a MatrixAxis,
    pub columns: &'a MatrixAxis,
    /// The header of the row names, or of a first column of numbers that may be them.
    pub index_name: &'a str,
    /// The other columns of text.
    pub text_columns: Vec<&'a TextColumn>,
    pub has_text_rows: bool,
}

impl Orientation<'_> {
    /// `labeled_names` are the normalized keys of the label tables.
    pub fn infer_from_names(&self, labeled_names: &HashSet<String>) -> Option<bool> {
        let is_labeled = |name: &str| !labeled_names.is_empty() && labeled_names.contains(&normalize_barcode(name));
        let find_genes = || {
            let [is_row_match, is_column_match] =
                [self.rows, self.columns].map(|axis| axis.names.iter().any(|name| is_housekeeping_gene(name)));
            self.find_matching_axis(&is_gene_id, 0.5).or(select_axis(is_row_match, is_column_match)).map(|axis| !axis)
        };
        select_axis(self.is_recording(true), self.is_recording(false))
            .or_else(|| self.find_matching_axis(&is_labeled, 0.2))
            .or_else(|| self.find_matching_axis(&is_cell_name, 0.5))
            .or_else(find_genes)
            .or_else(|| classify_index_name(self.index_name))
            .or(self.has_text_rows.then_some(false))
            .or_else(|| self.infer_from_nouns())
            .or_else(|| self.infer_from_annotation())
            .or_else(|| select_axis(has_symbols(self.columns), has_symbols(self.rows)))
            .or_else(|| self.text_columns.iter().any(|column| !column.is_mostly_unique()).then_some(true))
            .or_else(|| self.infer_from_initials())
            .or_else(|| is_plain_index(&self.rows.names).then_some(true))
    }

    /// Returns true if only the rows' names match `predicate`, and false if only the columns' names do.
    fn find_matching_axis(&self, predicate: &dyn Fn(&str) -> bool, min_fraction: f64) -> Option<bool> {
        let [is_row_match, is_column_match] =
            [self.rows, self.columns].map(|axis| compute_name_fraction(axis, predicate) > min_fraction);
        select_axis(is_row_match, is_column_match)
    }

    fn infer_from_nouns(&self) -> Option<bool> {
        self.find_matching_axis(&|name| has_noun(name, OBSERVATION_NOUNS), 0.5)
            .or_else(|| self.find_matching_axis(&|name| has_noun(name, FEATURE_NOUNS), 0.5).map(|axis| !axis))
            .or(select_axis(has_noun(self.index_name, OBSERVATION_NOUNS), has_noun(self.index_name, FEATURE_NOUNS)))
    }

    /// Labels and counters of reads describe cells, and properties such as the chromosome describe genes.
    fn infer_from_annotation(&self) -> Option<bool> {
        let text_column_names = self.text_columns.iter().map(|column| column.name.as_str());
        let column_names = text_column_names.chain(iter_annotation_names(self.columns)).collect_vec();
        let has_gene_columns = column_names.iter().any(|name| is_gene_property_name(name));
        let has_cell_columns = column_names.iter().any(|name| is_design_name(name));
        let has_cell_rows =
            iter_annotation_names(self.rows).any(|name| is_read_counter_name(name) || is_design_name(name));
        select_axis(has_cell_columns, has_gene_columns || has_cell_rows)
    }

    /// `c1` or `s1` is a cell or a sample if the other names are like `g1`, `f1` or `x1`.
    fn infer_from_initials(&self) -> Option<bool> {
        let cell_axis = self.find_matching_axis(&|name| has_noun(name, &["c", "s"]), 0.8)?;
        let feature_axis = self.find_matching_axis(&|name| has_noun(name, FEATURE_INITIALS), 0.8)?;
        (cell_axis != feature_axis).then_some(cell_axis)
    }

    /// Numbered rows such as `row1`, and columns such as `g1`, are the convention for observations in rows.
    pub fn infer_from_convention(&self) -> Option<bool> {
        let has_row_numbers = compute_name_fraction(self.rows, &|name| has_noun(name, ROW_NOUNS)) > 0.8;
        (self.find_matching_axis(&|name| has_noun(name, FEATURE_INITIALS), 0.8).map(|axis| !axis))
            .or(has_row_numbers.then_some(true))
    }

    /// Returns whether the table has the activity of neurons in trials, if `has_trials_in_rows` is its orientation.
    pub fn is_recording(&self, has_trials_in_rows: bool) -> bool {
        let (trials, neurons) = if has_trials_in_rows { (self.rows, self.columns) } else { (self.columns, self.rows) };
        let has_names = |axis, nouns: &[&str]| compute_name_fraction(axis, &|name| has_noun(name, nouns)) > 0.5;
        let has_genes = |axis: &MatrixAxis| {
            has_symbols(axis)
                || compute_name_fraction(axis, &|name| is_gene_id(name) || has_barcode(name)) > 0.5
                || compute_name_fraction(axis, &is_housekeeping_gene) > 0.0
        };
        if has_genes(neurons) || has_genes(trials) || has_names(neurons, TIME_NOUNS) {
            return false;
        }
        let has_task_label = |nouns: &[&str]| {
            let is_task_column = |column: &&TextColumn| {
                let is_clinical = has_noun(&column.name, &["trial"]) && !is_numeric(&column.labels);
                has_noun(&column.name, nouns) && !(is_clinical && column.labels.dictionary.len() < MIN_TRIAL_COUNT)
            };
            iter_annotation_names(neurons).any(|name| has_noun(name, nouns))
                || has_trials_in_rows
                    && (has_noun(self.index_name, nouns) || self.text_columns.iter().any(is_task_column))
        };
        let has_trials = has_names(trials, &["trial"]) || has_task_label(&["trial"]);
        let is_numbered = is_plain_index(&trials.names);
        if has_names(neurons, NEURON_NOUNS) || !has_trials_in_rows && has_noun(self.index_name, NEURON_NOUNS) {
            // Single cells are named `neuron_1` too, but their genes have names.
            let has_features = has_names(trials, FEATURE_NOUNS) || has_names(trials, FEATURE_INITIALS);
            return has_trials
                || is_numbered
                || has_task_label(TASK_NOUNS)
                || trials.profile.is_series() && !has_features;
        }
        has_trials && !has_names(neurons, FEATURE_NOUNS)
            || has_names(neurons, AMBIGUOUS_NEURON_NOUNS) && is_numbered && has_task_label(TASK_NOUNS)
            || has_trials_in_rows && is_numbered && has_names(neurons, &["cell", "roi"]) && self.has_row_conditions()
    }

    /// Returns whether a column has the balanced levels of a design, which no property of genes has.
    fn has_row_conditions(&self) -> bool {
        let sampler = VectorSampler::new(self.matrix, Axis::Columns, &self.rows.list_matrix_indices());
        let is_condition = |column: usize| {
            let values = sampler.read_vector(column);
            self.columns.get_form(column) > NameForm::Usual && values.is_balanced() && values.has_design_levels()
        };
        (0..self.matrix.column_count().min(EDGE_LENGTH)).any(is_condition)
    }

    /// Genes are standardized, or else differ more in their means than cells do.
    pub fn infer_from_values(&self) -> Option<bool> {
        let [rows, columns] =
            [self.rows, self.columns].map(|axis| axis.sample_typical_indices(MAX_SAMPLED_VECTOR_COUNT));
        let sampler = VectorSampler::new(self.matrix, Axis::Rows, &columns);
        let vectors = rows.iter().map(|&row| sampler.read_vector(row).to_logarithms()).collect_vec();
        if vectors.iter().any(|vector| vector.compute_fraction(|value| value < 0.0) > 0.0) {
            return select_axis(self.is_standardized(Axis::Columns, &columns), self.is_standardized(Axis::Rows, &rows));
        }
        let read_column = |index| Vector(vectors.iter().map(|vector| vector.0[index]).collect());
        let column_means = Vector((0..columns.len()).map(|index| read_column(index).compute_mean()).collect());
        let row_means = Vector(vectors.iter().map(Vector::compute_mean).collect());
        let compute_residual_variance = |vector: &Vector| {
            let mut residuals = vector.clone();
            residuals.subtract_vector(&column_means);
            residuals.compute_variance()
        };
        let noise_variance = Vector(vectors.iter().map(compute_residual_variance).collect()).compute_mean();
        // Noise alone gives the means of `length` values a variance of `noise_variance / length`.
        let are_genes = |means: &Vector, cell_means: &Vector| {
            let min_ratio = MIN_VARIANCE_RATIOS[usize::from(cell_means.0.len() < MIN_CELL_COUNT)];
            let variance = means.compute_variance() - 3.0 * noise_variance / cell_means.0.len() as f64;
            means.0.len() >= MIN_SYMBOL_COUNT
                && cell_means.0.len() > 2
                && variance > min_ratio * cell_means.compute_variance()
        };
        // Cells differ in their total counts, so columns of counts with equal means may be simulated genes.
        let has_equal_totals = column_means.compute_variance() < 2.0 * noise_variance / rows.len() as f64
            && rows.iter().all(|&row| self.matrix.get_row_values(row).iter().all(|value| value.fract() == 0.0));
        select_axis(are_genes(&column_means, &row_means), are_genes(&row_means, &column_means) && !has_equal_totals)
    }

    /// Returns whether most vectors of `axis` at `indices` have the mean 0 and the variance 1.
    fn is_standardized(&self, axis: Axis, indices: &[usize]) -> bool {
        let positions = if axis == Axis::Rows { self.columns } else { self.rows }.list_matrix_indices();
        let is_standardized = |&&index: &&usize| {
            let vector =
                Vector(positions.iter().map(|&position| get_value(self.matrix, axis, index, position)).collect());
            // The mean of a random sample is far from 0 on this scale.
            vector.compute_mean().abs() < 0.05 / (positions.len() as f64).sqrt()
                && (vector.compute_variance() - 1.0).abs() < 0.15
        };
        let indices = &indices[..indices.len().min(STANDARDIZED_VECTOR_COUNT)];
        2 * indices.iter().filter(is_standardized).count() > indices.len()
    }
}

fn select_axis(is_row_match: bool, is_column_match: bool) -> Option<bool> {
    (is_row_match != is_column_match).then_some(is_row_match)
}

/// Iterates over the names at both ends of `axis` that suggest annotation.
fn iter_annotation_names(axis: &MatrixAxis) -> impl Iterator<Item = &str> {
    let names = axis.names.iter().map(String::as_str);
    let outer_names = names.clone().take(EDGE_LENGTH).chain(names.rev().take(EDGE_LENGTH));
    outer_names.filter(|name| is_label_name(name) || axis.profile.classify(name) == NameForm::Annotation)
}

fn sample_names(axis: &MatrixAxis) -> Vec<&str> {
    let names = &axis.names;
    sample_indices(names.len(), MAX_SAMPLED_NAME_COUNT).into_iter().map(|index| names[index].as_str()).collect()
}

fn compute_name_fraction(axis: &MatrixAxis, predicate: &dyn Fn(&str) -> bool) -> f64 {
    let names = sample_names(axis);
    names.iter().filter(|name| predicate(name)).count() as f64 / names.len().max(1) as f64
}

/// Gene symbols are short, often end in a number, and have many different stems. Samples have a few.
fn has_symbols(axis: &MatrixAxis) -> bool {
    let is_symbol = |name: &&str| {
        name.len() <= MAX_SYMBOL_LENGTH && name.starts_with(char::is_uppercase) && !name.contains(['_', ' '])
    };
    let names = sample_names(axis);
    let symbols = names.iter().copied().filter(is_symbol).collect_vec();
    let stems = symbols.iter().filter_map(|name| name.split(|character: char| !character.is_alphabetic()).next());
    let stem_count = stems.filter(|stem| stem.len() > 1).unique().count();
    let numbered_count = symbols.iter().filter(|name| name.contains(char::is_numeric)).count();
    stem_count >= MIN_SYMBOL_COUNT && 3 * stem_count >= names.len() && 4 * numbered_count >= symbols.len()
}

/// Returns whether `names` is empty, or has row numbers, most of which remain after any filtering.
fn is_plain_index(names: &[String]) -> bool {
    let max_number = 2 * names.len() as u64;
    names.iter().all(|name| name.parse::<u64>().is_ok_and(|number| number <= max_number))
}
