// A row of `row_terms` holds the row's mean of each Kʲ, the mean of their product, and the product of their means.
// `statistic` holds, for each latent, the product of mean(Kⁱ) over all other latents, and then √(dHSIC + 1e-8).
const JOINT_MEAN = params.latent_count;
const MEAN_PRODUCT = params.latent_count + 1u;

fn get_term_index(global_row: u32, term: u32) -> u32 {
    return global_row * (params.latent_count + 2u) + term;
}

fn get_statistic_index(model: u32, j: u32) -> u32 {
    return model * (params.latent_count + 1u) + j;
}

fn subtract_latents(a: u32, b: u32, j: u32) -> f32 {
    return z[b * params.latent_count + j] - z[a * params.latent_count + j];
}

// Returns ∏ⱼ Kʲ_ab, for the global rows `a` and `b`.
fn compute_joint_kernel(a: u32, b: u32) -> f32 {
    var squared_distance = 0.0;
    for (var j = 0u; j < params.latent_count; j++) {
        let difference = subtract_latents(a, b, j);
        squared_distance += difference * difference;
    }
    return exp(-0.5 * squared_distance);
}
