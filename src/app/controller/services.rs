//! The handles that the parts of the controller share.

use leptos::prelude::*;

use super::link_sync::LinkSync;
use crate::{
    client::EngineClient,
    file_registry::FileRegistry,
    state::{RunState, SavedRuns},
};

#[derive(Clone, Copy)]
pub struct Services {
    pub run_state: RunState,
    pub saved_runs: SavedRuns,
    pub client: EngineClient,
    pub link_sync: LinkSync,
    pub file_registry: StoredValue<FileRegistry, LocalStorage>,
}

impl Services {
    pub fn new(run_state: RunState, saved_runs: SavedRuns, client: EngineClient) -> Self {
        let (link_sync, file_registry) =
            (LinkSync::new(run_state.link), StoredValue::new_local(FileRegistry::default()));
        Self { run_state, saved_runs, client, link_sync, file_registry }
    }
}
