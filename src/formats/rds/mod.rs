//! R's `.rds` and `.RData` files with a matrix, a SummarizedExperiment or a Seurat object.
//!
//! The first pass parses the file into a tree in which a large vector may be only an offset. If the selected matrix has
//! such vectors, a second pass decompresses the file up to their end.

mod altrep;
mod atomic;
mod bytecode;
mod entries;
mod experiment;
mod flags;
mod frame;
mod layers;
mod matrix;
mod numbers;
mod orientation;
mod parser;
mod read;
mod reader;
mod seurat;
mod stream;
mod tables;
mod tree;
mod variables;

pub use read::FORMAT;
pub use tables::convert_data_frames;
