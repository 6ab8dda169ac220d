// Each workgroup computes the error of one row.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let global_row = model * params.row_count + workgroup_index;
    var squared_error = 0.0;
    for (var i = thread; i < params.feature_count; i += WORKGROUP_SIZE) {
        let index = global_row * params.feature_count + i;
        let residual = reconstruction[index] - x[index];
        squared_error += residual * residual;
    }
    let total = sum_over_workgroup(thread, squared_error);
    if thread == 0u {
        errors[global_row] = 0.5 * total;
    }
}
