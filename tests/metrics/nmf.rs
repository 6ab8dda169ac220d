//! Non-negative matrix factorization, as a model and as a method.

use std::{cell::Cell, future::ready};

use futures::{FutureExt, executor::block_on};
use itertools::{Itertools, izip};
use ndarray::{Array2, Axis, array};
use unbraid_analysis::{
    model::Model,
    nmf::{Nmf, NmfJob},
};
use unbraid_core::progress::{CallbackSink, JobUpdate};
use unbraid_formats::File;
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

use crate::{
    fixtures::assert_near,
    support::{self, get_field, get_number},
};

const PROGRAM_COUNT: usize = 6;
const GENES_PER_PROGRAM: usize = 20;
const ROW_COUNT: usize = 300;

fn fit_model(values: &Array2<f32>, max_component_count: usize) -> Nmf {
    let (matrix, model) = (CsrMatrix::from_dense(values.view()).unwrap(), Cell::new(None));
    let store_model = |update| {
        if let JobUpdate::Event(event) = update {
            model.set(Some(event));
        }
    };
    let job = NmfJob { matrix, max_component_count, iteration_count: 40 };
    block_on(job.fit_model(&CallbackSink::new(store_model, || ready(()).boxed_local())));
    model.take().unwrap()
}

fn encode_values(model: &Nmf, values: &Array2<f32>) -> Array2<f32> {
    model.encode(&CsrMatrix::from_dense(values.view()).unwrap())
}

/// Returns overlapping programs of unit norm, and rows that mix them with sparse weights, plus noise of `noise_scale`.
fn simulate_programs(noise_scale: f32) -> [Array2<f32>; 2] {
    let mut rng = Rng::new(RngStream::Simulation, 0, 0);
    let mut programs = Array2::from_shape_fn([PROGRAM_COUNT, PROGRAM_COUNT * GENES_PER_PROGRAM], |(program, gene)| {
        let gene_range = program * GENES_PER_PROGRAM..(program + 1) * GENES_PER_PROGRAM + 5;
        if gene_range.contains(&gene) { 0.5 + rng.sample_uniform() } else { 0.0 }
    });
    programs /= &programs.pow2().sum_axis(Axis(1)).sqrt().insert_axis(Axis(1));
    let weights = Array2::from_shape_fn([ROW_COUNT, PROGRAM_COUNT], |_| rng.sample_normal().max(0.0));
    let values = weights.dot(&programs).mapv(|value| (value + noise_scale * rng.sample_normal()).max(0.0));
    [programs, values]
}

#[test]
fn planted_programs_are_recovered_in_any_units_and_ordered_by_size() {
    let [programs, values] = simulate_programs(0.0);
    for scale in [1e-8, 1.0, 1e8] {
        let model = fit_model(&(&values * scale), PROGRAM_COUNT);
        let best_cosines = programs.dot(&model.components.t()).fold_axis(Axis(1), 0.0, |max, cosine| cosine.max(*max));
        assert!(best_cosines.iter().all(|&cosine| (0.999..1.001).contains(&cosine)), "cosines are {best_cosines}");
        let latents = encode_values(&model, &(&values * scale)) / scale;
        let relative_error = (latents.dot(&model.components) - &values).pow2().sum() / values.pow2().sum();
        assert!(relative_error < 1e-4, "the relative error is {relative_error} at scale {scale}");
        let sizes = latents.pow2().sum_axis(Axis(0));
        assert!(sizes.iter().is_sorted_by(|left, right| left >= right), "sizes are {sizes}");
    }
}

/// At the minimum, the gradient is 0 for a positive latent, and not negative for a latent of 0.
#[test]
fn latents_satisfy_the_optimality_conditions_of_non_negative_least_squares() {
    let [_, values] = simulate_programs(0.05);
    let model = fit_model(&values, 40);
    let latents = encode_values(&model, &values);
    let gradients = (latents.dot(&model.components) - &values).dot(&model.components.t());
    assert!(model.components.iter().all(|&weight| weight >= 0.0));
    for (&latent, &gradient) in izip!(&latents, &gradients) {
        let violation = if latent == 0.0 { -gradient } else { gradient.abs() };
        assert!(latent >= 0.0 && violation < 2e-3, "the gradient is {gradient} at {latent}");
    }
}

#[test]
fn latents_of_a_row_do_not_depend_on_the_other_rows() {
    let [_, values] = simulate_programs(0.05);
    let model = fit_model(&values, 12);
    let latents = encode_values(&model, &values);
    for rows in [vec![], vec![7], (0..ROW_COUNT).rev().step_by(3).collect_vec()] {
        assert_eq!(encode_values(&model, &values.select(Axis(0), &rows)), latents.select(Axis(0), &rows));
    }
}

#[test]
fn matrices_of_low_rank_are_reconstructed() {
    for values in [array![[1.0, 2.0, 0.0], [2.0, 4.0, 0.0], [0.0, 0.0, 0.0]], array![[3.0], [1.0]], array![[0.0, 0.0]]]
    {
        let model = fit_model(&values, 32);
        assert!((1..=values.ncols()).contains(&model.components.nrows()));
        let error = (encode_values(&model, &values).dot(&model.components) - &values).pow2().sum();
        assert!(error < 1e-4, "the squared error of {values} is {error}");
    }
}

#[test]
fn sample_is_limited_by_its_value_count_but_has_a_minimum_size() {
    let (matrix, rows) = (CsrMatrix::from_dense(Array2::ones([3_000, 2]).view()).unwrap(), (0..3_000).collect_vec());
    let sample_sizes = [10, 4_001, 9_000].map(|value_count| NmfJob::select_sample(&matrix, &rows, value_count).len());
    assert_eq!(sample_sizes, [1_000, 2_000, 3_000]);
}

#[test]
fn method_matches_levels_better_than_pca_and_its_latents_are_its_encoding() {
    let result = support::run_engine("data=immune&method=nmf&latents=10&subset=800", &[]).unwrap();
    let (fit, report) = (&result.models[0].fit, support::parse_report(&result));
    assert_eq!(fit.latent, fit.model.encode(&result.stage.data.dataset.matrix));
    let scores @ [score, pca_score] =
        ["/models/0/scores/matching", "/references/pca/matching"].map(|pointer| get_number(&report, pointer));
    assert!(score > pca_score, "scores are {scores:?}");
    assert!(support::get_string(&report, "/methods").contains("(NMF) with 10 components was fitted to 800 cells"));
}

#[test]
fn negative_values_are_rejected_by_the_method_and_omit_the_reference() {
    let lines = (0..100).map(|row| format!("cell{row},{},{},{}.5", row % 7 - 3, row % 5, row % 3));
    let text = format!("name,a,b,c\n{}", lines.format("\n"));
    let files = [File::new("centered.csv", text.into_bytes())];
    let error = support::run_link("method=nmf", &files).unwrap_err().to_string();
    assert!(error.contains("NMF (method=nmf) requires values of at least 0"), "{error}");
    assert!(get_field(&support::run_link("method=pca", &files).unwrap(), "/references").get("nmf").is_none());
}

/// scikit-learn's `NMF(32, init="nndsvda")` reaches a squared error of 201,485 in 200 iterations.
#[test]
#[ignore = "requires UNBRAID_DATA"]
fn error_on_kang_is_within_one_percent_of_scikit_learn() {
    let file = support::open_file(support::get_data_path("data/cells/kang-small.h5ad"));
    let result = support::run_engine("method=nmf&genes=0", &[file]).unwrap();
    let (matrix, fit) = (&result.stage.data.dataset.matrix, &result.models[0].fit);
    let decoded_values = fit.latent.dot(&fit.model.to_tensors()["to_features"]);
    let error: f64 = decoded_values
        .indexed_iter()
        .map(|((row, gene), value)| f64::from(value - matrix.get_value(row, gene)).powi(2))
        .sum();
    assert_near(error / 201_485.0, 1.0, 0.01);
}
