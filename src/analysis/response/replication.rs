//! Divides the cells of one cell type into pseudobulk samples, and selects the test that those samples permit.

use itertools::Itertools;
use unbraid_api::factor::Factor;

/// A pseudobulk sample with fewer cells is omitted (Crowell et al. 2020).
pub const MIN_SAMPLE_CELL_COUNT: usize = 10;
/// The number of pairs, or of samples in each level, that a test requires.
pub const MIN_REPLICATE_COUNT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replication {
    /// Each level has one sample of all its cells, so there is no test.
    Unreplicated,
    /// The samples with the same index in both levels are from one replicate.
    Paired,
    Unpaired,
}

impl Replication {
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Unreplicated => "none",
            Self::Paired => "paired",
            Self::Unpaired => "unpaired",
        }
    }
}

/// Returns the rows of each sample of each level, or `None` if one of `level_rows` has too few cells for a sample.
///
/// The test is paired if most `replicates` have both levels, and then omits the others. Otherwise it is unpaired, and a
/// replicate with both levels counts in each. Its samples are positively correlated, which makes the test conservative.
pub fn assign_samples(
    level_rows: [Vec<usize>; 2],
    replicates: Option<&Factor>,
) -> Option<(Replication, [Vec<Vec<usize>>; 2])> {
    let is_sample = |rows: &Vec<usize>| rows.len() >= MIN_SAMPLE_CELL_COUNT;
    let mut replicate_rows = vec![[vec![], vec![]]; replicates.map_or(0, |column| column.levels.len())];
    for (level_index, rows) in level_rows.iter().enumerate() {
        for (row, replicate) in rows.iter().filter_map(|&row| Some((row, replicates?.get_level(row)?))) {
            replicate_rows[replicate][level_index].push(row);
        }
    }
    replicate_rows.retain(|samples| samples.iter().any(is_sample));
    let pair_count = replicate_rows.iter().filter(|samples| samples.iter().all(is_sample)).count();
    let is_paired = pair_count >= MIN_REPLICATE_COUNT && 2 * pair_count > replicate_rows.len();
    if is_paired {
        replicate_rows.retain(|samples| samples.iter().all(is_sample));
    }
    let samples = [0, 1].map(|level_index| {
        replicate_rows.iter().map(|samples| samples[level_index].clone()).filter(is_sample).collect_vec()
    });
    if samples.iter().all(|level_samples| level_samples.len() >= MIN_REPLICATE_COUNT) {
        return Some((if is_paired { Replication::Paired } else { Replication::Unpaired }, samples));
    }
    level_rows.iter().all(is_sample).then(|| (Replication::Unreplicated, level_rows.map(|rows| vec![rows])))
}
