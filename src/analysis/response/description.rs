//! The notes and the methods text of a response table.

use itertools::Itertools;
use unbraid_api::config::ValueScale;
use unbraid_core::text::{format_count_range, format_list};

use super::{
    design::ResponseDesign,
    pseudobulk::{MIN_DETECTED_CELL_COUNT, PRIOR_COUNT},
    replication::{MIN_REPLICATE_COUNT, MIN_SAMPLE_CELL_COUNT, Replication},
    table::{CellTypeResponse, ResponseTable},
};

impl ResponseTable {
    pub fn get_quantity_name(&self) -> &'static str {
        match self.value_scale {
            ValueScale::Counts => "log2 fold change",
            ValueScale::Logged => "difference of mean log values",
            ValueScale::Scaled => "difference of means",
        }
    }

    fn list_types(&self, replication: Replication) -> Vec<&CellTypeResponse> {
        self.cell_types.iter().filter(|cell_type| cell_type.replication == replication).collect()
    }

    /// States the test of each cell type, and the reason for each missing cell type or FDR.
    pub fn list_notes(&self, design: &ResponseDesign) -> Vec<String> {
        let [reference_name, compared_name] = design.get_level_names();
        let format_scope = |cell_types: &[&CellTypeResponse]| match cell_types.len() == self.cell_types.len() {
            true => String::new(),
            false => format!(" for {}", format_list(cell_types.iter().map(|cell_type| &cell_type.name))),
        };
        let describe_test = |replication: Replication, unit_name: &str| {
            let cell_types = Some(self.list_types(replication)).filter(|cell_types| !cell_types.is_empty())?;
            let (scope, sample_counts) =
                (format_scope(&cell_types), cell_types.iter().flat_map(|cell_type| cell_type.sample_counts));
            Some(match replication {
                Replication::Paired => format!(
                    "The FDR{scope} is from a test paired by {unit_name}, with {}.",
                    format_count_range(sample_counts, "pair")
                ),
                Replication::Unpaired => format!(
                    "The FDR{scope} is from an unpaired test between the levels of {unit_name}, with {} per condition.",
                    format_count_range(sample_counts, "replicate")
                ),
                Replication::Unreplicated => format!(
                    "There is no FDR{scope}: a test needs {MIN_REPLICATE_COUNT} levels of {unit_name} with at least \
                     {MIN_SAMPLE_CELL_COUNT} cells each, in both {reference_name} and {compared_name}."
                ),
            })
        };
        let mut notes = match &design.replicates {
            Some((_, units)) => [Replication::Paired, Replication::Unpaired, Replication::Unreplicated]
                .into_iter()
                .filter_map(|replication| describe_test(replication, &units.name))
                .collect(),
            None => vec![
                "There is no FDR without replicates: the cells of one sample are not independent, so a test between \
                 cells would overstate the evidence. If a column identifies donors or samples, choose it as Replicates."
                    .into(),
            ],
        };
        if !self.omitted_type_names.is_empty() {
            notes.push(format!(
                "Omitted for having fewer than {MIN_SAMPLE_CELL_COUNT} fitted cells in {reference_name} or \
                 {compared_name}: {}.",
                format_list(&self.omitted_type_names)
            ));
        }
        notes
    }

    pub fn describe_method(&self, design: &ResponseDesign) -> String {
        let [reference_name, compared_name] = design.get_level_names();
        let units = design.replicates.as_ref().map(|(_, units)| units).filter(|_| self.has_fdr());
        let columns = [design.cell_types.as_ref(), Some(&design.condition), units];
        let aggregation = match self.value_scale {
            ValueScale::Counts => format!(
                "Counts were summed, increased by {PRIOR_COUNT}, and divided by the library size times a \
                 median-of-ratios factor (Anders and Huber 2010)"
            ),
            _ => "Values were averaged".into(),
        };
        let mut sentences = vec![format!(
            "The response of each gene is the {} of {compared_name} against {reference_name}, from pseudobulk samples \
             of at least {MIN_SAMPLE_CELL_COUNT} cells, grouped by {}. {aggregation}. Genes expected in fewer than \
             {MIN_DETECTED_CELL_COUNT} cells of a median sample were omitted.",
            self.get_quantity_name(),
            columns.into_iter().flatten().map(|column| &column.name).join(" × "),
        )];
        let test_names = [Replication::Paired, Replication::Unpaired]
            .into_iter()
            .filter(|&replication| !self.list_types(replication).is_empty())
            .map(Replication::get_name)
            .join(" or ");
        sentences.push(match self.has_fdr() {
            true => format!(
                "Responses were tested between replicates with {test_names} moderated t-tests (Smyth 2004), with \
                 precision weights and a variance prior that depends on expression, and p-values were adjusted within \
                 each cell type (Benjamini and Hochberg 1995)."
            ),
            false => "No test was performed, for lack of replicates, and standard errors are from the variation \
                      between cells and a small assumed variation between samples."
                .into(),
        });
        if self.cell_types.len() > 1 {
            sentences.push(
                "Specificity is the strongest response, minus the precision-weighted mean response of the other cell \
                 types and two standard errors of that difference, as a fraction of the strongest response."
                    .into(),
            );
        }
        sentences.join(" ")
    }
}
