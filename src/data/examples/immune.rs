//! Gene counts of blood cells in a control and a stimulated condition.

use itertools::Itertools;
use ndarray::Array2;
use unbraid_core::Result;
use unbraid_math::{csr_matrix::CsrMatrix, rng::Rng};

use super::simulation::{build_factor, sample_poisson};
use crate::dataset::Dataset;

const CELL_COUNT: usize = 2_400;
/// Six programs that define the cell types, followed by three that respond to stimulation.
const GENE_PROGRAMS: [&str; 9] =
    ["lymph", "myel", "tcell", "bcell", "killer", "patrol", "ifn", "ifn-myel", "ifn-lymph"];
const GENES_PER_PROGRAM: usize = 40;
const HOUSEKEEPING_GENE_COUNT: usize = 240;
/// Each cell type, with the activity of the first six `GENE_PROGRAMS`.
const CELL_TYPES: [(&str, [f32; 6]); 7] = [
    ("Naive T", [1.0, 0.0, 1.0, 0.0, 0.0, 0.0]),
    ("Cytotoxic T", [0.9, 0.0, 0.8, 0.0, 0.6, 0.0]),
    ("NK", [0.8, 0.1, 0.2, 0.0, 1.1, 0.1]),
    ("B", [0.8, 0.1, 0.1, 1.0, 0.0, 0.0]),
    ("Dendritic", [0.2, 0.7, 0.0, 0.5, 0.0, 0.1]),
    ("Monocyte", [0.0, 1.1, 0.0, 0.0, 0.0, 0.1]),
    ("Patrolling monocyte", [0.0, 0.9, 0.0, 0.0, 0.1, 0.8]),
];

pub fn simulate_dataset(rng: &mut Rng) -> Result<Dataset> {
    let gene_groups = GENE_PROGRAMS.iter().map(|&program| (program, GENES_PER_PROGRAM));
    let gene_names = gene_groups
        .chain([("house", HOUSEKEEPING_GENE_COUNT)])
        .flat_map(|(prefix, gene_count)| (1..=gene_count).map(move |number| format!("{prefix}-{number}")))
        .collect_vec();
    let get_mean_intercept = |gene: usize| if gene / GENES_PER_PROGRAM < GENE_PROGRAMS.len() { -1.6 } else { 0.2 };
    let gene_parameters = (0..gene_names.len())
        .map(|gene| (get_mean_intercept(gene) + 0.7 * rng.sample_normal(), 1.2 + 1.6 * rng.sample_uniform()))
        .collect_vec();
    let cell_labels = (0..CELL_COUNT).map(|_| (rng.sample_index(CELL_TYPES.len()), rng.sample_index(2))).collect_vec();

    let mut counts = Array2::zeros([CELL_COUNT, gene_names.len()]);
    for (mut row, &(cell_type, condition)) in counts.outer_iter_mut().zip(&cell_labels) {
        let (_, type_activities @ [lymphoid_activity, myeloid_activity, ..]) = CELL_TYPES[cell_type];
        let response = condition as f32 * (1.0 + 0.12 * rng.sample_normal());
        let response_activities = [response, 0.7 * response * myeloid_activity, 0.5 * response * lymphoid_activity];
        let mean_activities = type_activities.iter().chain(&response_activities);
        let activities = mean_activities.map(|activity| activity + 0.06 * rng.sample_normal()).collect_vec();
        let log_depth = 0.35 * rng.sample_normal();
        for (gene, (count, (intercept, loading))) in row.iter_mut().zip(&gene_parameters).enumerate() {
            let activity = activities.get(gene / GENES_PER_PROGRAM).unwrap_or(&0.0);
            *count = sample_poisson(rng, (log_depth + intercept + loading * activity).exp());
        }
    }
    let mut dataset = Dataset::new(CsrMatrix::from_dense(counts.view())?, vec![], gene_names)?;
    dataset.columns = vec![
        build_factor(
            "cell_type",
            &CELL_TYPES.map(|(name, _)| name),
            cell_labels.iter().map(|&(cell_type, _)| cell_type),
        ),
        build_factor("condition", &["ctrl", "stim"], cell_labels.iter().map(|&(_, condition)| condition)),
    ];
    Ok(dataset)
}
