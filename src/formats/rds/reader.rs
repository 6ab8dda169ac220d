//! The steps that all classes share: building the matrix, naming the genes, and reading the embedding.

use std::mem;

use itertools::Itertools;
use ndarray::Array2;
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::{Result, limits};
use unbraid_data::Dataset;
use unbraid_math::csr_matrix::CsrMatrix;

use super::{
    entries::EntryReader,
    frame::{Frame, VectorReader, match_rows},
    matrix::Matrix,
    tree::Object,
};
use crate::{
    context::ReadContext,
    error::make_corruption_error,
    file::File,
    gene_names::{list_name_columns, resolve_gene_names},
    store::{Layout, Subsampler},
};

/// Substrings of the names of embeddings, in order of preference.
const EMBEDDING_KEYWORDS: [&str; 2] = ["umap", "tsne"];

/// Consecutive cells of the dataset.
pub struct Block<'t> {
    pub matrix: Matrix<'t>,
    /// For each row of `matrix`, the dataset's gene. `None` if the matrix has all genes.
    pub gene_indices: Option<Vec<usize>>,
}

pub struct ObjectReader<'a> {
    pub config: &'a LoadConfig,
    pub table_files: Vec<&'a File>,
    pub read_options: ReadOptions,
    pub vectors: VectorReader<'a>,
    /// The rows in the object's order of cells, if the blocks have another.
    pub cell_order: Option<Vec<usize>>,
    file: &'a File,
    subsampler: Subsampler,
}

impl<'a> ObjectReader<'a> {
    pub fn new(context: &ReadContext<'a>) -> Self {
        Self {
            config: context.config,
            table_files: context.table_files.clone(),
            read_options: ReadOptions::default(),
            vectors: VectorReader::new(context.file),
            cell_order: None,
            file: context.file,
            subsampler: Subsampler::new(context.subset_size),
        }
    }

    /// Builds the dataset of `blocks`. If there are several, they are column-major, and have names for both axes.
    pub fn build_dataset(
        &mut self,
        blocks: &[Block],
        has_cells_in_rows: bool,
        cell_names: Vec<String>,
        genes: Frame,
    ) -> Result<Dataset> {
        blocks.iter().try_for_each(|block| block.matrix.validate_shape())?;
        let [row_count, column_count] = blocks[0].matrix.shape;
        let shape = match (blocks, has_cells_in_rows) {
            ([_], true) => [row_count, column_count],
            ([_], false) => [column_count, row_count],
            _ => [cell_names.len(), genes.row_names.len()],
        };
        limits::ROW_LIMIT.check_size([shape[0]])?;
        limits::FEATURE_LIMIT.check_size([shape[1]])?;
        let is_cell_major = blocks[0].matrix.is_row_major() == has_cells_in_rows;
        let matrix =
            self.read_matrix(blocks, shape, if is_cell_major { Layout::CellMajor } else { Layout::GeneMajor })?;
        let mut dataset = Dataset::new(matrix, cell_names, genes.row_names)?;
        dataset.add_feature_columns(genes.columns);
        let name_columns = list_name_columns(mem::take(&mut dataset.feature_names), &dataset.source.feature_columns);
        dataset.feature_names = resolve_gene_names(&mut self.read_options, self.config, name_columns, 0)?;
        Ok(dataset)
    }

    /// `shape` and the result are cells × genes.
    fn read_matrix(&self, blocks: &[Block], shape: [usize; 2], layout: Layout) -> Result<CsrMatrix> {
        let nonzero_count = blocks.iter().map(|block| block.matrix.count_nonzero_values()).fold(0, u64::saturating_add);
        let mut entry_reader = EntryReader::new(self.file);
        let mut positions =
            blocks.iter().flat_map(|block| (0..block.matrix.get_stored_shape()[0]).map(move |index| (block, index)));
        let stored_shape = layout.order_axes(shape).map(|size| size as u64);
        self.subsampler.build_matrix(stored_shape, layout, nonzero_count, |_, entries| {
            let (block, outer_index) = positions.next().ok_or_else(|| make_corruption_error("a layer lacks cells"))?;
            entry_reader.read_entries(&block.matrix, outer_index, entries)?;
            if let Some(gene_indices) = &block.gene_indices {
                for (gene, _) in entries {
                    *gene = gene_indices.get(*gene).copied().unwrap_or(usize::MAX);
                }
            }
            Ok(())
        })
    }

    /// Returns the first two dimensions of the preferred one of `embeddings`, if it has all cells. Its rows are matched
    /// to `cell_names` if they are given, and otherwise by position.
    pub fn read_embedding(
        &mut self,
        embeddings: Vec<(String, Object)>,
        cell_names: Option<&[String]>,
        cell_count: usize,
    ) -> Result<Option<Array2<f32>>> {
        let ranked_embeddings = embeddings.into_iter().filter_map(|(name, embedding)| {
            let name = name.to_lowercase();
            let keyword_index = EMBEDDING_KEYWORDS.iter().position(|keyword| name.contains(keyword))?;
            let [row_count, _] = embedding.get_shape().filter(|&[_, column_count]| column_count >= 2)?;
            Some((
                (keyword_index, name != EMBEDDING_KEYWORDS[keyword_index]),
                embedding,
                embedding.as_numbers()?,
                row_count,
            ))
        });
        let Some((_, embedding, numbers, row_count)) = ranked_embeddings.min_by_key(|&(rank, ..)| rank) else {
            return Ok(None);
        };
        let row_names = self.vectors.read_names(embedding.get_axis_names()[0])?;
        let rows = cell_names.and_then(|cell_names| match_rows(&row_names, row_count, cell_names));
        limits::ROW_LIMIT.check_size([row_count])?;
        let rows = rows.unwrap_or_else(|| (0..row_count).map(Some).collect());
        let values = self.vectors.number_reader.read_range(numbers, 0..2 * row_count as u64)?;
        let get_coordinate = |(row, axis): (Option<usize>, usize)| {
            Some(values[axis * row_count + row.filter(|&row| row < row_count)?] as f32)
                .filter(|value| value.is_finite())
        };
        let coordinates: Option<Vec<_>> = rows.into_iter().cartesian_product(0..2).map(get_coordinate).collect();
        Ok(coordinates.and_then(|coordinates| Array2::from_shape_vec([cell_count, 2], coordinates).ok()))
    }

    /// Adds the read options, removes the cells that subsampling skipped, or else restores the order of the cells.
    pub fn finish_dataset(self, dataset: Dataset) -> Dataset {
        let dataset = self.subsampler.remove_skipped_cells(Dataset { read_options: self.read_options, ..dataset });
        match self.cell_order {
            Some(rows) if !dataset.is_subsampled => dataset.select_rows(&rows),
            _ => dataset,
        }
    }
}
