fn load_left(model: u32, row: u32, k: u32) -> f32 {
    return dy[(model * params.product_row_count + row) * params.depth + k];
}

fn load_right(model: u32, k: u32, column: u32) -> f32 {
    return weights[(model * params.weight_row_count + column) * params.depth + k];
}

fn store_result(model: u32, row: u32, column: u32, value: f32) {
    dx[(model * params.product_row_count + row) * params.product_column_count + column] = value;
}
