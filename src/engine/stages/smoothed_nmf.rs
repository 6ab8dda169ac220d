//! The `nmf` reference: an NMF of the highly variable genes, averaged over each cell and its nearest neighbors.

use std::cell::Cell;

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis, s};
use unbraid_analysis::{
    linear::Pca,
    model::Model,
    nmf::{Nmf, NmfJob},
};
use unbraid_api::{config::ValueScale, device::Device};
use unbraid_core::{Result, progress::JobUpdate};
use unbraid_data::{PreprocessedData, find_variable_genes};

use crate::{
    host::Host,
    job::{Job, JobEvent},
};

/// The neighbor search takes several seconds at this number of fit rows, and the reference is omitted above it.
pub const MAX_FIT_ROW_COUNT: usize = 100_000;
const MAX_GENE_COUNT: usize = 2_000;
const NEIGHBOR_COUNT: usize = 10;
const MAX_PC_COUNT: usize = 50;
const ITERATION_COUNT: usize = 25;
/// The components are fitted on a sample within both of these limits.
const MAX_SAMPLE_ROW_COUNT: usize = 5_000;
const MAX_SAMPLE_VALUE_COUNT: usize = 1_500_000;
/// With fewer fit rows than this, the jobs finish before another thread would have started.
pub const MIN_BACKGROUND_ROW_COUNT: usize = 500;

/// Whether the reference is defined for `data`, which requires cells without negative values.
pub fn is_applicable(data: &PreprocessedData) -> bool {
    data.is_non_negative && data.dataset.recording.is_none() && data.dataset.image_shape.is_none()
}

/// Returns the reference's name in the methods paragraph.
pub fn describe_reference() -> String {
    format!(
        "smoothed NMF (a non-negative matrix factorization of the most variable genes, averaged over each cell and its \
         {NEIGHBOR_COUNT} nearest neighbors among the principal components)"
    )
}

/// Returns the latents of all rows, which are 0 for a held-out row. `is_background` runs the jobs on another thread.
pub async fn compute_latent(
    host: &dyn Host,
    data: &PreprocessedData,
    pca: &Pca,
    latent_count: usize,
    is_background: bool,
) -> Result<Array2<f32>> {
    let (matrix, fit_rows) = (&data.dataset.matrix, &data.fit_rows);
    let (genes, job) = create_nmf_job(data, latent_count)?;
    let points = pca.scores.slice(s![.., ..pca.scores.ncols().min(MAX_PC_COUNT)]).select(Axis(0), fit_rows);
    // A cell is its own nearest neighbor.
    let jobs = vec![Job::Nmf(job), Job::FindNeighbors { points, neighbor_count: NEIGHBOR_COUNT + 1 }];
    let (gene_components, neighbors) = (Cell::default(), Cell::default());
    let store_result = |update| match update {
        JobUpdate::Event(JobEvent::Nmf(model)) => gene_components.set(model.components),
        JobUpdate::Event(JobEvent::Neighbors(indices)) => neighbors.set(indices),
        _ => {}
    };
    if is_background {
        host.run_background_jobs(jobs, &store_result).await?;
    } else {
        for job in jobs {
            host.run_jobs(vec![job], Device::Cpu, &store_result).await?;
        }
    }

    let gene_components = gene_components.into_inner();
    let mut components = Array2::zeros([gene_components.nrows(), matrix.column_count()]);
    izip!(genes, gene_components.columns()).for_each(|(gene, weights)| components.column_mut(gene).assign(&weights));
    let fit_latent = Nmf { components }.encode(&matrix.select_rows(fit_rows));
    let mut latent = Array2::zeros([matrix.row_count(), fit_latent.ncols()]);
    for (&row, neighbors) in izip!(fit_rows, neighbors.into_inner().outer_iter()) {
        let (mut means, weight) = (latent.row_mut(row), 1.0 / neighbors.len() as f32);
        neighbors.iter().for_each(|&neighbor| means.scaled_add(weight, &fit_latent.row(neighbor)));
    }
    Ok(latent)
}

/// Returns the highly variable genes, and the job that factorizes a sample of the fit rows in them.
fn create_nmf_job(data: &PreprocessedData, latent_count: usize) -> Result<(Vec<usize>, NmfJob)> {
    let (matrix, rows) = (&data.dataset.matrix, &data.fit_rows[..data.fit_rows.len().min(MAX_SAMPLE_ROW_COUNT)]);
    let (all_genes, is_logged) =
        ((0..matrix.column_count()).collect_vec(), data.value_scale != Some(ValueScale::Scaled));
    let genes = find_variable_genes(matrix, rows, &all_genes, MAX_GENE_COUNT, is_logged);
    let (sample, sample_rows) = (matrix.select_rows(rows).select_columns(&genes)?, (0..rows.len()).collect_vec());
    let matrix = sample.select_rows(NmfJob::select_sample(&sample, &sample_rows, MAX_SAMPLE_VALUE_COUNT));
    Ok((genes, NmfJob { matrix, max_component_count: latent_count, iteration_count: ITERATION_COUNT }))
}
