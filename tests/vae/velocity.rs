//! RNA velocity.

use itertools::Itertools;
use ndarray::{Array2, Axis, s};
use unbraid_api::{config::LoadConfig, queries::GetVelocityArrows};
use unbraid_engine::{QueryHandler, RunResult};
use unbraid_formats::read_dataset;
use unbraid_math::correlation::compute_pearson;

use crate::{
    report::compute_median,
    support::{get_data_path, open_file, run_engine},
};

/// Returns the first two latents of each plot row.
fn select_plot_points(result: &RunResult) -> Array2<f32> {
    result.models[0].fit.latent.slice(s![.., ..2]).select(Axis(0), &result.stage.data.plot_rows)
}

#[test]
fn velocity_points_toward_next_stage() {
    let result = run_engine("data=trajectory&method=pca", &[]).unwrap();
    let points = select_plot_points(&result);
    let directions = result.stage.get_velocity().unwrap().project_directions(points.view());
    let stage_factor = result.stage.data.factors[0].select_rows(&result.stage.data.plot_rows);
    let stage_rows = stage_factor.group_rows_by_level();
    let compute_centroid = |stage: usize| points.select(Axis(0), &stage_rows[stage]).mean_axis(Axis(0)).unwrap();
    // For each stage, the two stages whose centroids define the forward direction through it.
    let stage_pairs = [[0, 1], [0, 2], [1, 2], [2, 3], [2, 4]];
    for ((stage_name, rows), [start_stage, end_stage]) in
        stage_factor.levels.iter().zip_eq(&stage_rows).zip_eq(stage_pairs)
    {
        let forward_direction = compute_centroid(end_stage) - compute_centroid(start_stage);
        let projections = directions.select(Axis(0), rows).dot(&forward_direction);
        let forward_fraction =
            projections.iter().filter(|&&projection| projection > 0.0).count() as f64 / rows.len() as f64;
        println!("{stage_name}: {forward_fraction:.3} of the cells move forward");
        assert!(forward_fraction > 0.75);
    }
}

#[test]
fn arrows_reverse_when_points_are_negated() {
    let result = run_engine("data=trajectory&method=pca&subset=600", &[]).unwrap();
    let stage_factor = result.stage.data.factors[0].select_rows(&result.stage.data.plot_rows);
    let points = select_plot_points(&result);
    let stage_x_pairs = (0..stage_factor.row_count())
        .map(|row| (stage_factor.get_level(row).unwrap() as f64, f64::from(points[[row, 0]])));
    let forward_sign = compute_pearson(stage_x_pairs).signum() as f32;
    for sign in [1.0, -1.0] {
        let arrows = result.handle_query(GetVelocityArrows { points: &points * sign }).unwrap();
        let forward_count = arrows.column(2).iter().filter(|&&dx| dx * sign * forward_sign > 0.0).count();
        let arrow_count = arrows.nrows();
        assert!(
            arrow_count > 20 && 4 * forward_count > 3 * arrow_count,
            "{forward_count} of {arrow_count} point forward"
        );
    }
}

#[test]
fn velocity_query_fails_without_splicing_layers() {
    let result = run_engine("data=immune&method=pca&subset=100", &[]).unwrap();
    let error = result.handle_query(GetVelocityArrows { points: Array2::zeros([100, 2]) }).unwrap_err();
    assert!(error.to_string().contains("unspliced"), "{error}");
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn velocity_correlates_with_scvelo_on_dentate_gyrus() {
    let files = [open_file(get_data_path("data/cells/dentate-gyrus-velocity.h5ad"))];
    let result = run_engine("method=pca", &files).unwrap();
    let load_config = LoadConfig { matrix_name: Some("layers/velocity".into()), ..LoadConfig::default() };
    let scvelo_rates =
        read_dataset(&files, &load_config, None).unwrap().matrix.select_rows(&result.stage.data.plot_rows);
    let velocity = result.stage.get_velocity().unwrap();
    let correlations = velocity.gene_indices.iter().zip_eq(velocity.rates.columns()).filter_map(|(&gene, rates)| {
        let rate_pairs = rates
            .iter()
            .enumerate()
            .map(|(row, &rate)| (f64::from(rate), f64::from(scvelo_rates.get_value(row, gene))));
        // The column of a gene that scVelo could not fit is NaN.
        rate_pairs.clone().any(|(_, scvelo_rate)| scvelo_rate.abs() > 0.0).then(|| compute_pearson(rate_pairs))
    });
    let correlations = correlations.collect_vec();
    let (gene_count, positive_count) = (correlations.len(), correlations.iter().filter(|&&r| r > 0.0).count());
    println!(
        "median r over cells: {:.3}; positive for {positive_count} of {gene_count} genes",
        compute_median(correlations)
    );
    // The threshold is three standard deviations above the mean of Binomial(gene_count, 0.5).
    assert!(positive_count as f64 > gene_count as f64 / 2.0 + 1.5 * (gene_count as f64).sqrt());
}
