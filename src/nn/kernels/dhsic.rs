//! The d-variable Hilbert–Schmidt independence criterion (Pfister et al. 2016).
//!
//! With `Kʲ_ab = exp(−(z_aj − z_bj)²/2)`, the criterion depends only on `row_means`, of shape
//! [row_count, latent_count + 1]. Row `a` holds the mean over `b` of each `Kʲ_ab`, then that of their product. No Gram
//! matrix is stored.

use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, s};
use unbraid_math::exp::exponentiate_in_place;

use super::coefficients::Coefficients;
use crate::{
    graph::{Graph, InputViews, Kernel, Matrix, OutputViews, Shape, unpack_operands},
    shader::{ACCESS_COST, Shader},
};

/// Returns `γ·√(dHSIC + 1e-8) / row_count` for each row of `z`, so that the sum is the penalty of the batch.
pub fn compute_dhsic_penalty(graph: &mut Graph, z: Matrix, coefficients: Matrix) -> Matrix {
    let [penalty, dz] = [[z.row_count(), 1], z.shape].map(|shape| graph.add_matrix(shape));
    graph.add_operation(Dhsic, &[z, coefficients], &[penalty, dz]);
    graph.add_gradient(z, dz);
    penalty
}

/// Writes row `a` of each `Kʲ`, then of their product, to `gram_rows`. `z` has shape [latent_count, row_count].
fn write_gram_rows(z: &Array2<f32>, a: usize, gram_rows: &mut Array2<f32>) {
    let (mut marginal_rows, mut joint_row) = gram_rows.view_mut().split_at(Axis(0), z.nrows());
    joint_row.fill(0.0);
    for (marginal_row, z_j) in marginal_rows.rows_mut().into_iter().zip(z.rows()) {
        let z_aj = z_j[a];
        Zip::from(marginal_row).and(joint_row.row_mut(0)).and(z_j).for_each(|log_marginal, log_joint, z_bj| {
            *log_marginal = -0.5 * (z_aj - z_bj) * (z_aj - z_bj);
            *log_joint += *log_marginal;
        });
    }
    exponentiate_in_place(gram_rows.as_slice_mut().expect("`gram_rows` is contiguous"));
}

/// The criterion, with the intermediate values that its gradient reuses.
struct DhsicStatistic {
    /// `mean(Kʲ)` for each latent `j`.
    gram_means: Array1<f32>,
    /// `∏ⱼ mean_b Kʲ_ab` for each row `a`.
    row_products: Array1<f32>,
    /// `√(dHSIC + 1e-8)`.
    sqrt_dhsic: f32,
}

impl DhsicStatistic {
    fn new(row_means: ArrayView2<f32>) -> Self {
        let row_count = row_means.nrows() as f32;
        let (marginal_means, joint_means) = row_means.split_at(Axis(1), row_means.ncols() - 1);
        let gram_means = marginal_means.sum_axis(Axis(0)) / row_count;
        let row_products = marginal_means.map_axis(Axis(1), |row| row.product());
        let dhsic = joint_means.sum() / row_count + gram_means.product() - 2.0 * row_products.sum() / row_count;
        Self { gram_means, row_products, sqrt_dhsic: (dhsic.max(0.0) + 1e-8).sqrt() }
    }
}

struct Dhsic;

impl Kernel for Dhsic {
    fn run_on_cpu(&self, inputs: InputViews, outputs: OutputViews) {
        let ([z, coefficients], [mut penalty, mut dz]) = (unpack_operands(inputs), unpack_operands(outputs));
        let (row_count, latent_count) = z.dim();
        let z = z.t().as_standard_layout().into_owned();
        let mut gram_rows = Array2::zeros([latent_count + 1, row_count]);
        let mut row_means = Array2::zeros([row_count, latent_count + 1]);
        for (a, means) in row_means.rows_mut().into_iter().enumerate() {
            write_gram_rows(&z, a, &mut gram_rows);
            Zip::from(means).and(gram_rows.rows()).for_each(|mean, gram_row| *mean = gram_row.sum() / row_count as f32);
        }
        let gamma = Coefficients::from_view(coefficients).gamma;
        let DhsicStatistic { gram_means, row_products, sqrt_dhsic } = DhsicStatistic::new(row_means.view());
        penalty.fill(gamma * sqrt_dhsic / row_count as f32);

        // The pinned fingerprints depend on the rounding of this unreduced fraction.
        let scale = gamma * row_count as f32 / (sqrt_dhsic * (row_count as f32).powi(3));
        // Element [j, a] is the product of the means of row `a` over every latent except `j`. The division is safe,
        // because a mean is at least 1 / row_count.
        let cofactors =
            (&row_products / &row_means.slice(s![.., ..latent_count]).t()).as_standard_layout().into_owned();
        let mut pair_terms = Array1::zeros(row_count);
        for a in 0..row_count {
            write_gram_rows(&z, a, &mut gram_rows);
            for j in 0..latent_count {
                let (z_aj, row_term) = (z[[j, a]], gram_means.product() / gram_means[j] - cofactors[[j, a]]);
                Zip::from(&mut pair_terms)
                    .and(z.row(j))
                    .and(gram_rows.row(j))
                    .and(gram_rows.row(latent_count))
                    .and(cofactors.row(j))
                    .for_each(|pair_term, z_bj, marginal_kernel, joint_kernel, cofactor| {
                        *pair_term = (z_bj - z_aj) * (joint_kernel + marginal_kernel * (row_term - cofactor));
                    });
                dz[[a, j]] = scale * pair_terms.sum();
            }
        }
    }

    fn build_shader(&self, shapes: &[Shape]) -> Shader<'_> {
        let [row_count, latent_count] = shapes[0];
        let row_cost = 4 * row_count * latent_count * ACCESS_COST;
        let shared_source = include_str!("wgsl/dhsic_operands.wgsl");
        let gradient_sources = [Coefficients::SOURCE, shared_source, include_str!("wgsl/dhsic_gradient.wgsl")];
        Shader::new(&["z", "coefficients", "penalty", "dz"])
            .with_sizes(&[("row_count", row_count), ("latent_count", latent_count)])
            .with_scratch("row_terms", row_count * (latent_count + 2))
            .with_scratch("statistic", latent_count + 1)
            .with_pass(&[shared_source, include_str!("wgsl/dhsic_row_means.wgsl")], row_count, row_cost)
            .with_pass(&[shared_source, include_str!("wgsl/dhsic_statistic.wgsl")], 1, row_cost)
            .with_pass(&gradient_sources, row_count, 2 * row_cost)
    }
}
