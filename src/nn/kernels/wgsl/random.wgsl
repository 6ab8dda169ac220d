// The generator of `math/rng.rs`. A `vec2u` is a 64-bit integer, with the low word first.
const GOLDEN_GAMMA = vec2u(0x7f4a7c15u, 0x9e3779b9u);

fn add_u64(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
}

// Returns the high word of the 64-bit product.
fn multiply_high(a: u32, b: u32) -> u32 {
    let low_cross = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
    let high_cross = (a & 0xffffu) * (b >> 16u) + (low_cross & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (low_cross >> 16u) + (high_cross >> 16u);
}

fn multiply_u64(a: vec2u, b: vec2u) -> vec2u {
    return vec2u(a.x * b.x, multiply_high(a.x, b.x) + a.x * b.y + a.y * b.x);
}

// Returns `bits ^ (bits >> shift)`, for a shift between 1 and 31.
fn xor_shifted(bits: vec2u, shift: u32) -> vec2u {
    return bits ^ vec2u((bits.x >> shift) | (bits.y << (32u - shift)), bits.y >> shift);
}

fn mix_bits(bits: vec2u) -> vec2u {
    let first_round = multiply_u64(xor_shifted(bits, 30u), vec2u(0x1ce4e5b9u, 0xbf58476du));
    return xor_shifted(multiply_u64(xor_shifted(first_round, 27u), vec2u(0x133111ebu, 0x94d049bbu)), 31u);
}

fn create_rng_key(stream: u32, seed: u32, step_number: u32) -> vec2u {
    let stream_key = mix_bits(GOLDEN_GAMMA ^ vec2u(stream, 0u));
    let seed_key = mix_bits(add_u64(stream_key, GOLDEN_GAMMA) ^ vec2u(seed, 0u));
    return mix_bits(add_u64(seed_key, GOLDEN_GAMMA) ^ vec2u(step_number, 0u));
}

// Returns the bits of the draw that follows `draw_count` others.
fn get_random_bits(key: vec2u, draw_count: u32) -> vec2u {
    return mix_bits(add_u64(key, multiply_u64(GOLDEN_GAMMA, vec2u(draw_count + 1u, 0u))));
}

// Returns a draw from [0, 1).
fn get_uniform(key: vec2u, draw_count: u32) -> f32 {
    return f32(get_random_bits(key, draw_count).y >> 8u) / 16777216.0;
}
