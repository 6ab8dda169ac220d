//! Tests whether the neurons in one row of a recording share trial-to-trial noise.

use itertools::Itertools;
use ndarray::{Array2, aview1, azip};
use unbraid_math::{csr_matrix::CsrMatrix, gram::GramAxis};

use crate::recording::Recording;

/// This many pairs of trials estimate the variance inflation with a standard error of 0.02.
const MAX_PAIR_COUNT: usize = 96;
/// Noise counts as independent if it inflates the variance of a population statistic by less than this fraction.
const MAX_INFLATION: f64 = 0.2;

/// Returns whether the rows of `matrix` must be permuted as a whole, because groups of neurons may share noise.
///
/// `condition_rows` has the rows of each condition, and `neuron_groups` a group index for each neuron. Permuting whole
/// rows is also valid for independent neurons, so the result is true in doubt. The exception is an array with padding,
/// which is the layout of separately recorded neurons.
pub fn has_shared_noise(
    matrix: &CsrMatrix,
    recording: &Recording,
    condition_rows: &[Vec<usize>],
    neuron_groups: &[usize],
) -> bool {
    let trial_mask = &recording.trial_mask;
    let has_only_trailing_gaps = |rows: &Vec<usize>| {
        trial_mask.columns().into_iter().all(|mask| rows.iter().is_sorted_by_key(|&row| !mask[row]))
    };
    let is_recording_padded = trial_mask.iter().contains(&false) && condition_rows.iter().all(has_only_trailing_gaps);
    // Distant trials also differ by a shared drift. With padding, only adjacent ones have the same neurons.
    let pair_rows = |rows: &Vec<usize>| {
        let get_pair =
            |index| if is_recording_padded { [2 * index, 2 * index + 1] } else { [index, index + rows.len() / 2] };
        (0..rows.len() / 2).map(|index| (index, get_pair(index).map(|position| rows[position]))).collect_vec()
    };
    let indexed_pairs = condition_rows.iter().flat_map(pair_rows).sorted_by_key(|&(index, _)| index);
    let row_pairs = indexed_pairs.map(|(_, row_pair)| row_pair).take(MAX_PAIR_COUNT).collect_vec();
    estimate_inflation(matrix, recording, &row_pairs, neuron_groups).is_some_and(|(inflation, standard_error)| {
        if is_recording_padded {
            inflation > 3.0 * standard_error
        } else {
            inflation.max(0.0) + 2.0 * standard_error > MAX_INFLATION
        }
    })
}

/// Returns the fraction by which correlations between `neuron_groups` inflate the variance of the dot product of two
/// trials' noise, and its standard error under independence. Returns `None` if fewer than 2 of `row_pairs` have noise.
///
/// The difference of two trials of one condition is noise. Its dot products are sums over the groups, whose terms have
/// random signs if the groups are independent, whatever the autocorrelation in time.
fn estimate_inflation(
    matrix: &CsrMatrix,
    recording: &Recording,
    row_pairs: &[[usize; 2]],
    neuron_groups: &[usize],
) -> Option<(f64, f64)> {
    let (bin_count, pair_count) = (recording.bin_count(), row_pairs.len());
    // The sums of the first, second and fourth powers of the groups' dot products.
    let mut power_sums = Array2::from_elem([pair_count; 2], [0.0; 3]);
    let neurons = (0..neuron_groups.len()).sorted_by_key(|&neuron| neuron_groups[neuron]).collect_vec();
    for group_neurons in neurons.chunk_by(|&left, &right| neuron_groups[left] == neuron_groups[right]) {
        let mut dot_products = Array2::<f64>::zeros([pair_count; 2]);
        for &neuron in group_neurons {
            let mut differences = Array2::zeros([pair_count, bin_count]);
            for (mut difference, rows) in differences.outer_iter_mut().zip(row_pairs) {
                if rows.iter().all(|&row| recording.trial_mask[[row, neuron]]) {
                    let [first_series, second_series] = rows.map(|row| get_time_series(matrix, row, neuron, bin_count));
                    difference.assign(&(&aview1(&first_series) - &aview1(&second_series)).mapv(f64::from));
                }
            }
            let gram = GramAxis::Rows.compute_gram(differences.view());
            dot_products.scaled_add(1.0 / gram.diag().sum().max(f64::MIN_POSITIVE), &gram);
        }
        azip!((sums in &mut power_sums, &product in &dot_products) {
            *sums = [sums[0] + product, sums[1] + product.powi(2), sums[2] + product.powi(4)];
        });
    }
    let (mut excess_sum, mut variance, mut excess_variance) = (0.0, 0.0, 0.0);
    for (_, [sum, square_sum, fourth_power_sum]) in power_sums.indexed_iter().filter(|((i, j), _)| i < j) {
        excess_sum += sum * sum - square_sum;
        variance += square_sum;
        excess_variance += 2.0 * (square_sum * square_sum - fourth_power_sum).max(0.0);
    }
    (variance > 0.0).then(|| (excess_sum / variance, excess_variance.sqrt() / variance))
}

/// Returns the `bin_count` values of `neuron` in `row` as a dense vector.
pub(crate) fn get_time_series(matrix: &CsrMatrix, row: usize, neuron: usize, bin_count: usize) -> Vec<f32> {
    let (start_column, mut time_series) = (neuron * bin_count, vec![0.0; bin_count]);
    let (columns, values) = (matrix.get_column_indices(row), matrix.get_row_values(row));
    let start_index = columns.partition_point(|&column| (column as usize) < start_column);
    columns[start_index..]
        .iter()
        .zip(&values[start_index..])
        .map(|(&column, &value)| (column as usize - start_column, value))
        .take_while(|&(bin, _)| bin < bin_count)
        .for_each(|(bin, value)| time_series[bin] = value);
    time_series
}
