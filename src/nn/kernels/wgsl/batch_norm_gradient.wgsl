fn compute_inverse_std(pair_indices: vec2u) -> f32 {
    return inverseSqrt(statistics[pair_indices[1]] + params.epsilon);
}

fn normalize_value(index: u32, pair_indices: vec2u) -> f32 {
    return (x[index] - statistics[pair_indices[0]]) * compute_inverse_std(pair_indices);
}

// Returns the gradient of the activation's input.
fn compute_activation_gradient(index: u32) -> f32 {
    return dy[index] * mask[index] * get_slope(y[index], params.negative_slope);
}

fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let pair_indices = get_pair_indices(model, column);
    let statistics_term = d_affine[pair_indices[1]] + normalize_value(index, pair_indices) * d_affine[pair_indices[0]];
    let gain = affine[pair_indices[0]] * compute_inverse_std(pair_indices);
    dx[index] = gain * (compute_activation_gradient(index) - statistics_term / f32(params.row_count));
}
