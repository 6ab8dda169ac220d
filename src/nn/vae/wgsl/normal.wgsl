// The ziggurat method (Marsaglia and Tsang 2000), with the same use of the random bits as `Rng::sample_normal`.
// `layer_edges` holds the right edge of each of the 256 layers, and then 0.
struct NormalSample {
    value: f32,
    // The number of draws that it used.
    draw_count: u32,
}

fn compute_density(value: f32) -> f32 {
    return exp(-0.5 * value * value);
}

// Returns the logarithm of a draw from (0, 1).
fn get_log_uniform(key: vec2u, draw_count: u32) -> f32 {
    return log((f32(get_random_bits(key, draw_count).y) + 0.5) / 4294967296.0);
}

// Returns the sample that starts after `start` draws.
fn sample_normal(key: vec2u, start: u32) -> NormalSample {
    var position = start;
    var value = 0.0;
    loop {
        let bits = get_random_bits(key, position);
        position++;
        let layer = bits.x & 0xffu;
        let edges = vec2f(layer_edges[layer], layer_edges[layer + 1u]);
        value = f32(bitcast<i32>(bits.y ^ 0x80000000u)) / 2147483648.0 * edges[0];
        if abs(value) < edges[1] {
            break;
        }
        if layer == 0u {
            loop {
                let excess = -get_log_uniform(key, position) / edges[1];
                let is_accepted = -2.0 * get_log_uniform(key, position + 1u) >= excess * excess;
                position += 2u;
                if is_accepted {
                    value = sign(value) * (edges[1] + excess);
                    break;
                }
            }
            break;
        }
        let height = mix(compute_density(edges[1]), compute_density(edges[0]), get_uniform(key, position));
        position++;
        if height < compute_density(value) {
            break;
        }
    }
    return NormalSample(value, position - start);
}
