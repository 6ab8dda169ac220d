//! The autoencoders and their predictions, from a link to the report.

#[path = "../support/mod.rs"]
mod support;

mod additive;
mod apply;
mod archive;
mod benchmark;
mod covariates;
mod cross_validation;
mod device_selection;
mod dhsic;
mod embedding;
mod evaluation;
mod examples;
mod fixtures;
mod gene_selection;
mod latent_credit;
mod leakage;
mod planted;
mod predicted_distribution;
mod prediction;
mod programs;
mod real_data;
mod recommended;
mod report;
mod sweeps;
mod timing_host;
mod training;
mod velocity;
mod verdict;
