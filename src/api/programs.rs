//! The queries and views of gene programs. A program is a latent, described by its effect on the genes.

use std::sync::Arc;

use itertools::{Itertools, chain, izip};
use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_core::training::FitSummary;

use crate::{csv::write_csv, factor::Factor, scores::is_latent_active};

/// A program with a lower stability is not reproduced by the other restarts.
pub const MIN_STABILITY: f64 = 0.5;
/// The normalized mutual information from which a program counts as a marker of its matched level.
const MIN_MARKER_INFORMATION: f64 = 0.25;
/// The false discovery rate below which a gene set counts as over-represented.
pub const ENRICHMENT_FDR: f64 = 0.05;

/// Removes the Ensembl ID that scater's `uniquifyFeatureNames` appends to a symbol, as in `CD79A_ENSG00000105369`.
pub fn get_gene_symbol(name: &str) -> &str {
    match name.rsplit_once('_') {
        Some((symbol, suffix)) if !symbol.is_empty() && is_ensembl_id(suffix) => symbol,
        _ => name,
    }
}

/// Returns whether the uppercase `name` has the form of `ENSG00000198804` or `ENSMUSG00000064351`.
pub fn is_ensembl_id(name: &str) -> bool {
    name.starts_with("ENS") && name.bytes().filter(u8::is_ascii_digit).count() >= 11
}

/// The change of a latent from its baseline, which is usually its median, to one end of its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Low,
    High,
}

impl Direction {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::High => "high",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramDirection {
    pub latent_index: usize,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProgramStatus {
    /// Active, and either stable or fitted without restarts.
    Active,
    Unstable,
    Inactive,
}

impl ProgramStatus {
    pub fn from_summary(summary: &FitSummary, latent_index: usize) -> Self {
        match summary.stability.get(latent_index) {
            _ if !is_latent_active(&summary.kl, latent_index) => Self::Inactive,
            Some(&stability) if stability < MIN_STABILITY => Self::Unstable,
            _ => Self::Active,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Unstable => "unstable",
            Self::Inactive => "inactive",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetPrograms {
    pub model_index: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramsView {
    /// All latents, by status. Those that are matched to a level come first, in the order of `level_names`.
    pub programs: Vec<ProgramSummary>,
    /// The levels of the selected factors, the matched ones first. A factor with two levels has only its second.
    pub level_names: Vec<String>,
    /// `programs` × `level_names`: the normalized mutual information, negative where the level's mean is below that of
    /// the other rows.
    pub level_information: Array2<f64>,
    /// The names of all label columns. The selected factors come first, by descending level count.
    pub column_names: Vec<String>,
    /// Those of `column_names` that have few enough levels to split the levels of another column.
    pub split_column_names: Vec<String>,
    /// The first selected factor with two levels.
    pub split_column: Option<String>,
    pub replicate_column: Option<String>,
}

impl ProgramsView {
    /// Returns the level that is matched to `programs[program_index]`, unless the program says little about it.
    pub fn get_marked_level(&self, program_index: usize) -> Option<usize> {
        (self.programs[program_index].matched_level)
            .filter(|&level| self.level_information[[program_index, level]].abs() >= MIN_MARKER_INFORMATION)
    }

    /// Writes a line for each program, with its information about each level.
    pub fn to_level_csv(&self) -> Vec<u8> {
        let header =
            chain(["program", "top_genes", "status", "matched_level"].map(String::from), self.level_names.clone());
        let records = izip!(&self.programs, self.level_information.outer_iter()).map(|(program, information)| {
            let program_fields = [
                (program.latent_index + 1).to_string(),
                program.gene_names.join(";"),
                program.status.as_str().into(),
                program.matched_level.map(|level| self.level_names[level].clone()).unwrap_or_default(),
            ];
            chain(program_fields, information.iter().map(|value| format!("{value:.4}"))).collect_vec()
        });
        write_csv(chain([header.collect_vec()], records))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramSummary {
    pub latent_index: usize,
    pub status: ProgramStatus,
    pub stability: Option<f64>,
    /// The directions whose effect is not negligible, the one that names the program first. It is never empty.
    pub directions: Vec<Direction>,
    /// The top genes of the first direction.
    pub gene_names: Vec<String>,
    /// An index into `ProgramsView::level_names`.
    pub matched_level: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetProgramDetails {
    pub model_index: usize,
    pub program: ProgramDirection,
    pub gene_count: usize,
    /// The label column whose levels are compared. With `None`, there are no `levels`.
    pub group_column: Option<String>,
    /// One of `ProgramsView::split_column_names`. Each of its levels has a distribution in each group.
    pub split_column: Option<String>,
    pub replicate_column: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramDetails {
    pub program: ProgramDirection,
    /// The latent's baseline, and its end in the direction of `program`.
    pub activity_range: [f32; 2],
    /// The genes that increase most, with their effects.
    pub genes: Vec<(String, f32)>,
    pub has_more_genes: bool,
    /// A few genes that decrease most, with their effects.
    pub decreasing_genes: Vec<(String, f32)>,
    /// The name and all levels of the group column, without rows.
    pub group_factor: Option<Factor>,
    /// The same for the split column.
    pub split_factor: Option<Factor>,
    pub levels: Vec<LevelProfile>,
    /// What was omitted to bound the size of `levels`.
    pub notes: Vec<String>,
}

/// A program in the fit rows of one level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LevelProfile {
    pub level_index: usize,
    /// One for each level of the split column that has rows, or one in total without that column.
    pub distributions: Vec<ActivityDistribution>,
    /// The measured expression of the first of `ProgramDetails::genes`.
    pub expression: Vec<Expression>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActivityDistribution {
    pub split_level: Option<usize>,
    pub row_count: usize,
    /// The latent's percentiles 5, 25, 50, 75 and 95.
    pub percentiles: [f32; 5],
    pub replicates: Vec<ReplicateMean>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplicateMean {
    pub name: String,
    pub row_count: usize,
    pub mean: f32,
}

/// The statistics of one gene over the rows in which it was measured. Both are 0 without such rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expression {
    pub positive_fraction: f32,
    pub mean: f32,
}

/// The response is `None` if the data has no gene of that name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FindGenePrograms {
    pub model_index: usize,
    pub gene_name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GenePrograms {
    pub gene_name: String,
    /// Whether the model analyzed the gene. Otherwise `effects` are regression slopes of its measured values.
    pub is_analyzed: bool,
    /// The directions of active latents that change the gene most, with their effects, by descending magnitude.
    pub effects: Vec<(ProgramDirection, f32)>,
}

/// A file in the Gene Matrix Transposed format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GeneSetFile {
    pub name: String,
    pub text: String,
}

/// An invalid `file` is part of the response, so that the panel shows its error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetEnrichment {
    pub model_index: usize,
    pub file: Arc<GeneSetFile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EnrichmentView {
    pub file_name: String,
    pub set_count: usize,
    /// The sets that have at least one analyzed gene.
    pub tested_set_count: usize,
    /// The distinct names of the analyzed genes.
    pub background_gene_count: usize,
    /// For each direction of each active latent.
    pub programs: Vec<ProgramEnrichment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramEnrichment {
    pub program: ProgramDirection,
    pub top_gene_count: usize,
    /// The sets with an FDR below [`ENRICHMENT_FDR`], including any that `sets` omits.
    pub significant_set_count: usize,
    /// Sets that have a top gene, by ascending p-value.
    pub sets: Vec<SetEnrichment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetEnrichment {
    pub name: String,
    /// The set's analyzed genes.
    pub gene_count: usize,
    /// The top genes that are in the set, by descending effect.
    pub overlap_genes: Vec<String>,
    /// The size of the overlap divided by its expectation.
    pub fold_enrichment: f64,
    pub p_value: f64,
    pub fdr: f64,
}
