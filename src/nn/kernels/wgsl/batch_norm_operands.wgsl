fn get_value_index(model: u32, row: u32, unit: u32) -> u32 {
    return (model * params.row_count + row) * params.unit_count + unit;
}

// Returns the indices of `unit` in both rows of a buffer of shape [model_count, 2, unit_count].
fn get_pair_indices(model: u32, unit: u32) -> vec2u {
    let index = 2u * model * params.unit_count + unit;
    return vec2u(index, index + params.unit_count);
}
