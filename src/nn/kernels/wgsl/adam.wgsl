fn update_weight(model: u32, index: u32, g: f32) {
    let m = params.beta_1 * first_moment[index] + (1.0 - params.beta_1) * g;
    let v = params.beta_2 * second_moment[index] + (1.0 - params.beta_2) * g * g;
    weights[index] -= get_step_size(model) * m / (sqrt(v) + params.epsilon);
    first_moment[index] = m;
    second_moment[index] = v;
}
