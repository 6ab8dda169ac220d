// Accessors for the `coefficients` matrix, whose layout `coefficients.rs` defines.
const COEFFICIENT_COUNT = 6u;

fn get_beta(model: u32) -> f32 {
    return coefficients[COEFFICIENT_COUNT * model];
}

fn get_capacity(model: u32) -> f32 {
    return coefficients[COEFFICIENT_COUNT * model + 1u];
}

fn get_gamma(model: u32) -> f32 {
    return coefficients[COEFFICIENT_COUNT * model + 2u];
}

fn get_step_size(model: u32) -> f32 {
    return coefficients[COEFFICIENT_COUNT * model + 3u];
}

fn get_negative_slope(model: u32) -> f32 {
    return coefficients[COEFFICIENT_COUNT * model + 4u];
}

fn get_statistics_momentum(model: u32) -> f32 {
    return coefficients[COEFFICIENT_COUNT * model + 5u];
}
