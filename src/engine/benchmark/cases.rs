//! The networks that the benchmark times. They have the shapes of `benches/shapes.js`, and simulated inputs.

use ndarray::{Array1, Array2};
use unbraid_core::{Result, training::Objective};
use unbraid_math::{
    csr_matrix::CsrMatrixBuilder,
    rng::{Rng, RngStream},
};
use unbraid_nn::vae::{Architecture, TrainJob, VaeInputs};

use crate::timing::create_timing_job;

pub const LATENT_COUNT: usize = 5;
/// The fraction of a gene matrix's values that are not zero.
pub const DENSITY: f32 = 0.1;
const ROW_COUNT: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct BenchmarkCase {
    pub name: &'static str,
    pub model_count: usize,
    pub input_count: usize,
    pub hidden_width: usize,
    pub batch_size: usize,
    /// Whether it has batch norm and dropout, and reads sparse genes instead of principal components.
    pub is_regularized: bool,
}

const QUICK: BenchmarkCase = BenchmarkCase {
    name: "quick",
    model_count: 1,
    input_count: 50,
    hidden_width: 64,
    batch_size: 128,
    is_regularized: false,
};

pub const CASES: [BenchmarkCase; 4] = [
    QUICK,
    BenchmarkCase { name: "genes", input_count: 2000, hidden_width: 128, is_regularized: true, ..QUICK },
    BenchmarkCase {
        name: "paper",
        input_count: 14_053,
        hidden_width: 800,
        batch_size: 32,
        is_regularized: true,
        ..QUICK
    },
    BenchmarkCase { name: "64 quick models", model_count: 64, ..QUICK },
];

impl BenchmarkCase {
    pub(super) fn create_job(self) -> Result<TrainJob> {
        let Self { input_count, hidden_width, is_regularized, .. } = self;
        let architecture =
            Architecture { input_count, hidden_width, latent_count: LATENT_COUNT, is_regularized, is_additive: false };
        Ok(create_timing_job(Objective::Capacity, architecture, self.batch_size, self.simulate_inputs()?))
    }

    fn simulate_inputs(self) -> Result<VaeInputs> {
        let mut rng = Rng::new(RngStream::Simulation, 0, 0);
        if !self.is_regularized {
            let scores = Array2::from_shape_simple_fn([ROW_COUNT, self.input_count], || rng.sample_normal());
            return Ok(VaeInputs::Components(scores));
        }
        // A non-zero value is uniform from 1 to 2.
        let mut sample_entry = |column| {
            let quantile = rng.sample_uniform() / DENSITY;
            (quantile < 1.0).then_some((column, 1.0 + quantile))
        };
        let mut builder = CsrMatrixBuilder::new(self.input_count, 0);
        for _ in 0..ROW_COUNT {
            builder.add_row((0..self.input_count).filter_map(&mut sample_entry))?;
        }
        let mean = Array1::from_elem(self.input_count, 1.5 * DENSITY);
        Ok(VaeInputs::Features { matrix: builder.build(), mean, scale: 1.0 })
    }
}
