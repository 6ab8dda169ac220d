//! Datasets, their preprocessing, and the simulated examples.

mod column;
mod count_structure;
mod dataset;
mod default_factors;
mod description;
mod digest;
pub mod examples;
mod finalize;
mod low_rank;
mod missing_values;
mod preprocess;
mod preprocess_recording;
mod rare_conditions;
mod recording;
mod shared_noise;
mod source_metadata;
mod trial_array;
mod unobserved;
mod value_scale;

pub use column::{Column, Labels};
pub use dataset::{BINNED_SAMPLE_SUFFIX, Dataset};
pub use finalize::MIN_ROW_COUNT;
pub use preprocess::PreprocessedData;
pub use rare_conditions::RareConditions;
pub use recording::{Coverage, Recording};
pub use shared_noise::has_shared_noise;
pub use source_metadata::{SPLIT_COLUMN_NAME, SourceMetadata, select_column_rows};
pub use value_scale::are_counts;
