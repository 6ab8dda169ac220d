//! Gene programs: what each latent does to the features, which levels it marks, and its enriched gene sets.

mod effects;
mod enrichment;
mod gene_sets;
mod level_matching;
mod level_profiles;

pub use effects::{ProgramEffects, compute_effects, find_top_features};
pub use enrichment::HypergeometricTest;
pub use gene_sets::GeneSets;
pub use level_matching::LevelMatching;
pub use level_profiles::LevelProfiler;
