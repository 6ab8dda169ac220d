//! The metadata of a neural recording.

use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use unbraid_core::{Error, Result};

/// Describes a dataset whose rows are trials. The matrix column of a value is `neuron * bin_count + bin`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    /// The time of each bin. Empty if there is no time axis.
    pub bin_times: Vec<f64>,
    /// Has shape [trial_count, neuron_count], and is true where the neuron was recorded in the trial.
    pub trial_mask: Array2<bool>,
    /// Whether all neurons of a row were recorded in the same trial.
    pub is_simultaneous: bool,
    /// The indices of `bin_times` among the bins of the link's `span`, if the other bins were not observed.
    pub observed_bins: Option<Range<usize>>,
}

/// The part of a recording that was measured. The remainder is padding or unobserved time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Coverage {
    /// Has shape [trial_count, neuron_count], and is true where all of `bins` were measured.
    pub trial_mask: Array2<bool>,
    pub bins: Range<usize>,
}

impl Recording {
    pub fn bin_count(&self) -> usize {
        self.bin_times.len().max(1)
    }

    /// Converts the link's `window`, which also counts unobserved bins, to indices into `bin_times`.
    pub fn resolve_window(&self, window: Option<[usize; 2]>) -> Result<Option<[usize; 2]>> {
        let (Some([first_bin, last_bin]), Some(bins)) = (window, &self.observed_bins) else { return Ok(window) };
        if last_bin < bins.start || first_bin >= bins.end {
            let message = format!("must overlap the observed bins, which are {} to {}", bins.start, bins.end - 1);
            return Err(Error::link("window", message));
        }
        Ok(Some([first_bin, last_bin].map(|bin| bin.clamp(bins.start, bins.end - 1) - bins.start)))
    }
}
