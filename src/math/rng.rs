//! The only source of randomness: a counter-based generator, keyed by stream, seed and step.
//!
//! The GPU has the same generator, in `nn/kernels/wgsl/random.wgsl`, so both devices draw the same batches and noise.

use std::convert::Infallible;

use rand_core::TryRng;
use rand_distr::{Distribution, StandardNormal};

/// Identifies an independent random stream. The discriminant is part of the key, so new variants must be appended.
#[derive(Clone, Copy)]
pub enum RngStream {
    Weights,
    Batch,
    Split,
    Subset,
    Simulation,
    Subspace,
    Votes,
    Shuffle,
    TestTrials,
    Restarts,
    Clustering,
    Embedding,
}

/// SplitMix64 (Steele, Lea and Flood 2014). Each output is a hash of the key plus a counter.
pub struct Rng {
    counter: u64,
    draw_count: usize,
}

/// The counter increment: 2⁶⁴ divided by the golden ratio.
const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

#[inline]
fn mix_bits(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl Rng {
    pub fn new(stream: RngStream, seed: u32, step: usize) -> Self {
        let key = [stream as u64, seed.into(), step as u64];
        let counter = key.into_iter().fold(0, |state: u64, word| mix_bits(state.wrapping_add(GOLDEN_GAMMA) ^ word));
        Self { counter, draw_count: 0 }
    }

    /// Returns the number of 64-bit draws so far. A normal sample takes one or more, and every other sample one.
    pub fn draw_count(&self) -> usize {
        self.draw_count
    }

    #[inline]
    pub fn skip_draws(&mut self, draw_count: usize) {
        self.counter = self.counter.wrapping_add(GOLDEN_GAMMA.wrapping_mul(draw_count as u64));
        self.draw_count = self.draw_count.wrapping_add(draw_count);
    }

    #[inline]
    fn next_bits(&mut self) -> u64 {
        self.skip_draws(1);
        mix_bits(self.counter)
    }

    /// Samples uniformly from `0..length`.
    pub fn sample_index(&mut self, length: usize) -> usize {
        (((self.next_bits() >> 32) * length as u64) >> 32) as usize
    }

    /// Samples uniformly from [0, 1).
    #[inline]
    pub fn sample_uniform(&mut self) -> f32 {
        (self.next_bits() >> 40) as i32 as f32 / (1 << 24) as f32
    }

    /// Samples from the standard normal distribution.
    pub fn sample_normal(&mut self) -> f32 {
        StandardNormal.sample(self)
    }

    /// Samples uniformly from `items`, which must not be empty.
    pub fn sample_item<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.sample_index(items.len())]
    }

    /// Permutes `items` with the Fisher–Yates algorithm.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in (1..items.len()).rev() {
            items.swap(index, self.sample_index(index + 1));
        }
    }

    /// Samples at most `max_count` of the ascending `indices` without replacement, and returns them in ascending order.
    pub fn sample_subset(&mut self, mut indices: Vec<usize>, max_count: usize) -> Vec<usize> {
        if indices.len() > max_count {
            self.shuffle(&mut indices);
            indices.truncate(max_count);
            indices.sort_unstable();
        }
        indices
    }
}

/// Returns the right edge of each layer of the ziggurat that [`Rng::sample_normal`] uses, and then 0. The layers have
/// equal areas, and the first includes the tail (Marsaglia and Tsang 2000).
pub fn list_ziggurat_edges() -> Vec<f32> {
    const TAIL_START: f64 = 3.654_152_885_361_009;
    const LAYER_AREA: f64 = 0.004_928_673_233_99;
    let compute_density = |x: f64| (-0.5 * x * x).exp();
    let find_next_edge = |&x: &f64| Some((-2.0 * (LAYER_AREA / x + compute_density(x)).ln()).sqrt());
    let inner_edges = std::iter::successors(Some(TAIL_START), find_next_edge).take(255);
    [LAYER_AREA / compute_density(TAIL_START)].into_iter().chain(inner_edges).chain([0.0]).map(|x| x as f32).collect()
}

impl TryRng for Rng {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.next_bits() >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.next_bits())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}
