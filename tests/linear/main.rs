//! Tests of PCA, demixed PCA and their generative models, mostly through links and reports.

#[path = "../support/mod.rs"]
mod support;

mod assertions;
mod calibration;
mod cells;
mod cohort;
mod definition;
mod diagnostics;
mod generative;
mod groups;
mod imputation;
mod invariance;
mod lambda;
mod linalg;
mod pca;
mod rare_conditions;
mod reference;
mod replicates;
mod report;
mod shared_noise;
mod significance;
mod simulation;
mod variance_gap;
mod workers;
