fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let key = get_step_key(model, u32(get_state(model, STEP)));
    let start = u32(get_state(model, DRAW_COUNT)) + params.layer_index * params.value_count;
    let is_kept = get_uniform(key, start + row * params.row_length + column) >= params.dropout_rate;
    mask[index] = f32(is_kept) / (1.0 - params.dropout_rate);
}
