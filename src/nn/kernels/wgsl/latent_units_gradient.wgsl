// Each workgroup computes the gradients of one latent and of its units. A row belongs to the same thread for all units.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    for (var unit = workgroup_index; unit < params.unit_count; unit += params.latent_count) {
        let slope_index = 2u * model * params.unit_count + unit;
        var d_slope = 0.0;
        var d_offset = 0.0;
        for (var row = thread; row < params.row_count; row += WORKGROUP_SIZE) {
            let global_row = model * params.row_count + row;
            let unit_index = global_row * params.unit_count + unit;
            let latent_index = global_row * params.latent_count + workgroup_index;
            let d_input = dh[unit_index] * get_slope(h[unit_index], params.leak);
            d_slope += d_input * z[latent_index];
            d_offset += d_input;
            dz[latent_index] = select(dz[latent_index], 0.0, unit == workgroup_index) + d_input * weights[slope_index];
        }
        let d_slope_sum = sum_over_workgroup(thread, d_slope);
        let d_offset_sum = sum_over_workgroup(thread, d_offset);
        if thread == 0u {
            d_weights[slope_index] = d_slope_sum;
            d_weights[slope_index + params.unit_count] = d_offset_sum;
        }
    }
}
