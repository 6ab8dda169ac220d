//! The messages of the genes × cell types table of the response to a condition.

use serde::{Deserialize, Serialize};

/// The table marks the responses whose FDR is below this.
pub const FDR_THRESHOLD: f64 = 0.05;

/// The names of the label columns and levels to compare. An empty name selects no column. `None`, or a name that the
/// data does not have, selects the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResponseSelection {
    pub condition: Option<String>,
    /// The reference level of `condition`, and the level that is compared with it.
    pub levels: [Option<String>; 2],
    pub cell_type: Option<String>,
    pub replicate: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum SortKey {
    /// Strong and reliable responses have the lowest ranks.
    #[default]
    Rank,
    Gene,
    Specificity,
    /// The string is the name of a cell type, here and in `Fdr`. An unknown name sorts by `Rank`.
    Response(String),
    Fdr(String),
}

/// Genes without a value of `key` are last in both directions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SortOrder {
    pub key: SortKey,
    pub is_descending: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetResponse {
    pub selection: ResponseSelection,
    pub order: SortOrder,
    /// Parts of gene names, separated by commas or spaces. A gene matches if its name contains any, ignoring case.
    pub search_text: String,
    /// An index past the end selects the last page.
    pub page_index: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResponseView {
    /// The selection in effect, with every default resolved.
    pub selection: ResponseSelection,
    /// The label columns that can be selected.
    pub column_names: Vec<String>,
    /// The levels of the selected condition.
    pub level_names: Vec<String>,
    /// States the test that was used, and the reason for anything that is missing.
    pub notes: Vec<String>,
    /// `None` if the selection gives no table.
    pub page: Option<ResponsePage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResponsePage {
    /// The quantity in the cells, such as `log2 fold change`.
    pub quantity_name: String,
    /// The absolute response at which the color saturates.
    pub color_limit: f32,
    pub has_fdr: bool,
    pub methods_text: String,
    pub cell_type_names: Vec<String>,
    /// The order in effect.
    pub order: SortOrder,
    pub page_index: usize,
    pub page_count: usize,
    /// The number of genes that match the search.
    pub match_count: usize,
    pub rows: Vec<ResponseRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResponseRow {
    pub gene_name: String,
    /// Starts at 1. It is `None` for a gene without a response in any cell type.
    pub rank: Option<usize>,
    pub specificity: Option<f32>,
    /// By cell type: the response and its FDR, or `None` if the gene's expression is too low.
    pub responses: Vec<Option<(f32, Option<f64>)>>,
}
