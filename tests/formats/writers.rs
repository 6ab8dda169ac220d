//! Writes simulated data as `.npz`, `.nwb` and `.h5ad` files.

use std::io::{Cursor, Write};

use hdf5_pure::{AttrValue, FileBuilder, GroupBuilder};
use itertools::Itertools;
use ndarray::{Array2, ArrayD, ArrayView2};
use unbraid_formats::File;
use unbraid_math::rng::{Rng, RngStream};
use zip::{ZipWriter, write::SimpleFileOptions};

pub type Interval = [f64; 2];

pub fn create_rng(seed: u32) -> Rng {
    Rng::new(RngStream::Simulation, seed, 0)
}

/// Counts the events of a Poisson process with unit rate up to `mean`.
pub fn sample_poisson(rng: &mut Rng, mean: f32) -> f32 {
    sample_spike_times(rng, 1.0, &[[0.0, mean.into()]]).len() as f32
}

/// Returns the events of a Poisson process within `intervals`.
pub fn sample_spike_times(rng: &mut Rng, rate: f64, intervals: &[Interval]) -> Vec<f64> {
    let mut times = Vec::new();
    for &[mut time, end] in intervals {
        loop {
            time -= f64::from(1.0 - rng.sample_uniform()).ln() / rate;
            if time >= end {
                break;
            }
            times.push(time);
        }
    }
    times
}

/// Returns Poisson counts of shape [cell, gene], with varying depth and gene means around `mean_count`.
pub fn simulate_counts(seed: u32, [cell_count, gene_count]: [usize; 2], mean_count: f32) -> Array2<f32> {
    let rng = &mut create_rng(seed);
    let depths = (0..cell_count).map(|_| (0.3 * rng.sample_normal()).exp()).collect_vec();
    let means = Array2::from_shape_fn([gene_count, 2], |_| mean_count * (0.7 * rng.sample_normal()).exp());
    Array2::from_shape_fn([cell_count, gene_count], |(cell, gene)| {
        sample_poisson(rng, depths[cell] * means[[gene, cell % 2]])
    })
}

pub fn write_npz(variables: &[(&str, ArrayD<f32>)]) -> [File; 1] {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in variables {
        let shape_text = array.shape().iter().join(", ");
        let header =
            format!("{:117}\n", format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape_text},)}}"));
        let mut bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
        bytes.extend(array.iter().flat_map(|value| value.to_le_bytes()));
        writer.start_file(format!("{name}.npy"), SimpleFileOptions::DEFAULT).unwrap();
        writer.write_all(&bytes).unwrap();
    }
    [File::new("rates.npz", writer.finish().unwrap().into_inner())]
}

#[derive(Clone, Default)]
pub struct Session {
    pub trials: Vec<Interval>,
    /// The column `condition` of the trials table.
    pub conditions: Vec<&'static str>,
    pub spike_trains: Vec<Vec<f64>>,
    /// Empty, or one list for each unit.
    pub observed_intervals: Vec<Vec<Interval>>,
    pub invalid_times: Vec<Interval>,
}

impl Session {
    pub fn write_nwb(&self) -> [File; 1] {
        let mut file = FileBuilder::new();
        let mut units = file.create_group("units");
        let compute_offsets = |lengths: Vec<usize>| {
            (1..=lengths.len()).map(|end| lengths[..end].iter().sum::<usize>() as f64).collect_vec()
        };
        units.create_dataset("spike_times").with_f64_data(&self.spike_trains.concat());
        units
            .create_dataset("spike_times_index")
            .with_f64_data(&compute_offsets(self.spike_trains.iter().map(Vec::len).collect()));
        if !self.observed_intervals.is_empty() {
            let intervals = self.observed_intervals.concat();
            units
                .create_dataset("obs_intervals")
                .with_f64_data(intervals.as_flattened())
                .with_shape(&[intervals.len() as u64, 2]);
            units
                .create_dataset("obs_intervals_index")
                .with_f64_data(&compute_offsets(self.observed_intervals.iter().map(Vec::len).collect()));
        }
        file.add_group(units.finish());
        let mut tables = file.create_group("intervals");
        for (name, intervals) in [("trials", &self.trials), ("invalid_times", &self.invalid_times)] {
            if intervals.is_empty() {
                continue;
            }
            let mut table = tables.create_group(name);
            for (bound_index, column_name) in ["start_time", "stop_time"].into_iter().enumerate() {
                table
                    .create_dataset(column_name)
                    .with_f64_data(&intervals.iter().map(|interval| interval[bound_index]).collect_vec());
            }
            if name == "trials" {
                table.create_dataset("condition").with_vlen_strings(&self.conditions);
            }
            tables.add_group(table.finish());
        }
        file.add_group(tables.finish());
        [File::new("session.nwb", file.finish().unwrap())]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    Dense,
    Csr,
    Csc,
}

/// Writes `X` as a dense matrix, and `layers` in `encoding`. The first of `var_columns` is the index.
pub fn write_anndata(
    x: &Array2<f32>,
    layers: &[(&str, &Array2<f32>)],
    encoding: Encoding,
    var_columns: &[(&str, Vec<String>)],
) -> [File; 1] {
    let mut file = FileBuilder::new();
    file.create_dataset("X")
        .with_f32_data(&x.iter().copied().collect_vec())
        .with_shape(&[x.nrows() as u64, x.ncols() as u64]);
    let mut layer_group = file.create_group("layers");
    layers.iter().for_each(|(name, layer)| add_matrix(&mut layer_group, name, layer.view(), encoding));
    file.add_group(layer_group.finish());
    if let [(index_name, _), ..] = var_columns {
        let mut var = file.create_group("var");
        var.set_attr("_index", AttrValue::VarLenString(index_name.to_string()));
        var.set_attr(
            "column-order",
            AttrValue::VarLenStringArray(var_columns.iter().map(|(name, _)| name.to_string()).collect()),
        );
        for (name, values) in var_columns {
            var.create_dataset(name).with_vlen_strings(&values.iter().map(String::as_str).collect_vec());
        }
        file.add_group(var.finish());
    }
    [File::new("cells.h5ad", file.finish().unwrap())]
}

fn add_matrix(parent: &mut GroupBuilder, name: &str, matrix: ArrayView2<f32>, encoding: Encoding) {
    let (encoding_name, lanes) = match encoding {
        Encoding::Dense => {
            let shape = [matrix.nrows() as u64, matrix.ncols() as u64];
            parent.create_dataset(name).with_f32_data(&matrix.iter().copied().collect_vec()).with_shape(&shape);
            return;
        }
        Encoding::Csr => ("csr_matrix", matrix),
        Encoding::Csc => ("csc_matrix", matrix.reversed_axes()),
    };
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for lane in lanes.outer_iter() {
        indices.extend(lane.iter().positions(|&value| value != 0.0).map(|index| index as i32));
        values.extend(lane.iter().filter(|&&value| value != 0.0));
        offsets.push(values.len() as i32);
    }
    let mut group = parent.create_group(name);
    group.set_attr("encoding-type", AttrValue::VarLenString(encoding_name.into()));
    group.set_attr("shape", AttrValue::I64Array(vec![matrix.nrows() as i64, matrix.ncols() as i64]));
    group.create_dataset("data").with_f32_data(&values);
    group.create_dataset("indices").with_i32_data(&indices);
    group.create_dataset("indptr").with_i32_data(&offsets);
    parent.add_group(group.finish());
}
