//! Tests of the file readers and writers.

#[path = "../support/mod.rs"]
mod support;

mod anndata_check;
mod archives;
mod arrays;
mod axis_names;
mod cells;
mod column_edits;
mod container_writers;
mod corruption;
mod count_structure;
mod degenerate;
mod design;
mod digests;
mod dispatch;
mod exports;
mod file_sets;
mod fixtures;
mod fuzz;
mod h5ad_edge_cases;
mod h5ad_export;
mod helpers;
mod import_preview;
mod label_tables;
mod limits;
mod long_tables;
mod mat_writer;
mod matrix_market;
mod matrix_market_lists;
mod missing_values;
mod mutations;
mod nwb;
mod padding;
mod predicted_cells;
mod real_data;
mod samples;
mod shared_cases;
mod signatures;
mod sparse_matrix;
mod trial_lists;
mod unobserved_time;
mod value_scale;
mod wide_tables;
mod workbooks;
mod writers;
