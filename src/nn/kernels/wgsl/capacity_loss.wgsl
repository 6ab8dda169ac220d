fn process_value(model: u32, row: u32, column: u32, index: u32) {
    loss[index] = (errors[index] + get_beta(model) * abs(compute_excess_kl(model, index))) / f32(params.row_count);
}
