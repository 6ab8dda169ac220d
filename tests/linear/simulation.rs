//! Simulated recordings and cell tables, serialized as input files.

use itertools::Itertools;
use ndarray::{Array2, ArrayD, ArrayView1, Axis, IxDyn};
use serde_json::Value;
use unbraid_core::Result;
use unbraid_formats::File;
use unbraid_math::rng::{Rng, RngStream};

use crate::support::{get_field, run_link};

/// Returns standard normal values. Each is an f32, so a round trip through a file preserves it exactly.
pub fn sample_normal_array(shape: &[usize], seed: u32) -> ArrayD<f64> {
    let mut rng = Rng::new(RngStream::Simulation, seed, shape.iter().product());
    ArrayD::from_shape_simple_fn(IxDyn(shape), || rng.sample_normal().into())
}

pub fn sample_normal_matrix(row_count: usize, column_count: usize, seed: u32) -> Array2<f64> {
    sample_normal_array(&[row_count, column_count], seed).into_dimensionality().unwrap()
}

/// An array of firing rates with named axes.
#[derive(Clone)]
pub struct Recording {
    pub values: ArrayD<f64>,
    pub axis_names: Vec<&'static str>,
}

impl Recording {
    /// Returns standard normal noise. `axes` holds the name and the length of each axis.
    pub fn simulate_noise(axes: &[(&'static str, usize)], seed: u32) -> Self {
        let (axis_names, shape): (_, Vec<_>) = axes.iter().copied().unzip();
        Self { values: sample_normal_array(&shape, seed), axis_names }
    }

    /// Returns noise plus effects of time, stimulus, decision and their interaction, each along a random direction.
    ///
    /// The axes are neuron, stimulus (3 levels), decision (2 levels), time (8 bins) and trial.
    pub fn simulate_task(neuron_count: usize, trial_count: usize, seed: u32) -> Self {
        let axes = [("neuron", neuron_count), ("stimulus", 3), ("decision", 2), ("time", 8), ("trial", trial_count)];
        Self::simulate_noise(&axes, seed)
            .with_signal(&["time"], 1.5, seed + 1)
            .with_signal(&["stimulus", "time"], 1.2, seed + 2)
            .with_signal(&["decision", "time"], 0.9, seed + 3)
            .with_signal(&["stimulus", "decision", "time"], 0.5, seed + 4)
    }

    /// Adds a random signal that varies along `signal_axes`, with a random weight for each neuron.
    pub fn with_signal(mut self, signal_axes: &[&str], amplitude: f64, seed: u32) -> Self {
        let sample_along_axes = |varying_axes: &[&str], seed| {
            let shape = (self.axis_names.iter().zip_eq(self.values.shape()))
                .map(|(name, &length)| if varying_axes.contains(name) { length } else { 1 });
            sample_normal_array(&shape.collect_vec(), seed)
        };
        let signal = sample_along_axes(&["neuron"], seed) * sample_along_axes(signal_axes, seed + 1_000) * amplitude;
        self.values = (&self.values + &signal).mapv(|value| f64::from(value as f32));
        self
    }

    /// Writes NaN at every index for which `is_missing` returns true.
    pub fn with_missing_values(mut self, is_missing: impl Fn(&IxDyn) -> bool) -> Self {
        self.values.indexed_iter_mut().filter(|(index, _)| is_missing(index)).for_each(|(_, value)| *value = f64::NAN);
        self
    }

    pub fn scale_values(&self, scale: f64) -> Self {
        Self { values: &self.values * scale, axis_names: self.axis_names.clone() }
    }

    fn find_axis(&self, axis_name: &str) -> Axis {
        Axis(self.axis_names.iter().position(|name| *name == axis_name).unwrap())
    }

    pub fn select_indices(&self, axis_name: &str, indices: &[usize]) -> Self {
        Self { values: self.values.select(self.find_axis(axis_name), indices), axis_names: self.axis_names.clone() }
    }

    pub fn permute_axes(&self, axis_names: &[&'static str]) -> Self {
        let axis_order = axis_names.iter().map(|name| self.find_axis(name).index()).collect_vec();
        Self { values: self.values.clone().permuted_axes(axis_order), axis_names: axis_names.to_vec() }
    }

    /// Returns the mean over the trial axis, ignoring NaN.
    pub fn average_trials(&self) -> Self {
        let compute_mean = |trial_values: ArrayView1<f64>| {
            let valid_values = trial_values.iter().copied().filter(|value| !value.is_nan()).collect_vec();
            valid_values.iter().sum::<f64>() / valid_values.len() as f64
        };
        let axis_names = self.axis_names.iter().copied().filter(|name| *name != "trial").collect();
        Self { values: self.values.map_axis(self.find_axis("trial"), compute_mean), axis_names }
    }

    /// Serializes the values as `rates.npy`.
    pub fn to_file(&self) -> File {
        let shape_text = self.values.shape().iter().join(", ");
        let header =
            format!("{:117}\n", format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape_text},)}}"));
        let mut bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
        bytes.extend(self.values.iter().flat_map(|value| value.to_le_bytes()));
        File::new("rates.npy", bytes)
    }

    /// Returns a link with `settings` and the axis names. The method is dPCA unless `settings` has one.
    pub fn build_link(&self, settings: &str) -> String {
        let method_setting = if settings.contains("method=") { "" } else { "method=dpca&" };
        format!("{method_setting}{settings}&axis={}", self.axis_names.join("&axis="))
    }

    /// Returns the link with `settings`, and the file.
    pub fn to_input(&self, settings: &str) -> (String, File) {
        (self.build_link(settings), self.to_file())
    }

    /// Returns the report of a run with `settings`.
    pub fn run_analysis(&self, settings: &str) -> Result<Value> {
        run_link(&self.build_link(settings), &[self.to_file()])
    }

    /// Returns the `dpca` entry of the report of a run with `settings`.
    #[track_caller]
    pub fn fit_dpca(&self, settings: &str) -> Value {
        get_field(&self.run_analysis(settings).unwrap(), "/dpca").clone()
    }
}

/// Returns `cells.csv`, with one row per cell: its name, its labels in `label_columns`, and its row of `values`.
pub fn build_cell_table(
    values: &Array2<f64>,
    label_columns: &[&str],
    get_labels: impl Fn(usize) -> Vec<String>,
) -> File {
    let gene_names = (0..values.ncols()).map(|gene| format!("gene{gene}")).join(",");
    let mut text = format!("cell,{},{gene_names}\n", label_columns.join(","));
    for (cell, cell_values) in values.outer_iter().enumerate() {
        let value_fields = cell_values.iter().map(|&value| value as f32).join(",");
        text += &format!("c{cell},{},{value_fields}\n", get_labels(cell).join(","));
    }
    File::new("cells.csv", text.into_bytes())
}
