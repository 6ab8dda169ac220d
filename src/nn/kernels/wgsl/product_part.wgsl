fn store_sum(model: u32, split: u32, row: u32, column: u32, value: f32) {
    let part = model * params.split_count + split;
    partial_sums[(part * params.product_row_count + row) * params.product_column_count + column] = value;
}
