//! The hidden layer of an additive decoder, in which each unit reads one latent.

use itertools::izip;
use ndarray::{Axis, Zip};

use super::coefficients::get_slope;
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{ACCESS_COST, Shader},
};

/// The slope for negative inputs. It is small, so that a latent has almost no effect below its threshold, and not zero,
/// so that an unused unit still has a gradient.
pub const LATENT_UNIT_LEAK: f32 = 0.01;

/// Returns `rectify(slope · z + offset)` for each unit. `weights` holds the slopes in row 0 and the offsets in row 1.
/// Its column count is a multiple of the latent count, and unit `i` reads latent `i % latent_count`.
pub fn apply_latent_units(graph: &mut Graph, weights: Matrix, z: Matrix) -> Matrix {
    let h = graph.apply_kernel(LatentUnits, &[weights, z], [z.row_count(), weights.column_count()]);
    graph.on_backward(h, move |graph, dh| {
        let [d_weights, dz] = [weights, z].map(|input| graph.add_matrix(input.shape));
        graph.add_operation(LatentUnitsGradient, &[weights, z, h, dh], &[d_weights, dz]);
        graph.add_gradient(weights, d_weights);
        graph.add_gradient(z, dz);
    });
    h
}

fn create_shader(operand_names: &[&'static str], shapes: &[Shape]) -> Shader<'static> {
    let ([_, unit_count], [row_count, latent_count]) = (shapes[0], shapes[1]);
    Shader::new(operand_names)
        .with_sizes(&[("row_count", row_count), ("latent_count", latent_count), ("unit_count", unit_count)])
        .with_scalars(&[("leak", LATENT_UNIT_LEAK)])
}

struct LatentUnits;

impl Kernel for LatentUnits {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [weights, z] = unpack_operands(inputs);
        let [mut h] = unpack_operands(outputs);
        for (weights, h) in
            izip!(weights.axis_chunks_iter(Axis(1), z.ncols()), h.axis_chunks_iter_mut(Axis(1), z.ncols()))
        {
            Zip::from(h).and(z).and_broadcast(weights.row(0)).and_broadcast(weights.row(1)).for_each(
                |h, z, slope, offset| {
                    let input = slope * z + offset;
                    *h = input * get_slope(input, LATENT_UNIT_LEAK);
                },
            );
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let sources = [include_str!("wgsl/latent_units.wgsl")];
        create_shader(&["weights", "z", "h"], shapes).with_elementwise_pass(&sources, shapes[2], true)
    }
}

struct LatentUnitsGradient;

impl Kernel for LatentUnitsGradient {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let [weights, z, h, dh] = unpack_operands(inputs);
        let [mut d_weights, mut dz] = unpack_operands(outputs);
        let d_inputs = Zip::from(dh).and(h).map_collect(|dh, &h| dh * get_slope(h, LATENT_UNIT_LEAK));
        dz.fill(0.0);
        for (weights, mut d_weights, d_inputs) in izip!(
            weights.axis_chunks_iter(Axis(1), z.ncols()),
            d_weights.axis_chunks_iter_mut(Axis(1), z.ncols()),
            d_inputs.axis_chunks_iter(Axis(1), z.ncols())
        ) {
            d_weights.row_mut(0).assign(&(&d_inputs * &z).sum_axis(Axis(0)));
            d_weights.row_mut(1).assign(&d_inputs.sum_axis(Axis(0)));
            Zip::from(&mut dz)
                .and(d_inputs)
                .and_broadcast(weights.row(0))
                .for_each(|dz, d_input, slope| *dz += d_input * slope);
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let [row_count, latent_count] = shapes[1];
        create_shader(&["weights", "z", "h", "dh", "d_weights", "dz"], shapes).with_pass(
            &[include_str!("wgsl/latent_units_gradient.wgsl")],
            latent_count,
            10 * row_count * ACCESS_COST,
        )
    }
}
