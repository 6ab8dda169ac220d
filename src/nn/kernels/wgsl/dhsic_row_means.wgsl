// Each workgroup computes the terms of one row.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let start_row = model * params.row_count;
    let a = start_row + workgroup_index;
    var mean_product = 1.0;
    for (var term = 0u; term <= JOINT_MEAN; term++) {
        var partial_sum = 0.0;
        for (var b = start_row + thread; b < start_row + params.row_count; b += WORKGROUP_SIZE) {
            if term == JOINT_MEAN {
                partial_sum += compute_joint_kernel(a, b);
            } else {
                let difference = subtract_latents(a, b, term);
                partial_sum += exp(-0.5 * difference * difference);
            }
        }
        let mean = sum_over_workgroup(thread, partial_sum) / f32(params.row_count);
        mean_product *= select(mean, 1.0, term == JOINT_MEAN);
        if thread == 0u {
            row_terms[get_term_index(a, term)] = mean;
            row_terms[get_term_index(a, MEAN_PRODUCT)] = mean_product;
        }
    }
}
