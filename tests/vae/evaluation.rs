//! Inference on more rows than fit in one block.

use std::sync::Arc;

use ndarray::{Array2, s};
use unbraid_math::rng::{Rng, RngStream};
use unbraid_nn::vae::{Architecture, Vae, VaeInputs};

/// A block holds 256 of these rows, so there are three, and the last is padded. A single row has zero variance, so this
/// also fails if batch norm uses the statistics of the block instead of the running statistics.
#[test]
fn row_in_any_block_matches_same_row_alone() {
    for is_regularized in [false, true] {
        let architecture =
            Architecture { input_count: 4_096, hidden_width: 8, latent_count: 2, is_regularized, is_additive: false };
        let vae = Vae::new(architecture, architecture.initialize_weights(1)).unwrap();
        let mut rng = Rng::new(RngStream::Simulation, 1, 0);
        let scores = Array2::from_shape_simple_fn([514, architecture.input_count], || rng.sample_normal());

        let latents = vae.encode_rows(&Arc::new(VaeInputs::Components(scores.clone())));

        assert_ne!(latents.row(513), latents.row(512));
        for row in [0, 171, 172, 344, 513] {
            let single_row = VaeInputs::Components(scores.slice(s![row..=row, ..]).to_owned());
            assert_eq!(latents.row(row), vae.encode_rows(&Arc::new(single_row)).row(0), "row {row}");
        }
    }
}
