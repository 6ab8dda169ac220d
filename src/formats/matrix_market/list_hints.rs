//! What the name and the first lines of a list suggest about its meaning.

use unbraid_data::Labels;

use crate::{file::File, words::split_words};

const MIN_BARCODE_LENGTH: usize = 8;
/// Prefixes of the gene identifiers of Ensembl, FlyBase and WormBase.
const GENE_ID_PREFIXES: [&str; 3] = ["ENS", "FBgn", "WBGene"];
/// Nearly every list of gene symbols has several that start with these, in any case.
const GENE_FAMILY_PREFIXES: [&str; 6] = ["RPL", "RPS", "SLC", "ACTB", "GAPDH", "MT-"];
/// Words that follow `cell` or `gene` in the name of a list of names.
const NAME_WORDS: [&str; 5] = ["name", "id", "symbol", "list", "index"];

#[derive(Clone, Copy, PartialEq)]
pub enum ListKind {
    Cells,
    Genes,
}

/// How strongly a file's name suggests the list of a matrix, as opposed to a table of labels in any order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameRank {
    Other,
    /// Such as `cell_metadata.csv` or `gene_names.txt`.
    Likely,
    /// Such as `filtered_barcodes.tsv` or `counts.mtx_rows`.
    Conventional,
    /// `barcodes`, `features` or `genes`, after the prefix of the matrix.
    Exact,
}

pub struct ListHints {
    pub kind: Option<ListKind>,
    /// 0 if the file is named after the rows of the matrix, and 1 if it is named after the columns.
    pub axis: Option<usize>,
    pub name_rank: NameRank,
    /// Applies if neither the name nor the content shows the kind.
    default_kind: Option<ListKind>,
}

impl ListHints {
    pub fn from_name(file: &File, matrix_file: &File) -> Self {
        let (name, extension) = (file.base_name(), file.extension());
        let mut words = split_words(&name[count_common_bytes(name, matrix_file.base_name())..]);
        words.retain(|word| !["gz", "tsv", "csv", "txt", "tab", "mtx"].contains(&word.as_str()));
        let subject = words.iter().rev().map(|word| strip_name_suffix(word)).find(|word| !word.is_empty());
        let axis = [&["row"][..], &["col", "column"]].iter().position(|names| names.contains(&subject.unwrap_or("")));
        let is_metadata = |words: &[String]| words == ["cell", "metadata"];
        let name_rank = match words.last().map(String::as_str) {
            Some("barcode" | "feature" | "gene") if words.len() == 1 => NameRank::Exact,
            Some("barcode" | "feature" | "gene") => NameRank::Conventional,
            _ if axis.is_some() => NameRank::Conventional,
            _ if subject.and_then(classify_word).is_some()
                || words.last_chunk::<2>().is_some_and(|end| is_metadata(end)) =>
            {
                NameRank::Likely
            }
            _ => NameRank::Other,
        };
        // The Single Cell Expression Atlas has genes in rows.
        let default_kind =
            axis.filter(|_| extension.starts_with("mtx_")).map(|axis| [ListKind::Genes, ListKind::Cells][axis]);
        Self { kind: words.iter().rev().find_map(|word| classify_word(word)), axis, name_rank, default_kind }
    }

    /// Sets `kind` from the distinct values of the first `columns`, unless the file's name has set it.
    pub fn add_content(&mut self, columns: &[Labels]) {
        self.kind = self.kind.or_else(|| columns.iter().take(3).find_map(classify_names)).or(self.default_kind);
    }

    pub fn is_named_as_list(&self) -> bool {
        self.name_rank > NameRank::Other
    }
}

fn classify_names(column: &Labels) -> Option<ListKind> {
    let count_names = |predicate: fn(&str) -> bool| column.dictionary.iter().filter(|name| predicate(name)).count();
    let is_gene_id = |name: &str| GENE_ID_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let is_family_symbol = |name: &str| {
        GENE_FAMILY_PREFIXES
            .iter()
            .any(|prefix| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
    };
    let row_count = column.codes.len();
    if 2 * count_names(is_barcode) > row_count {
        return Some(ListKind::Cells);
    }
    // A label such as the target of a guide has gene symbols too, but few distinct ones.
    let has_symbols = 2 * column.dictionary.len() > row_count && count_names(is_family_symbol) > 0;
    (has_symbols || 2 * count_names(is_gene_id) > row_count).then_some(ListKind::Genes)
}

/// Returns `gene` for `genename`, and an empty string for `name`.
fn strip_name_suffix(word: &str) -> &str {
    NAME_WORDS.iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word)
}

pub fn classify_word(word: &str) -> Option<ListKind> {
    match strip_name_suffix(word) {
        "barcode" | "cellbarcode" | "cell" | "ob" => Some(ListKind::Cells),
        "gene" | "feature" | "var" => Some(ListKind::Genes),
        _ => None,
    }
}

/// Returns the length of the common prefix of `name` and `other_name`, up to its last separator.
pub fn count_common_bytes(name: &str, other_name: &str) -> usize {
    let common_length = name.bytes().zip(other_name.bytes()).take_while(|(left, right)| left == right).count();
    name.as_bytes()[..common_length].iter().rposition(|byte| b"._- ".contains(byte)).map_or(0, |index| index + 1)
}

pub fn is_barcode(name: &str) -> bool {
    name.as_bytes().split(|byte| !b"ACGT".contains(byte)).any(|bases| bases.len() >= MIN_BARCODE_LENGTH)
}

/// Returns whether `name` is a header of names, or one that R or pandas gives to a column without a name.
pub fn is_header_name(name: &str) -> bool {
    let is_header_word = |word: &String| {
        classify_word(word).is_some() || ["", "x", "v1", "0", "unnamed", "ensembl"].contains(&strip_name_suffix(word))
    };
    let words = split_words(name);
    !words.is_empty() && words.iter().all(is_header_word)
}
