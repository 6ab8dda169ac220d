//! Starts and controls runs, and keeps the state and the URL consistent with them.

mod added_files;
mod apply;
mod file_resolver;
mod gene_sets;
mod import_commands;
mod link_sync;
mod progress;
mod run_controller;
mod run_events;
mod services;
mod training_monitor;
mod view_keys;

pub use self::{
    file_resolver::RunOptions,
    gene_sets::open_gene_sets,
    run_controller::{RunController, use_controller},
    run_events::RunOutput,
    view_keys::{is_benchmark_link, list_view_key_warnings},
};
