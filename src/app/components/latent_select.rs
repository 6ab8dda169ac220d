//! Selection of one latent of the selected model.

use leptos::prelude::*;

use super::select::IndexSelect;
use crate::state::{SelectedModel, use_run_state};

/// Returns the display name of the latent at `latent_index`. Names count from 1.
pub fn format_latent_name(latent_index: usize) -> String {
    format!("latent {}", latent_index + 1)
}

pub fn list_latent_names(latent_count: usize) -> Vec<String> {
    (0..latent_count).map(format_latent_name).collect()
}

/// The latent that the user selected, if any.
#[derive(Clone, Copy, Default)]
pub struct LatentSelection(RwSignal<Option<usize>>);

impl LatentSelection {
    /// Returns the selected index if `model` has that latent, and otherwise the model's top-ranked latent.
    pub fn get_index(self, model: &SelectedModel) -> usize {
        self.0.get().filter(|&index| index < model.latent_count()).unwrap_or_else(|| model.rank_latents()[0])
    }
}

#[component]
pub fn LatentSelect(selection: LatentSelection) -> impl IntoView {
    let state = use_run_state();
    view! {
        <IndexSelect
            label="Latent"
            options=move || list_latent_names(state.selected_model.get().map_or(0, |model| model.latent_count()))
            index=move || state.selected_model.get().map_or(0, |model| selection.get_index(&model))
            on_change=move |index| selection.0.set(Some(index))
        />
    }
}
