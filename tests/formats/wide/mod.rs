//! The roles, the orientation and the labels of wide tables.

mod labels;
mod limits;
mod orientation;
mod recordings;
mod roles;
mod round_trip;

use itertools::{Itertools, chain};
use ndarray::Array2;
use rand_distr::{Distribution, Poisson};
use unbraid_api::{config::RunConfig, import::TablePreview, link::Link};
use unbraid_core::{Result, code_splitting::run_synchronously};
use unbraid_data::Dataset;
use unbraid_formats::{DatasetReader, File};
use unbraid_math::rng::{Rng, RngStream};

use crate::{fixtures::make_names, helpers::*};

const HUMAN_GENES: &str = "APOE C1QA CD163 COL1A1 DCN EPCAM ESR1 FABP4 FOXP3 IGKC KRT8 MKI67 MYH11 PECAM1 PTPRC SOX9 \
                           TOP2A VIM VWF ZEB2";
const MOUSE_GENES: &str = "Selenop Aqp4 Cx3cr1 Gad1 Gfap Mbp mt-Co1 Olig2 Pdgfra Plp1 Pvalb Rbfox3 Slc17a7 Snap25 Sox2 \
                           Sst Th Vip Xist Arhgdia";

/// A table of text, with one row per cell.
#[derive(Clone, Debug)]
pub struct Table {
    cell_names: Vec<String>,
    columns: Vec<(String, Vec<String>)>,
}

fn split_names(names: &str) -> Vec<String> {
    names.split_whitespace().map(String::from).collect()
}

fn create_rng(seed: u32) -> Rng {
    Rng::new(RngStream::Simulation, seed, 0)
}

fn sample_poisson(rng: &mut Rng, mean: f32) -> f32 {
    Poisson::new(mean).map_or(0.0, |distribution| distribution.sample(rng))
}

/// Returns counts of shape [cell_count, gene_count], whose genes differ more than their cells.
fn simulate_counts(cell_count: usize, gene_count: usize, seed: u32) -> Array2<f32> {
    let rng = &mut create_rng(seed);
    let means = (0..gene_count).map(|_| (0.5 + 1.2 * rng.sample_normal()).exp()).collect_vec();
    let depths = (0..cell_count).map(|_| (0.25 * rng.sample_normal()).exp()).collect_vec();
    Array2::from_shape_fn([cell_count, gene_count], |(cell, gene)| sample_poisson(rng, depths[cell] * means[gene]))
}

fn log_normalize(counts: &Array2<f32>) -> Array2<f32> {
    Array2::from_shape_fn(counts.dim(), |(cell, gene)| (1e3 * counts[[cell, gene]] / counts.row(cell).sum()).ln_1p())
}

impl Table {
    fn new(values: &Array2<f32>, cell_names: Vec<String>, gene_names: Vec<String>) -> Self {
        let columns = values.columns().into_iter().map(|column| column.iter().map(f32::to_string).collect());
        Self { cell_names, columns: gene_names.into_iter().zip_eq(columns).collect() }
    }

    fn with_genes(values: &Array2<f32>, gene_names: &str) -> Self {
        Self::new(values, make_names("cell_", values.nrows()), split_names(gene_names))
    }

    /// Inserts a column at `index`, or appends it if that is out of range.
    fn insert_column<T: ToString>(mut self, index: usize, name: &str, get_value: impl FnMut(usize) -> T) -> Self {
        let values = (0..self.cell_names.len()).map(get_value).map(|value| value.to_string()).collect();
        self.columns.insert(index.min(self.columns.len()), (name.into(), values));
        self
    }

    fn transpose(&self) -> Self {
        let get_row = |cell: usize| self.columns.iter().map(|(_, values)| values[cell].clone()).collect();
        Self {
            cell_names: self.columns.iter().map(|(name, _)| name.clone()).collect(),
            columns: self.cell_names.iter().cloned().zip((0..self.cell_names.len()).map(get_row)).collect(),
        }
    }

    fn format_text(&self, delimiter: u8, has_row_names: bool) -> String {
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(vec![]);
        let skipped_count = usize::from(!has_row_names);
        writer
            .write_record(chain([""], self.columns.iter().map(|(name, _)| name.as_str())).skip(skipped_count))
            .unwrap();
        for (cell, name) in self.cell_names.iter().enumerate() {
            let fields = chain([name], self.columns.iter().map(|(_, values)| &values[cell]));
            writer.write_record(fields.skip(skipped_count)).unwrap();
        }
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    }

    fn to_file(&self) -> File {
        make_text_file("table.csv", &self.format_text(b',', true))
    }

    /// Returns the files with the cells in rows and in columns.
    fn to_files(&self) -> [[File; 1]; 2] {
        [[self.to_file()], [self.transpose().to_file()]]
    }
}

fn read_with_preview(link: &str, files: &[File]) -> (Result<Dataset>, TablePreview) {
    let reader = run_synchronously(DatasetReader::load(files)).unwrap();
    let result = reader.read_dataset(&RunConfig::from_link(&Link::parse(link)).unwrap().load, None);
    (result, reader.take_previews().remove(0))
}

/// Returns a small table with numeric annotation at both ends.
pub fn format_annotated_csv(has_cells_in_rows: bool) -> String {
    let counts = simulate_counts(12, 20, 1);
    let table = Table::with_genes(&counts, HUMAN_GENES)
        .insert_column(0, "dose_nM", |cell| 50 * (cell % 3))
        .insert_column(usize::MAX, "all", |cell| counts.row(cell).sum());
    if has_cells_in_rows { table } else { table.transpose() }.format_text(b',', true)
}

/// Returns 4 trials of 3 time bins, whose numbers restart for each side. A value is `100 * neuron + 10 * trial + bin`.
pub fn format_binned_trial_csv() -> String {
    let values = Array2::from_shape_fn([12, 2], |(row, neuron)| (100 * neuron + 10 * (row / 3) + row % 3) as f32);
    Table::new(&values, make_names("", 12), make_names("unit", 2))
        .insert_column(0, "trial", |row| row / 3 % 2 + 1)
        .insert_column(1, "side", |row| ["left", "right"][row / 6])
        .insert_column(2, "time_ms", |row| 50 * (row % 3))
        .format_text(b',', false)
}
