fn process_value(model: u32, row: u32, column: u32, index: u32) {
    x[index] = -mean_and_scale[column] * mean_and_scale[params.row_length];
}
