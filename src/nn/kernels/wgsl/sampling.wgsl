fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let mu_index = 2u * index - column;
    var value = posterior[mu_index];
    if params.has_noise {
        value += exp(0.5 * posterior[mu_index + params.row_length]) * noise[index];
    }
    z[index] = value;
}
