//! Loads the data that a link names: a simulated example, the user's files or a saved run.

use std::io::Read;

use futures::future::LocalBoxFuture;
use sha2::{Digest, Sha256};
use unbraid_api::{
    column_edits::ColumnEdits,
    config::{LoadConfig, RunConfig},
    import::{ImportPreview, TablePreview},
    link::Link,
    methods::OFFERED_CELL_METHOD,
    settings::{Stage, is_example},
    views::DatasetSummary,
};
use unbraid_core::{Error, Result, SuggestedFix, text::format_hex};
use unbraid_data::{Dataset, EditedColumns, examples};
use unbraid_formats::{DatasetReader, File};
use wasm_split_helpers::wasm_split;

use super::{
    preview::preview_dataset,
    roles::{check_role_names, record_roles},
};
use crate::archive::{SavedFit, is_archive, read_archive};

/// The size and the SHA-256 of `www/pbmc.h5ad`.
const PBMC_BYTE_COUNT: u64 = 448_749;
const PBMC_FILE_DIGEST: &str = "f36d380c312ced7bc713450d49760d7359c7c35cbf81e1415a01a816d064e36b";

/// A link and its files.
#[derive(Clone, Copy)]
pub struct RunInput<'a> {
    pub link: &'a str,
    pub files: &'a [File],
    /// Must change whenever `files` does.
    pub file_set_id: u32,
}

#[derive(Clone, PartialEq)]
pub enum SourceId {
    Example(String),
    FileSet(u32),
}

impl RunInput<'_> {
    /// Files take precedence over an example that the link names.
    pub(crate) fn parse_link(self) -> Link {
        let mut link = Link::parse(self.link).migrate_version();
        let is_other_data = |file: &File| match link.get("data") {
            None => true,
            Some("pbmc") if is_pbmc_file(file) => false,
            Some(_) => !is_archive(file),
        };
        if self.files.iter().any(is_other_data) {
            link.replace_example_with_files();
        }
        link
    }

    pub(crate) fn get_source_id(self, link: &Link) -> SourceId {
        let data_source = link.get_or_default("data");
        if examples::is_simulated(data_source) && !self.files.iter().any(is_archive) {
            SourceId::Example(data_source.into())
        } else {
            SourceId::FileSet(self.file_set_id)
        }
    }
}

fn is_pbmc_file(file: &File) -> bool {
    let mut bytes = Vec::new();
    file.byte_count() == PBMC_BYTE_COUNT
        && file.open_reader().read_to_end(&mut bytes).is_ok()
        && format_hex(&Sha256::digest(bytes)) == PBMC_FILE_DIGEST
}

pub struct LoadedData {
    pub dataset: Dataset,
    pub summary: DatasetSummary,
    pub preview: ImportPreview,
    /// The files of the samples, from which an export copies the original `.h5ad` file.
    pub files: Vec<File>,
    /// Present if the files include a saved run of this data.
    pub saved_fit: Option<SavedFit>,
    /// The subset size that the reader was given, which it applies only to a file that is too large.
    subset_size: Option<usize>,
}

impl LoadedData {
    /// If it fails, `tables` has the previews of the tables that were opened.
    pub async fn load(link: &Link, config: &RunConfig, files: &[File], tables: &mut Vec<TablePreview>) -> Result<Self> {
        let (data_source, subset_size) = (link.get_or_default("data"), config.preprocess.subset_size);
        let archive = if files.iter().any(is_archive) { Some(read_archive(files).await?) } else { None };
        let (archived_dataset, saved_fit) = archive.unzip();
        // Other files beside a saved run are its original data, which is read with the link's options.
        let has_only_archives = files.iter().all(is_archive);
        let archived_dataset = archived_dataset.flatten().filter(|_| has_only_archives);
        if let Some(archived_options) = archived_dataset.as_ref().map(|dataset| dataset.read_options.to_link()) {
            let requested_options = link.filter_stages(|stage| stage == Stage::Load);
            if requested_options
                .pairs()
                .any(|(key, _)| requested_options.get_values(key) != archived_options.get_values(key))
            {
                return Err(Error::OriginalFileRequired);
            }
        }
        let archived_sha =
            saved_fit.as_ref().filter(|_| archived_dataset.is_some()).map(|fit| fit.manifest.sha.clone());
        let (mut original_files, is_saved_run) = (Vec::new(), archived_dataset.is_some());
        let mut dataset = match archived_dataset.map(Ok).or_else(|| examples::simulate_example(data_source)) {
            Some(dataset) => dataset?,
            None if has_only_archives => return Err(Error::FileRequired),
            None => {
                let dataset;
                (dataset, original_files) = read_files(files, config, tables).await?;
                examples::add_attribution(data_source, dataset)
            }
        };
        // A simulated example has no recorded roles, and neither has a saved run of an earlier release.
        if dataset.read_options.roles.is_empty() && (is_saved_run || examples::is_simulated(data_source)) {
            record_roles(&mut dataset, &[], &LoadConfig::default());
        }
        let preview = if is_example(data_source) {
            ImportPreview::default()
        } else {
            preview_dataset(&dataset, std::mem::take(tables), is_saved_run)
        };
        let [sha, hash] = dataset.compute_sha_and_hash();
        let summary = summarize_dataset(&dataset, archived_sha.unwrap_or(sha), hash);
        let saved_fit = saved_fit.filter(|fit| fit.matches_dataset(&dataset, &summary));
        Ok(Self { summary, preview, dataset, files: original_files, saved_fit, subset_size })
    }

    /// Returns the fit in the archive `fit_file`, unless it is unreadable or of other data.
    pub async fn read_fit(&self, fit_file: Option<&File>) -> Result<Option<SavedFit>> {
        let Some(fit_file) = fit_file else { return Ok(None) };
        match read_archive(std::slice::from_ref(fit_file)).await {
            Ok((_, saved_fit)) => Ok(saved_fit.matches_dataset(&self.dataset, &self.summary).then_some(saved_fit)),
            // The fit may be intact, so it is not trained again.
            Err(Error::LoadFailed) => Err(Error::LoadFailed),
            Err(_) => Ok(None),
        }
    }

    /// Returns `summary` with the columns as `link` edits them. Preprocessing reports an invalid edit.
    pub fn summarize_with_edits(&self, link: &Link) -> DatasetSummary {
        let (mut summary, edits) = (self.summary.clone(), ColumnEdits::from_link(link));
        if edits != ColumnEdits::default()
            && let Ok(EditedColumns { columns, unedited_levels }) = EditedColumns::new(&self.dataset, &edits)
        {
            summary.columns =
                columns.iter().map(|column| (column.name.clone(), column.count_rows_by_level())).collect();
            summary.unedited_levels = unedited_levels;
        }
        summary
    }

    /// Whether the reader would return other rows for `subset_size`.
    pub fn conflicts_with_subset(&self, subset_size: Option<usize>) -> bool {
        self.dataset.is_subsampled && self.subset_size != subset_size
    }

    /// Returns `link` with the method that is offered for cells, if the data is of cells and no method is named.
    pub fn add_offered_method(&self, mut link: Link) -> Link {
        let Dataset { recording, image_shape, .. } = &self.dataset;
        if recording.is_none() && image_shape.is_none() && self.saved_fit.is_none() && link.get("method").is_none() {
            link.set("method", OFFERED_CELL_METHOD);
        }
        link
    }

    /// Verifies the `sha` and `hash` of `link`, and returns the link with every setting that loading has resolved.
    pub fn resolve_link(&self, link: &Link) -> Result<Link> {
        if let Some(key) = self.summary.find_mismatched_hash(link) {
            let hashed_content_text =
                if key == "sha" { "values or labels" } else { "names, time axis, missing trials or layers" };
            return Err(Error::Fixable {
                message: format!(
                    "\"{}\" is not the data that this link was made from: its {hashed_content_text} do not match \
                     the link's hash ({key}).",
                    self.dataset.title
                ),
                fixes: vec![SuggestedFix::remove_keys("Use this file anyway", &["sha", "hash"])],
            });
        }
        let mut link = link.filter_stages(|stage| stage != Stage::View);
        if let Some(saved_fit) = &self.saved_fit {
            link = saved_fit.complete_link(link);
        }
        link = link.with_overrides(&self.dataset.read_options.to_link());
        if !is_example(link.get_or_default("data")) {
            link.set("sha", &self.summary.sha);
            // The hash covers the annotation, so the hash of data without it would reject the original file.
            if !self.dataset.source.is_annotation_missing {
                link.set("hash", &self.summary.hash);
            }
        }
        let has_factors = !self.dataset.default_factor_names.is_empty();
        let has_conditions =
            self.dataset.recording.as_ref().is_some_and(|recording| has_factors || !recording.bin_times.is_empty());
        if link.get("method").is_none() && has_conditions {
            link.set("method", "dpca");
        }
        Ok(link)
    }
}

/// Returns the dataset in `files`, and the AnnData file that it is from, if any. Sets `tables` even if it fails.
#[wasm_split(input, fallible, return_wrapper(let future = _; { future.await } -> Result<(Dataset, Vec<File>)>))]
fn read_files<'a>(
    files: &'a [File],
    config: &'a RunConfig,
    tables: &'a mut Vec<TablePreview>,
) -> LocalBoxFuture<'a, Result<(Dataset, Vec<File>)>> {
    Box::pin(async move {
        let reader = DatasetReader::load(files).await?;
        let result = reader.read_dataset(&config.load, config.preprocess.subset_size);
        *tables = reader.take_previews();
        let mut dataset = result?;
        check_role_names(&dataset, tables, &config.load)?;
        record_roles(&mut dataset, tables, &config.load);
        // A file that was unpacked from an archive may be in memory, so no other one is kept.
        let original_files = if dataset.source.is_anndata { reader.list_sample_files() } else { vec![] };
        Ok((dataset, original_files))
    })
}

fn summarize_dataset(dataset: &Dataset, sha: String, hash: String) -> DatasetSummary {
    let layers = dataset.splicing_layers.iter().flatten().chain([&dataset.matrix]);
    DatasetSummary {
        title: dataset.title.clone(),
        sha,
        hash,
        row_count: dataset.matrix.row_count(),
        feature_count: dataset.feature_names.len(),
        nonzero_count: layers.map(|layer| layer.nonzero_count()).sum(),
        value_sum: dataset.compute_value_sum(),
        nouns: dataset.get_axis_nouns().map(String::from),
        notes: dataset.notes.clone(),
        columns: dataset.columns.iter().map(|column| (column.name.clone(), column.count_rows_by_level())).collect(),
        unedited_levels: dataset.columns.iter().map(|column| (column.name.clone(), column.levels.clone())).collect(),
        default_factor_names: dataset.default_factor_names.clone(),
        read_options: dataset.read_options.clone(),
        is_recording: dataset.recording.is_some(),
        has_velocity: dataset.splicing_layers.is_some(),
        image_shape: dataset.image_shape,
    }
}
