//! The annotation of a saved run as it was read, before its conversion to factors.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use unbraid_data::{Column, Labels, SourceMetadata};

#[derive(Serialize, Deserialize)]
pub struct SavedAnnotation {
    #[serde(default)]
    is_anndata: bool,
    row_columns: SavedColumns,
    feature_columns: SavedColumns,
}

impl SavedAnnotation {
    /// Returns `None` if `source` lacks its annotation, so that it still does when the run is opened again.
    pub fn from_source(source: &SourceMetadata) -> Option<Self> {
        (!source.is_annotation_missing).then(|| Self {
            is_anndata: source.is_anndata,
            row_columns: encode_columns(&source.row_columns),
            feature_columns: encode_columns(&source.feature_columns),
        })
    }

    /// Returns `None` if a column does not have the length of its axis.
    pub fn into_source(self, row_count: usize, feature_count: usize) -> Option<SourceMetadata> {
        Some(SourceMetadata {
            is_anndata: self.is_anndata,
            row_columns: decode_columns(self.row_columns, row_count)?,
            feature_columns: decode_columns(self.feature_columns, feature_count)?,
            ..SourceMetadata::default()
        })
    }
}

/// Returns the metadata of a saved run without annotation. Its `title` is the name of the original file.
pub fn infer_source(title: &str) -> SourceMetadata {
    let is_anndata = title.to_lowercase().trim_end_matches(".gz").ends_with(".h5ad");
    SourceMetadata { is_anndata, is_annotation_missing: true, ..SourceMetadata::default() }
}

/// An empty string is a missing value.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SavedColumn {
    Categories {
        levels: Vec<String>,
        codes: Vec<Option<usize>>,
    },
    Texts(Vec<String>),
    /// In decimal notation, because JSON has no infinite numbers.
    Numbers(Vec<String>),
}

type SavedColumns = Vec<(String, SavedColumn)>;

fn encode_columns(columns: &[(String, Column)]) -> SavedColumns {
    let encode_column = |column: &Column| match column {
        Column::Categories(Labels { dictionary, codes }) => SavedColumn::Categories {
            levels: dictionary.iter().cloned().collect(),
            codes: codes.iter().map(|code| code.map(|code| code as usize)).collect(),
        },
        Column::Numbers(_) => SavedColumn::Numbers(column.to_strings()),
        Column::Texts(_) | Column::Unusable(_) => SavedColumn::Texts(column.to_strings()),
    };
    columns.iter().map(|(name, column)| (name.clone(), encode_column(column))).collect()
}

fn decode_columns(columns: SavedColumns, row_count: usize) -> Option<Vec<(String, Column)>> {
    let decode_column = |column| match column {
        SavedColumn::Categories { levels, codes } => Column::Categories(levels.iter().collect()).select_rows(&codes),
        SavedColumn::Texts(texts) => Column::Texts(texts.iter().collect()),
        SavedColumn::Numbers(texts) => {
            Column::Numbers(texts.iter().map(|text| text.parse().unwrap_or(f64::NAN)).collect())
        }
    };
    let columns = columns.into_iter().map(|(name, column)| (name, decode_column(column))).collect_vec();
    columns.iter().all(|(_, column)| column.row_count() == row_count).then_some(columns)
}
