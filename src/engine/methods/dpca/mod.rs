//! Demixed PCA and its probabilistic model.

mod description;
mod fit;
mod jobs;
mod lambda_search;
mod significance_test;
mod variance_note;
mod workload;
