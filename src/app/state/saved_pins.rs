//! The models that are compared side by side.

use std::sync::Arc;

use leptos::prelude::*;

use super::{run::SelectedModel, saved_run_builder::build_entry};
use crate::storage::SavedRunEntry;

#[derive(Clone, Copy, Default)]
pub struct PinState {
    /// The index of each pinned model in its run, and its summary.
    pub models: RwSignal<Vec<(usize, Arc<SavedRunEntry>)>>,
}

impl PinState {
    /// Returns whether the model `model_index` of the run `link` is pinned, or any of its models if that is `None`.
    pub fn is_pinned(self, link: &str, model_index: Option<usize>) -> bool {
        self.models.read().iter().any(|pin| matches_pin(pin, link, model_index))
    }

    pub fn pin_model(self, model: &SelectedModel) {
        self.pin_entry(model.index, build_entry(model));
    }

    pub fn pin_entry(self, model_index: usize, entry: SavedRunEntry) {
        self.models.write().push((model_index, Arc::new(entry)));
    }

    /// Unpins the model `model_index` of the run `link`, or all its models if that is `None`.
    pub fn unpin(self, link: &str, model_index: Option<usize>) {
        self.models.write().retain(|pin| !matches_pin(pin, link, model_index));
    }
}

fn matches_pin((index, entry): &(usize, Arc<SavedRunEntry>), link: &str, model_index: Option<usize>) -> bool {
    entry.link == link && model_index.is_none_or(|model_index| model_index == *index)
}
