//! Heuristics that classify the row and column names of a table.

/// The names of numeric annotations of cells or genes, which are not expression values.
#[rustfmt::skip]
const LABEL_NAMES: &[&str] = &[
    "age", "batch", "celltype", "choice", "class", "cluster", "clusters", "condition", "day", "decision", "donor",
    "dose", "end", "group", "label", "leiden", "length", "louvain", "ncountrna", "ncounts", "nfeaturerna", "ngenes",
    "ngenesbycounts", "origident", "patient", "pctcountsmt", "percentmito", "percentmt", "pseudotime", "replicate",
    "sample", "seuratclusters", "sex", "sizefactor", "stage", "start", "stimulus", "time", "timepoint", "totalcounts",
    "treatment", "trial",
];
const TOTAL_NAMES: &[&str] = &["total", "totals", "sum", "grandtotal"];
const CELL_INDEX_NAMES: &[&str] = &["cell", "cells", "cellid", "cellname", "barcode", "barcodes", "cellbarcode"];
const GENE_INDEX_NAMES: &[&str] =
    &["gene", "genes", "geneid", "genename", "genesymbol", "symbol", "feature", "features"];
const GENERIC_INDEX_NAMES: &[&str] = &["", "id", "index", "name", "x"];
const HOUSEKEEPING_GENE_PREFIXES: &[&str] = &["ACTB", "GAPDH", "MALAT1", "B2M", "RPL", "RPS", "MT-"];
#[rustfmt::skip]
const STATISTIC_WORDS: &[&str] = &[
    "average", "avg", "count", "depth", "fraction", "id", "index", "mean", "median", "number", "pct", "percent", "read",
    "score", "sd", "size", "sum", "total", "umi", "variance",
];
#[rustfmt::skip]
const GENE_PROPERTY_WORDS: &[&str] = &[
    "biotype", "chr", "chrom", "chromosome", "end", "entrez", "entrezgene", "entrezid", "gc", "length", "start",
    "strand", "symbol", "width",
];
const EMBEDDING_NOUNS: &[&str] = &["dc", "diffmap", "dim", "harmony", "pc", "pca", "phate", "sne", "tsne", "umap"];
const MIN_BARCODE_LENGTH: usize = 8;
const MAX_AMBIGUOUS_SYMBOL_LENGTH: usize = 4;

/// Returns `name` in lowercase, without punctuation. Digits remain, so that `cell 7` differs from `cell`.
pub fn normalize_name(name: &str) -> String {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Replaces `-` with `.`, as R does when a barcode becomes a column name.
pub fn normalize_barcode(name: &str) -> String {
    name.replace('-', ".")
}

pub fn is_total_name(name: &str) -> bool {
    is_normalized_name_in(name, TOTAL_NAMES)
}

pub fn is_label_name(name: &str) -> bool {
    // The prefixes are those of NeuroDecodeR's raster files.
    is_normalized_name_in(name, LABEL_NAMES) || name.starts_with("labels.") || name.starts_with("site_info.")
}

/// As [`normalize_name`] followed by a search in `names`, but without an allocation, since it runs for each row.
fn is_normalized_name_in(name: &str, names: &[&str]) -> bool {
    let characters = name.chars().filter(|character| character.is_alphanumeric());
    let characters = characters.map(|character| character.to_ascii_lowercase());
    let first_character = characters.clone().next();
    names.iter().any(|other| other.chars().next() == first_character && characters.clone().eq(other.chars()))
}

/// Returns whether a first column with the header `name` contains the row names, even if they are numbers.
pub fn is_index_name(name: &str) -> bool {
    let name = normalize_name(name);
    // The minimum length excludes gene symbols such as BID.
    let is_id = name.len() > 4 && name.ends_with("id");
    is_id
        || name.starts_with("unnamed")
        || [CELL_INDEX_NAMES, GENE_INDEX_NAMES, GENERIC_INDEX_NAMES].concat().contains(&name.as_str())
}

/// Splits `name` at punctuation other than a hyphen, and before a capital that follows a lowercase letter.
pub fn split_words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|character: char| !character.is_alphanumeric() && character != '-').flat_map(|part| {
        let words = part.as_bytes().chunk_by(|left, right| !(left.is_ascii_lowercase() && right.is_ascii_uppercase()));
        words.filter_map(|word| str::from_utf8(word).ok())
    })
}

fn has_word(name: &str, words: &[&str]) -> bool {
    split_words(name).any(|word| is_listed(word, words))
}

fn is_listed(word: &str, words: &[&str]) -> bool {
    let singular = word.strip_suffix('s').unwrap_or(word);
    words.iter().any(|other| word.eq_ignore_ascii_case(other) || singular.eq_ignore_ascii_case(other))
}

/// Returns whether one of the runs of letters in `name` is one of `nouns`, as in `unit12` or `V1_unit_3`.
pub fn has_noun(name: &str, nouns: &[&str]) -> bool {
    split_words(name)
        .flat_map(|word| word.split(|character: char| !character.is_alphabetic()))
        .any(|word| is_listed(word, nouns))
}

/// Returns whether `name` suggests a property of cells, as opposed to a gene such as `SDS` or an antibody.
pub fn has_cell_annotation_word(name: &str) -> bool {
    !is_short_symbol(name)
        && !name.contains("TotalSeq")
        && (has_word(name, LABEL_NAMES) || has_word(name, STATISTIC_WORDS))
}

/// Returns whether `name` suggests a label of cells, such as `dose_uM`, and no statistic or property of genes.
pub fn is_design_name(name: &str) -> bool {
    (is_label_name(name) || has_word(name, LABEL_NAMES)) && !is_gene_property_name(name)
}

/// Returns whether `name` is too short to tell a word or an abbreviation from a gene symbol.
pub fn is_short_symbol(name: &str) -> bool {
    name.len() < MAX_AMBIGUOUS_SYMBOL_LENGTH
        || name.len() == MAX_AMBIGUOUS_SYMBOL_LENGTH && !name.contains(char::is_lowercase)
}

/// Returns whether `name` suggests a statistic or a property of genes, as opposed to a cell.
pub fn has_gene_annotation_word(name: &str) -> bool {
    has_word(name, STATISTIC_WORDS) || has_word(name, &["max", "min", "n", "num", "std"]) || is_gene_property_name(name)
}

pub fn is_gene_property_name(name: &str) -> bool {
    has_word(name, GENE_PROPERTY_WORDS)
}

/// Returns whether `name` has the form with which HTSeq, STAR, samtools or featureCounts marks unassigned reads.
pub fn is_read_counter_name(name: &str) -> bool {
    let is_star_name = matches!(name.as_bytes(), [b'N', b'_', b'a'..=b'z', b'a'..=b'z', ..]);
    // R prefixes a name that starts with an underscore.
    is_star_name || name == "*" || ["__", "X__", "Unassigned_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Returns whether `name` suggests an axis of an embedding, as `UMAP_1` and `X_pca2` do.
pub fn is_coordinate_name(name: &str) -> bool {
    has_noun(name, EMBEDDING_NOUNS) || matches!(name, "x" | "y" | "X" | "Y")
}

pub fn has_barcode(name: &str) -> bool {
    name.as_bytes().split(|byte| !b"ACGT".contains(byte)).any(|bases| bases.len() >= MIN_BARCODE_LENGTH)
}

pub fn is_cell_name(name: &str) -> bool {
    has_barcode(name) || has_prefix(name, "cell")
}

pub fn is_gene_id(name: &str) -> bool {
    name.starts_with("ENS") || has_prefix(name, "gene")
}

pub fn is_housekeeping_gene(name: &str) -> bool {
    HOUSEKEEPING_GENE_PREFIXES.iter().any(|prefix| has_prefix(name, prefix))
}

/// Returns whether a column with the header `name` lists cells rather than genes, if the header shows that.
pub fn classify_index_name(name: &str) -> Option<bool> {
    let name = normalize_name(name);
    [CELL_INDEX_NAMES, GENE_INDEX_NAMES].iter().position(|names| names.contains(&name.as_str())).map(|index| index == 0)
}

/// Ignores case.
fn has_prefix(name: &str, prefix: &str) -> bool {
    name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}
