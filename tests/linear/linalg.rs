//! The Cholesky factorization and the eigendecompositions.

use std::assert_matches;

use ndarray::{Array1, Array2, s};
use unbraid_analysis::linear::linalg::{Cholesky, compute_eigenpairs, compute_top_eigenpairs, orthonormalize_rows};
use unbraid_core::Error;

use crate::{assertions::assert_close, simulation::sample_normal_matrix};

#[test]
fn cholesky_solves_positive_definite_and_rejects_negative_definite_systems() {
    for size in [1, 7, 64, 150, 301] {
        let x = sample_normal_matrix(size + 5, size, 1);
        let (gram, right_hand_sides) = (x.t().dot(&x), sample_normal_matrix(2, size, 2));
        let solutions = Cholesky::new(gram.view()).unwrap().solve_rows(right_hand_sides.clone());
        assert_close("right-hand side", &solutions.dot(&gram), &right_hand_sides, 1e-8);
        let error = Cholesky::new((-gram).view()).err();
        assert_matches!(error, Some(Error::Data(message)) if message.contains("singular"));
    }
}

#[test]
fn lanczos_returns_top_eigenpairs_and_omits_zero_eigenvalues() {
    let eigenvectors = orthonormalize_rows(sample_normal_matrix(60, 60, 1).view());
    let spectra = [Array1::linspace(2.0, 1.0, 60), (0..60).map(|index| f64::from(3 - index).max(0.0)).collect()];
    for spectrum in spectra {
        let matrix = eigenvectors.t().dot(&Array2::from_diag(&spectrum)).dot(&eigenvectors);
        let (eigenvalues, _) = compute_eigenpairs(matrix.view());
        assert_close("eigenvalue", &eigenvalues, &spectrum, 1e-9);
        let top_eigenpairs = compute_top_eigenpairs(60, 5, 1e-10, None, |vector| matrix.dot(vector));
        let expected_eigenvalues = spectrum.slice(s![..5]).into_iter().filter(|&&eigenvalue| eigenvalue > 0.0);
        let top_eigenvalues = top_eigenpairs.iter().map(|(eigenvalue, _)| eigenvalue);
        assert_close("top eigenvalue", top_eigenvalues, expected_eigenvalues, 1e-9);
        for (eigenvalue, eigenvector) in &top_eigenpairs {
            assert_close("eigenvector", &matrix.dot(eigenvector), &(eigenvector * *eigenvalue), 1e-8);
        }
    }
}
