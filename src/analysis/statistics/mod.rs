//! Hypothesis tests.

pub mod fdr;
pub mod moderated_t;
