//! Tables with one record in each row: the value of a gene in a cell or of a neuron in a trial, or the time of a spike.

mod axes;
mod cells;
mod column;
mod design;
mod documented;
mod inference;
mod key;
mod measures;
mod partition;
mod read;
mod recording;
mod repeats;
mod spike_roles;
mod spike_table;
mod stray_fields;
mod time_axis;
mod trial_index;

pub use read::read_long_table;
