//! The example datasets. All but `pbmc` are simulated, so their true factors are known.

mod discs;
mod immune;
mod memory;
mod simulation;
mod trajectory;

use unbraid_api::settings::{EXAMPLES, find_label};
use unbraid_core::Result;
use unbraid_math::rng::{Rng, RngStream};

use crate::dataset::Dataset;

pub fn is_simulated(name: &str) -> bool {
    name != "pbmc" && find_label(EXAMPLES, name).is_some()
}

/// Adds the title and the citation to `dataset` if `name` is an example. Only `pbmc` is read from a file.
pub fn add_attribution(name: &str, mut dataset: Dataset) -> Dataset {
    if let Some(title) = find_label(EXAMPLES, name) {
        dataset.title = title.into();
        dataset.notes.insert(
            0,
            "Real cells: a sample of the 68k PBMCs of 10x Genomics (Zheng et al. 2017), as scanpy ships it.".into(),
        );
    }
    dataset
}

/// Simulates the example `name`. Returns `None` if `name` is not a simulated example.
pub fn simulate_example(name: &str) -> Option<Result<Dataset>> {
    let rng = &mut Rng::new(RngStream::Simulation, 0, 0);
    let (result, description) = match name {
        "immune" => (
            immune::simulate_dataset(rng),
            "seven cell types, control and stimulated, with a shared response and one of each lineage's own",
        ),
        "trajectory" => (
            trajectory::simulate_dataset(rng),
            "stem cells that mature and branch into two fates, with spliced and unspliced counts",
        ),
        "discs" => (discs::simulate_dataset(rng), "each image is made from three numbers, x, y and radius"),
        "memory" => (
            memory::simulate_dataset(rng),
            "a stimulus is shown, remembered and decided on, and every neuron mixes all of it",
        ),
        _ => return None,
    };
    Some(result.and_then(|mut dataset| {
        dataset.notes.push(format!("This data is simulated: {description}."));
        dataset.default_factor_names = dataset.columns.iter().map(|column| column.name.clone()).collect();
        dataset.finalize_values(find_label(EXAMPLES, name).unwrap_or(name))
    }))
}
