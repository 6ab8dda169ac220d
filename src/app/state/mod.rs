//! The reactive state that panels and controls read from the Leptos context. Only the controller starts runs.

mod active_run;
mod application;
mod download_name;
mod queries;
mod run;
mod run_state;
mod saved_pins;
mod saved_run_builder;
mod saved_runs;
mod ui_state;

pub use self::{
    active_run::{ImportState, Progress, RunStatus, TrainingSnapshot},
    application::{Application, ApplicationStatus},
    queries::{QueryResult, QuerySignal, get_visibility, use_query},
    run::{DpcaState, Run, SelectedModel},
    run_state::{RunState, use_run_state},
    saved_runs::{SavedRuns, use_saved_runs},
    ui_state::{Tooltip, UiState, use_ui_state},
};
