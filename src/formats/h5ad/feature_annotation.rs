//! The results of a run for each gene, aligned with the rows of `var`.

use std::collections::HashMap;

use itertools::Itertools;
use ndarray::Array2;
use unbraid_core::Result;
use unbraid_data::Column;

use super::{count_matrix::list_matrices, data_frame::DataFrame, elements::write_dense_matrix};
use crate::hdf5::{
    Hdf5File,
    append::{Group, Hdf5Writer, Link},
};

const GENE_LEVELS: [&str; 2] = ["unused", "kept"];

pub struct FeatureAnnotation {
    /// The value of the link key `matrix`, which may name `raw`. `None` is `X`.
    pub matrix_name: Option<String>,
    /// The number of columns of that matrix.
    pub column_count: usize,
    /// The ascending columns of that matrix that the run kept.
    pub kept_columns: Vec<usize>,
    /// By key of `varm`: `kept_columns` × latents.
    pub matrices: Vec<(&'static str, Array2<f32>)>,
    /// By latent. Unless it is empty, it is written to `uns/unbraid/stability`.
    pub stability: Vec<f64>,
}

impl FeatureAnnotation {
    pub(super) fn has_gene_selection(&self) -> bool {
        self.kept_columns.len() < self.column_count
    }

    /// Returns one of `GENE_LEVELS` for each row of `var`.
    pub(super) fn build_gene_column(&self, hdf5: &Hdf5File) -> Result<Column> {
        let codes = self.find_kept_indices(hdf5)?.iter().map(|index| Some(usize::from(index.is_some()))).collect_vec();
        Ok(Column::Categories(GENE_LEVELS.into_iter().collect()).select_rows(&codes))
    }

    /// Writes `varm`, which is the group of `hdf5`, with `matrices` added. A gene that was not kept has NaN.
    pub(super) fn write_varm(&self, writer: &mut Hdf5Writer, hdf5: &Hdf5File, mut varm: Group) -> Result<Link> {
        let kept_indices = self.find_kept_indices(hdf5)?;
        for (key, matrix) in &self.matrices {
            let aligned_matrix = Array2::from_shape_fn([kept_indices.len(), matrix.ncols()], |(gene, latent)| {
                kept_indices[gene].map_or(f32::NAN, |index| matrix[[index, latent]])
            });
            varm.links.insert(String::from(*key), write_dense_matrix(writer, &aligned_matrix)?);
        }
        writer.write_group(varm)
    }

    /// Returns the index into `kept_columns` of each row of `var`. `raw` has its own `var`, which is matched by name.
    fn find_kept_indices(&self, hdf5: &Hdf5File) -> Result<Vec<Option<usize>>> {
        let find_index = |column: usize| self.kept_columns.binary_search(&column).ok();
        let var_names = DataFrame::read(hdf5, "var")?.index;
        let entry = list_matrices(hdf5, "")?.into_iter().find(|entry| Some(&entry.name) == self.matrix_name.as_ref());
        let matrix_names = DataFrame::read(hdf5, entry.as_ref().map_or("var", |entry| &entry.var_path))?.index;
        // Without `var`, the genes are the columns of the matrix.
        if var_names.is_empty() || matrix_names == var_names {
            let gene_count = if var_names.is_empty() { self.column_count } else { var_names.len() };
            return Ok((0..gene_count).map(find_index).collect());
        }
        let columns_by_name: HashMap<_, _> = matrix_names.iter().zip(0..).collect();
        Ok(var_names.iter().map(|name| find_index(*columns_by_name.get(name)?)).collect())
    }
}
