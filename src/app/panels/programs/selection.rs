//! The programs of the selected model, and the one that the user selected.

use std::{ptr, sync::Arc};

use itertools::Itertools;
use leptos::prelude::*;
use unbraid_api::programs::{GetPrograms, ProgramDirection, ProgramSummary, ProgramsView, get_gene_symbol};

use crate::state::{QueryResult, QuerySignal, SelectedModel, use_query};

/// Returns the result of `query` if it describes `model`.
pub fn get_result_for<T: Send + Sync + 'static>(
    query: QuerySignal<T>,
    model: &SelectedModel,
) -> Option<Arc<QueryResult<T>>> {
    query.get().filter(|result| ptr::eq(&*result.model, model))
}

/// Formats the number and at most `max_gene_count` top genes of `program`, such as "3 · CD79A, MS4A1, CD74".
pub fn format_program_name(program: &ProgramSummary, max_gene_count: usize) -> String {
    let mut symbols = program.gene_names.iter().take(max_gene_count).map(|name| get_gene_symbol(name));
    let gene_text = if program.gene_names.is_empty() { "no gene rises".into() } else { symbols.join(", ") };
    format!("{} · {gene_text}", program.latent_index + 1)
}

/// Formats `program` as "program 3, high end".
pub fn format_direction_name(program: ProgramDirection) -> String {
    format!("program {}, {} end", program.latent_index + 1, program.direction.as_str())
}

#[derive(Clone, Copy)]
pub struct ProgramSelection {
    pub overview: QuerySignal<ProgramsView>,
    /// The user's choice if it was made in `overview`, and otherwise the first program.
    pub current: Memo<Option<ProgramDirection>>,
    /// The choice, with the overview that it was made in. The latents of two models are unrelated.
    choice: RwSignal<Option<(ProgramDirection, Arc<QueryResult<ProgramsView>>)>>,
}

impl ProgramSelection {
    pub fn new() -> Self {
        let overview = use_query(|model| Some(GetPrograms { model_index: model.index }));
        let choice = RwSignal::new(None);
        let current = Memo::new(move |_| {
            let overview = overview.get()?;
            match choice.get() {
                Some((program, chosen_overview)) if Arc::ptr_eq(&chosen_overview, &overview) => Some(program),
                _ => overview.response.programs.first().map(get_first_direction),
            }
        });
        Self { overview, current, choice }
    }

    pub fn select_direction(self, program: ProgramDirection) {
        self.choice.set(self.overview.get_untracked().map(|overview| (program, overview)));
    }

    /// Selects the direction that names the program of `latent_index`.
    pub fn select_latent(self, latent_index: usize) {
        if let Some(program) = untrack(|| self.find_summary(latent_index)) {
            self.select_direction(get_first_direction(&program));
        }
    }

    pub fn get_latent_index(self) -> Option<usize> {
        self.current.get().map(|program| program.latent_index)
    }

    pub fn find_summary(self, latent_index: usize) -> Option<ProgramSummary> {
        self.overview.get()?.response.programs.iter().find(|program| program.latent_index == latent_index).cloned()
    }
}

fn get_first_direction(program: &ProgramSummary) -> ProgramDirection {
    ProgramDirection { latent_index: program.latent_index, direction: program.directions[0] }
}
