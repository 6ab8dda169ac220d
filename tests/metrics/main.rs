//! Tests each metric on latents whose scores are known analytically.

#[path = "../support/mod.rs"]
mod support;

mod assignment;
mod dci;
mod eta;
mod evaluator;
mod fixtures;
mod higgins;
mod matching;
mod mig;
mod nmf;
mod references;
mod smoothed_nmf;
