// Returns KL − C for `global_row`.
fn compute_excess_kl(model: u32, global_row: u32) -> f32 {
    var kl = 0.0;
    for (var j = 0u; j < params.latent_count; j++) {
        let mu = posterior[2u * global_row * params.latent_count + j];
        let log_variance = posterior[(2u * global_row + 1u) * params.latent_count + j];
        kl += 0.5 * (exp(log_variance) + mu * mu - 1.0 - log_variance);
    }
    return kl - get_capacity(model);
}
