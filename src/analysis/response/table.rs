//! The responses of all genes in all cell types.

use itertools::Itertools;
use unbraid_api::config::ValueScale;
use unbraid_core::{Result, bail, limits};

use super::{
    design::ResponseDesign,
    estimate::{Estimate, estimate_responses},
    pseudobulk::{Measurements, Pseudobulk},
    replication::{MIN_SAMPLE_CELL_COUNT, Replication, assign_samples},
    specificity::{compute_specificity, compute_strength},
};

pub struct CellTypeResponse {
    pub name: String,
    pub replication: Replication,
    /// By level: the number of pseudobulk samples, and of the cells in them.
    pub sample_counts: [usize; 2],
    pub cell_counts: [usize; 2],
    /// By gene. An entry is `None` if the gene's expression is too low.
    pub estimates: Vec<Option<Estimate>>,
}

pub struct ResponseTable {
    pub value_scale: ValueScale,
    pub cell_types: Vec<CellTypeResponse>,
    /// The cell types that have too few cells in a level.
    pub omitted_type_names: Vec<String>,
    /// By gene.
    pub specificities: Vec<Option<f32>>,
    /// By gene: 1 for the strongest reliable response, and `None` without an estimate in any cell type.
    pub ranks: Vec<Option<usize>>,
}

impl ResponseTable {
    pub fn new(measurements: &Measurements, design: &ResponseDesign) -> Result<Self> {
        let (gene_count, replicates) = (measurements.gene_count(), design.replicates.as_ref().map(|(_, units)| units));
        let (mut type_samples, mut omitted_type_names) = (Vec::new(), Vec::new());
        for (name, level_rows) in design.group_rows() {
            match assign_samples(level_rows, replicates) {
                Some((replication, samples)) => type_samples.push((name, replication, samples)),
                None => omitted_type_names.push(name),
            }
        }
        let sample_counts = type_samples.iter().map(|(.., [reference, compared])| reference.len() + compared.len());
        let Some(max_sample_count) = sample_counts.max() else {
            let [reference_name, compared_name] = design.get_level_names();
            let subject = (design.cell_types.as_ref())
                .map_or("The comparison".into(), |column| format!("A level of {}", column.name));
            bail!(
                "There are too few cells to compare. {subject} needs at least {MIN_SAMPLE_CELL_COUNT} fitted cells in \
                 both {reference_name} and {compared_name}. Choose other columns or levels."
            );
        };
        limits::RESPONSE_VALUE_LIMIT.check_size([gene_count, type_samples.len()])?;
        limits::PSEUDOBULK_VALUE_LIMIT.check_size([gene_count, max_sample_count])?;

        let cell_types = (type_samples.into_iter())
            .map(|(name, replication, samples)| CellTypeResponse {
                name,
                replication,
                sample_counts: samples.each_ref().map(Vec::len),
                cell_counts: samples.each_ref().map(|level_samples| level_samples.iter().map(Vec::len).sum()),
                estimates: estimate_responses(&Pseudobulk::new(measurements, &samples), replication),
            })
            .collect_vec();
        let (specificities, strengths): (_, Vec<_>) = (0..gene_count)
            .map(|gene| cell_types.iter().filter_map(|cell_type| cell_type.estimates[gene]).collect_vec())
            .map(|estimates| (compute_specificity(&estimates), compute_strength(&estimates)))
            .unzip();
        let ranked_genes = (strengths.into_iter().enumerate())
            .filter_map(|(gene, strength)| Some((gene, strength?)))
            .sorted_by(|(_, left), (_, right)| right.total_cmp(left));
        let mut ranks = vec![None; gene_count];
        ranked_genes.zip(1..).for_each(|((gene, _), rank)| ranks[gene] = Some(rank));
        Ok(Self { value_scale: measurements.value_scale, cell_types, omitted_type_names, specificities, ranks })
    }

    pub fn has_fdr(&self) -> bool {
        self.cell_types.iter().any(|cell_type| cell_type.replication != Replication::Unreplicated)
    }
}
