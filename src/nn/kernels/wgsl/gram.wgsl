fn load_left(model: u32, row: u32, k: u32) -> f32 {
    return x[model * params.product_row_count * params.depth + row * params.vector_stride + k * params.element_stride];
}

fn load_right(model: u32, k: u32, column: u32) -> f32 {
    return load_left(model, column, k);
}

fn store_result(model: u32, row: u32, column: u32, value: f32) {
    gram[(model * params.product_row_count + row) * params.product_column_count + column] = value;
}
