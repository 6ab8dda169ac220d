fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let pair_indices = get_pair_indices(model, column);
    let gain = affine[pair_indices[0]] * inverseSqrt(statistics[pair_indices[1]] + params.epsilon);
    let value = (x[index] - statistics[pair_indices[0]]) * gain + affine[pair_indices[1]];
    y[index] = value * get_slope(value, params.negative_slope) * select(1.0, mask[index], params.has_mask);
}
