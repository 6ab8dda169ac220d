//! AnnData and MuData in a Zarr store of format 2 or 3.

mod array;
mod backend;
mod codec;
mod data_type;
mod metadata;
mod shard;

use unbraid_core::{Result, bail};
use unbraid_data::Dataset;

use self::backend::ZarrBackend;
use crate::{context::ReadContext, error::make_corruption_error, h5ad::read_anndata, spec::FormatSpec, store::Store};

pub const FORMAT: FormatSpec = FormatSpec::new(&["zarr"], read_zarr);

fn read_zarr(context: &mut ReadContext) -> Result<Dataset> {
    let store = Store::new(ZarrBackend::open(context.file, context.member_files)?, context.subset_size);
    if !store.has_object("obs") && !store.has_object("var") {
        bail!(
            "The Zarr store is neither AnnData nor MuData: it has no obs and no var. Open the directory that has them."
        );
    }
    // Without its attributes, a data frame would appear to have no columns.
    let has_index = |path: &str| match store.read_string_attribute(path, "_index") {
        Some(index_name) => store.has_object(&format!("{path}/{index_name}")),
        None => store.has_object(path) && !store.is_group(path),
    };
    if let Some(path) = ["obs", "var"].into_iter().find(|path| !has_index(path)) {
        return Err(make_corruption_error(format!("the metadata of {path} or of its index is missing")));
    }
    Ok(store.subsampler.remove_skipped_cells(read_anndata(&store, context.config)?))
}
