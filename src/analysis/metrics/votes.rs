//! The votes of Higgins et al. 2017. A vote is the summed absolute difference, in each latent, over several pairs of
//! rows that share a level of one factor.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView2};
use unbraid_api::factor::Factor;
use unbraid_math::rng::{Rng, RngStream};

pub const VOTES_PER_FACTOR: usize = 4_000;
const PAIRS_PER_VOTE: usize = 20;

/// The row pairs of all votes. They depend on the factors and the seed, and not on the latents.
pub struct VotePairs {
    /// Vote `i` belongs to the factor `i % factor_names.len()`.
    pub factor_names: Vec<String>,
    /// `PAIRS_PER_VOTE` consecutive pairs for each vote.
    row_pairs: Vec<[u32; 2]>,
}

impl VotePairs {
    /// Samples the pairs of each of `factors` that has a level with at least two rows.
    pub fn new(factors: &[Factor], seed: u32) -> Self {
        let (factor_names, pools): (Vec<_>, Vec<_>) = factors
            .iter()
            .filter_map(|factor| {
                let rows_by_level = factor.group_rows_by_level();
                let eligible_rows =
                    factor.iter_labeled_rows().filter(|&(_, level)| rows_by_level[level].len() > 1).collect_vec();
                (!eligible_rows.is_empty()).then(|| (factor.name.clone(), (eligible_rows, rows_by_level)))
            })
            .unzip();
        let (vote_count, mut rng) = (VOTES_PER_FACTOR * pools.len(), Rng::new(RngStream::Votes, seed, 0));
        let mut row_pairs = Vec::with_capacity(vote_count * PAIRS_PER_VOTE);
        for (eligible_rows, rows_by_level) in pools.iter().cycle().take(vote_count) {
            row_pairs.extend((0..PAIRS_PER_VOTE).map(|_| {
                let (row, level) = rng.sample_item(eligible_rows);
                // Substituting `last_row_index` for `row` makes the partner uniform over the other rows of `level`.
                let (&last_row_index, candidate_rows) =
                    rows_by_level[level].split_last().expect("an eligible level has rows");
                let partner_row_index = rng.sample_item(candidate_rows);
                [row as u32, if partner_row_index == row { last_row_index } else { partner_row_index } as u32]
            }));
        }
        Self { factor_names, row_pairs }
    }

    /// Returns the votes of `latents`, with shape [vote_count, latent_count].
    pub fn compute_votes(&self, latents: ArrayView2<f32>) -> Array2<f32> {
        let (values, latent_count) = (latents.as_slice().expect("latents has standard layout"), latents.ncols());
        let (pairs_by_vote, _) = self.row_pairs.as_chunks::<PAIRS_PER_VOTE>();
        let mut votes = Array2::<f32>::zeros([pairs_by_vote.len(), latent_count]);
        let vote_rows = votes.as_slice_mut().expect("votes has standard layout").chunks_exact_mut(latent_count);
        for (vote, row_pairs) in vote_rows.zip(pairs_by_vote) {
            for row_pair in row_pairs {
                let [z1, z2] = row_pair.map(|row| &values[row as usize * latent_count..][..latent_count]);
                izip!(vote.iter_mut(), z1, z2).for_each(|(sum, z1, z2)| *sum += (z1 - z2).abs());
            }
        }
        votes
    }
}
