//! The `.h5ad` export of the predicted cells that a method's scores describe.

use std::iter::repeat_n;

use itertools::chain;
use ndarray::Array1;
use unbraid_analysis::predict::{CellGenerator, PredictionTask};
use unbraid_core::{Error, Result, limits};
use unbraid_data::{Column, Dataset, SPLIT_COLUMN_NAME, SourceMetadata};
use unbraid_formats::{
    File,
    h5ad::{RunAnnotation, annotate_h5ad, write_h5ad},
};
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};
use wasm_split_helpers::wasm_split;

use super::anndata::list_run_metadata;
use crate::result::RunResult;

/// The values have the scale of the preprocessed data. `None` for `method` selects the default method.
#[wasm_split(export, fallible)]
pub fn export_predicted_cells(result: &RunResult, model_index: usize, method: Option<&str>) -> Result<Vec<u8>> {
    let (data, model) = (&result.stage.data, result.get_model(model_index)?);
    let (task, predictions) = result.task.as_ref().zip(model.predictions.as_ref()).ok_or(Error::Canceled)?;
    let method = method.unwrap_or(predictions.get_default_method());
    let prediction = predictions.methods.get(method).ok_or(Error::Canceled)?;
    let (generator, _) = prediction.get_cell_generator(task, data);
    let source = data.dataset.select_rows(&generator.rows);
    let matrix = generate_matrix(&generator, &prediction.feature_means)?;

    let prediction_metadata =
        [("prediction_method", method), ("source", &task.source.name), ("target", &task.target.name)];
    let annotation = RunAnnotation {
        label_columns: vec![],
        split: repeat_label("predicted", generator.rows.len()),
        latents: model.fit.model.encode(&matrix),
        umap: None,
        model_index,
        metadata: chain(list_run_metadata(result), prediction_metadata.map(|(key, text)| (key, text.into()))).collect(),
        features: None,
    };
    let file = File::new("", write_h5ad(&label_predicted_rows(matrix, source, task))?);
    annotate_h5ad(&file, &annotation)
}

/// Returns cells × features. The cells are generated twice, so that their size is checked before they are stored.
fn generate_matrix(generator: &CellGenerator, feature_means: &Array1<f32>) -> Result<CsrMatrix> {
    let features = feature_means.iter().enumerate().map(|(feature, &mean)| generator.generate_feature(feature, mean));
    let value_count = features.clone().map(|entries| entries.len()).sum();
    limits::PREDICTED_VALUE_LIMIT.check_size([value_count])?;
    let mut builder = CsrMatrixBuilder::new(generator.rows.len(), value_count);
    for entries in features {
        builder.add_row(entries)?;
    }
    Ok(builder.build().into_transposed())
}

/// Returns `matrix` with the target's labels. The other annotation of `source` need not hold for the target, as with a
/// sample or a total count, so its columns get the prefix `source_`.
fn label_predicted_rows(matrix: CsrMatrix, source: Dataset, task: &PredictionTask) -> Dataset {
    let row_count = matrix.row_count();
    let target_columns = task.target_levels.iter().map(|(name, level)| (name.clone(), repeat_label(level, row_count)));
    let [row_noun, _] = source.get_axis_nouns();
    let name_column = (row_noun.to_string(), Column::Texts(source.row_names.iter().collect()));
    let source_columns = chain([name_column], source.source.list_row_columns(&source.columns))
        .filter(|(name, _)| name != SPLIT_COLUMN_NAME)
        .map(|(name, column)| (format!("source_{name}"), column));
    let mut recording = source.recording;
    // Preprocessing has imputed the missing trials.
    recording.iter_mut().for_each(|recording| recording.trial_mask.fill(true));
    Dataset {
        matrix,
        row_names: source.row_names.iter().map(|name| format!("{name} (predicted)")).collect(),
        feature_names: source.feature_names,
        source: SourceMetadata { row_columns: chain(target_columns, source_columns).collect(), ..source.source },
        image_shape: source.image_shape,
        recording,
        ..Dataset::default()
    }
}

fn repeat_label(label: &str, row_count: usize) -> Column {
    Column::Categories(repeat_n(label, row_count).collect())
}
