// The layout of `state`, which `batch.rs` defines.
const STATE_LENGTH = 9u;
const STEP = 0u;
const SEED_LOW = 1u;
const SEED_HIGH = 2u;
const DRAW_COUNT = 3u;
const BETA = 4u;
const CAPACITY = 5u;
const GAMMA = 6u;
const FIRST_CORRECTION = 7u;
const SECOND_CORRECTION = 8u;

fn get_state(model: u32, field: u32) -> f32 {
    return state[model * STATE_LENGTH + field];
}

fn get_step_key(model: u32, step_number: u32) -> vec2u {
    let seed = u32(get_state(model, SEED_LOW)) | (u32(get_state(model, SEED_HIGH)) << 16u);
    return create_rng_key(params.rng_stream, seed, step_number);
}
