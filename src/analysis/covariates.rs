//! Covariates: label columns, such as batch or donor, whose effect a model must not spend a latent on.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use unbraid_api::factor::Factor;
use unbraid_core::{Error, Result, text::pluralize};
use unbraid_data::PreprocessedData;
use unbraid_math::gram::GramAxis;

use crate::{linear::linalg::compute_top_eigenpairs, neighbors::find_clusters};

/// A covariate is confounded with a factor if it explains this fraction of the variance of a contrast of that factor.
const CONFOUNDED_FRACTION: f64 = 0.9;
/// The number of clusters in each round of the correction. Each round starts from the previous one's result, so that
/// the clusters are of cell states and not of batches.
const CLUSTER_COUNTS: [usize; 7] = [1, 2, 4, 8, 16, 32, 32];
/// The mean number of rows that a cluster must have for each level.
const MIN_ROWS_PER_LEVEL: usize = 15;
/// A level's offset in a cluster is shrunk toward its offset over all clusters, with the weight of this many rows.
const PRIOR_ROW_COUNT: f32 = 5.0;
/// A level's offset over all clusters is shrunk toward 0 with the weight of this many rows, so that a level of one row
/// does not remove that row's signal.
const SHARED_PRIOR_ROW_COUNT: f32 = 2.0;
const MIN_MEAN_LEVEL_SIZE: usize = 10;
const CLUSTERING_ITERATION_COUNT: usize = 4;
const BACKFITTING_ITERATION_COUNT: usize = 10;

/// Returns the columns `names`, restricted to the fit rows of `data` in their order. Unlabeled rows form a level.
pub fn resolve_covariates(data: &PreprocessedData, names: &[String]) -> Result<Vec<Factor>> {
    let resolve_covariate = |name: &String| {
        let column = data.dataset.find_column(name, "covariate")?;
        let has_enough_rows = |column: &Factor| column.levels.len() * MIN_MEAN_LEVEL_SIZE <= data.fit_rows.len();
        let column =
            data.dataset.restore_integer_levels(column).filter(has_enough_rows).unwrap_or_else(|| column.clone());
        let codes = data.fit_rows.iter().map(|&row| column.get_level(row).or(Some(column.levels.len())));
        let covariate =
            Factor::new(name, [column.levels.clone(), vec![String::new()]].concat(), codes).drop_unused_levels();
        for factor in data.selected_factors() {
            check_confounding(&covariate, &factor.select_rows(&data.fit_rows))?;
        }
        if !has_enough_rows(&covariate) {
            let message = format!(
                "is \"{name}\", whose {} average fewer than {MIN_MEAN_LEVEL_SIZE} rows, so their offsets would remove \
                 the signal. Choose a column with fewer levels",
                pluralize(covariate.levels.len(), "level")
            );
            return Err(Error::link("covariate", message));
        }
        Ok(covariate)
    };
    names.iter().unique().map(resolve_covariate).collect()
}

fn check_confounding(covariate: &Factor, factor: &Factor) -> Result<()> {
    let (covariate_name, factor_name) = (&covariate.name, &factor.name);
    if covariate_name == factor_name {
        let message = format!(
            "is \"{covariate_name}\", which is also a chosen factor and so is confounded with itself: a covariate's \
             effect is removed, while a factor's is looked for. Remove it from the factors or from the covariates"
        );
        return Err(Error::link("covariate", message));
    }
    let explained_fraction = compute_explained_fraction(covariate, factor);
    if explained_fraction < CONFOUNDED_FRACTION {
        return Ok(());
    }
    let message = format!(
        "is \"{covariate_name}\", which is confounded with the factor {factor_name}: its {} explain {:.0} % of the \
         variance of a contrast between levels of {factor_name}, so removing the effect of {covariate_name} would \
         remove that of {factor_name} too. Choose a covariate whose levels each contain several levels of \
         {factor_name}",
        pluralize(covariate.levels.len(), "level"),
        100.0 * explained_fraction
    );
    Err(Error::link("covariate", message))
}

/// Returns the largest squared canonical correlation between the indicators of `covariate` and those of `factor`.
fn compute_explained_fraction(covariate: &Factor, factor: &Factor) -> f64 {
    let mut counts = Array2::<f64>::zeros([covariate.levels.len(), factor.levels.len()]);
    izip!(covariate.iter_codes(), factor.iter_codes())
        .filter_map(|(left, right)| left.zip(right))
        .for_each(|index| counts[index] += 1.0);
    let (row_sums, column_sums, total) = (counts.sum_axis(Axis(1)), counts.sum_axis(Axis(0)), counts.sum());
    let residuals = Array2::from_shape_fn(counts.dim(), |(row, column)| {
        let product = row_sums[row] * column_sums[column];
        if product > 0.0 { (counts[[row, column]] - product / total) / product.sqrt() } else { 0.0 }
    });
    let gram = GramAxis::Columns.compute_gram(residuals.view());
    let eigenpairs = compute_top_eigenpairs(gram.nrows(), 1, 1e-6, None, |vector| gram.dot(vector));
    eigenpairs.first().map_or(0.0, |&(eigenvalue, _)| eigenvalue)
}

/// Returns `points` minus the offset of each row's level of each of `covariates`. The offsets are estimated within
/// clusters of similar rows, so they may differ between cell types, and a level's mix of cell types does not bias them.
pub fn remove_covariates(points: ArrayView2<f32>, covariates: &[Factor]) -> Array2<f32> {
    let Some(max_level_count) = covariates.iter().map(|covariate| covariate.levels.len()).max() else {
        return points.to_owned();
    };
    let max_cluster_count = (points.nrows() / (MIN_ROWS_PER_LEVEL * max_level_count)).max(1);
    let mut corrected_points = points.to_owned();
    let mut offsets = vec![Array2::zeros(points.dim()); covariates.len()];
    for cluster_count in CLUSTER_COUNTS {
        let (_, clusters) =
            find_clusters(corrected_points.view(), cluster_count.min(max_cluster_count), CLUSTERING_ITERATION_COUNT);
        for (covariate, row_offsets) in izip!(covariates, &mut offsets) {
            corrected_points += &*row_offsets;
            *row_offsets = estimate_offsets(corrected_points.view(), covariate, &clusters);
            corrected_points -= &*row_offsets;
        }
    }
    corrected_points
}

/// Returns each row's offset under the model `point = center[cluster] + offset[level] + deviation[cluster, level]`.
fn estimate_offsets(points: ArrayView2<f32>, covariate: &Factor, clusters: &[Vec<usize>]) -> Array2<f32> {
    let level_count = covariate.levels.len();
    let get_level = |row: usize| covariate.get_level(row).expect("every row has a level of a covariate");
    let mut counts = Array2::<f32>::zeros([clusters.len(), level_count]);
    let mut sums = vec![Array2::<f32>::zeros([level_count, points.ncols()]); clusters.len()];
    for (rows, mut level_counts, level_sums) in izip!(clusters, counts.outer_iter_mut(), &mut sums) {
        for &row in rows {
            level_counts[get_level(row)] += 1.0;
            level_sums.row_mut(get_level(row)).scaled_add(1.0, &points.row(row));
        }
    }
    // The sums of each level's residuals in one cluster, given `offsets` and the best center.
    let compute_residual_sums = |cluster: usize, offsets: &Array2<f32>| {
        let level_counts = counts.row(cluster).insert_axis(Axis(1));
        let level_sums = &sums[cluster] - offsets * &level_counts;
        let center = level_sums.sum_axis(Axis(0)) / level_counts.sum();
        level_sums - &level_counts * &center
    };
    let level_totals: Array1<f32> = counts.sum_axis(Axis(0)) + SHARED_PRIOR_ROW_COUNT;
    let mut shared_offsets = Array2::zeros([level_count, points.ncols()]);
    for _ in 0..BACKFITTING_ITERATION_COUNT {
        let residual_sums = (0..clusters.len()).map(|cluster| compute_residual_sums(cluster, &shared_offsets));
        let residual_sum = residual_sums.reduce(|sum, term| sum + term).expect("there is a cluster");
        let updates =
            (residual_sum - &shared_offsets * SHARED_PRIOR_ROW_COUNT) / level_totals.view().insert_axis(Axis(1));
        shared_offsets += &updates;
    }
    let mut row_offsets = Array2::zeros(points.dim());
    for (cluster, rows) in clusters.iter().enumerate() {
        let weights = (&counts.row(cluster) + PRIOR_ROW_COUNT).insert_axis(Axis(1));
        let offsets = compute_residual_sums(cluster, &shared_offsets) / weights + &shared_offsets;
        rows.iter().for_each(|&row| row_offsets.row_mut(row).assign(&offsets.row(get_level(row))));
    }
    row_offsets
}
