//! Reads a dense, CSR or CSC matrix of an AnnData file, or a sample of it.

use itertools::{Itertools, izip};
use ndarray::Array2;
use unbraid_core::{Result, bail};
use unbraid_math::csr_matrix::CsrMatrix;

use crate::store::{Layout, Store};

/// The maximum shape of the values from which a matrix is classified as counts.
const VALUE_SAMPLE_SHAPE: [u64; 2] = [4, 20_000];
/// The maximum shape of a block, as cells × genes.
const BLOCK_SHAPE: [u64; 2] = [128, 8_192];
/// The maximum number of stored values that are read for a block of a sparse matrix.
const MAX_BLOCK_VALUE_COUNT: f32 = 2e6;

pub fn read_matrix(store: &Store, path: &str) -> Result<CsrMatrix> {
    if !store.is_group(path) {
        return store.read_dense_matrix(path, Layout::CellMajor);
    }
    let (shape, layout) = read_sparse_attributes(store, path)?;
    store.read_sparse_matrix(path, &shape, layout)
}

fn read_sparse_attributes(store: &Store, path: &str) -> Result<(Vec<u64>, Layout)> {
    let encoding = ["encoding-type", "h5sparse_format"]
        .iter()
        .find_map(|name| store.read_string_attribute(path, name))
        .unwrap_or_default();
    let shape = ["shape", "h5sparse_shape"]
        .iter()
        .find_map(|name| store.backend.read_integer_attribute(path, name))
        .unwrap_or_default();
    match encoding.trim_end_matches("_matrix") {
        "csr" => Ok((shape, Layout::CellMajor)),
        "csc" => Ok((shape, Layout::GeneMajor)),
        _ => bail!("{path} has the encoding \"{encoding}\". Save it as a dense, CSR or CSC matrix."),
    }
}

/// Reads the first rows of the dense matrix at `path`, or the first stored values of a sparse one.
pub fn read_first_values(store: &Store, path: &str) -> Option<Vec<f32>> {
    let array = store.backend.open_array(path).or_else(|_| store.backend.open_array(&format!("{path}/data"))).ok()?;
    let axis_sizes = array.shape().iter().copied().rev().zip(VALUE_SAMPLE_SHAPE.into_iter().rev());
    let mut sample_shape = axis_sizes.map(|(size, max_size)| size.min(max_size)).collect_vec();
    sample_shape.reverse();
    array.read_region(&vec![0; sample_shape.len()], &sample_shape).ok()
}

/// Reads the first cells and genes of the matrix at `path`. Returns `None` if the matrix is invalid.
pub fn read_first_block(store: &Store, path: &str) -> Option<Array2<f32>> {
    let limit_shape = |shape: Vec<u64>| izip!(shape, BLOCK_SHAPE).map(|(size, max)| size.min(max)).collect_array::<2>();
    if !store.is_group(path) {
        let shape = limit_shape(store.read_shape(path).ok()?)?;
        let values = store.backend.open_array(path).ok()?.read_region(&[0, 0], &shape).ok()?;
        return Array2::from_shape_vec(shape.map(|size| size as usize), values).ok();
    }
    let (shape, layout) = read_sparse_attributes(store, path).ok()?;
    let [outer_size, inner_size] = layout.order_axes(limit_shape(shape)?);
    let read_first_elements = |name: &str, max_count: u64| {
        let array = store.backend.open_array(&format!("{path}/{name}")).ok()?;
        array.read_region(&[0], &[max_count.min(*array.shape().first()?)]).ok()
    };
    let offsets = read_first_elements("indptr", outer_size + 1)?;
    let offsets = offsets.into_iter().take_while(|&offset| offset <= MAX_BLOCK_VALUE_COUNT);
    let offsets = offsets.map(|offset| offset as usize).collect_vec();
    let values = read_first_elements("data", *offsets.last()? as u64)?;
    let indices = read_first_elements("indices", values.len() as u64)?;
    let mut block = Array2::zeros([offsets.len() - 1, inner_size as usize]);
    for (mut lane, &[start, end]) in izip!(block.outer_iter_mut(), offsets.array_windows()) {
        let entries = izip!(indices.get(start..end)?, values.get(start..end)?);
        let entries = entries.filter(|&(index, _)| (0.0..inner_size as f32).contains(index));
        entries.for_each(|(&index, value)| lane[index as usize] += value);
    }
    Some(if layout == Layout::CellMajor { block } else { block.reversed_axes() })
}
