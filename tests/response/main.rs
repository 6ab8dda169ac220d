//! Tests the table of the response per gene: its calibration on simulated counts, its queries and its export.

#[path = "../support/mod.rs"]
mod support;

mod calibration;
mod queries;
mod real_data;
mod simulation;
mod specificity;
