fn average_term(model: u32, term: u32, thread: u32) -> f32 {
    var partial_sum = 0.0;
    for (var row = thread; row < params.row_count; row += WORKGROUP_SIZE) {
        partial_sum += row_terms[get_term_index(model * params.row_count + row, term)];
    }
    return sum_over_workgroup(thread, partial_sum) / f32(params.row_count);
}

// One workgroup computes the statistic of a model.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    var gram_means: array<f32, params.latent_count>;
    var mean_product = 1.0;
    for (var j = 0u; j < params.latent_count; j++) {
        gram_means[j] = average_term(model, j, thread);
        mean_product *= gram_means[j];
    }
    let joint_mean = average_term(model, JOINT_MEAN, thread);
    let dhsic = joint_mean + mean_product - 2.0 * average_term(model, MEAN_PRODUCT, thread);
    if thread == 0u {
        for (var j = 0u; j < params.latent_count; j++) {
            statistic[get_statistic_index(model, j)] = mean_product / gram_means[j];
        }
        statistic[get_statistic_index(model, params.latent_count)] = sqrt(max(dhsic, 0.0) + 1e-8);
    }
}
