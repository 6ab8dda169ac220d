//! Images of a disc with a smooth edge, whose position and radius are uniformly distributed.

use itertools::Itertools;
use ndarray::Array2;
use unbraid_core::Result;
use unbraid_math::{csr_matrix::CsrMatrix, rng::Rng};

use super::simulation::build_factor;
use crate::dataset::{Dataset, generate_names};

const IMAGE_COUNT: usize = 4_000;
/// The width and the height of an image, in pixels.
const IMAGE_SIZE: usize = 32;
const PIXEL_COUNT: usize = IMAGE_SIZE * IMAGE_SIZE;
const LEVEL_COUNT: usize = 5;
const FACTORS: [(&str, [&str; LEVEL_COUNT]); 3] = [
    ("x", ["far left", "left", "centre", "right", "far right"]),
    ("y", ["top", "high", "middle", "low", "bottom"]),
    ("radius", ["tiny", "small", "medium", "large", "huge"]),
];

pub fn simulate_dataset(rng: &mut Rng) -> Result<Dataset> {
    let factor_values = (0..IMAGE_COUNT).map(|_| FACTORS.map(|_| rng.sample_uniform())).collect_vec();
    let pixels = Array2::from_shape_fn([IMAGE_COUNT, PIXEL_COUNT], |(image, pixel)| {
        let [x, y, radius] = factor_values[image];
        let x_offset = (pixel % IMAGE_SIZE) as f32 - (10.0 + 11.0 * x);
        let y_offset = (pixel / IMAGE_SIZE) as f32 - (10.0 + 11.0 * y);
        let distance = (x_offset * x_offset + y_offset * y_offset).sqrt();
        let coverage = (0.5 + (4.0 + 5.0 * radius - distance) / 5.0).clamp(0.0, 1.0);
        // The smoothstep function.
        coverage * coverage * (3.0 - 2.0 * coverage)
    });
    let pixel_names =
        (0..PIXEL_COUNT).map(|pixel| format!("x{} y{}", pixel % IMAGE_SIZE, pixel / IMAGE_SIZE)).collect();
    let mut dataset =
        Dataset::new(CsrMatrix::from_dense(pixels.view())?, generate_names("picture", IMAGE_COUNT), pixel_names)?;
    dataset.image_shape = Some([IMAGE_SIZE, IMAGE_SIZE]);
    for (factor_index, (name, levels)) in FACTORS.iter().enumerate() {
        let codes = factor_values.iter().map(|values| (LEVEL_COUNT as f32 * values[factor_index]) as usize);
        dataset.columns.push(build_factor(name, levels, codes));
    }
    Ok(dataset)
}
