//! AnnData from version 0.5 on, and MuData. They are read from any store, and AnnData is written as `.h5ad`.

mod annotate;
mod count_matrix;
mod data_frame;
mod elements;
mod feature_annotation;
mod frame_builder;
mod matrix;
mod matrix_source;
mod modalities;
mod object;
mod read;
mod upgrade;
mod write;

pub use annotate::{RunAnnotation, annotate_h5ad, stream_annotated_h5ad};
pub use feature_annotation::FeatureAnnotation;
pub(crate) use read::{FORMAT, read_anndata};
pub use write::{stream_h5ad, write_h5ad};
