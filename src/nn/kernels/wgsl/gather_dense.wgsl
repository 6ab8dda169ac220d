fn process_value(model: u32, row: u32, column: u32, index: u32) {
    x[index] = scores[u32(row_indices[model * params.row_count + row]) * params.row_length + column];
}
