//! The discretization of latents, and the entropy of discrete distributions.

use itertools::izip;
use ndarray::{ArrayView2, Axis};

pub const BIN_COUNT: usize = 20;
pub const MAX_ROW_COUNT: usize = 20_000;
const BLOCK_ROW_COUNT: usize = 128;

/// Returns, for each column of `latents`, the index of each row's bin among `bin_count` bins of equal width.
pub fn bin_latents(latents: ArrayView2<f32>, bin_count: usize) -> Vec<Vec<u8>> {
    let minima = latents.fold_axis(Axis(0), f32::MAX, |&min, &value| if value < min { value } else { min });
    let maxima = latents.fold_axis(Axis(0), f32::MIN, |&max, &value| if value > max { value } else { max });
    let mut binned_latents = vec![Vec::new(); latents.ncols()];
    // A block of rows stays in the cache while its columns are read.
    for block in latents.axis_chunks_iter(Axis(0), BLOCK_ROW_COUNT) {
        for (bins, values, min, max) in izip!(&mut binned_latents, block.columns(), &minima, &maxima) {
            let find_bin = |value: &f32| (bin_count as f32 * (value - min) / (max - min)) as u8;
            bins.extend(values.iter().map(|value| find_bin(value).min(bin_count as u8 - 1)));
        }
    }
    binned_latents
}

/// Returns the entropy, in nats, of the distribution that is proportional to `weights`.
pub fn compute_entropy<'a>(weights: impl IntoIterator<Item = &'a f64, IntoIter: Clone>) -> f64 {
    let weights = weights.into_iter().filter(|&&weight| weight > 0.0);
    let weight_sum: f64 = weights.clone().sum();
    weights.map(|weight| weight / weight_sum * (weight_sum / weight).ln()).sum()
}
