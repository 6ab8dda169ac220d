//! A branching developmental trajectory with splicing dynamics: `du/dt = α(t) − βu` and `ds/dt = βu − γs`.

use itertools::Itertools;
use ndarray::Array2;
use unbraid_core::Result;
use unbraid_math::{csr_matrix::CsrMatrix, rng::Rng};

use super::simulation::{build_factor, sample_poisson};
use crate::dataset::Dataset;

const CELL_COUNT: usize = 1_800;
const GENE_COUNT: usize = 400;
const STEP_COUNT: usize = 100;
/// The step at which the two fates diverge. The first three `STAGES` divide the earlier steps equally.
const BRANCH_STEP: usize = 60;
const STAGES: [&str; 5] = ["Stem", "Progenitor", "Precursor", "Fate A", "Fate B"];
/// β, per step.
const SPLICING_RATE: f32 = 0.25;

pub fn simulate_dataset(rng: &mut Rng) -> Result<Dataset> {
    let (gene_names, expression_levels): (Vec<_>, Vec<_>) =
        (1..=GENE_COUNT).map(|gene_number| simulate_gene(rng, gene_number)).unzip();
    let cell_states = (0..CELL_COUNT)
        .map(|_| (rng.sample_index(STEP_COUNT), rng.sample_index(2), (0.25 * rng.sample_normal()).exp()))
        .collect_vec();
    let [spliced_counts, unspliced_counts] = [0, 1].map(|layer| {
        let counts = Array2::from_shape_fn([CELL_COUNT, GENE_COUNT], |(cell, gene)| {
            let (step, fate, depth) = cell_states[cell];
            sample_poisson(rng, depth * expression_levels[gene][fate][step][layer])
        });
        CsrMatrix::from_dense(counts.view())
    });
    let mut dataset = Dataset::new(spliced_counts?, vec![], gene_names)?;
    dataset.splicing_layers = Some([dataset.matrix.clone(), unspliced_counts?]);
    let stages =
        cell_states.iter().map(|&(step, fate, _)| if step < BRANCH_STEP { 3 * step / BRANCH_STEP } else { 3 + fate });
    dataset.columns = vec![build_factor("stage", &STAGES, stages)];
    Ok(dataset)
}

/// Returns a gene's name and, for each fate, its spliced and unspliced levels at each step.
fn simulate_gene(rng: &mut Rng, gene_number: usize) -> (String, [Vec<[f32; 2]>; 2]) {
    let (prefix, onset_step, end_step, required_fate) = match gene_number % 8 {
        0..=2 => ("early", None, Some(rng.sample_index(70)), None),
        3..=5 => ("late", Some(rng.sample_index(70)), None, None),
        6 => ("fate-a", Some(BRANCH_STEP + rng.sample_index(20)), None, Some(0)),
        _ => ("fate-b", Some(BRANCH_STEP + rng.sample_index(20)), None, Some(1)),
    };
    let (max_alpha, gamma) = ((0.5 * rng.sample_normal() - 1.0).exp(), 0.05 + 0.07 * rng.sample_uniform());
    let integrate_dynamics = |fate: usize| {
        let is_active = |step: usize| {
            onset_step.is_none_or(|onset_step| step > onset_step)
                && end_step.is_none_or(|end_step| step <= end_step)
                && required_fate.is_none_or(|required_fate| required_fate == fate)
        };
        let compute_alpha = |step| max_alpha * if is_active(step) { 1.0 } else { 0.05 };
        let advance_state = |[s, u]: &mut [f32; 2], step| {
            (*s, *u) = (*s + SPLICING_RATE * *u - gamma * *s, *u + compute_alpha(step) - SPLICING_RATE * *u);
            Some([*s, *u])
        };
        let steady_state = [compute_alpha(0) / gamma, compute_alpha(0) / SPLICING_RATE];
        (0..STEP_COUNT).scan(steady_state, advance_state).collect()
    };
    (format!("{prefix}-{gene_number}"), [0, 1].map(integrate_dynamics))
}
