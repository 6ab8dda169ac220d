//! Reads the file that a model is applied to.

use unbraid_api::{
    config::{PreprocessConfig, RunConfig, ValueScale},
    link::Link,
    read_options::ReadOptions,
};
use unbraid_core::{Error, Result, bail};
use unbraid_data::{Dataset, FeatureMatch, conform_values};
use unbraid_formats::{DatasetReader, File};

use crate::{
    archive::{is_archive, read_archive},
    result::RunResult,
};

/// Returns the data in `files` and the match of its features, with the first read options under which the model of
/// `result` can read it: those of the training data, the file's own defaults, or those with other names.
pub async fn read_new_data(
    result: &RunResult,
    value_scale: ValueScale,
    files: &[File],
) -> Result<(Dataset, FeatureMatch)> {
    let training_dataset = &result.loaded_data.dataset;
    let match_dataset = |dataset: Dataset| {
        if dataset.recording.is_some() {
            bail!("The file holds a recording, but the model was fitted to {}s.", training_dataset.get_axis_nouns()[0]);
        }
        let feature_match = FeatureMatch::new(training_dataset, &result.stage.data.feature_indices, &dataset)?;
        let mut dataset = dataset.select_rows(&dataset.filter_rows(&PreprocessConfig::default())?);
        conform_values(&mut dataset, training_dataset, value_scale, &feature_match)?;
        dataset.notes.extend(describe_matrix_change(training_dataset, &dataset));
        Ok((dataset, feature_match))
    };
    let check_dataset = |dataset: Dataset| {
        let title = dataset.title.clone();
        match_dataset(dataset).map_err(|error| error.with_file_name(&title))
    };
    if files.is_empty() {
        bail!("No file was given. Choose the file that the model is to be applied to.");
    }
    if files.iter().any(is_archive) {
        let Some(dataset) = read_archive(files).await?.0 else {
            bail!("The saved run holds no data. Choose the data file.")
        };
        return check_dataset(dataset);
    }

    let reader = DatasetReader::load(files).await?;
    let read_with_options = |options: &Link| reader.read_dataset(&RunConfig::from_link(options)?.load, None);
    let training_options = training_dataset.read_options.to_link();
    // Any other error may concern an option that this file does not have.
    if training_options != Link::default()
        && let result @ (Ok(_) | Err(Error::TooLarge { .. })) =
            read_with_options(&training_options).and_then(check_dataset)
    {
        return result;
    }
    let dataset = read_with_options(&Link::default())?;
    let other_options = find_other_naming(&dataset.read_options);
    check_dataset(dataset).or_else(|error| {
        other_options.and_then(|options| read_with_options(&options).and_then(check_dataset).ok()).ok_or(error)
    })
}

/// Returns the options that take the feature names from the other axis of a table, or from the index of an AnnData file
/// whose symbols were read. A data set keeps its other name columns, so they need no second read.
fn find_other_naming(read_options: &ReadOptions) -> Option<Link> {
    let mut options = read_options.to_link();
    match (options.get("cells"), options.get("names")) {
        (Some("rows"), _) => options.set("cells", "columns"),
        (Some(_), _) => options.set("cells", "rows"),
        (None, Some(name_column)) if name_column != "index" => options.set("names", "index"),
        (None, _) => return None,
    }
    Some(options)
}

/// Returns a note if the training file has several matrices, and the one that was read from `dataset` has another name.
fn describe_matrix_change(training_dataset: &Dataset, dataset: &Dataset) -> Option<String> {
    let available_values = &training_dataset.read_options.available_values;
    let has_choice = available_values.iter().any(|(key, values)| key == "matrix" && values.len() > 1);
    let [training_options, options] = [training_dataset, dataset].map(|dataset| dataset.read_options.to_link());
    let (training_name, name) = (training_options.get("matrix")?, options.get("matrix")?);
    (has_choice && name != training_name)
        .then(|| format!("The matrix \"{name}\" was read, whereas the model was fitted to \"{training_name}\"."))
}
