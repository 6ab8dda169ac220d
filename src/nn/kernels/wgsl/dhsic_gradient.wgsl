// Returns the product of the means of `global_row` over every latent except `j`.
fn compute_cofactor(global_row: u32, j: u32) -> f32 {
    return row_terms[get_term_index(global_row, MEAN_PRODUCT)] / row_terms[get_term_index(global_row, j)];
}

// Each workgroup computes the penalty and the gradient of one row.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let start_row = model * params.row_count;
    let a = start_row + workgroup_index;
    var partial_sums: array<f32, params.latent_count>;
    for (var b = start_row + thread; b < start_row + params.row_count; b += WORKGROUP_SIZE) {
        let joint_kernel = compute_joint_kernel(a, b);
        for (var j = 0u; j < params.latent_count; j++) {
            let difference = subtract_latents(a, b, j);
            let weight = statistic[get_statistic_index(model, j)] - compute_cofactor(a, j) - compute_cofactor(b, j);
            partial_sums[j] += difference * (joint_kernel + exp(-0.5 * difference * difference) * weight);
        }
    }
    let sqrt_dhsic = statistic[get_statistic_index(model, params.latent_count)];
    let scale = get_gamma(model) / f32(params.row_count);
    for (var j = 0u; j < params.latent_count; j++) {
        let pair_sum = sum_over_workgroup(thread, partial_sums[j]);
        if thread == 0u {
            dz[a * params.latent_count + j] = scale * pair_sum / (sqrt_dhsic * f32(params.row_count));
        }
    }
    if thread == 0u {
        penalty[a] = scale * sqrt_dhsic;
    }
}
