// Each workgroup computes the gradients of one row of `loadings`, and the penalty and gradients of its unit, if any.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let is_unit = workgroup_index < params.unit_count;
    let unit = min(workgroup_index, params.unit_count - 1u);
    let loading_row = model * params.loading_row_count + workgroup_index;
    var square_sum = 0.0;
    for (var row = thread; row < params.row_count; row += WORKGROUP_SIZE) {
        let value = h[(model * params.row_count + row) * params.unit_count + unit];
        square_sum += value * value;
    }
    let activity = sqrt(sum_over_workgroup(thread, square_sum) / f32(params.row_count) + params.epsilon);
    let gamma = get_gamma(model);
    var partial_norm = 0.0;
    for (var feature = thread; feature < params.feature_count; feature += WORKGROUP_SIZE) {
        let loading = loadings[loading_row * params.feature_count + feature];
        partial_norm += abs(loading);
        d_loadings[loading_row * params.feature_count + feature] = select(0.0, gamma * activity * sign(loading), is_unit);
    }
    let norm = sum_over_workgroup(thread, partial_norm);
    for (var row = thread; is_unit && row < params.row_count; row += WORKGROUP_SIZE) {
        let index = (model * params.row_count + row) * params.unit_count + unit;
        dh[index] = h[index] * gamma * norm / (activity * f32(params.row_count));
    }
    if thread == 0u {
        unit_penalties[loading_row] = gamma * activity * norm;
    }
}
