//! The CSV exports of gene programs. Their headers are public: see `docs/links.md`.

use std::iter::once;

use itertools::{Itertools, chain};
use unbraid_api::{
    csv::write_csv,
    programs::{GeneSetFile, ProgramEnrichment, ProgramStatus},
};
use unbraid_core::{Result, limits};

use crate::result::RunResult;

/// Writes a line for each latent and feature, with the features of a latent by descending effect.
pub fn export_programs(result: &RunResult, model_index: usize) -> Result<Vec<u8>> {
    let (fit, data) = (&result.get_model(model_index)?.fit, &result.stage.data);
    limits::PROGRAM_LINE_LIMIT.check_size([fit.latent.ncols(), data.dataset.matrix.column_count()])?;
    let (effects, feature_names) = (result.get_effects(model_index)?, data.feature_names().collect_vec());
    let ([low_effects, high_effects], [_, feature_noun]) = (&effects.end_effects, data.dataset.get_axis_nouns());
    let (total_effects, feature_names) = (&effects.compute_total_effects(), &feature_names);

    let header = ["program", "status", "stability", feature_noun, "effect", "effect_high", "effect_low"];
    let records = (0..fit.latent.ncols()).flat_map(|latent_index| {
        let program_fields = [
            (latent_index + 1).to_string(),
            ProgramStatus::from_summary(&fit.summary, latent_index).as_str().into(),
            fit.summary.stability.get(latent_index).map(f64::to_string).unwrap_or_default(),
        ];
        let effect = total_effects.row(latent_index);
        (0..effect.len()).sorted_by(|&left, &right| effect[right].total_cmp(&effect[left])).map(move |column| {
            let values = [total_effects, high_effects, low_effects].map(|effects| effects[[latent_index, column]]);
            chain!(program_fields.clone(), [feature_names[column].clone()], values.map(|value| value.to_string()))
                .collect_vec()
        })
    });
    Ok(write_csv(once(header.map(String::from).to_vec()).chain(records)))
}

/// Writes a line for each direction of a program and each set of `file` that has one of its top genes.
pub fn export_enrichment(result: &RunResult, model_index: usize, file: &GeneSetFile) -> Result<Vec<u8>> {
    let view = result.test_gene_sets(model_index, file, usize::MAX)?;
    let header = [
        "program",
        "direction",
        "set",
        "overlap",
        "set_size",
        "top_genes",
        "background",
        "fold_enrichment",
        "p_value",
        "fdr",
        "overlap_genes",
    ];
    let records = view.programs.into_iter().flat_map(|ProgramEnrichment { program, top_gene_count, sets, .. }| {
        sets.into_iter().map(move |set| {
            let counts = [set.overlap_genes.len(), set.gene_count, top_gene_count, view.background_gene_count];
            chain!(
                [(program.latent_index + 1).to_string(), program.direction.as_str().into(), set.name],
                counts.map(|count| count.to_string()),
                [set.fold_enrichment.to_string(), format!("{:e}", set.p_value), format!("{:e}", set.fdr)],
                [set.overlap_genes.join(";")],
            )
            .collect_vec()
        })
    });
    Ok(write_csv(once(header.map(String::from).to_vec()).chain(records)))
}
