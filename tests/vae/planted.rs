//! Simulated counts with planted gene programs and a planted batch effect.

use itertools::Itertools;
use ndarray::{Array1, Array2};
use rand_distr::{Distribution, Gamma, Poisson};
use unbraid_data::{Column, Dataset};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

const CELL_COUNT: usize = 1_200;
pub const GENE_COUNT: usize = 600;
/// Program `p` raises the genes from `p * PROGRAM_SIZE`.
pub const PROGRAM_SIZE: usize = 25;
const TYPE_COUNT: usize = 5;
/// The cell types, a continuous program, a graded one in a third of the cells, and one in 2 % of the cells.
pub const PROGRAM_COUNT: usize = TYPE_COUNT + 3;

/// `program_strength` scales the programs' log fold changes, and `batch_strength` is the standard deviation of each
/// gene's log fold change in a batch. The columns are `cell_type`, `batch`, and `sample`, which is nested in `cell_type`.
pub fn simulate_counts(seed: u32, program_strength: f32, batch_strength: f32) -> Dataset {
    let (rng, count_rng) =
        (&mut Rng::new(RngStream::Simulation, seed, 0), &mut Rng::new(RngStream::Simulation, seed, 1));
    let baselines = Array1::from_shape_simple_fn(GENE_COUNT, || rng.sample_normal());
    let loadings = Array1::from_shape_simple_fn(GENE_COUNT, || program_strength * (1.0 + rng.sample_uniform()));
    let batch_effects = Array2::from_shape_simple_fn([3, GENE_COUNT], || batch_strength * rng.sample_normal());
    let (mut counts, mut labels) = (Array2::zeros([CELL_COUNT, GENE_COUNT]), Vec::new());
    for mut cell_counts in counts.outer_iter_mut() {
        let (cell_type, batch) = (rng.sample_item(&[0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4]), rng.sample_index(3));
        let mut activities = (0..TYPE_COUNT).map(|program| f32::from(program == cell_type)).collect_vec();
        activities.push(rng.sample_uniform());
        activities.push((3.0 * rng.sample_uniform() - 2.0).max(0.0));
        activities.push(f32::from(rng.sample_uniform() < 0.02));
        let rates = Array1::from_shape_fn(GENE_COUNT, |gene| {
            let activity = activities.get(gene / PROGRAM_SIZE).unwrap_or(&0.0);
            (baselines[gene] + batch_effects[[batch, gene]] + activity * loadings[gene]).exp()
        });
        let scale = 1_000.0 * (0.4 * rng.sample_normal()).exp() / rates.sum();
        cell_counts.zip_mut_with(&rates, |count, rate| {
            let mean = Gamma::new(8.0, rate * scale / 8.0).unwrap().sample(count_rng);
            *count = Poisson::new(mean).unwrap().sample(count_rng);
        });
        labels.push([format!("type{cell_type}"), format!("batch{batch}"), format!("sample{cell_type}{batch}")]);
    }
    let mut dataset = Dataset::new(CsrMatrix::from_dense(counts.view()).unwrap(), vec![], vec![]).unwrap();
    dataset.add_columns(["cell_type", "batch", "sample"].into_iter().enumerate().map(|(index, name)| {
        (name.into(), Column::Categories(labels.iter().map(|row_labels| row_labels[index].as_str()).collect()))
    }));
    dataset
}
