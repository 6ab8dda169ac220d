//! A subset of the `immune` example, which tests modify and then open as an `.h5ad` file.

use itertools::Itertools;
use serde_json::Value;
use unbraid_data::{Dataset, SourceMetadata, examples::simulate_example};
use unbraid_formats::{File, h5ad::write_h5ad};

use crate::support::run_link;

/// Holds out the stimulated B cells, and predicts them from the control B cells.
pub const HOLD_OUT_COMBINATION: &str = "hold.cell_type=B&hold.condition=stim&from.condition=ctrl";
/// Holds out all cytotoxic T cells, and predicts them from the naive T cells.
pub const HOLD_OUT_LEVEL: &str = "hold.cell_type=Cytotoxic+T&from.cell_type=Naive+T&from.condition=ctrl";

/// Returns the first 500 cells and every fourth gene.
pub fn simulate_immune_subset() -> Dataset {
    let mut dataset = simulate_example("immune").unwrap().unwrap().select_rows(&(0..500).collect_vec());
    let gene_indices = (0..dataset.matrix.column_count()).step_by(4).collect_vec();
    dataset.matrix = dataset.matrix.select_columns(&gene_indices).unwrap();
    dataset.feature_names = gene_indices.iter().map(|&gene| dataset.feature_names[gene].clone()).collect();
    dataset
}

/// Returns whether `row` has every one of `labels`, each in any column.
pub fn has_labels(dataset: &Dataset, row: usize, labels: &[&str]) -> bool {
    labels.iter().all(|&label| dataset.columns.iter().any(|column| column.get_label(row) == Some(label)))
}

pub fn create_files(dataset: &Dataset) -> [File; 1] {
    // Without `source`, the file has the factors that a test has modified.
    let dataset = Dataset { source: SourceMetadata::default(), ..dataset.clone() };
    [File::new("cells.h5ad", write_h5ad(&dataset).unwrap())]
}

pub fn create_immune_files() -> [File; 1] {
    create_files(&simulate_immune_subset())
}

/// Returns the report of `link` on the unmodified subset.
pub fn run_immune_subset(link: &str) -> Value {
    run_link(link, &create_immune_files()).unwrap()
}
