//! The supported formats, in groups. A browser fetches the code of a group when it first reads one of its files.
//!
//! A format with a large dependency of its own gets a new group, so that no other download grows.

use futures::{FutureExt, future::LocalBoxFuture};
use itertools::Itertools;
use unbraid_core::{Result, bail};
use unbraid_data::Dataset;
use wasm_split_helpers::wasm_split;

use crate::{
    context::ReadContext, h5ad, hdf5::HDF5_EXTENSIONS, kilosort, loom, mat, matrix_market, numpy, nwb, rds,
    spec::FormatSpec, table, tenx, zarr,
};

pub const R_EXTENSIONS: &[&str] = rds::FORMAT.extensions;
pub const TABLE_EXTENSIONS: &[&str] = table::FORMAT.extensions;

/// No two groups share an extension.
pub const FORMAT_GROUPS: &[FormatGroup] = &[
    FormatGroup { extensions: &list_extensions(HDF5_FORMATS), load: || load_hdf5_group().boxed_local() },
    FormatGroup { extensions: &list_extensions(TEXT_FORMATS), load: || load_text_group().boxed_local() },
    FormatGroup { extensions: &list_extensions(ARRAY_FORMATS), load: || load_array_group().boxed_local() },
    FormatGroup { extensions: &list_extensions(ZARR_FORMATS), load: || load_zarr_group().boxed_local() },
    FormatGroup { extensions: &list_extensions(RDS_FORMATS), load: || load_rds_group().boxed_local() },
];

// A file is read by the first entry of its group that lists its extension and recognizes its content.
const HDF5_FORMATS: [FormatSpec; 4] = [loom::FORMAT, h5ad::FORMAT, NWB_IN_HDF5_FORMAT, tenx::FORMAT];
const TEXT_FORMATS: [FormatSpec; 2] = [matrix_market::FORMAT, table::FORMAT];
const ARRAY_FORMATS: [FormatSpec; 5] =
    [kilosort::FORMAT, numpy::NPY_FORMAT, numpy::NPZ_FORMAT, mat::FORMAT, nwb::FORMAT];
const ZARR_FORMATS: [FormatSpec; 1] = [zarr::FORMAT];
const RDS_FORMATS: [FormatSpec; 1] = [rds::FORMAT];

/// NWB under a generic extension, as when a file without one is named by its signature.
const NWB_IN_HDF5_FORMAT: FormatSpec = FormatSpec {
    extensions: HDF5_EXTENSIONS,
    matches_content: |context| {
        let hdf5 = context.open_hdf5()?;
        Ok(hdf5.has_object("session_start_time") || hdf5.has_object("units/spike_times"))
    },
    ..nwb::FORMAT
};

/// Reads the sample of a context, given its extension.
pub type ReadFn = fn(&str, &mut ReadContext) -> Result<Dataset>;

pub struct FormatGroup {
    /// The extensions of each format. Unlike a [`FormatSpec`], they reference no code.
    pub extensions: &'static [&'static [&'static str]],
    pub load: fn() -> LocalBoxFuture<'static, Result<ReadFn>>,
}

const fn list_extensions<const N: usize>(formats: [FormatSpec; N]) -> [&'static [&'static str]; N] {
    let (mut extensions, mut index): ([&[&str]; N], _) = ([&[]; N], 0);
    while index < N {
        extensions[index] = formats[index].extensions;
        index += 1;
    }
    extensions
}

#[wasm_split(hdf5, fallible)]
fn load_hdf5_group() -> Result<ReadFn> {
    Ok(|extension, context| read_sample(&HDF5_FORMATS, extension, context))
}

#[wasm_split(text, fallible)]
fn load_text_group() -> Result<ReadFn> {
    Ok(|extension, context| read_sample(&TEXT_FORMATS, extension, context))
}

#[wasm_split(arrays, fallible)]
fn load_array_group() -> Result<ReadFn> {
    Ok(|extension, context| read_sample(&ARRAY_FORMATS, extension, context))
}

#[wasm_split(rds, fallible)]
fn load_rds_group() -> Result<ReadFn> {
    Ok(|extension, context| read_sample(&RDS_FORMATS, extension, context))
}

#[wasm_split(zarr, fallible)]
fn load_zarr_group() -> Result<ReadFn> {
    Ok(|extension, context| read_sample(&ZARR_FORMATS, extension, context))
}

pub fn find_group(extension: &str) -> Option<&'static FormatGroup> {
    FORMAT_GROUPS.iter().find(|group| group.extensions.iter().any(|extensions| extensions.contains(&extension)))
}

pub fn format_extensions(container_extensions: &[&[&str]]) -> String {
    let extensions = FORMAT_GROUPS.iter().flat_map(|group| group.extensions).copied();
    extensions
        .flatten()
        .chain(container_extensions.iter().copied().flatten())
        .unique()
        .map(|extension| format!(".{extension}"))
        .join(", ")
}

fn read_sample(formats: &[FormatSpec], extension: &str, context: &mut ReadContext) -> Result<Dataset> {
    for format in formats {
        if format.extensions.contains(&extension) && (format.matches_content)(context)? {
            return (format.read)(context);
        }
    }
    bail!("The content matches no supported format with the extension .{extension}.")
}
