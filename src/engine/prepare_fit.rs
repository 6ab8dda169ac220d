//! The steps between preprocessing and fitting, which a run and each of its folds share.

use unbraid_analysis::predict::PredictionTask;
use unbraid_core::{Result, bail, text::pluralize};
use unbraid_data::PreprocessedData;
use wasm_split_helpers::wasm_split;

use crate::{
    context::RunContext,
    methods::{estimator::FitInput, get_estimator},
};

/// Validates the input and computes the PCA that the estimator reads. Returns the prediction task, if there is one.
pub async fn prepare_fit(context: &RunContext<'_>, input: FitInput<'_>) -> Result<Option<PredictionTask>> {
    let FitInput { stage, config, .. } = input;
    let estimator = get_estimator(&config.method);
    require_rows(&stage.data, estimator.get_min_row_count(&stage.data))?;
    let task = PredictionTask::new(&stage.data, &config.preprocess.held_out_levels, &config.source_levels)?;
    estimator.check_limits(input)?;
    if task.is_some() {
        load_prediction_code().await?;
    }
    if let Some(reference_size) = estimator.get_reference_size(&stage.data).filter(|_| estimator.uses_pca()) {
        context.start_stage("Finding the principal components").await;
        stage.prepare_pca(context.host, reference_size.pc_count).await?;
    }
    Ok(task)
}

/// Fetches the module that scores predictions before the fit, which a later failed fetch would lose.
#[wasm_split(extras, fallible)]
fn load_prediction_code() -> Result<()> {
    std::hint::black_box(Ok(()))
}

fn require_rows(data: &PreprocessedData, min_row_count: usize) -> Result<()> {
    let (row_count, [row_noun, _]) = (data.fit_rows.len(), data.dataset.get_axis_nouns());
    if row_count < min_row_count {
        let row_count_text = pluralize(row_count, row_noun);
        bail!("There are too few {row_noun}s to analyze: {row_count_text}, where this method needs {min_row_count}.");
    }
    Ok(())
}
