// Each workgroup adds the stored values of one row.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let global_row = model * params.row_count + workgroup_index;
    let source_row = u32(row_indices[global_row]);
    let scale = mean_and_scale[params.row_length];
    let end = row_bounds[2u * source_row + 1u];
    for (var entry = row_bounds[2u * source_row] + thread; entry < end; entry += WORKGROUP_SIZE) {
        x[global_row * params.row_length + column_indices[entry]] += stored_values[entry] * scale;
    }
}
