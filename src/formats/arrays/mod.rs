//! Converts the named variables of a NumPy or MATLAB file to a dataset.

mod axes;
mod axis_names;
mod axis_values;
mod dataset;
mod list_axes;
mod padding;
mod recording;
mod selection;
mod time_padding;
mod trailing_blanks;
mod trial_counts;
mod trial_list;
mod variable;
mod variable_list;

pub use dataset::build_dataset;
pub use padding::find_table_padding;
pub use time_padding::mask_padding_bins;
pub use variable::{Variable, VariableList, Variables};
