//! Creates input files, reads them with the options of a link, and checks the results.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use ndarray::Array2;
use serde_json::Value;
use unbraid_api::{config::RunConfig, link::Link};
use unbraid_core::Result;
use unbraid_data::Dataset;
use unbraid_formats::{File, read_dataset};
use unbraid_math::csr_matrix::CsrMatrix;

use crate::support::{get_field, get_fixture_path, open_file};

/// Opens a file that `tests/data/formats/generate.py` wrote.
pub fn open_fixture(name: &str) -> File {
    open_file(get_fixture_path("formats").join(name))
}

/// Opens `tests/data/odd-h5ad/{stem}.h5ad`.
pub fn open_h5ad_fixture(stem: &str) -> [File; 1] {
    [open_file(get_fixture_path(&format!("odd-h5ad/{stem}.h5ad")))]
}

pub fn make_text_file(name: &str, text: &str) -> File {
    File::new(name, Vec::from(text))
}

pub fn gzip_file(file: &File) -> File {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&file.read_bytes().unwrap()).unwrap();
    File::new(format!("{}.gz", file.name), encoder.finish().unwrap())
}

pub fn try_read_files(link: &str, files: &[File]) -> Result<Dataset> {
    let config = RunConfig::from_link(&Link::parse(link))?;
    read_dataset(files, &config.load, config.preprocess.subset_size)
}

#[track_caller]
pub fn read_files(link: &str, files: &[File]) -> Dataset {
    try_read_files(link, files).unwrap()
}

pub fn try_read_csv(text: &str) -> Result<Dataset> {
    try_read_files("", &[make_text_file("table.csv", text)])
}

pub fn to_dense(matrix: &CsrMatrix) -> Array2<f32> {
    Array2::from_shape_fn([matrix.row_count(), matrix.column_count()], |(row, column)| matrix.get_value(row, column))
}

/// Returns each row's label in `column_name`, or an empty string where it is missing.
#[track_caller]
pub fn get_labels<'a>(dataset: &'a Dataset, column_name: &str) -> Vec<&'a str> {
    let factor = dataset.find_column(column_name, "factor").unwrap();
    (0..factor.row_count()).map(|row| factor.get_label(row).unwrap_or_default()).collect()
}

#[track_caller]
pub fn assert_error_contains<T>(result: Result<T>, expected_text: &str) {
    let Err(error) = result else { panic!("expected an error that contains \"{expected_text}\", but got Ok") };
    assert!(error.to_string().contains(expected_text), "\"{error}\" does not contain \"{expected_text}\"");
}

#[track_caller]
pub fn assert_note_contains(notes: &[String], expected_text: &str) {
    assert!(notes.iter().any(|note| note.contains(expected_text)), "none of {notes:?} contains \"{expected_text}\"");
}

#[track_caller]
pub fn assert_matrix_close(actual: &CsrMatrix, expected: &Array2<f32>) {
    let actual = to_dense(actual);
    assert_eq!(actual.dim(), expected.dim());
    assert!((&actual - expected).iter().all(|error| error.abs() < 1e-6), "expected {expected}, but got {actual}");
}

/// Checks that the latents, the scores and the dPCA result in `report` contain no NaN or infinity.
#[track_caller]
pub fn assert_report_finite(report: &Value) {
    let link = get_field(report, "/link");
    let model = get_field(report, "/models/0");
    assert_eq!(get_field(model, "/latent").as_array().unwrap().len(), *get_field(report, "/data/rows"), "{link}");
    assert!(!contains_null(get_field(model, "/latent")) && !contains_null(get_field(model, "/kl")), "{link}");
    let dpca = get_field(report, "/dpca");
    assert_eq!(dpca.is_object(), link.as_str().unwrap().contains("dpca"), "{link}");
    assert!(dpca.is_null() || !contains_null(dpca), "{link}: {dpca}");
    let references = get_field(report, "/references").as_object().unwrap();
    for scores in references.values().chain([get_field(model, "/scores")]) {
        for pointer in ["/table", "/eta2"] {
            assert!(!contains_null(get_field(scores, pointer)), "{link}: {scores}");
        }
    }
}

/// JSON encodes NaN and infinity as `null`.
fn contains_null(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.iter().any(contains_null),
        Value::Object(fields) => fields.values().any(contains_null),
        scalar => scalar.is_null(),
    }
}
