//! Finds the genes that all samples have.

use itertools::{Itertools, izip};
use unbraid_core::{
    Result, bail,
    text::{format_count, format_list, pluralize},
};

use super::sample::Sample;
use crate::{
    dataset::Dataset,
    feature_match::{FeatureMatch, list_name_sources},
};

/// Returns the first of `datasets` that has both symbols and identifiers, since it relates samples that have either.
pub fn select_reference(datasets: &[Dataset]) -> usize {
    let has_aliases =
        |dataset: &Dataset| list_name_sources(dataset).iter().any(|(_, names)| *names != dataset.feature_names);
    datasets.iter().position(has_aliases).unwrap_or(0)
}

/// Returns, for each of `datasets`, the columns of the shared genes in the order of `reference`, and notes on them.
pub fn select_shared_genes(
    reference: &Dataset,
    datasets: &[Dataset],
    samples: &[Sample],
) -> Result<(Vec<Vec<usize>>, Vec<String>)> {
    let reference_name = format!("\"{}\"", reference.title);
    let reference_genes = (0..reference.feature_names.len()).collect_vec();
    let mut shared_genes = reference_genes.clone();
    let (mut matches, mut notes) = (Vec::new(), Vec::new());
    for (dataset, sample) in izip!(datasets, samples) {
        if dataset.feature_names == reference.feature_names {
            matches.push(reference_genes.iter().copied().map(Some).collect());
            continue;
        }
        let gene_match = FeatureMatch::find_best(reference, &reference_genes, dataset, &reference_name);
        let gene_match = gene_match.map_err(|error| error.with_file_name(&dataset.title))?;
        shared_genes.retain(|&gene| gene_match.columns[gene].is_some());
        if shared_genes.is_empty() {
            bail!(
                "The samples have no gene in common: \"{}\" has {}, and \"{}\" has {}. Check that all are of one \
                 species, and use the same kind of names.",
                reference.title,
                format_list(&reference.feature_names),
                dataset.title,
                format_list(&dataset.feature_names)
            );
        }
        notes.extend(gene_match.note.map(|note| format!("{}: {note}", sample.name)));
        matches.push(gene_match.columns);
    }

    let select_columns =
        |columns: &Vec<Option<usize>>| shared_genes.iter().filter_map(|&gene| columns[gene]).collect_vec();
    let gene_columns = matches.iter().map(select_columns).collect_vec();
    let omitted_names = izip!(datasets, &gene_columns).flat_map(|(dataset, columns)| {
        let mut is_shared = vec![false; dataset.feature_names.len()];
        columns.iter().for_each(|&column| is_shared[column] = true);
        izip!(&dataset.feature_names, is_shared).filter(|(_, is_shared)| !is_shared).map(|(name, _)| name)
    });
    let omitted_names = omitted_names.unique().collect_vec();
    let omission_text = match omitted_names.len() {
        0 => "No gene was left out.".into(),
        count => format!(
            "Left out for not being in every sample: {}, {}.",
            pluralize(count, "gene"),
            format_list(omitted_names)
        ),
    };
    let [sample_count, gene_count] = [samples.len(), shared_genes.len()].map(format_count);
    notes.insert(0, format!("{sample_count} samples were concatenated on {gene_count} shared genes. {omission_text}"));
    Ok((gene_columns, notes))
}
