//! The sentences of the methods paragraph that describe a VAE's objective, network and training.

use itertools::Itertools;
use unbraid_api::{config::VaeConfig, device::Device};
use unbraid_core::{
    text::{format_count, format_series, pluralize},
    training::{Hyperparameters, Objective, Schedule, Split},
};
use unbraid_nn::vae::{
    Architecture, DROPOUT_RATE, ENCODER_HIDDEN_LAYERS, UNITS_PER_LATENT, count_decay_steps, count_linear_steps,
    find_ramp_end,
};

use super::additive::{NEIGHBOR_COUNT, OWN_WEIGHT};
use crate::methods::estimator::FitInput;

pub fn describe_training(
    FitInput { stage, config: run_config, .. }: FitInput,
    config: &VaeConfig,
    architecture: Architecture,
    device: Device,
) -> Vec<String> {
    let (sweep, schedule) = (&run_config.sweep, config.schedule);
    let mut sentences = if config.is_additive {
        describe_additive_model(config, sweep)
    } else {
        vec![describe_objective(config, sweep), describe_network(architecture)]
    };
    if !config.covariate_names.is_empty() {
        sentences.push(format!(
            "The decoder was conditioned on {} by an additive offset for each level, estimated within k-means \
             clusters of the principal components and subtracted from the targets; the encoder did not see the \
             levels.",
            format_series(config.covariate_names.iter().unique())
        ));
    }
    if sweep.len() > 1 {
        sentences.push(format!(
            "The sweep trained {}, one for each combination of settings.",
            pluralize(sweep.len(), "model")
        ));
    }
    let [train_rows, validation_rows] = [Split::Train, Split::Validation].map(|split| {
        let row_count = stage.data.row_splits.iter().filter(|&&row_split| row_split == split).count();
        pluralize(row_count, stage.data.dataset.get_axis_nouns()[0])
    });
    let Schedule { step_count, batch_size, learning_rate, .. } = schedule;
    sentences.push(format!(
        "Adam ran on {} for {} with a learning rate of {learning_rate} (seed {}), on batches of {} drawn with \
         replacement from {train_rows}; another {validation_rows} measured the validation error.",
        if device == Device::Cpu { "the CPU" } else { "WebGPU" },
        pluralize(step_count, "step"),
        format_values(sweep, |model| model.seed.to_string()),
        format_count(batch_size)
    ));
    let linear_count = count_linear_steps(architecture, schedule);
    if linear_count > 0 {
        sentences.push(format!("The network was linear for the first {}.", pluralize(linear_count, "step")));
    }
    let decay_count = count_decay_steps(architecture, schedule);
    if decay_count > 0 {
        sentences.push(format!("The learning rate decayed linearly over the last {}.", pluralize(decay_count, "step")));
    }
    if config.restart_count > 1 {
        sentences.push(format!(
            "A latent's stability was its mean absolute correlation with its match, under the best one-to-one \
             assignment, in each of {} with other seeds.",
            pluralize(config.restart_count - 1, "further training run")
        ));
    }
    sentences
}

fn describe_additive_model(config: &VaeConfig, sweep: &[Hyperparameters]) -> Vec<String> {
    vec![
        format!(
            "An additive VAE had {}, an encoder with {} of {}, and a decoder that summed {UNITS_PER_LATENT} rectified \
             units per latent, in the manner of DRVI (Moinfar and Theis 2024).",
            pluralize(config.latent_count, "latent"),
            pluralize(ENCODER_HIDDEN_LAYERS.len(), "hidden layer"),
            pluralize(config.hidden_width, "LeakyReLU unit")
        ),
        format!(
            "It minimized half the squared error from the mean of each row (weight {OWN_WEIGHT}) and its \
             {NEIGHBOR_COUNT} nearest neighbors, plus β·KL, plus γ times the sum over units of their root mean square \
             activity times the L1 norm of their loadings, with β = {} and γ = {}, both reached linearly at step {}.",
            format_values(sweep, |model| model.beta.to_string()),
            format_values(sweep, |model| model.gamma.to_string()),
            format_count(find_ramp_end(config.schedule))
        ),
        "Atypical rows were sampled more often, and after training the decoder's output layer was refitted to the \
         features by the elastic net (Zou and Hastie 2005)."
            .into(),
    ]
}

/// Joins the distinct results of `format_value` over `sweep`.
fn format_values(sweep: &[Hyperparameters], format_value: impl Fn(&Hyperparameters) -> String) -> String {
    sweep.iter().map(format_value).unique().join(" or ")
}

fn describe_objective(config: &VaeConfig, sweep: &[Hyperparameters]) -> String {
    let formatted_betas = format_values(sweep, |model| model.beta.to_string());
    let formatted_gammas = format_values(sweep, |model| model.gamma.to_string());
    // A single latent has no dependence to penalize, and β weights the only term that contains the capacity.
    let has_penalty = config.latent_count > 1 && sweep.iter().any(|model| model.gamma > 0.0);
    let has_capacity = sweep.iter().any(|model| model.beta > 0.0 && model.capacity > 0.0);
    match config.objective {
        Objective::TotalCorrelation if has_penalty => {
            // KL is the sum of the three terms of Chen et al., so `β·KL + γ·TC` weights them by β, β + γ and β.
            let formatted_weights = format_values(sweep, |&Hyperparameters { beta, gamma, .. }| {
                format!("α = {beta}, β = {}, γ = {beta}", (beta + gamma) as f32)
            });
            format!(
                "A β-TCVAE (Chen et al. 2018) minimized half the squared reconstruction error plus the index-code \
                 mutual \
                 information, the total correlation and the dimension-wise KL divergence, weighted by α, β and γ in \
                 their notation, with {formatted_weights} (Unbraid's settings: beta = {formatted_betas}, \
                 gamma = {formatted_gammas}). The total correlation was estimated within each batch."
            )
        }
        Objective::Dhsic if has_penalty => format!(
            "A VAE minimized half the squared reconstruction error plus β·KL + γ·√dHSIC (Pfister et al. 2016; \
             Lotfollahi et al. 2020), with β = {formatted_betas} and γ = {formatted_gammas}."
        ),
        Objective::Capacity if has_capacity => {
            let formatted_capacities = format_values(sweep, |model| model.capacity.to_string());
            let capacity_schedule = match find_ramp_end(config.schedule) {
                1 => format!("a constant capacity C of {formatted_capacities} nats"),
                step => format!(
                    "a capacity C that rose linearly to {formatted_capacities} nats at step {}",
                    format_count(step)
                ),
            };
            format!(
                "A β-VAE minimized half the squared reconstruction error plus β·|KL − C| (Burgess et al. 2018), with \
                 β = {formatted_betas} and {capacity_schedule}."
            )
        }
        _ => format!(
            "A β-VAE (Higgins et al. 2017) minimized half the squared reconstruction error plus β·KL, with \
             β = {formatted_betas}."
        ),
    }
}

fn describe_network(architecture: Architecture) -> String {
    let mut sentence = format!(
        "It had {}, and {} of {} in both encoder and decoder",
        pluralize(architecture.latent_count, "latent"),
        pluralize(ENCODER_HIDDEN_LAYERS.len(), "hidden layer"),
        pluralize(architecture.hidden_width, "LeakyReLU unit")
    );
    if architecture.is_regularized {
        sentence += &format!(", with batch normalization and dropout of {DROPOUT_RATE} (Lotfollahi et al. 2020)");
    }
    sentence + "."
}
