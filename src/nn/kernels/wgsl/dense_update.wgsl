// Returns an element of xᵀ, extended by a row of ones for the bias.
fn load_left(model: u32, row: u32, k: u32) -> f32 {
    let value = x[(model * params.depth + k) * params.input_count + min(row, params.input_count - 1u)];
    return select(value, 1.0, row == params.input_count);
}

fn load_right(model: u32, k: u32, column: u32) -> f32 {
    return dy[(model * params.depth + k) * params.product_column_count + column];
}

fn store_result(model: u32, row: u32, column: u32, value: f32) {
    let index = (model * params.product_row_count + row) * params.product_column_count + column;
    var total = value;
    if params.has_other_gradient {
        total += other_gradient[index];
    }
    update_weight(model, index, total);
}
