fn store_sum(model: u32, split: u32, row: u32, column: u32, value: f32) {
    store_result(model, row, column, value);
}
