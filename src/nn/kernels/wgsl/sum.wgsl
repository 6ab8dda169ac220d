fn process_value(model: u32, row: u32, column: u32, index: u32) {
    sum[index] = left[index] + right[index];
}
