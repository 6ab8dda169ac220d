fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let is_below_capacity = compute_excess_kl(model, model * params.row_count + row) < 0.0;
    let d_kl = get_beta(model) / f32(params.row_count) * select(1.0, -1.0, is_below_capacity);
    let mu_index = 2u * index - column;
    let mu = posterior[mu_index];
    gradient[mu_index + params.latent_count] = d_kl * 0.5 * (exp(posterior[mu_index + params.latent_count]) - 1.0);
    gradient[mu_index] = d_kl * mu;
}
