//! `recommended` against the simple baselines on simulated responses, and the weight that a model earns in it.

use itertools::{Itertools, iproduct};
use ndarray::{Array2, ArrayView1, Axis};
use unbraid_analysis::{
    linear::Projection,
    predict::{PredictionSet, format_verdict},
};
use unbraid_engine::RunResult;
use unbraid_formats::File;
use unbraid_math::rng::{Rng, RngStream};

use crate::support::run_engine;

const GENE_COUNT: usize = 200;
/// The number of cells of each type in each condition.
const GROUP_SIZE: usize = 20;
const LATENT_COUNT: usize = 2;

fn sample_normals(rng: &mut Rng, shape: [usize; 2]) -> Array2<f32> {
    Array2::from_shape_simple_fn(shape, || rng.sample_normal())
}

/// Returns the type's index and the condition's index of `row`.
fn get_levels(row: usize) -> (usize, usize) {
    (row / GROUP_SIZE / 2, row / GROUP_SIZE % 2)
}

/// Predicts the stimulated rows of type `type_index` in `values`, whose rows are ordered as in `get_levels`.
fn run_hold_out(values: &Array2<f32>, type_index: usize) -> RunResult {
    let format_row = |(row, values): (usize, ArrayView1<f32>)| {
        let (type_index, condition) = get_levels(row);
        format!("cell{row},type{type_index},{},{}", ["ctrl", "stim"][condition], values.iter().join(","))
    };
    let header = (0..GENE_COUNT).map(|gene| format!("gene{gene}")).join(",");
    let table = format!("cell,type,condition,{header}\n{}", values.outer_iter().enumerate().map(format_row).join("\n"));
    let link = format!(
        "method=pca&values=scaled&factor=type&factor=condition\
         &hold.type=type{type_index}&hold.condition=stim&from.condition=ctrl"
    );
    run_engine(&link, &[File::new("cells.csv", table.into_bytes())]).unwrap()
}

fn get_error(predictions: &PredictionSet, method: &str) -> f64 {
    predictions.methods[method].summary.metrics.unwrap().mse_deg
}

#[test]
fn recommended_is_never_clearly_worse_than_the_best_simple_baseline() {
    // The arguments are the mean in controls, an effect that the types share, and an effect of the type's own.
    type Response = fn(f32, f32, f32) -> f32;
    let responses: [(&str, Response); 5] = [
        ("absent", |mean, _, _| mean),
        ("additive", |mean, shared, _| mean + shared.abs()),
        ("multiplicative", |mean, shared, _| mean * (0.5 * shared).exp()),
        ("type-specific", |mean, _, own| mean + own),
        ("partly shared", |mean, shared, own| mean + shared + 0.5 * own),
    ];
    for ((name, compute_response), type_count) in iproduct!(responses, [3, 7]) {
        let rng = &mut Rng::new(RngStream::Simulation, 1, type_count);
        let control_means =
            (sample_normals(rng, [type_count, GENE_COUNT]) * 0.3 + sample_normals(rng, [1, GENE_COUNT]) * 0.7).exp();
        let (shared_effects, own_effects) =
            (sample_normals(rng, [1, GENE_COUNT]), sample_normals(rng, [type_count, GENE_COUNT]));
        let values = Array2::from_shape_fn([2 * type_count * GROUP_SIZE, GENE_COUNT], |(row, gene)| {
            let (type_index, condition) = get_levels(row);
            let mean = control_means[[type_index, gene]];
            let stimulated_mean = compute_response(mean, shared_effects[[0, gene]], own_effects[[type_index, gene]]);
            ([mean, stimulated_mean][condition] + 0.7 * rng.sample_normal()).max(0.0)
        });
        let predictions = (0..3)
            .map(|type_index| run_hold_out(&values, type_index).models.remove(0).predictions.unwrap())
            .collect_vec();
        let sum_errors = |method| predictions.iter().map(|predictions| get_error(predictions, method)).sum::<f64>();
        for baseline in ["no-change", "mean-shift", "nearest-shift", "weighted-shift"] {
            let ratio = sum_errors("recommended") / sum_errors(baseline);
            assert!(ratio < 1.1, "{name} response of {type_count} types: {ratio} times the error of {baseline}");
        }
    }
}

/// Returns the error of `recommended` for type 0 relative to that of `no-change`, as a mean over 5 simulations. Types
/// `2i` and `2i + 1` have equal controls, and each type's response is one shared effect times its entry in `signs`.
fn compute_relative_error(signs: [i8; 14]) -> f64 {
    let compute_ratio = |simulation_index| {
        let rng = &mut Rng::new(RngStream::Simulation, 3, simulation_index);
        let log_means = sample_normals(rng, [signs.len() / 2, GENE_COUNT]) * 0.3;
        let control_means = (log_means + sample_normals(rng, [1, GENE_COUNT]) * 0.7).exp();
        let effects = sample_normals(rng, [1, GENE_COUNT]);
        let values = Array2::from_shape_fn([2 * signs.len() * GROUP_SIZE, GENE_COUNT], |(row, gene)| {
            let (type_index, condition) = get_levels(row);
            let response = condition as f32 * f32::from(signs[type_index]) * effects[[0, gene]];
            (control_means[[type_index / 2, gene]] + response + 0.7 * rng.sample_normal()).max(0.0)
        });
        let predictions = run_hold_out(&values, 0).models.remove(0).predictions.unwrap();
        get_error(&predictions, "recommended") / get_error(&predictions, "no-change")
    };
    (0..5).map(compute_ratio).sum::<f64>() / 5.0
}

#[test]
fn recommended_follows_the_nearest_type_only_if_the_controls_predict_the_direction() {
    let predictable_ratio = compute_relative_error([1, 1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1]);
    assert!(predictable_ratio < 0.15, "{predictable_ratio}");
    // The nearest type has the opposite direction for 6 of the 14 types. For type 0, its shift has a ratio of about 4.
    let random_ratio = compute_relative_error([1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, -1, -1, 1]);
    assert!(random_ratio < 1.4, "{random_ratio}");
}

/// Returns the predictions of a model whose latents determine each type's response, and of one whose latents are
/// unrelated to it. Most of the difference between two types is unrelated too, so it misleads the baselines.
fn predict_with_models(type_count: usize) -> [PredictionSet; 2] {
    let rng = &mut Rng::new(RngStream::Simulation, 2, 0);
    let [axes, response_axes] = [(); 2].map(|()| sample_normals(rng, [LATENT_COUNT, GENE_COUNT]));
    let type_indices = (0..2 * type_count * GROUP_SIZE).map(|row| get_levels(row).0).collect_vec();
    let [latents, unrelated_latents, offsets] = [LATENT_COUNT, LATENT_COUNT, GENE_COUNT]
        .map(|column_count| sample_normals(rng, [type_count, column_count]).select(Axis(0), &type_indices));
    let conditions = Array2::from_shape_fn([type_indices.len(), 1], |(row, _)| get_levels(row).1 as f32);
    let noise = sample_normals(rng, [type_indices.len(), GENE_COUNT]) * 0.3;
    let values = latents.dot(&axes) + latents.dot(&response_axes) * conditions + offsets * 5.0 + noise;

    let result = run_hold_out(&values, 0);
    let (task, data) = (result.task.as_ref().unwrap(), &result.stage.data);
    let model = Projection { mean: data.feature_means.clone(), to_latents: axes.clone(), to_features: axes };
    let baselines = PredictionSet::from_baselines(task, data, None);
    [latents, unrelated_latents].map(|latents| baselines.with_model(task, data, &model, &latents, &[1.0; LATENT_COUNT]))
}

#[test]
fn model_earns_weight_only_if_it_improves_the_left_out_types() {
    let [true_predictions, unrelated_predictions] = predict_with_models(12);
    let contribution = true_predictions.model_contribution.unwrap();
    let baseline_error = contribution.baseline_metrics.unwrap().mse_deg;
    assert!(contribution.weight > 0.5, "{contribution:?}");
    assert!(get_error(&true_predictions, "recommended") < 0.5 * baseline_error);
    let selection = true_predictions.methods["recommended"].summary.selection.as_ref().unwrap();
    assert!(selection.starts_with(&format!("{:.0}% model", 100.0 * contribution.weight)), "{selection}");

    assert_eq!(unrelated_predictions.model_contribution.unwrap().weight, 0.0);
    assert_eq!(get_error(&unrelated_predictions, "recommended"), baseline_error);
    assert!(format_verdict(&unrelated_predictions).ends_with("gave the model no weight in recommended."));
    assert!(true_predictions.methods.keys().eq(unrelated_predictions.methods.keys()));
}

#[test]
fn model_has_no_weight_with_two_reference_types() {
    let [predictions, _] = predict_with_models(3);
    assert_eq!(predictions.model_contribution.unwrap().weight, 0.0);
    assert!(format_verdict(&predictions).contains("too few other types"));
}
