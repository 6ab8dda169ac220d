fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let slope_index = 2u * model * params.unit_count + column;
    let latent_value = z[(model * params.row_count + row) * params.latent_count + column % params.latent_count];
    let input = weights[slope_index] * latent_value + weights[slope_index + params.unit_count];
    h[index] = input * get_slope(input, params.leak);
}
