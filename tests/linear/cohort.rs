//! Simulated studies of cells from several donors.

use itertools::{Itertools, iproduct};
use ndarray::Axis;
use serde_json::Value;
use unbraid_formats::File;

use crate::{
    simulation::{build_cell_table, sample_normal_matrix},
    support::run_link,
};

const GENE_COUNT: usize = 20;
const CELLS_PER_PSEUDOBULK: usize = 2;
const TYPE_NAMES: [&str; 4] = ["alpha", "beta", "gamma", "delta"];

#[derive(Clone, Copy)]
pub struct Cell {
    pub donor: usize,
    pub condition: usize,
    pub cell_type: usize,
    /// The index among the cells that have the same other fields.
    pub index: usize,
}

impl Cell {
    pub fn sample(self) -> usize {
        2 * self.donor + self.condition
    }

    /// Returns one of 8 partitions that are crossed with the cell types and the conditions.
    pub fn get_partition(self) -> usize {
        (self.donor + self.cell_type + 4 * self.index) % 8
    }

    pub fn format_type(self) -> String {
        TYPE_NAMES[self.cell_type].into()
    }

    pub fn format_condition(self) -> String {
        ["left", "right"][self.condition].into()
    }

    pub fn format_donor(self) -> String {
        format!("d{}", self.donor)
    }

    pub fn format_sample(self) -> String {
        format!("s{}", self.sample())
    }
}

/// The name of a label column, and the label of each cell.
pub type LabelColumn = (&'static str, fn(Cell) -> String);

/// Columns whose names do not indicate their roles.
pub const NEUTRAL_COLUMNS: [LabelColumn; 3] =
    [("kind", Cell::format_type), ("arm", Cell::format_condition), ("origin", Cell::format_donor)];

pub struct Cohort {
    pub cells: Vec<Cell>,
    /// The standard deviation of each gene's mean between conditions. It is 1 between donors and 0.3 between samples.
    pub condition_effect: f64,
    pub seed: u32,
}

impl Cohort {
    /// Each donor has both conditions if `is_paired` is true, and otherwise one.
    pub fn new(donor_count: usize, type_count: usize, is_paired: bool, condition_effect: f64, seed: u32) -> Self {
        let cells = iproduct!(0..2, 0..donor_count, 0..CELLS_PER_PSEUDOBULK, 0..type_count)
            .filter(|&(condition, donor, ..)| is_paired || condition == donor % 2)
            .map(|(condition, donor, index, cell_type)| Cell { donor, condition, cell_type, index });
        Self { cells: cells.collect(), condition_effect, seed }
    }

    pub fn to_file(&self, columns: &[LabelColumn]) -> File {
        let sample_effect = |seed_offset: u32, levels: Vec<usize>| {
            sample_normal_matrix(levels.iter().max().unwrap() + 1, GENE_COUNT, 5 * self.seed + seed_offset)
                .select(Axis(0), &levels)
        };
        let get_levels = |get_level: fn(Cell) -> usize| self.cells.iter().copied().map(get_level).collect_vec();
        let values = sample_effect(0, get_levels(|cell| cell.cell_type)) * 2.0
            + sample_effect(1, get_levels(|cell| cell.donor))
            + sample_effect(2, get_levels(Cell::sample)) * 0.3
            + sample_effect(3, get_levels(|cell| cell.condition)) * self.condition_effect
            + sample_effect(4, (0..self.cells.len()).collect()) * 0.5;
        let names = columns.iter().map(|&(name, _)| name).collect_vec();
        build_cell_table(&values, &names, |row| {
            columns.iter().map(|(_, get_label)| get_label(self.cells[row])).collect()
        })
    }

    /// Returns the report of dPCA whose factors are the first two of `columns`.
    pub fn run_analysis(&self, columns: &[LabelColumn], settings: &str) -> Value {
        run_link(&format!("{}&{settings}", build_cell_link(columns)), &[self.to_file(columns)]).unwrap()
    }
}

/// Returns the link of dPCA whose factors are the first two of `columns`.
pub fn build_cell_link(columns: &[LabelColumn]) -> String {
    format!("method=dpca&factor={}&factor={}", columns[0].0, columns[1].0)
}
