//! Converts a dense array of trials × neurons × time bins to a dataset.

use itertools::Itertools;
use ndarray::{ArrayView3, Axis};
use unbraid_core::{Result, bail, limits, text::pluralize};
use unbraid_math::csr_matrix::CsrMatrixBuilder;

use crate::{
    dataset::{Dataset, generate_names},
    recording::Recording,
};

impl Dataset {
    /// Creates a recording from `array`, which has shape [trial_count, neuron_count, bin_count] and NaN for missing
    /// values. `add_factors` adds the factors and the `coverage` of all `trial_count` trials, before the empty trials
    /// are removed.
    pub fn from_recording(
        array: ArrayView3<f32>,
        neuron_names: Vec<String>,
        bin_times: Vec<f64>,
        add_factors: impl FnOnce(&mut Self),
    ) -> Result<Self> {
        let (trial_count, neuron_count, bin_count) = array.dim();
        limits::FEATURE_LIMIT.check_size([neuron_count, bin_count])?;
        let nan_counts =
            array.map_axis(Axis(2), |time_series| time_series.iter().filter(|value| value.is_nan()).count());
        let trial_mask = nan_counts.mapv(|nan_count| nan_count == 0);
        let complete_count = trial_mask.iter().filter(|&&is_recorded| is_recorded).count();
        let partial_count = nan_counts.iter().filter(|&&nan_count| 0 < nan_count && nan_count < bin_count).count();
        if partial_count > complete_count {
            bail!(
                "Most trials lack some time bins: {} with NaN in some bins, and {complete_count} with none. Check the \
                 axis names (axes), or crop all trials to their common bins. A count of 0 must be stored as 0.",
                pluralize(partial_count, "neuron-trial")
            );
        }
        if complete_count == 0 || bin_count == 0 {
            bail!("The array holds no values: it is empty, or all NaN.");
        }

        let nonzero_count = array.fold(0, |nonzero_count, value| nonzero_count + usize::from(value.abs() > 0.0));
        let mut builder = CsrMatrixBuilder::new(neuron_count * bin_count, nonzero_count);
        for (trial, neuron_mask) in array.outer_iter().zip(trial_mask.outer_iter()) {
            let recorded_neurons = trial.outer_iter().enumerate().filter(|&(neuron, _)| neuron_mask[neuron]);
            builder.add_row(
                recorded_neurons
                    .flat_map(|(neuron, time_series)| (neuron * bin_count..).zip(time_series.into_iter().copied())),
            )?;
        }
        let recorded_trials = (0..trial_count)
            .filter(|&trial| trial_mask.row(trial).iter().any(|&is_recorded| is_recorded))
            .collect_vec();
        // The only evidence of simultaneous recording is that trials are missing, and the same ones for all neurons.
        let is_simultaneous =
            recorded_trials.len() < trial_count && complete_count == recorded_trials.len() * neuron_count;

        let mut dataset = Self::new(builder.build(), vec![], vec![])?;
        dataset.feature_names =
            if neuron_names.is_empty() { generate_names("neuron", neuron_count) } else { neuron_names };
        dataset.recording = Some(Recording { bin_times, trial_mask, is_simultaneous, observed_bins: None });
        add_factors(&mut dataset);
        let mut dataset = dataset.select_rows(&recorded_trials);
        dataset.row_names = generate_names("trial", recorded_trials.len());
        if partial_count > 0 {
            let count_text = pluralize(partial_count, "neuron-trial");
            dataset.notes.push(format!("{count_text} with NaN in some time bins counted as missing."));
        }
        Ok(dataset)
    }
}
