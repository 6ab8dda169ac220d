//! Cell Ranger's `.h5`: one group per genome in version 2, and a single group named `matrix` in version 3.

use itertools::Itertools;
use unbraid_api::{config::LoadConfig, read_options::ReadOptions};
use unbraid_core::{
    Result, bail,
    text::{format_list, pluralize},
};
use unbraid_data::{Dataset, select_column_rows};

use crate::{
    hdf5::{HDF5_EXTENSIONS, Hdf5File},
    spec::FormatSpec,
    store::Layout,
};

/// The fallback for an HDF5 file that no other format recognizes.
pub const FORMAT: FormatSpec = FormatSpec::new(HDF5_EXTENSIONS, |context| context.read_hdf5(read_tenx));

pub const GENE_FEATURE_TYPE: &str = "Gene Expression";
/// The names that scanpy gives to the columns of gene names and of gene IDs.
pub const GENE_COLUMN_NAMES: [&str; 2] = ["gene_symbols", "gene_ids"];

fn read_tenx(hdf5: &Hdf5File, config: &LoadConfig) -> Result<Dataset> {
    let mut genomes = hdf5.list_children("")?;
    genomes.retain(|group| hdf5.has_object(&format!("{group}/barcodes")));
    if genomes.is_empty() {
        bail!("The HDF5 file has no expression matrix in the AnnData, loom or Cell Ranger layout.");
    }
    let mut read_options = ReadOptions::default();
    let genome = &genomes[read_options.resolve_index("matrix", config.matrix_name.as_deref(), genomes.clone(), 0)?];
    let join_path = |name: &str| format!("{genome}/{name}");
    let is_version_3 = hdf5.is_group(&join_path("features"));
    let name_paths = if is_version_3 { ["features/name", "features/id"] } else { ["gene_names", "genes"] };
    let name_path = resolve_gene_name_source(&mut read_options, config, name_paths)?;
    let shape = hdf5.read_numbers(&join_path("shape"))?.into_iter().rev().map(|size| size as u64).collect_vec();
    let matrix = hdf5.read_sparse_matrix(genome, &shape, Layout::CellMajor)?;
    let cell_names = hdf5.read_strings(&join_path("barcodes"))?;
    let gene_names = hdf5.read_strings(&join_path(name_path))?;

    let mut dataset = Dataset { read_options, ..Dataset::new(matrix, cell_names, gene_names)? };
    let read_gene_column = |(name, path): (&str, &str)| Some((name.into(), hdf5.read_column(&join_path(path)).ok()?));
    dataset.add_feature_columns(GENE_COLUMN_NAMES.into_iter().zip(name_paths).filter_map(read_gene_column));
    if genomes.len() > 1 {
        let formatted_genomes = format_list(&genomes);
        dataset.notes.push(format!("The file has several genomes ({formatted_genomes}), of which {genome} was read."));
    }
    let feature_type_path = join_path("features/feature_type");
    if hdf5.has_object(&feature_type_path) {
        retain_gene_features(&mut dataset, &hdf5.read_strings(&feature_type_path)?)?;
    }
    Ok(dataset)
}

/// Returns `name_source` or `id_source`, as the link key `names` selects.
pub fn resolve_gene_name_source<T>(
    read_options: &mut ReadOptions,
    config: &LoadConfig,
    [name_source, id_source]: [T; 2],
) -> Result<T> {
    let sources = vec![("name".into(), name_source), ("id".into(), id_source)];
    read_options.resolve_item("names", config.name_column.as_deref(), sources, 0)
}

/// Removes the features whose entry in `feature_types` is an antibody tag, a guide or a peak, as scanpy does.
pub fn retain_gene_features(dataset: &mut Dataset, feature_types: &[String]) -> Result<()> {
    let gene_indices = feature_types.iter().positions(|feature_type| feature_type == GENE_FEATURE_TYPE).collect_vec();
    let removed_count = feature_types.len() - gene_indices.len();
    if gene_indices.is_empty() || removed_count == 0 || feature_types.len() != dataset.matrix.column_count() {
        return Ok(());
    }
    dataset.notes.push(format!(
        "Only gene expression was read, and not {} of type {}.",
        pluralize(removed_count, "feature"),
        format_list(feature_types.iter().filter(|feature_type| *feature_type != GENE_FEATURE_TYPE).unique())
    ));
    dataset.matrix = std::mem::take(&mut dataset.matrix).into_selected_columns(&gene_indices)?;
    dataset.feature_names = gene_indices.iter().map(|&index| dataset.feature_names[index].clone()).collect();
    let gene_rows = gene_indices.into_iter().map(Some).collect_vec();
    dataset.source.feature_columns = select_column_rows(&dataset.source.feature_columns, &gene_rows);
    Ok(())
}
