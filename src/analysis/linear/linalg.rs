//! Products, factorizations and eigendecompositions of symmetric matrices, built on `faer`.

use faer::{MatRef, Side};
use itertools::izip;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};
use unbraid_core::{Error, Result};
use unbraid_math::{
    gram::GramAxis,
    matmul::matmul,
    rng::{Rng, RngStream},
};
use wide::f64x2;

/// The number of values per iteration of the SIMD loop: enough for four independent `f64x2` accumulators.
const CHUNK_LENGTH: usize = 8;
/// The size of the rounding error in the Lanczos iteration, relative to the largest eigenvalue.
const RELATIVE_ROUNDING_ERROR: f64 = 1e-13;

/// Calls `factorize` with a `faer` view of `symmetric_matrix`. Symmetry makes its row-major data valid as column-major.
fn factorize_with_faer<T>(symmetric_matrix: ArrayView2<f64>, factorize: impl FnOnce(MatRef<f64>) -> T) -> T {
    let (size, values) = (symmetric_matrix.nrows(), symmetric_matrix.as_standard_layout());
    factorize(MatRef::from_column_major_slice(
        values.as_slice().expect("the standard layout is contiguous"),
        size,
        size,
    ))
}

#[inline(always)]
fn to_simd_pairs(chunk: &[f64; CHUNK_LENGTH]) -> [f64x2; CHUNK_LENGTH / 2] {
    bytemuck::cast(*chunk)
}

/// Returns `row · x` and performs `y += weight * row` in the same pass, so that `row` is read once.
#[inline(always)]
fn compute_dot_and_axpy(row: &[f64], x: &[f64], weight: f64, y: &mut [f64]) -> f64 {
    let ((row_chunks, row_remainder), (x_chunks, x_remainder)) = (row.as_chunks(), x.as_chunks());
    let (y_chunks, y_remainder) = y.as_chunks_mut::<CHUNK_LENGTH>();
    let (mut sums, weights) = ([f64x2::ZERO; CHUNK_LENGTH / 2], f64x2::splat(weight));
    for (row_chunk, x_chunk, y_chunk) in izip!(row_chunks, x_chunks, y_chunks) {
        let (row_pairs, x_pairs) = (to_simd_pairs(row_chunk), to_simd_pairs(x_chunk));
        let mut y_pairs = to_simd_pairs(y_chunk);
        for i in 0..CHUNK_LENGTH / 2 {
            sums[i] += row_pairs[i] * x_pairs[i];
            y_pairs[i] += row_pairs[i] * weights;
        }
        *y_chunk = bytemuck::cast(y_pairs);
    }
    let mut sum = ((sums[0] + sums[1]) + (sums[2] + sums[3])).to_array().iter().sum();
    for (entry, x, y) in izip!(row_remainder, x_remainder, y_remainder) {
        sum += entry * x;
        *y += entry * weight;
    }
    sum
}

/// Returns `symmetric_matrix · x`. It reads only the lower triangle, because the product is memory-bound.
pub(super) fn multiply_symmetric_matrix(symmetric_matrix: &Array2<f64>, x: &Array1<f64>) -> Array1<f64> {
    let (x, mut y) = (x.as_slice().expect("`x` is contiguous"), vec![0.0; x.len()]);
    let entries = symmetric_matrix.as_slice().expect("`symmetric_matrix` is row-major");
    for (i, row) in entries.chunks_exact(x.len()).enumerate() {
        y[i] = compute_dot_and_axpy(&row[..i], &x[..i], x[i], &mut y[..i]) + row[i] * x[i];
    }
    y.into()
}

/// The Cholesky factorization `A = Uᵀ U` of a positive definite matrix.
pub struct Cholesky {
    /// The upper triangular `U`.
    pub upper_factor: Array2<f64>,
}

impl Cholesky {
    /// Factorizes the symmetric `matrix`, or returns an error if it is not positive definite.
    pub fn new(matrix: ArrayView2<f64>) -> Result<Self> {
        let factorization = factorize_with_faer(matrix, |matrix| matrix.llt(Side::Lower)).map_err(|_| {
            Error::Data(
                "The fit is singular: some features or conditions are linearly dependent. Increase λ (lambda), or use \
                 fewer components."
                    .into(),
            )
        })?;
        let mut entries = Vec::with_capacity(matrix.len());
        for (i, column) in factorization.L().col_iter().enumerate() {
            entries.resize(entries.len() + i, 0.0);
            entries
                .extend_from_slice(&column.try_as_col_major().expect("faer stores `L` column-major").as_slice()[i..]);
        }
        Ok(Self { upper_factor: Array2::from_shape_vec(matrix.dim(), entries).expect("`matrix` is square") })
    }

    /// Returns `A⁻¹ vector`, by forward and back substitution.
    pub fn solve(&self, mut vector: Array1<f64>) -> Array1<f64> {
        let x = vector.as_slice_mut().expect("`vector` is contiguous");
        let rows = self.upper_factor.as_slice().expect("`upper_factor` is row-major").chunks_exact(x.len()).enumerate();
        for (i, row) in rows.clone() {
            let quotient = x[i] / row[i];
            x[i + 1..].iter_mut().zip(&row[i + 1..]).for_each(|(value, entry)| *value -= quotient * entry);
            x[i] = quotient;
        }
        for (i, row) in rows.rev() {
            let dot_product = ArrayView1::from(&row[i + 1..]).dot(&ArrayView1::from(&x[i + 1..]));
            x[i] = (x[i] - dot_product) / row[i];
        }
        vector
    }

    /// Applies [`Self::solve`] to each row of `matrix`.
    pub fn solve_rows(&self, mut matrix: Array2<f64>) -> Array2<f64> {
        matrix.outer_iter_mut().for_each(|row| self.solve(row.to_owned()).move_into(row));
        matrix
    }

    /// Returns `ln det A`.
    pub fn compute_log_determinant(&self) -> f64 {
        2.0 * self.upper_factor.diag().mapv(f64::ln).sum()
    }
}

/// Returns the eigenvalues of `symmetric_matrix` in descending order, and a matrix with one eigenvector per row.
///
/// The matrix is normalized by its trace first, so that the eigenvectors do not depend on the units of the data.
pub fn compute_eigenpairs(symmetric_matrix: ArrayView2<f64>) -> (Array1<f64>, Array2<f64>) {
    let (size, scale) = (symmetric_matrix.nrows(), symmetric_matrix.diag().mapv(f64::abs).sum());
    if scale.is_normal()
        && let Ok(decomposition) =
            factorize_with_faer((&symmetric_matrix / scale).view(), |matrix| matrix.self_adjoint_eigen(Side::Lower))
    {
        let eigenvalues = (0..size).rev().map(|i| scale * decomposition.S()[i]).collect();
        (eigenvalues, Array2::from_shape_fn([size, size], |(i, j)| decomposition.U()[(j, size - 1 - i)]))
    } else {
        (Array1::zeros(size), Array2::eye(size))
    }
}

/// Returns the matrix with orthonormal rows that is nearest to `matrix` and has the same row space.
///
/// If `matrix` is rank-deficient, its null directions remain zero.
pub fn orthonormalize_rows(matrix: ArrayView2<f64>) -> Array2<f64> {
    let (eigenvalues, eigenvectors) = compute_eigenpairs(GramAxis::Rows.compute_gram(matrix).view());
    let weights = eigenvalues.mapv(|value| if value > 1e-14 * eigenvalues[0] { 1.0 / value.sqrt() } else { 0.0 });
    matmul(matmul((&eigenvectors.t() * &weights).view(), eigenvectors.view()).view(), matrix)
}

/// Returns the matrix with the given `rows`, or an empty matrix if there are none.
pub fn stack_rows<'a>(rows: impl IntoIterator<Item = &'a Array1<f64>>) -> Array2<f64> {
    let row_views: Vec<_> = rows.into_iter().map(|row| row.view()).collect();
    ndarray::stack(Axis(0), &row_views).unwrap_or_default()
}

/// Returns one linear combination of the rows of `matrix` for each vector in `weights`.
pub(super) fn combine_rows(weights: &[Array1<f64>], matrix: ArrayView2<f64>) -> Vec<Array1<f64>> {
    if weights.is_empty() {
        return vec![];
    }
    matmul(stack_rows(weights).view(), matrix).outer_iter().map(|row| row.to_owned()).collect()
}

/// Returns the `max_count` largest eigenpairs of a positive semidefinite operator on vectors of length `size`.
///
/// The Lanczos iteration starts at `start_vector`, or at a random vector, and converges when each residual is below
/// `tolerance` times its eigenvalue. Eigenvalues at the level of the rounding error are omitted.
pub fn compute_top_eigenpairs(
    size: usize,
    max_count: usize,
    tolerance: f64,
    start_vector: Option<Array1<f64>>,
    apply_operator: impl Fn(&Array1<f64>) -> Array1<f64>,
) -> Vec<(f64, Array1<f64>)> {
    let (max_count, max_step_count) = (max_count.min(size), size.min(6 * max_count + 150));
    let mut rng = Rng::new(RngStream::Subspace, 0, size);
    let mut sample_vector = || Array1::from_shape_fn(size, |_| f64::from(rng.sample_uniform()) - 0.5);
    let (mut basis, mut tridiagonal_matrix) = (Vec::<Array1<f64>>::new(), Array2::zeros([max_step_count + 1; 2]));
    let mut next_vector = start_vector.unwrap_or_else(&mut sample_vector);
    let (mut max_diagonal, mut next_check_step) = (0f64, max_count + 2);
    loop {
        let step = basis.len();
        basis.push(&next_vector / next_vector.dot(&next_vector).sqrt());
        next_vector = apply_operator(&basis[step]);
        let diagonal_entry = next_vector.dot(&basis[step]);
        max_diagonal = max_diagonal.max(diagonal_entry);
        let mut residual = orthogonalize_vector(&mut next_vector, &basis);
        let is_invariant_subspace = residual <= RELATIVE_ROUNDING_ERROR * max_diagonal;
        if is_invariant_subspace {
            (next_vector, residual) = (sample_vector(), 0.0);
            orthogonalize_vector(&mut next_vector, &basis);
        }
        (
            tridiagonal_matrix[[step, step]],
            tridiagonal_matrix[[step, step + 1]],
            tridiagonal_matrix[[step + 1, step]],
        ) = (diagonal_entry, residual, residual);

        let is_last_step = step + 1 == max_step_count
            || is_invariant_subspace && diagonal_entry <= RELATIVE_ROUNDING_ERROR * max_diagonal;
        if !is_last_step && (is_invariant_subspace || step + 1 < next_check_step) {
            continue;
        }
        next_check_step = step + 4 + step / 4;
        let (ritz_values, ritz_weights) = compute_eigenpairs(tridiagonal_matrix.slice(s![..=step, ..=step]));
        let ritz_pairs = izip!(&ritz_values, ritz_weights.outer_iter())
            .take(max_count)
            .filter(|(value, _)| **value > 10.0 * RELATIVE_ROUNDING_ERROR * ritz_values[0]);
        let are_ritz_pairs_converged = ritz_pairs.clone().all(|(value, weights)| {
            residual * weights[step].abs() <= tolerance * value + 0.1 * RELATIVE_ROUNDING_ERROR * ritz_values[0]
        });
        if is_last_step || are_ritz_pairs_converged {
            let combine_basis = |weights: ArrayView1<f64>| {
                let mut eigenvector = Array1::zeros(size);
                izip!(&basis, weights).for_each(|(basis_vector, &weight)| eigenvector.scaled_add(weight, basis_vector));
                eigenvector
            };
            return ritz_pairs.map(|(&value, weights)| (value, combine_basis(weights))).collect();
        }
    }
}

/// Orthogonalizes `vector` against `basis` and returns its remaining norm.
///
/// The last two basis vectors are removed twice, which keeps the basis orthogonal to working precision.
pub(super) fn orthogonalize_vector(vector: &mut Array1<f64>, basis: &[Array1<f64>]) -> f64 {
    for basis_vector in basis.iter().rev().take(2).chain(basis) {
        let coefficient = vector.dot(basis_vector);
        vector.scaled_add(-coefficient, basis_vector);
    }
    vector.dot(vector).sqrt()
}
