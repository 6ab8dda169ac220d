//! The CSV export of the response table. Its header is public: see `docs/links.md`.

use std::iter::once;

use itertools::{Itertools, chain};
use unbraid_analysis::response::{CellTypeResponse, Estimate};
use unbraid_api::{config::ValueScale, csv::write_csv};
use unbraid_core::{Error, Result};

use crate::stages::response::ResponseStage;

/// Writes a line for each gene and cell type, in the order of the genes' ranks. A statistic that is missing is blank.
pub fn export_response(response: &ResponseStage, gene_names: &[String]) -> Result<Vec<u8>> {
    let (design, table) = response.comparison.as_ref().ok_or(Error::Canceled)?;
    let table = table.as_ref().map_err(Error::clone)?;
    let quantity_names = match table.value_scale {
        ValueScale::Counts => ["log2_fold_change", "reference_cpm", "compared_cpm"],
        _ => ["mean_difference", "reference_mean", "compared_mean"],
    };
    let header = chain!(
        ["gene", "cell_type", "reference", "compared"],
        quantity_names,
        ["standard_error", "p_value", "fdr", "specificity", "rank", "test"],
        ["reference_samples", "compared_samples", "reference_cells", "compared_cells"],
    );
    let build_record = |(gene, cell_type): (usize, &CellTypeResponse)| {
        let estimate = cell_type.estimates[gene];
        let format_values =
            |Estimate { response, means, .. }| [response, means[0], means[1]].map(|value| value.to_string());
        // The standard error of an untested response is omitted, because it treats cells as replicates.
        let test = estimate.filter(|estimate| !estimate.p_value.is_nan());
        let format_test = |test: Estimate| {
            [test.standard_error.to_string(), format!("{:.6e}", test.p_value), format!("{:.6e}", test.fdr)]
        };
        chain!(
            [gene_names[gene].clone(), cell_type.name.clone()],
            design.get_level_names().map(String::from),
            estimate.map(format_values).unwrap_or_default(),
            test.map(format_test).unwrap_or_default(),
            [
                table.specificities[gene].map(|specificity| format!("{specificity:.4}")).unwrap_or_default(),
                table.ranks[gene].map(|rank| rank.to_string()).unwrap_or_default(),
                cell_type.replication.get_name().into(),
            ],
            chain(cell_type.sample_counts, cell_type.cell_counts).map(|count| count.to_string()),
        )
        .collect_vec()
    };
    let genes = (0..gene_names.len()).sorted_by_key(|&gene| table.ranks[gene].unwrap_or(usize::MAX));
    let records = genes.cartesian_product(&table.cell_types).map(build_record);
    Ok(write_csv(once(header.map(String::from).collect_vec()).chain(records)))
}
