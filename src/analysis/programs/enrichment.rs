//! The over-representation of gene sets among the top genes of a program.

use itertools::{Itertools, chain, izip};
use unbraid_api::programs::{ENRICHMENT_FDR, ProgramDirection, ProgramEnrichment, SetEnrichment};

use super::{
    effects::{ProgramEffects, find_top_features},
    gene_sets::GeneSets,
};
use crate::statistics::fdr::adjust_p_values;

/// A program's top genes are a tenth of the analyzed genes, within these bounds.
const MIN_TOP_GENE_COUNT: usize = 5;
const MAX_TOP_GENE_COUNT: usize = 50;

/// The one-sided test of the overlap of two subsets of a population.
pub struct HypergeometricTest {
    /// From 0 to the size of the population.
    log_factorials: Vec<f64>,
}

impl HypergeometricTest {
    pub fn new(population_size: usize) -> Self {
        let log_factorials = (1..=population_size).scan(0.0, |sum, factor| {
            *sum += (factor as f64).ln();
            Some(*sum)
        });
        Self { log_factorials: chain([0.0], log_factorials).collect() }
    }

    /// Returns the probability that a random sample of `sample_size` has at least `overlap_size` members of a set of
    /// `set_size`. Neither size may exceed that of the population.
    pub fn compute_p_value(&self, overlap_size: usize, set_size: usize, sample_size: usize) -> f64 {
        let population_size = self.log_factorials.len() - 1;
        if overlap_size <= (set_size + sample_size).saturating_sub(population_size) {
            return 1.0;
        }
        let compute_probability = |count: usize| {
            let log_count = self.compute_log_binomial(set_size, count)
                + self.compute_log_binomial(population_size - set_size, sample_size - count);
            (log_count - self.compute_log_binomial(population_size, sample_size)).exp()
        };
        (overlap_size..=set_size.min(sample_size)).map(compute_probability).sum::<f64>().min(1.0)
    }

    fn compute_log_binomial(&self, total_count: usize, chosen_count: usize) -> f64 {
        self.log_factorials[total_count]
            - self.log_factorials[chosen_count]
            - self.log_factorials[total_count - chosen_count]
    }
}

impl GeneSets {
    /// Tests every set against the top genes of `program`, and returns at most `max_set_count` of those that overlap
    /// them. The FDR is over all tested sets, for this program alone. `feature_names` are those of [`Self::parse`].
    pub fn test_program(
        &self,
        effects: &ProgramEffects,
        program: ProgramDirection,
        feature_names: &[String],
        max_set_count: usize,
    ) -> ProgramEnrichment {
        let background_count = self.background_gene_count();
        let max_gene_count = (background_count / 10).clamp(MIN_TOP_GENE_COUNT, MAX_TOP_GENE_COUNT);
        let top_features = (find_top_features(effects.get_effect(program), max_gene_count).into_iter())
            .unique_by(|&feature| self.genes_by_feature[feature])
            .collect_vec();
        let mut overlaps = vec![Vec::new(); self.names.len()];
        for &feature in &top_features {
            self.sets_by_gene[self.genes_by_feature[feature]].iter().for_each(|&set| overlaps[set].push(feature));
        }

        let (test, top_gene_count) = (HypergeometricTest::new(background_count), top_features.len());
        let p_values = izip!(&overlaps, &self.gene_counts)
            .map(|(overlap, &gene_count)| test.compute_p_value(overlap.len(), gene_count, top_gene_count))
            .collect_vec();
        let fdrs = adjust_p_values(&p_values);
        let describe_set = |set: usize| SetEnrichment {
            name: self.names[set].clone(),
            gene_count: self.gene_counts[set],
            overlap_genes: overlaps[set].iter().map(|&feature| feature_names[feature].clone()).collect(),
            fold_enrichment: (overlaps[set].len() * background_count) as f64
                / (self.gene_counts[set] * top_gene_count) as f64,
            p_value: p_values[set],
            fdr: fdrs[set],
        };
        let sorted_sets = (overlaps.iter().positions(|overlap| !overlap.is_empty()))
            .sorted_by(|&left, &right| p_values[left].total_cmp(&p_values[right]));
        ProgramEnrichment {
            program,
            top_gene_count,
            significant_set_count: fdrs.iter().filter(|&&fdr| fdr < ENRICHMENT_FDR).count(),
            sets: sorted_sets.take(max_set_count).map(describe_set).collect(),
        }
    }
}
