//! Tests of the interfaces that released links, stored runs and scripts depend on.

#[path = "../support/mod.rs"]
mod support;

mod data_sources;
mod fingerprint_links;
mod link_round_trip;
mod link_strategies;
mod links;
mod methods_text;
mod report_keys;
mod restored_runs;
mod shared_links;
