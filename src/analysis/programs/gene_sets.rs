//! Reads gene sets in the Gene Matrix Transposed format: a line has a name, a description and genes, separated by tabs.

use std::collections::HashMap;

use itertools::Itertools;
use unbraid_api::programs::get_gene_symbol;
use unbraid_core::{Result, bail, limits, text::format_list};

const EXAMPLE_GENE_COUNT: usize = 3;

/// The sets of a file, restricted to the analyzed genes. Names with one symbol, in any case, are one gene.
pub struct GeneSets {
    /// Includes the sets without an analyzed gene, which are not in `names`.
    pub file_set_count: usize,
    pub(super) names: Vec<String>,
    /// By set: the number of its analyzed genes.
    pub(super) gene_counts: Vec<usize>,
    /// By feature: the index of its gene.
    pub(super) genes_by_feature: Vec<usize>,
    /// By gene: the indices of its sets.
    pub(super) sets_by_gene: Vec<Vec<usize>>,
}

fn normalize_name(name: &str) -> String {
    get_gene_symbol(name.trim()).to_lowercase()
}

impl GeneSets {
    /// `feature_names` are the analyzed genes. It is an error if no set has one of them.
    pub fn parse(text: &str, feature_names: &[String]) -> Result<Self> {
        limits::GENE_SET_BYTE_LIMIT.check_size([text.len()])?;
        let mut genes_by_name = HashMap::new();
        let mut intern_name = |name: &String| {
            let next_gene = genes_by_name.len();
            *genes_by_name.entry(normalize_name(name)).or_insert(next_gene)
        };
        let genes_by_feature = feature_names.iter().map(&mut intern_name).collect();
        let sets_by_gene = vec![Vec::new(); genes_by_name.len()];
        let mut sets = Self { file_set_count: 0, names: vec![], gene_counts: vec![], genes_by_feature, sets_by_gene };

        let mut example_genes = Vec::new();
        let text = text.trim_start_matches('\u{feff}');
        // Spreadsheets on macOS end lines with a carriage return alone.
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (line_index, line) in lines.enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            let mut fields = line.split('\t').map(str::trim);
            let Some((set_name, _)) = fields.next_tuple().filter(|(set_name, _)| !set_name.is_empty()) else {
                bail!(
                    "Line {} is not a gene set. Each line of a .gmt file has a name, a description and then the genes, \
                     separated by tabs.",
                    line_index + 1
                );
            };
            let gene_names = fields.filter(|name| !name.is_empty());
            example_genes.extend(gene_names.clone().take(EXAMPLE_GENE_COUNT - example_genes.len()));
            sets.add_set(set_name, gene_names.filter_map(|name| genes_by_name.get(&normalize_name(name)).copied()));
        }
        if example_genes.is_empty() {
            bail!("The file lists no genes. In a .gmt file, they follow each set's name and description, after tabs.");
        }
        if sets.names.is_empty() {
            bail!(
                "No gene of its sets was analyzed. The file has names such as {}, and the data has {}. Use gene sets \
                 of the same species and with the same kind of names.",
                format_list(example_genes),
                format_list(feature_names.iter().take(EXAMPLE_GENE_COUNT))
            );
        }
        Ok(sets)
    }

    pub fn tested_set_count(&self) -> usize {
        self.names.len()
    }

    pub fn background_gene_count(&self) -> usize {
        self.sets_by_gene.len()
    }

    fn add_set(&mut self, name: &str, genes: impl Iterator<Item = usize>) {
        self.file_set_count += 1;
        let genes = genes.sorted_unstable().dedup().collect_vec();
        if !genes.is_empty() {
            genes.iter().for_each(|&gene| self.sets_by_gene[gene].push(self.names.len()));
            self.names.push(name.into());
            self.gene_counts.push(genes.len());
        }
    }
}
