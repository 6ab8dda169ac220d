//! Applies the `exclude-family`, `exclude` and `genes` settings: it excludes genes, then keeps the most variable ones.

use std::collections::HashSet;

use itertools::{Itertools, izip};
use unbraid_api::{
    config::{GeneSelection, ValueScale},
    programs::{get_gene_symbol, is_ensembl_id},
};
use unbraid_core::{
    Error, Result,
    text::{format_count, format_list, format_series, pluralize},
};
use unbraid_math::csr_matrix::CsrMatrix;

use crate::{
    dataset::Dataset,
    gene_families::find_family_predicate,
    variable_genes::{Criterion, select_top_genes},
};

pub(crate) struct SelectedGenes {
    /// The ascending indices of the kept features.
    pub indices: Vec<usize>,
    /// The sentences of the methods paragraph.
    pub description: Vec<String>,
}

/// Selects among the features of `dataset`, whose normalized values are `matrix`. It keeps all neurons and pixels.
pub(crate) fn select_genes(
    dataset: &Dataset,
    matrix: &CsrMatrix,
    fit_rows: &[usize],
    value_scale: Option<ValueScale>,
    config: &GeneSelection,
    notes: &mut Vec<String>,
) -> Result<SelectedGenes> {
    let feature_count = dataset.feature_names.len();
    let mut genes = SelectedGenes { indices: (0..feature_count).collect(), description: vec![] };
    let has_exclusions = !config.excluded_families.is_empty() || !config.excluded_names.is_empty();
    let is_count_limited = |gene_count: usize| (1..gene_count).contains(&config.variable_gene_count);
    if dataset.recording.is_some() || dataset.image_shape.is_some() {
        if has_exclusions || is_count_limited(feature_count) {
            let [_, feature_noun] = dataset.get_axis_nouns();
            notes
                .push(format!("Gene selection (genes, exclude) applies only to cells, and removes no {feature_noun}."));
        }
        return Ok(genes);
    }

    if has_exclusions {
        genes = exclude_genes(&dataset.feature_names, config, notes)?;
    }
    if is_count_limited(genes.indices.len()) {
        let criterion = Criterion::select(matrix, fit_rows, value_scale != Some(ValueScale::Scaled));
        let (criterion_name, criterion_definition) = match criterion {
            Criterion::Dispersion => {
                ("dispersion", "dispersion, standardized within bins of mean expression (Satija et al. 2015)")
            }
            Criterion::Variance => ("variance", "variance"),
        };
        let (kept_text, candidates_text) =
            (format_count(config.variable_gene_count), pluralize(genes.indices.len(), "gene"));
        notes.push(format!("Kept the {kept_text} most variable of {candidates_text}, by {criterion_name}."));
        genes.description.push(format!(
            "Of {candidates_text}, the analysis kept the {kept_text} that had, over the fitted cells, the highest \
             {criterion_definition}."
        ));
        genes.indices = select_top_genes(matrix, fit_rows, &genes.indices, config.variable_gene_count, criterion);
    }
    Ok(genes)
}

/// Returns the genes that are neither in an excluded family nor listed. Names are compared without regard to case.
fn exclude_genes(names: &[String], config: &GeneSelection, notes: &mut Vec<String>) -> Result<SelectedGenes> {
    let symbols = names.iter().map(|name| name.to_uppercase()).collect_vec();
    let (mut is_excluded, mut exclusion_texts) = (vec![false; names.len()], Vec::new());
    // Returns whether any gene matches, even one that is already excluded.
    let mut exclude_matches = |adjective: &str, is_match: &dyn Fn(&str) -> bool| {
        let matches = symbols.iter().positions(|symbol| is_match(symbol)).collect_vec();
        let new_matches = matches.iter().copied().filter(|&gene| !is_excluded[gene]).collect_vec();
        new_matches.iter().for_each(|&gene| is_excluded[gene] = true);
        if !new_matches.is_empty() {
            let count_text = pluralize(new_matches.len(), &format!("{adjective} gene"));
            let names_text = format_list(new_matches.iter().map(|&gene| &names[gene]));
            exclusion_texts.push(format!("{count_text} ({names_text})"));
        }
        !matches.is_empty()
    };

    let has_ensembl_ids = 2 * symbols.iter().filter(|symbol| is_ensembl_id(symbol)).count() > symbols.len();
    let hint_text = if has_ensembl_ids {
        " The genes are named by Ensembl IDs: if the file has symbols, choose them under Feature names (names)."
    } else {
        ""
    };
    for family in config.excluded_families.iter().unique() {
        let is_member = find_family_predicate(family)?;
        if !exclude_matches(family, &|symbol| is_member(get_gene_symbol(symbol))) {
            notes.push(format!("No gene has a {family} symbol, so that family excludes nothing.{hint_text}"));
        }
    }

    let known_symbols: HashSet<_> =
        symbols.iter().flat_map(|symbol| [symbol.as_str(), get_gene_symbol(symbol)]).collect();
    let is_known = |name: &str| known_symbols.contains(name.to_uppercase().as_str());
    // A name may contain a space, so only an unknown one is read as a list of names.
    let listed_names = (config.excluded_names.iter())
        .flat_map(|name| if is_known(name) { vec![name.as_str()] } else { name.split_whitespace().collect() })
        .unique()
        .collect_vec();
    let listed_symbols: HashSet<_> = listed_names.iter().map(|name| name.to_uppercase()).collect();
    exclude_matches("listed", &|symbol| {
        listed_symbols.contains(symbol) || listed_symbols.contains(get_gene_symbol(symbol))
    });
    let unknown_names = listed_names.into_iter().filter(|name| !is_known(name)).collect_vec();
    if !unknown_names.is_empty() {
        notes.push(format!(
            "The data lacks {} of the genes to exclude: {}.{hint_text}",
            format_count(unknown_names.len()),
            format_list(unknown_names)
        ));
    }

    let indices =
        izip!(0.., is_excluded).filter_map(|(gene, is_excluded)| (!is_excluded).then_some(gene)).collect_vec();
    if indices.is_empty() {
        let link_key = if config.excluded_names.is_empty() { "exclude-family" } else { "exclude" };
        return Err(Error::link(
            link_key,
            format!("leaves none of the {}. Exclude fewer", pluralize(names.len(), "gene")),
        ));
    }
    let exclusions_text = Some(format_series(exclusion_texts)).filter(|text| !text.is_empty());
    notes.extend(exclusions_text.iter().map(|text| format!("Excluded after normalization: {text}.")));
    let description = exclusions_text.iter().map(|text| format!("The analysis then excluded {text}.")).collect();
    Ok(SelectedGenes { indices, description })
}
