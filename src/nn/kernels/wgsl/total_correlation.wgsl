// Each workgroup computes the log-sum-exps and the penalty of one row.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let start_row = model * params.row_count;
    let a = start_row + workgroup_index;
    var log_ratio = 0.0;
    for (var j = 0u; j <= params.latent_count; j++) {
        // A thread rescales its sum whenever its maximum increases.
        var maximum = -1e30;
        var partial_sum = 0.0;
        for (var b = start_row + thread; b < start_row + params.row_count; b += WORKGROUP_SIZE) {
            // The last column, j = latent_count, covers all latents.
            let log_density = compute_log_density(a, b, j % params.latent_count, min(j + 1u, params.latent_count));
            let next_maximum = max(maximum, log_density);
            partial_sum = partial_sum * exp(max(maximum - next_maximum, -80.0)) + exp(log_density - next_maximum);
            maximum = next_maximum;
        }
        let row_maximum = find_workgroup_maximum(thread, maximum);
        let total = sum_over_workgroup(thread, partial_sum * exp(max(maximum - row_maximum, -80.0)));
        let log_sum = row_maximum + log(total);
        log_ratio += (log_sum - log(f32(params.row_count))) * select(-1.0, 1.0, j == params.latent_count);
        if thread == 0u {
            log_sums[a * (params.latent_count + 1u) + j] = log_sum;
        }
    }
    if thread == 0u {
        penalty[a] = get_gamma(model) * log_ratio / f32(params.row_count);
    }
}
