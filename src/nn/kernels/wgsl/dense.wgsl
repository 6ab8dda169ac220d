fn load_left(model: u32, row: u32, k: u32) -> f32 {
    return x[(model * params.product_row_count + row) * params.depth + k];
}

fn load_right(model: u32, k: u32, column: u32) -> f32 {
    return weights[(model * params.weight_row_count + k) * params.product_column_count + column];
}

fn store_result(model: u32, row: u32, column: u32, value: f32) {
    var output = value;
    if params.weight_row_count > params.depth {
        output += load_right(model, params.depth, column);
    }
    if params.has_activation {
        output *= get_slope(output, get_negative_slope(model));
    }
    y[(model * params.product_row_count + row) * params.product_column_count + column] = output;
}
