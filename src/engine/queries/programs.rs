//! Queries for the gene programs of a model.

use std::cmp::Reverse;

use itertools::{Itertools, chain};
use ndarray::Axis;
use unbraid_analysis::programs::{LevelMatching, LevelProfiler, ProgramEffects, find_top_features};
use unbraid_api::programs::{
    Direction, EnrichmentView, FindGenePrograms, GenePrograms, GetEnrichment, GetProgramDetails, GetPrograms,
    ProgramDetails, ProgramDirection, ProgramStatus, ProgramSummary, ProgramsView,
};
use unbraid_core::{Error, Result};
use unbraid_data::CellLabels;

use super::handler::QueryHandler;
use crate::result::RunResult;

/// The number of genes in the name of a program.
const NAME_GENE_COUNT: usize = 3;
const DECREASING_GENE_COUNT: usize = 5;
const DOT_PLOT_GENE_COUNT: usize = 20;
const MAX_LISTED_GENE_COUNT: usize = 500;
const MAX_GENE_PROGRAM_COUNT: usize = 6;
const MAX_LISTED_SET_COUNT: usize = 15;
const MAX_SPLIT_LEVEL_COUNT: usize = 4;
/// A matched level with less information does not choose the direction that names its program.
const MIN_NAMING_INFORMATION: f64 = 0.05;

impl QueryHandler<GetPrograms> for RunResult {
    fn handle_query(&self, GetPrograms { model_index }: GetPrograms) -> Result<ProgramsView> {
        let (fit, effects) = (&self.get_model(model_index)?.fit, self.get_effects(model_index)?);
        let (data, evaluator) = (&self.stage.data, &self.stage.evaluator);
        let get_status = |latent_index| ProgramStatus::from_summary(&fit.summary, latent_index);
        let candidate_latents =
            (0..fit.latent.ncols()).filter(|&index| get_status(index) == ProgramStatus::Active).collect_vec();
        let scored_latent = evaluator.select_rows(fit.latent.view());
        let matching = LevelMatching::new(scored_latent.view(), &self.list_scored_factors(), &candidate_latents);

        let summarize_program = |latent_index: usize| {
            let matched_level = matching.matched_latents.iter().position(|&index| index == latent_index);
            let information = matched_level.map_or(0.0, |level| matching.information[[latent_index, level]]);
            let directions = order_directions(&effects, latent_index, information);
            let top_features = find_top_features(effects.get_effect(directions[0]), NAME_GENE_COUNT);
            let summary = ProgramSummary {
                latent_index,
                status: get_status(latent_index),
                stability: fit.summary.stability.get(latent_index).copied(),
                directions: directions.iter().map(|program| program.direction).collect(),
                gene_names: top_features.into_iter().map(|column| data.dataset.format_column_name(column)).collect(),
                matched_level,
            };
            (summary, effects.compute_norm(directions[0]))
        };
        let get_rank = |program: &ProgramSummary| (program.status, program.matched_level.unwrap_or(usize::MAX));
        let programs = ((0..fit.latent.ncols()).map(summarize_program))
            .sorted_by(|(left, left_norm), (right, right_norm)| {
                get_rank(left).cmp(&get_rank(right)).then(right_norm.total_cmp(left_norm))
            })
            .map(|(program, _)| program)
            .collect_vec();

        let latent_order = programs.iter().map(|program| program.latent_index).collect_vec();
        let factors = data.selected_factors().iter().sorted_by_key(|factor| Reverse(factor.levels.len()));
        let label_columns = chain!(factors, &data.dataset.columns).unique_by(|column| &column.name).collect_vec();
        let list_column_names = |max_level_count: usize| {
            let columns = label_columns.iter().filter(|column| (2..=max_level_count).contains(&column.levels.len()));
            columns.map(|column| column.name.clone()).collect()
        };
        let binary_factor = data.selected_factors().iter().find(|factor| factor.levels.len() == 2);
        Ok(ProgramsView {
            programs,
            level_information: matching.information.select(Axis(0), &latent_order),
            level_names: matching.level_names,
            column_names: list_column_names(usize::MAX),
            split_column_names: list_column_names(MAX_SPLIT_LEVEL_COUNT),
            split_column: binary_factor.map(|factor| factor.name.clone()),
            replicate_column: find_replicate_column(self),
        })
    }
}

/// Returns the directions of a latent, with the one toward its matched level first. `information` is that level's.
fn order_directions(effects: &ProgramEffects, latent_index: usize, information: f64) -> Vec<ProgramDirection> {
    let mut directions = effects.list_directions(latent_index);
    if information.abs() >= MIN_NAMING_INFORMATION {
        let level_direction = if information < 0.0 { Direction::Low } else { Direction::High };
        directions.sort_by_key(|program| program.direction != level_direction);
    }
    directions
}

/// Returns the column that dPCA's significance test used, or else the one that the design suggests.
fn find_replicate_column(result: &RunResult) -> Option<String> {
    let tested_column = result.dpca.as_ref().map(|dpca| dpca.view.result.replicate_column.clone());
    (tested_column.filter(|name| result.stage.data.dataset.columns.iter().any(|column| column.name == *name)))
        .or_else(|| CellLabels::new(&result.stage.data)?.find_replicate_column().map(String::from))
}

impl QueryHandler<GetProgramDetails> for RunResult {
    fn handle_query(&self, query: GetProgramDetails) -> Result<ProgramDetails> {
        let GetProgramDetails { model_index, program, gene_count, group_column, split_column, replicate_column } =
            query;
        let (latent, effects) = (&self.get_model(model_index)?.fit.latent, self.get_effects(model_index)?);
        if program.latent_index >= latent.ncols() {
            return Err(Error::Canceled);
        }
        let (data, effect) = (&self.stage.data, effects.get_effect(program));
        let features = find_top_features(effect, gene_count.min(MAX_LISTED_GENE_COUNT));
        let increasing_count = effect.iter().filter(|&&value| value > 0.0).count();

        let find_column = |name: String| {
            let mut columns = chain!(data.selected_factors(), &data.dataset.columns);
            columns.find(|column| column.name == name).ok_or(Error::Canceled)
        };
        let groups = group_column.map(find_column).transpose()?;
        let split_factor = split_column.map(find_column).transpose()?;
        if split_factor.is_some_and(|factor| factor.levels.len() > MAX_SPLIT_LEVEL_COUNT) {
            return Err(Error::Canceled);
        }
        let replicates = replicate_column.map(|name| data.dataset.find_sample_column(&name));
        let replicates = replicates.transpose().map_err(|_| Error::Canceled)?;
        let profiler = LevelProfiler {
            data,
            activities: latent.column(program.latent_index),
            direction: program.direction,
            features: &features[..features.len().min(DOT_PLOT_GENE_COUNT)],
            split_factor,
            replicates: replicates.as_ref(),
        };
        let (levels, notes) = groups.map(|groups| profiler.profile_levels(groups)).unwrap_or_default();
        let describe_gene = |column: usize| (data.dataset.format_column_name(column), effect[column]);
        let decreasing_features = find_top_features((-&effect).view(), DECREASING_GENE_COUNT);
        Ok(ProgramDetails {
            program,
            activity_range: effects.get_activity_range(program),
            genes: features.iter().copied().map(describe_gene).collect(),
            decreasing_genes: decreasing_features.into_iter().map(describe_gene).collect(),
            has_more_genes: features.len() < increasing_count.min(MAX_LISTED_GENE_COUNT),
            group_factor: groups.map(|groups| groups.select_rows(&[])),
            split_factor: split_factor.map(|factor| factor.select_rows(&[])),
            levels,
            notes,
        })
    }
}

impl QueryHandler<FindGenePrograms> for RunResult {
    fn handle_query(
        &self,
        FindGenePrograms { model_index, gene_name }: FindGenePrograms,
    ) -> Result<Option<GenePrograms>> {
        let (data, effects) = (&self.stage.data, self.get_effects(model_index)?);
        let latent = &self.get_model(model_index)?.fit.latent;
        let Some((loaded_column, gene_name)) = self.find_loaded_column(&gene_name) else { return Ok(None) };
        let kept_column = data.feature_indices.binary_search(&loaded_column).ok();
        let values = data.get_loaded_column(loaded_column, &data.fit_rows);
        let get_effect = |program| match kept_column {
            Some(column) => effects.get_effect(program)[column],
            None => effects.regress_effect(program, latent, &data.fit_rows, &values),
        };
        let gene_effects = (self.list_program_directions(model_index)?.into_iter())
            .map(|program| (program, get_effect(program)))
            .filter(|&(_, effect)| effect != 0.0)
            .sorted_by(|(_, left), (_, right)| right.abs().total_cmp(&left.abs()))
            .take(MAX_GENE_PROGRAM_COUNT);
        Ok(Some(GenePrograms { gene_name, is_analyzed: kept_column.is_some(), effects: gene_effects.collect() }))
    }
}

impl QueryHandler<GetEnrichment> for RunResult {
    fn handle_query(&self, GetEnrichment { model_index, file }: GetEnrichment) -> Result<Result<EnrichmentView>> {
        self.get_model(model_index)?;
        Ok(self.test_gene_sets(model_index, &file, MAX_LISTED_SET_COUNT))
    }
}
