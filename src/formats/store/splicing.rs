//! Reads the spliced and unspliced counts that RNA velocity requires.

use unbraid_core::{Result, bail, limits::NONZERO_VALUE_LIMIT};
use unbraid_data::Dataset;
use unbraid_math::csr_matrix::CsrMatrix;

use super::access::Store;

/// Sets `dataset.splicing_layers` if the store has both layers. A failure to read them becomes a note. `root` is the
/// prefix of the path of the group `layers`.
pub fn add_splicing_layers(
    store: &Store,
    root: &str,
    dataset: &mut Dataset,
    read_matrix: impl Fn(&str) -> Result<CsrMatrix>,
) {
    let paths = ["spliced", "unspliced"].map(|name| format!("{root}layers/{name}"));
    if !paths.iter().all(|path| store.has_object(path)) {
        return;
    }
    match read_layers(store, &paths, &dataset.matrix, read_matrix) {
        Ok(layers) => dataset.splicing_layers = Some(layers),
        Err(error) => dataset.notes.push(format!("The spliced and unspliced layers were not read. {error}")),
    }
}

/// Fails if the layers and `matrix` together exceed the browser's limit on non-zero values. The link's `hash` covers
/// the layers, so every build must read the same ones.
fn read_layers(
    store: &Store,
    [spliced_path, unspliced_path]: &[String; 2],
    matrix: &CsrMatrix,
    read_matrix: impl Fn(&str) -> Result<CsrMatrix>,
) -> Result<[CsrMatrix; 2]> {
    let nonzero_count = store
        .estimate_nonzero_count(spliced_path)?
        .saturating_add(store.estimate_nonzero_count(unspliced_path)?)
        .saturating_add(matrix.nonzero_count() as u64);
    NONZERO_VALUE_LIMIT.for_browser().check_size([nonzero_count])?;
    let layers = [read_matrix(spliced_path)?, read_matrix(unspliced_path)?];
    let expected_shape = [matrix.row_count(), layers[0].column_count()];
    if layers.iter().any(|layer| [layer.row_count(), layer.column_count()] != expected_shape) {
        bail!("Their shapes do not fit the matrix.");
    }
    Ok(layers)
}
