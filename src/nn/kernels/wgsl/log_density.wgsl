// Returns the sum of ℓ_abj over the latents `start..end`, for the global rows `a` and `b`.
fn compute_log_density(a: u32, b: u32, start: u32, end: u32) -> f32 {
    var sum = 0.0;
    for (var j = start; j < end; j++) {
        let deviation = z[a * params.latent_count + j] - posterior[2u * b * params.latent_count + j];
        let log_variance = posterior[(2u * b + 1u) * params.latent_count + j];
        sum -= 0.5 * (deviation * deviation * exp(-log_variance) + log_variance);
    }
    return sum;
}
