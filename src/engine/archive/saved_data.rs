//! The data part of a saved run.

use std::ops::Range;

use itertools::{Itertools, izip};
use ndarray::{Array1, Axis};
use serde::{Deserialize, Serialize};
use unbraid_api::{factor::Factor, import::Role, read_options::ReadOptions};
use unbraid_core::{NamedMap, Result, limits};
use unbraid_data::{Dataset, Recording};
use unbraid_math::{
    TensorMap,
    csr_matrix::{CsrMatrix, CsrMatrixBuilder},
};

use super::saved_annotation::{SavedAnnotation, infer_source};

const SPLICING_LAYER_NAMES: [&str; 2] = ["spliced", "unspliced"];
const CSR_PART_NAMES: [&str; 3] = ["lengths", "columns", "values"];

/// The content of `data.json`. The matrices are in `data.safetensors`.
#[derive(Serialize, Deserialize)]
pub struct DataManifest {
    title: String,
    #[serde(rename = "width")]
    column_count: usize,
    row_names: Vec<String>,
    feature_names: Vec<String>,
    /// Each label column's levels, and each row's index into them.
    columns: NamedMap<(Vec<String>, Vec<Option<usize>>)>,
    /// Release 0.1.0 did not write it.
    #[serde(default)]
    annotation: Option<SavedAnnotation>,
    #[serde(rename = "proposed")]
    default_factor_names: Vec<String>,
    #[serde(rename = "replicate", default)]
    replicate_column_name: Option<String>,
    notes: Vec<String>,
    /// The link keys and values that the data was read with.
    #[serde(rename = "read_with")]
    resolved_options: Vec<(String, String)>,
    /// All values that the original file has for those keys.
    #[serde(rename = "offered", default)]
    available_options: Vec<(String, Vec<String>)>,
    #[serde(default)]
    roles: NamedMap<Role>,
    #[serde(rename = "picture")]
    image_shape: Option<[usize; 2]>,
    /// The bin times, and whether the neurons were recorded simultaneously.
    recording: Option<(Vec<f64>, bool)>,
    #[serde(default)]
    observed_bins: Option<Range<usize>>,
    #[serde(default)]
    unmasked_sha: Option<String>,
    #[serde(default)]
    numeric_column_names: Vec<String>,
    /// The splicing layers have other genes than a matrix that was read from `raw`.
    #[serde(default)]
    splicing_column_count: Option<usize>,
}

impl DataManifest {
    /// Returns the manifest and the tensors of `dataset`.
    pub fn from_dataset(dataset: &Dataset) -> Result<(Self, TensorMap)> {
        let splicing_layers = izip!(SPLICING_LAYER_NAMES, dataset.splicing_layers.iter().flatten());
        let layers = [("matrix", &dataset.matrix)].into_iter().chain(splicing_layers).collect_vec();
        // The page must be able to open a run that the command line saved.
        limits::EXPORTED_VALUE_LIMIT
            .for_browser()
            .check_size([layers.iter().map(|(_, layer)| layer.nonzero_count()).sum::<usize>()])?;
        let mut tensors = TensorMap::new();
        layers.into_iter().for_each(|(name, layer)| insert_matrix(&mut tensors, name, layer));
        tensors.extend(dataset.embedding.clone().map(|points| ("embedding".into(), points)));
        let recording = dataset.recording.as_ref();
        tensors.extend(recording.map(|recording| ("present".into(), recording.trial_mask.mapv(f32::from))));
        let encode_column =
            |column: &Factor| (column.name.clone(), (column.levels.clone(), column.iter_codes().collect()));
        let manifest = Self {
            title: dataset.title.clone(),
            column_count: dataset.matrix.column_count(),
            row_names: dataset.row_names.clone(),
            feature_names: dataset.feature_names.clone(),
            columns: dataset.columns.iter().map(encode_column).collect(),
            annotation: SavedAnnotation::from_source(&dataset.source),
            default_factor_names: dataset.default_factor_names.clone(),
            replicate_column_name: dataset.replicate_column_name.clone(),
            notes: dataset.notes.clone(),
            resolved_options: dataset.read_options.resolved_values.clone(),
            available_options: dataset.read_options.available_values.clone(),
            roles: dataset.read_options.roles.clone(),
            image_shape: dataset.image_shape,
            recording: recording.map(|recording| (recording.bin_times.clone(), recording.is_simultaneous)),
            observed_bins: recording.and_then(|recording| recording.observed_bins.clone()),
            unmasked_sha: dataset.unmasked_sha.clone(),
            numeric_column_names: dataset.numeric_column_names.clone(),
            splicing_column_count: dataset
                .splicing_layers
                .as_ref()
                .map(|[spliced_counts, _]| spliced_counts.column_count()),
        };
        Ok((manifest, tensors))
    }

    /// Returns `None` if the shapes of the manifest and of `tensors` are inconsistent.
    pub fn into_dataset(self, mut tensors: TensorMap) -> Option<Dataset> {
        let (row_count, feature_count) = (self.row_names.len(), self.feature_names.len());
        let matrix = remove_matrix(&mut tensors, "matrix", [row_count, self.column_count])?;
        let splicing_shape = [row_count, self.splicing_column_count.unwrap_or(self.column_count)];
        limits::FEATURE_LIMIT.check_size([splicing_shape[1]]).ok()?;
        let [spliced_counts, unspliced_counts] =
            SPLICING_LAYER_NAMES.map(|name| remove_matrix(&mut tensors, name, splicing_shape));
        let recording = match self.recording {
            Some((bin_times, is_simultaneous)) => {
                let trial_mask = tensors.get("present").filter(|mask| mask.dim() == (row_count, feature_count))?;
                let trial_mask = trial_mask.mapv(|flag| flag != 0.0);
                let observed_bins = self.observed_bins.filter(|bins| !bins.is_empty() && bins.len() == bin_times.len());
                Some(Recording { bin_times, trial_mask, is_simultaneous, observed_bins })
            }
            None => None,
        };
        let columns =
            self.columns.into_iter().map(|(name, (levels, codes))| Factor::new(name, levels, codes)).collect_vec();
        let source = match self.annotation {
            Some(annotation) => annotation.into_source(row_count, feature_count)?,
            None => infer_source(&self.title),
        };
        let is_shape_valid = feature_count > 0
            && feature_count * recording.as_ref().map_or(1, Recording::bin_count) == self.column_count
            && columns.iter().all(|column| column.row_count() == row_count);
        is_shape_valid.then(|| Dataset {
            title: self.title,
            matrix,
            source,
            row_names: self.row_names,
            feature_names: self.feature_names,
            columns,
            numeric_column_names: self.numeric_column_names,
            default_factor_names: self.default_factor_names,
            replicate_column_name: self.replicate_column_name,
            notes: self.notes,
            read_options: ReadOptions {
                resolved_values: self.resolved_options,
                available_values: self.available_options,
                roles: self.roles,
                ..ReadOptions::default()
            },
            embedding: tensors.swap_remove("embedding").filter(|points| points.dim() == (row_count, 2)),
            splicing_layers: spliced_counts.zip(unspliced_counts).map(<[CsrMatrix; 2]>::from),
            image_shape: self.image_shape.filter(|[height, width]| height.checked_mul(*width) == Some(feature_count)),
            recording,
            unmasked_sha: self.unmasked_sha,
            ..Dataset::default()
        })
    }
}

/// Column indices and row lengths are below 2²⁴, so `f32` represents them exactly.
fn insert_matrix(tensors: &mut TensorMap, name: &str, matrix: &CsrMatrix) {
    let rows = 0..matrix.row_count();
    let csr_parts: [Array1<f32>; 3] = [
        rows.clone().map(|row| matrix.get_row_values(row).len() as f32).collect(),
        rows.clone().flat_map(|row| matrix.get_column_indices(row)).map(|&column| column as f32).collect(),
        rows.flat_map(|row| matrix.get_row_values(row)).copied().collect(),
    ];
    for (part_name, values) in izip!(CSR_PART_NAMES, csr_parts) {
        tensors.insert(format!("{name}.{part_name}"), values.insert_axis(Axis(0)));
    }
}

fn remove_matrix(tensors: &mut TensorMap, name: &str, [row_count, column_count]: [usize; 2]) -> Option<CsrMatrix> {
    let [row_lengths, columns, values] =
        CSR_PART_NAMES.map(|part_name| tensors.swap_remove(&format!("{name}.{part_name}")));
    let mut entries = izip!(columns?, values?).map(|(column, value)| (column as usize, value));
    let mut builder = CsrMatrixBuilder::new(column_count, entries.len());
    row_lengths?.iter().try_for_each(|&length| builder.add_row(entries.by_ref().take(length as usize))).ok()?;
    Some(builder.build()).filter(|matrix| matrix.row_count() == row_count)
}
