//! The exponential function in SIMD.

use wide::f32x4;

/// Smaller arguments are clamped: their result is negligible, and its products would be subnormal, which is slow.
const MIN_ARGUMENT: f32 = -40.0;

/// Replaces each of `values` with its exponential.
pub fn exponentiate_in_place(values: &mut [f32]) {
    let (chunks, remainder) = values.as_chunks_mut::<4>();
    for chunk in chunks {
        *chunk = f32x4::from_array(*chunk).fast_max(f32x4::splat(MIN_ARGUMENT)).exp().to_array();
    }
    for value in remainder {
        *value = value.max(MIN_ARGUMENT).exp();
    }
}
