//! Matches the levels of the factors to distinct programs, which orders the rows and columns of the programs' heatmap.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView2, Axis};
use unbraid_api::factor::Factor;

use crate::{
    assignment::find_best_assignment,
    metrics::{eta::compute_level_eta2, matching::compute_level_information},
};

pub struct LevelMatching {
    /// The matched levels first, each part in the order of the factors. As in the matching score, a factor with two
    /// levels counts once: it has only its second.
    pub level_names: Vec<String>,
    /// Latents × levels: the normalized mutual information, negative where the level's mean is below the others'.
    pub information: Array2<f64>,
    /// The latents of the first levels.
    pub matched_latents: Vec<usize>,
}

impl LevelMatching {
    /// Each of `factors` has a code for each row of `latents`. Only `candidate_latents` are matched.
    pub fn new(latents: ArrayView2<f32>, factors: &[&Factor], candidate_latents: &[usize]) -> Self {
        let (mut level_names, mut information) = (Vec::new(), Array2::zeros([0, latents.ncols()]));
        for factor in factors {
            let signs = compute_level_eta2(latents, factor).mapv(|eta2| if eta2 < 0.0 { -1.0 } else { 1.0 });
            let signed_information = compute_level_information(latents, factor) * signs;
            let skipped_count = usize::from(factor.levels.len() == 2);
            for (level, values) in izip!(&factor.levels, signed_information.outer_iter()).skip(skipped_count) {
                level_names.push(format_level_name(level, factor, factors));
                information.push_row(values).expect("each level has a value for each latent");
            }
        }
        let assignment = find_best_assignment(information.select(Axis(1), candidate_latents).abs().view());
        let level_order = (0..level_names.len()).sorted_by_key(|&level| assignment[level].is_none()).collect_vec();
        Self {
            level_names: level_order.iter().map(|&level| level_names[level].clone()).collect(),
            information: information.select(Axis(0), &level_order).reversed_axes(),
            matched_latents: assignment.into_iter().flatten().map(|index| candidate_latents[index]).collect(),
        }
    }
}

/// Prefixes the name of `factor` unless `level` is a word that no other of `factors` has.
fn format_level_name(level: &String, factor: &Factor, factors: &[&Factor]) -> String {
    let is_unique = factors.iter().filter(|other_factor| other_factor.levels.contains(level)).count() == 1;
    if is_unique && level.starts_with(char::is_alphabetic) && factor.levels.len() > 2 {
        level.clone()
    } else {
        format!("{}: {level}", factor.name)
    }
}
