//! Concatenates the cells of several samples on the genes that all of them have.

mod duplicates;
mod genes;
mod metadata;
mod sample;

use std::mem;

use itertools::{Itertools, izip};
use unbraid_api::config::{ValueScale, format_choice};
use unbraid_core::{Result, bail, limits, text::format_list};
use unbraid_math::csr_matrix::{CsrMatrix, CsrMatrixBuilder};

pub use self::sample::Sample;
use self::{
    duplicates::remove_duplicate_samples,
    genes::{select_reference, select_shared_genes},
    metadata::{concatenate_row_columns, merge_notes, merge_read_options},
};
use crate::{
    column::Column,
    dataset::Dataset,
    finalize::deduplicate_names,
    source_metadata::select_column_rows,
    value_scale::{has_matching_value, infer_value_scale},
};

/// The label column with the name of each cell's sample.
const SAMPLE_COLUMN_NAME: &str = "sample";

pub struct Concatenation {
    pub dataset: Dataset,
    pub samples: Vec<Sample>,
}

impl Concatenation {
    /// Orders `datasets` by title. `derive_names` converts their titles to the names of the samples. A single dataset
    /// remains unchanged.
    pub fn new(mut datasets: Vec<Dataset>, derive_names: impl Fn(&[&str]) -> Vec<String>) -> Result<Self> {
        datasets.sort_by(|left, right| left.title.cmp(&right.title));
        if datasets.len() > 1 && datasets.iter().any(|dataset| dataset.recording.is_some()) {
            bail!(
                "Each of these files contains a dataset, and recordings cannot be combined: {}. Open one at a time.",
                format_list(datasets.iter().map(|dataset| &dataset.title))
            );
        }
        let mut notes = remove_duplicate_samples(&mut datasets);
        let names = derive_names(&datasets.iter().map(|dataset| dataset.title.as_str()).collect_vec());
        let mut row_count = 0;
        let build_sample = |(dataset, name): (&Dataset, String)| {
            let rows = row_count..row_count + dataset.matrix.row_count();
            row_count = rows.end;
            Sample { name, path: dataset.title.clone(), rows, cell_names: dataset.row_names.clone() }
        };
        let samples = izip!(&datasets, names).map(build_sample).collect_vec();
        let mut dataset = match <[Dataset; 1]>::try_from(datasets) {
            Ok([dataset]) => dataset,
            Err(datasets) => concatenate_datasets(datasets, &samples, &mut notes)?,
        };
        dataset.notes.splice(0..0, notes);
        Ok(Self { dataset, samples })
    }
}

fn concatenate_datasets(mut datasets: Vec<Dataset>, samples: &[Sample], notes: &mut Vec<String>) -> Result<Dataset> {
    limits::ROW_LIMIT.check_size(samples.last().map(|sample| sample.rows.end))?;
    check_value_scales(&datasets)?;
    let reference_index = select_reference(&datasets);
    let (gene_columns, gene_notes) = select_shared_genes(&datasets[reference_index], &datasets, samples)?;
    notes.extend(gene_notes);
    notes.extend(merge_notes(&datasets, samples));

    let splicing_layers = concatenate_splicing_layers(&mut datasets, &gene_columns, notes)?;
    let matrices = datasets.iter_mut().map(|dataset| mem::take(&mut dataset.matrix)).collect();
    let (reference, reference_genes) = (&datasets[reference_index], &gene_columns[reference_index]);
    let gene_names = reference_genes.iter().map(|&gene| reference.feature_names[gene].clone()).collect();
    let mut dataset = Dataset {
        title: format!("{} samples: {}", samples.len(), format_list(samples.iter().map(|sample| &sample.name))),
        read_options: merge_read_options(&datasets),
        is_subsampled: datasets.iter().any(|dataset| dataset.is_subsampled),
        splicing_layers,
        ..Dataset::new(
            concatenate_matrices(matrices, &gene_columns)?,
            make_cell_names_unique(samples, notes),
            gene_names,
        )?
    };
    let gene_rows = reference_genes.iter().copied().map(Some).collect_vec();
    dataset.add_feature_columns(select_column_rows(&reference.source.feature_columns, &gene_rows));
    let sample_column =
        Column::Texts(samples.iter().flat_map(|sample| sample.rows.clone().map(|_| &sample.name)).collect());
    dataset.add_columns([(SAMPLE_COLUMN_NAME.into(), sample_column)]);
    dataset.source.sample_column_name = Some(SAMPLE_COLUMN_NAME.into());
    dataset.add_label_columns(concatenate_row_columns(&datasets, samples));
    Ok(dataset)
}

impl Dataset {
    /// As [`Self::add_columns`], but none of `columns` replaces the column of the samples.
    pub fn add_label_columns(&mut self, mut columns: Vec<(String, Column)>) {
        if let Some((sample_name, sample_column)) =
            self.source.row_columns.iter().find(|(name, _)| Some(name) == self.source.sample_column_name.as_ref())
        {
            columns.retain(|(name, column)| name != sample_name || column.to_strings() != sample_column.to_strings());
            columns.iter_mut().filter(|(name, _)| name == sample_name).for_each(|(name, _)| *name += " (in file)");
        }
        self.add_columns(columns);
    }
}

/// Fails if one of `datasets` has integer counts, and another has values that would not be normalized as counts.
fn check_value_scales(datasets: &[Dataset]) -> Result<()> {
    let list_rows = |dataset: &Dataset| (0..dataset.matrix.row_count()).collect_vec();
    let (fractional_datasets, count_datasets): (Vec<_>, Vec<_>) = datasets.iter().partition(|dataset| {
        has_matching_value(&dataset.matrix, &list_rows(dataset), |value| value.fract().abs() > 0.0)
    });
    let Some(count_dataset) = count_datasets.first() else { return Ok(()) };
    for dataset in fractional_datasets {
        let (scale, reason) = infer_value_scale(&dataset.matrix, &list_rows(dataset));
        if scale != ValueScale::Counts {
            bail!(
                "\"{}\" holds counts, but the values of \"{}\" are {}, since {reason}. Save every sample with raw \
                 counts, or with the same normalization.",
                count_dataset.title,
                dataset.title,
                format_choice(scale)
            );
        }
    }
    Ok(())
}

/// Stacks `matrices`, each reduced to its `gene_columns`. Each is freed once it is copied.
fn concatenate_matrices(matrices: Vec<CsrMatrix>, gene_columns: &[Vec<usize>]) -> Result<CsrMatrix> {
    let capacity = matrices.iter().map(CsrMatrix::nonzero_count).sum();
    let mut builder = CsrMatrixBuilder::try_new(gene_columns[0].len(), capacity)?;
    for (matrix, columns) in izip!(matrices, gene_columns) {
        let mut genes = vec![None; matrix.column_count()];
        columns.iter().enumerate().for_each(|(gene, &column)| genes[column] = Some(gene));
        for row in 0..matrix.row_count() {
            builder.add_row(matrix.iter_row(row).filter_map(|(column, value)| Some((genes[column]?, value))))?;
        }
    }
    Ok(builder.build())
}

/// Returns the spliced and the unspliced counts if every sample has them for its genes, within the browser's limit.
fn concatenate_splicing_layers(
    datasets: &mut [Dataset],
    gene_columns: &[Vec<usize>],
    notes: &mut Vec<String>,
) -> Result<Option<[CsrMatrix; 2]>> {
    let has_layers = datasets.iter().any(|dataset| dataset.splicing_layers.is_some());
    let matrices =
        datasets.iter().flat_map(|dataset| dataset.splicing_layers.iter().flatten().chain([&dataset.matrix]));
    let nonzero_count: u64 = matrices.map(|matrix| matrix.nonzero_count() as u64).sum();
    let take_layers = |dataset: &mut Dataset| {
        let [spliced, unspliced] = dataset.splicing_layers.take()?;
        (spliced.column_count() == dataset.matrix.column_count()).then_some((spliced, unspliced))
    };
    let (spliced, unspliced): (Vec<_>, Vec<_>) = datasets.iter_mut().filter_map(take_layers).unzip();
    if spliced.len() < datasets.len() || nonzero_count > limits::NONZERO_VALUE_LIMIT.for_browser().max {
        let note = "The spliced and unspliced layers were not used: a sample lacks them, or they are too large.";
        notes.extend(has_layers.then(|| note.into()));
        return Ok(None);
    }
    Ok(Some([concatenate_matrices(spliced, gene_columns)?, concatenate_matrices(unspliced, gene_columns)?]))
}

/// Returns the names of all cells. If any repeats, each is prefixed with the name of its sample.
fn make_cell_names_unique(samples: &[Sample], notes: &mut Vec<String>) -> Vec<String> {
    let names = samples.iter().flat_map(|sample| sample.cell_names.iter().map(move |name| (&sample.name, name)));
    if names.clone().map(|(_, name)| name).all_unique() {
        return names.map(|(_, name)| name.clone()).collect();
    }
    let mut names = names.map(|(sample_name, name)| format!("{sample_name}_{name}")).collect_vec();
    deduplicate_names(&mut names);
    notes.push(format!("Some cell names repeat, so each now starts with its sample, as in {}.", names[0]));
    names
}
