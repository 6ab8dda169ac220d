// Returns the share of row `b` in the density of row `a` at the latents `start..end`, whose log-sum-exp is in `column`.
fn compute_weight(a: u32, b: u32, start: u32, end: u32, column: u32) -> f32 {
    return exp(compute_log_density(a, b, start, end) - log_sums[a * (params.latent_count + 1u) + column]);
}

// Returns the contributions of ℓ_abj to the gradients of μ_bj and log σ²_bj. Its contribution to the gradient of z_aj
// is the negative of the first.
fn compute_pair_gradient(a: u32, b: u32, j: u32, joint_weight: f32) -> vec2f {
    let deviation = z[a * params.latent_count + j] - posterior[2u * b * params.latent_count + j];
    let d_mu = deviation * exp(-posterior[(2u * b + 1u) * params.latent_count + j]);
    return (joint_weight - compute_weight(a, b, j, j + 1u, j)) * vec2f(d_mu, 0.5 * (d_mu * deviation - 1.0));
}

// Each workgroup computes the gradients of one row.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let start_row = model * params.row_count;
    let a = start_row + workgroup_index;
    // For each latent: the gradients of z, μ and log σ².
    var partial_sums: array<vec3f, params.latent_count>;
    for (var b = start_row + thread; b < start_row + params.row_count; b += WORKGROUP_SIZE) {
        let sample_weight = compute_weight(a, b, 0u, params.latent_count, params.latent_count);
        let component_weight = compute_weight(b, a, 0u, params.latent_count, params.latent_count);
        for (var j = 0u; j < params.latent_count; j++) {
            let d_sample = -compute_pair_gradient(a, b, j, sample_weight).x;
            partial_sums[j] += vec3f(d_sample, compute_pair_gradient(b, a, j, component_weight));
        }
    }
    let scale = get_gamma(model) / f32(params.row_count);
    for (var j = 0u; j < params.latent_count; j++) {
        var sums = vec3f();
        for (var i = 0u; i < 3u; i++) {
            sums[i] = scale * sum_over_workgroup(thread, partial_sums[j][i]);
        }
        if thread == 0u {
            dz[a * params.latent_count + j] = sums[0];
            d_posterior[2u * a * params.latent_count + j] = sums[1];
            d_posterior[(2u * a + 1u) * params.latent_count + j] = sums[2];
        }
    }
}
