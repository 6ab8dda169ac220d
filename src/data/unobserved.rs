//! Removes the values of a recording that a file stores as numbers, although they were never measured.

use itertools::Itertools;
use unbraid_core::Result;
use unbraid_math::csr_matrix::CsrMatrixBuilder;

use crate::dataset::Dataset;

impl Dataset {
    /// Restricts the recording to `coverage`, and sets `unmasked_sha`. The remaining trials keep their names.
    pub(crate) fn remove_unobserved_values(mut self) -> Result<Self> {
        let Some(coverage) = self.coverage.take() else { return Ok(self) };
        self.unmasked_sha = Some(self.compute_sha());
        let recording = self.recording.as_mut().expect("only a recording has a `coverage`");
        let (bin_count, bins) = (recording.bin_count(), coverage.bins);
        recording.trial_mask &= &coverage.trial_mask;
        let trial_mask = &recording.trial_mask;

        let mut builder = CsrMatrixBuilder::new(trial_mask.ncols() * bins.len(), self.matrix.nonzero_count());
        for (row, neuron_mask) in trial_mask.outer_iter().enumerate() {
            builder.add_row(self.matrix.iter_row(row).filter_map(|(column, value)| {
                let (neuron, bin) = (column / bin_count, column % bin_count);
                (neuron_mask[neuron] && bins.contains(&bin)).then(|| (neuron * bins.len() + bin - bins.start, value))
            }))?;
        }
        self.matrix = builder.build();
        let rows = trial_mask.outer_iter().positions(|neuron_mask| neuron_mask.iter().contains(&true)).collect_vec();
        let are_trials_complete = rows.iter().all(|&row| !trial_mask.row(row).iter().contains(&false));
        recording.is_simultaneous =
            are_trials_complete && (recording.is_simultaneous || rows.len() < trial_mask.nrows());
        if bins.len() < bin_count {
            recording.bin_times = recording.bin_times[bins.clone()].to_vec();
            recording.observed_bins = Some(bins);
        }
        Ok(self.select_rows(&rows))
    }
}
