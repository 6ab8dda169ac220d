fn store_statistic(model: u32, index: u32, value: f32) {
    running_statistics[index] += get_statistics_momentum(model) * (value - running_statistics[index]);
    batch_statistics[index] = value;
}

// Each thread computes the statistics of one unit.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let unit = workgroup_index * WORKGROUP_SIZE + thread;
    if unit < params.unit_count {
        var mean = 0.0;
        for (var row = 0u; row < params.row_count; row++) {
            mean += x[get_value_index(model, row, unit)];
        }
        mean /= f32(params.row_count);
        var squared_deviation_sum = 0.0;
        for (var row = 0u; row < params.row_count; row++) {
            let deviation = x[get_value_index(model, row, unit)] - mean;
            squared_deviation_sum += deviation * deviation;
        }
        let pair_indices = get_pair_indices(model, unit);
        store_statistic(model, pair_indices[0], mean);
        store_statistic(model, pair_indices[1], squared_deviation_sum / f32(params.row_count));
    }
}
