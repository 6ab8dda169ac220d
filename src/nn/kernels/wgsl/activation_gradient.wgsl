fn process_value(model: u32, row: u32, column: u32, index: u32) {
    d_input[index] = dy[index] * get_slope(y[index], get_negative_slope(model));
}
