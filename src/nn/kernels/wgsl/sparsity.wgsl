fn process_value(model: u32, row: u32, column: u32, index: u32) {
    var total = 0.0;
    for (var unit = 0u; unit < params.unit_count; unit++) {
        total += unit_penalties[model * params.loading_row_count + unit];
    }
    penalty[index] = total / f32(params.row_count);
}
