//! The gene programs of a finished run, which its queries, its exports and its report share.

use std::rc::Rc;

use itertools::Itertools;
use unbraid_analysis::programs::{GeneSets, ProgramEffects};
use unbraid_api::{
    programs::{EnrichmentView, GeneSetFile, ProgramDirection},
    report::is_latent_active,
};
use unbraid_core::Result;

use crate::{methods::estimator::ModelFit, result::RunResult};

impl ModelFit {
    pub fn list_active_latents(&self) -> Vec<usize> {
        (0..self.latent.ncols()).filter(|&latent_index| is_latent_active(&self.summary.kl, latent_index)).collect()
    }
}

impl RunResult {
    pub(crate) fn get_effects(&self, model_index: usize) -> Result<Rc<ProgramEffects>> {
        let (fit, mut entry) = (&self.get_model(model_index)?.fit, self.effect_cache.borrow_mut());
        entry.take_if(|(cached_index, _)| *cached_index != model_index);
        let (_, effects) = entry.get_or_insert_with(|| {
            (model_index, Rc::new(ProgramEffects::new(&*fit.model, &fit.latent, &self.stage.data.fit_rows)))
        });
        Ok(effects.clone())
    }

    /// Returns the directions of the active latents whose effect is not negligible.
    pub(crate) fn list_program_directions(&self, model_index: usize) -> Result<Vec<ProgramDirection>> {
        let (fit, effects) = (&self.get_model(model_index)?.fit, self.get_effects(model_index)?);
        Ok(fit.list_active_latents().into_iter().flat_map(|index| effects.list_directions(index)).collect())
    }

    /// Tests the sets of `file` in every program, and keeps the best `max_set_count` of each.
    pub(crate) fn test_gene_sets(
        &self,
        model_index: usize,
        file: &GeneSetFile,
        max_set_count: usize,
    ) -> Result<EnrichmentView> {
        let (effects, feature_names) = (self.get_effects(model_index)?, self.stage.data.feature_names().collect_vec());
        let sets = GeneSets::parse(&file.text, &feature_names).map_err(|error| error.with_file_name(&file.name))?;
        let test_program = |program| sets.test_program(&effects, program, &feature_names, max_set_count);
        Ok(EnrichmentView {
            file_name: file.name.clone(),
            set_count: sets.file_set_count,
            tested_set_count: sets.tested_set_count(),
            background_gene_count: sets.background_gene_count(),
            programs: self.list_program_directions(model_index)?.into_iter().map(test_program).collect(),
        })
    }
}
