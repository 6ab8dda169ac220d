//! Adds the results of a run to a copy of an `.h5ad` file. Every element of the file keeps its bytes.

use flate2::Crc;
use ndarray::Array2;
use unbraid_core::{Result, limits};
use unbraid_data::{Column, SPLIT_COLUMN_NAME};

use super::{
    data_frame::read_column_order,
    elements::{create_group, write_array, write_column, write_dense_matrix, write_mapping, write_string},
    feature_annotation::FeatureAnnotation,
    frame_builder::FrameBuilder,
    upgrade::{upgrade_group_frame, upgrade_mapping, upgrade_record_frame},
    write::read_export,
};
use crate::{
    file::File,
    hdf5::{
        Hdf5File,
        append::{AttributeValue, BaseFile, Datatype, Group, Hdf5Writer, read_group},
    },
};

const LATENT_KEY: &str = "X_latent";
/// Takes the place of `LATENT_KEY` in a file that has an `X_latent` from another program.
const ALTERNATE_LATENT_KEY: &str = "X_latent_unbraid";
const GENE_COLUMN_NAME: &str = "unbraid_gene";
const UMAP_KEY: &str = "X_umap_unbraid";
/// The entry of `uns/unbraid` that has the checksum of the exported latents.
const CHECKSUM_KEY: &str = "latent_crc32";

/// The columns and `latents` have one row for each row of the file. All fields replace those of an earlier export.
pub struct RunAnnotation {
    /// Appended to `obs`.
    pub label_columns: Vec<(String, Column)>,
    /// Written to `obs/unbraid_split`.
    pub split: Column,
    /// Written to `obsm/X_latent`.
    pub latents: Array2<f32>,
    /// Written to `obsm/X_umap_unbraid`.
    pub umap: Option<Array2<f32>>,
    /// Written to `uns/unbraid`, like `metadata`.
    pub model_index: usize,
    pub metadata: Vec<(&'static str, String)>,
    /// Written to `varm`, and to `var/unbraid_gene` if the run selected genes or the file has that column.
    pub features: Option<FeatureAnnotation>,
}

pub fn annotate_h5ad(file: &File, annotation: &RunAnnotation) -> Result<Vec<u8>> {
    limits::EXPORTED_FILE_BYTE_LIMIT.check_size([file.byte_count()])?;
    read_export(&stream_annotated_h5ad(file, annotation)?)
}

/// As [`annotate_h5ad`], but the result reads `file` on demand, so no limit applies to its size.
pub fn stream_annotated_h5ad(file: &File, annotation: &RunAnnotation) -> Result<File> {
    let file = file.open_seekable()?;
    let (hdf5, mut file_writer) = (Hdf5File::open(&file, None)?, Hdf5Writer::new(BaseFile::open(&file)?));
    let writer = &mut file_writer;
    let mut root = read_group(writer.base_file(), None)?;
    let [obsm, uns] = ["obsm", "uns"].map(|name| open_mapping(writer, &hdf5, &root, name));
    let (mut obsm, mut uns) = (obsm?, uns?);
    let has_gene_column = hdf5.has_object(&format!("var/{GENE_COLUMN_NAME}"));
    let gene_column = (annotation.features.as_ref())
        .filter(|features| has_gene_column || features.has_gene_selection() && hdf5.has_object("var"))
        .map(|features| features.build_gene_column(&hdf5))
        .transpose()?;
    // anndata decodes the categories of `var` records only while `obs` has records too.
    let needs_var_upgrade = !hdf5.is_group("obs") && hdf5.open_dataset("var").is_ok();
    if needs_var_upgrade || gene_column.is_some() {
        let mut var = open_frame(writer, &hdf5, &root, &mut uns, "var")?;
        if let Some(column) = gene_column {
            var.set_column(GENE_COLUMN_NAME, write_column(writer, &column)?);
        }
        root.links.insert("var".into(), var.finish(writer)?);
    }
    let mut obs = open_frame(writer, &hdf5, &root, &mut uns, "obs")?;

    let has_foreign_latents = obsm.links.contains_key(ALTERNATE_LATENT_KEY)
        || obsm.links.contains_key(LATENT_KEY) && !has_exported_latents(&hdf5);
    let latent_key = if has_foreign_latents { ALTERNATE_LATENT_KEY } else { LATENT_KEY };
    obsm.links.insert(latent_key.into(), write_dense_matrix(writer, &annotation.latents)?);
    if let Some(umap) = &annotation.umap {
        obsm.links.insert(UMAP_KEY.into(), write_dense_matrix(writer, umap)?);
    }
    obs.add_columns(writer, &annotation.label_columns)?;
    obs.set_column(SPLIT_COLUMN_NAME, write_column(writer, &annotation.split)?);
    let model_index = (annotation.model_index as i64).to_le_bytes();
    let mut entries = vec![
        ("latent_key", write_string(writer, latent_key)?),
        (CHECKSUM_KEY, write_string(writer, &compute_checksum(&annotation.latents))?),
        ("model_index", write_array(writer, Datatype::Signed(8), &[], [model_index])?),
    ];
    for (key, text) in &annotation.metadata {
        entries.push((key, write_string(writer, text)?));
    }
    if let Some(features @ FeatureAnnotation { stability, .. }) = &annotation.features {
        let varm = open_mapping(writer, &hdf5, &root, "varm")?;
        root.links.insert("varm".into(), features.write_varm(writer, &hdf5, varm)?);
        if !stability.is_empty() {
            let values = stability.iter().map(|value| value.to_le_bytes());
            entries.push(("stability", write_array(writer, Datatype::Float64, &[stability.len()], values)?));
        }
    }
    uns.links.insert("unbraid".into(), write_mapping(writer, entries)?);

    let members =
        [("obs", obs.finish(writer)?), ("obsm", writer.write_group(obsm)?), ("uns", writer.write_group(uns)?)];
    root.links.extend(members.map(|(name, link)| (name.into(), link)));
    file_writer.finish(root)
}

/// Returns the data frame `name` of `root`, in the current encoding.
fn open_frame(
    writer: &mut Hdf5Writer,
    hdf5: &Hdf5File,
    root: &Group,
    uns: &mut Group,
    name: &str,
) -> Result<FrameBuilder> {
    if hdf5.read_string_attribute(name, "encoding-version").is_some_and(|version| version != "0.1.0") {
        Ok(FrameBuilder { group: open_mapping(writer, hdf5, root, name)?, column_names: read_column_order(hdf5, name) })
    } else if hdf5.is_group(name) {
        upgrade_group_frame(writer, hdf5, name)
    } else {
        upgrade_record_frame(writer, hdf5, name, uns)
    }
}

fn compute_checksum<'a>(values: impl IntoIterator<Item = &'a f32>) -> String {
    let mut crc = Crc::new();
    values.into_iter().for_each(|value| crc.update(&value.to_le_bytes()));
    format!("{:08x}", crc.sum())
}

/// Returns whether `obsm/X_latent` is what an earlier export wrote. Another program may have replaced it since.
fn has_exported_latents(hdf5: &Hdf5File) -> bool {
    let compare_checksums = || {
        let expected = hdf5.open_small_dataset(&format!("uns/unbraid/{CHECKSUM_KEY}")).ok()?.read_string().ok()?;
        let latents = hdf5.open_small_dataset(&format!("obsm/{LATENT_KEY}")).ok()?.read_f32().ok()?;
        Some(expected == [compute_checksum(&latents)])
    };
    compare_checksums().unwrap_or(false)
}

/// Returns the member `name` of `root` as a group, which is empty if the file lacks it.
fn open_mapping(writer: &mut Hdf5Writer, hdf5: &Hdf5File, root: &Group, name: &str) -> Result<Group> {
    let Some(link) = root.links.get(name) else { return Ok(create_group(writer, "dict")) };
    if hdf5.open_dataset(name).is_ok() {
        return upgrade_mapping(writer, hdf5, name);
    }
    let mut group = read_group(writer.base_file(), Some(link))?;
    // `read_group` omits the attributes that are stored outside the object header.
    for attribute_name in ["encoding-type", "encoding-version", "_index"] {
        if let Some(text) = hdf5.read_string_attribute(name, attribute_name) {
            writer.set_attribute(&mut group, attribute_name, AttributeValue::String(&text));
        }
    }
    Ok(group)
}
