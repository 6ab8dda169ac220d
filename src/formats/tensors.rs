//! Named `f32` matrices in the safetensors format.

use itertools::Itertools;
use ndarray::Array2;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use unbraid_core::Result;
use unbraid_math::TensorMap;

use crate::error::make_corruption_error;

pub fn write_tensors(tensors: &TensorMap) -> Vec<u8> {
    let matrices = tensors.values().map(|matrix| matrix.as_standard_layout()).collect_vec();
    let views = tensors.keys().zip(&matrices).map(|(name, matrix)| {
        let bytes = bytemuck::cast_slice(matrix.as_slice().expect("a standard-layout matrix is contiguous"));
        (name, TensorView::new(Dtype::F32, matrix.shape().to_vec(), bytes).expect("the byte count matches the shape"))
    });
    safetensors::serialize(views, None).expect("every tensor view is valid")
}

pub fn read_tensors(bytes: &[u8]) -> Result<TensorMap> {
    let decode_matrix = |(name, view): (String, TensorView)| {
        let (Dtype::F32, &[row_count, column_count]) = (view.dtype(), view.shape()) else {
            return Err(make_corruption_error(format!("tensor {name} is not a two-dimensional f32 array")));
        };
        let values = bytemuck::pod_collect_to_vec(view.data());
        Ok((name, Array2::from_shape_vec([row_count, column_count], values).map_err(make_corruption_error)?))
    };
    SafeTensors::deserialize(bytes).map_err(make_corruption_error)?.tensors().into_iter().map(decode_matrix).collect()
}
