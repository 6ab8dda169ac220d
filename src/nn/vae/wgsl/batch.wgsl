// The layout of `schedule`, which `batch.rs` defines.
const STEP_COUNT = 0u;
const RAMP_STEP_COUNT = 1u;
const LINEAR_STEP_COUNT = 2u;
const DECAY_STEP_COUNT = 3u;
const LEARNING_RATE = 4u;
// More than the draws that one normal sample can plausibly use.
const DRAW_RADIX = 1024u;

var<workgroup> round_key: atomic<u32>;
var<workgroup> previous_round_key: u32;

// Fills the model's noise with the samples that follow `start` draws, and returns the total number of draws.
//
// A sample starts where the previous one ends, and nearly all use one draw. So each thread starts one draw after its
// neighbor, and a round keeps the samples up to the first that uses more.
fn draw_noise(model: u32, key: vec2u, start: u32, thread: u32) -> u32 {
    var draw_count = start;
    var sample_count = 0u;
    atomicStore(&round_key, 0u);
    workgroupBarrier();
    while sample_count < params.noise_length {
        let normal = sample_normal(key, draw_count + thread);
        let thread_count = min(WORKGROUP_SIZE, params.noise_length - sample_count);
        let ends_round = normal.draw_count > 1u || thread + 1u == thread_count;
        // The first thread that ends the round has the largest key.
        if ends_round {
            atomicMax(&round_key, (WORKGROUP_SIZE - thread) * DRAW_RADIX + normal.draw_count);
        }
        workgroupBarrier();
        if thread == 0u {
            previous_round_key = atomicExchange(&round_key, 0u);
        }
        let max_key = workgroupUniformLoad(&previous_round_key);
        let last_thread = WORKGROUP_SIZE - max_key / DRAW_RADIX;
        if thread <= last_thread {
            noise[model * params.noise_length + sample_count + thread] = normal.value;
        }
        sample_count += last_thread + 1u;
        draw_count += last_thread + max_key % DRAW_RADIX;
    }
    return draw_count;
}

// The formulas of `schedule.rs`. Adam's bias corrections are recurrences, since `1 − pow(β, step)` is inexact in `f32`.
fn write_coefficients(model: u32, step_number: f32) {
    let ramp = step_number / max(schedule[RAMP_STEP_COUNT], step_number);
    let penalty_scale = select(1.0, ramp, params.has_penalty_ramp);
    let decay = saturate((schedule[STEP_COUNT] - step_number + 1.0) / max(schedule[DECAY_STEP_COUNT], 1e-3));
    let first_correction = params.beta_1 * get_state(model, FIRST_CORRECTION) + (1.0 - params.beta_1);
    let second_correction = params.beta_2 * get_state(model, SECOND_CORRECTION) + (1.0 - params.beta_2);
    var values = array(
        get_state(model, BETA) * penalty_scale,
        get_state(model, CAPACITY) * ramp,
        get_state(model, GAMMA) * penalty_scale,
        schedule[LEARNING_RATE] * decay * sqrt(second_correction) / first_correction,
        select(params.negative_slope, 1.0, step_number <= schedule[LINEAR_STEP_COUNT]),
        1.0 / min(step_number, params.statistics_window),
    );
    for (var i = 0u; i < COEFFICIENT_COUNT; i++) {
        coefficients[model * COEFFICIENT_COUNT + i] = values[i];
    }
    state[model * STATE_LENGTH + FIRST_CORRECTION] = first_correction;
    state[model * STATE_LENGTH + SECOND_CORRECTION] = second_correction;
}

// One workgroup starts the next step of a model.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let step_number = get_state(model, STEP) + 1.0;
    let key = get_step_key(model, u32(step_number));
    for (var i = thread; i < params.batch_size; i += WORKGROUP_SIZE) {
        // `counted_rows` holds the number of rows to sample from, and then their indices.
        let index = multiply_high(get_random_bits(key, i).y, counted_rows[0]);
        row_indices[model * params.batch_size + i] = f32(counted_rows[1u + index]);
    }
    let draw_count = draw_noise(model, key, params.batch_size, thread);
    storageBarrier();
    if thread == 0u {
        write_coefficients(model, step_number);
        state[model * STATE_LENGTH + STEP] = step_number;
        state[model * STATE_LENGTH + DRAW_COUNT] = f32(draw_count);
    }
}
