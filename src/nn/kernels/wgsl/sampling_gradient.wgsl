fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let mu_index = 2u * index - column;
    let d_mu = dz[index];
    d_posterior[mu_index + params.row_length] = 0.5 * d_mu * (z[index] - posterior[mu_index]);
    d_posterior[mu_index] = d_mu;
}
