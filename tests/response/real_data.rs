//! The table on the interferon-β data of Kang et al. 2018.

use itertools::Itertools;
use unbraid_api::response::ResponseSelection;
use unbraid_engine::RunResult;

use crate::{
    queries::{export_records, get_view},
    support::{get_data_path, open_file, run_engine},
};

fn run_file(name: &str) -> RunResult {
    run_engine("method=pca", &[open_file(get_data_path(&format!("data/cells/{name}.h5ad")))]).unwrap()
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn interferon_genes_rank_first_without_an_fdr() {
    let view = get_view(&run_file("kang"), ResponseSelection::default());
    let page = view.page.unwrap();
    let gene_names = page.rows.iter().map(|row| row.gene_name.as_str()).collect_vec();
    assert!(["ISG15", "IFIT1", "CXCL10"].iter().all(|name| gene_names.contains(name)), "{gene_names:?}");
    assert_eq!((page.match_count, page.cell_type_names.len(), page.has_fdr), (14_053, 12, false));
    assert!(view.notes[0].contains("no FDR without replicates"));
}

/// The expected values are from an implementation in NumPy and SciPy.
#[test]
#[ignore = "requires UNBRAID_DATA"]
fn unpaired_statistics_match_the_reference() {
    let records = export_records(&run_file("kang-small"), ResponseSelection::default());
    for (gene, cell_type, expected_values) in [
        ("ISG15", "B cells", [6.2495, 0.37819, 9.5394e-13, 1.0131e-9]),
        ("ACTB", "CD14+ Monocytes", [-0.80839, 0.21119, 0.015043, 0.044784]),
        ("ACTB", "CD8 T cells", [0.16737, 0.18135, 0.38141, 0.76439]),
    ] {
        let record = records.iter().find(|record| record["gene"] == gene && record["cell_type"] == cell_type).unwrap();
        assert_eq!(record["test"], "unpaired");
        for (key, expected) in ["log2_fold_change", "standard_error", "p_value", "fdr"].into_iter().zip(expected_values)
        {
            let actual: f64 = record[key].parse().unwrap();
            assert!((actual / expected - 1.0).abs() < 1e-3, "{key} of {gene}: {actual}, expected {expected}");
        }
    }
}
