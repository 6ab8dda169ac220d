//! The exported `.h5ad` is the user's data and annotation, unchanged, with the results of the run.

use std::io::{self, Read, Seek, SeekFrom};

use hdf5_pure::{DType, Datatype, FileBuilder, Group};
use itertools::{Itertools, chain};
use ndarray::Array2;
use unbraid_api::protocol::ExportKind;
use unbraid_engine::RunResult;
use unbraid_formats::{ByteSource, File, h5ad::write_h5ad};

use crate::{
    fixtures::*,
    helpers::*,
    support::{get_data_path, get_fixture_path, open_file, run_engine},
};

const PCA_LINK: &str = "method=pca&latents=2";

fn export_h5ad(result: &RunResult) -> File {
    File::new("export.h5ad", result.export_file(ExportKind::AnnData(0)).unwrap())
}

fn run_and_export(files: &[File]) -> File {
    export_h5ad(&run_engine(PCA_LINK, files).unwrap())
}

pub fn open_hdf5(file: &File) -> hdf5_pure::File {
    hdf5_pure::File::from_bytes(file.read_bytes().unwrap()).unwrap()
}

#[track_caller]
pub fn read_strings(file: &File, path: &str) -> Vec<String> {
    open_hdf5(file).dataset(path).unwrap().read_string().unwrap()
}

#[track_caller]
fn read_numbers(file: &File, path: &str) -> (DType, Vec<f64>) {
    let dataset = open_hdf5(file).dataset(path).unwrap();
    (dataset.dtype().unwrap(), dataset.read_f64().unwrap())
}

pub fn list_obs_columns(file: &File) -> Vec<String> {
    open_hdf5(file).group("obs").unwrap().attrs().unwrap()["column-order"].as_strings().unwrap().to_vec()
}

/// Checks that `actual` has every member of `expected`, with the same type, shape, bytes and attributes.
fn assert_contains_group(actual: &Group, expected: &Group, path: &str) {
    let (actual_attributes, mut expected_attributes) = (actual.attrs().unwrap(), expected.attrs().unwrap());
    if path.ends_with("/obs") {
        let expected_order = expected_attributes.remove("column-order").unwrap();
        let actual_order = actual_attributes["column-order"].as_strings().unwrap();
        assert!(actual_order.starts_with(expected_order.as_strings().unwrap_or_default()), "{path}");
    }
    for (name, value) in expected_attributes {
        let actual_value = &actual_attributes[&name];
        assert!(
            *actual_value == value || value.as_str().is_some_and(|text| actual_value.as_str() == Some(text)),
            "{path}"
        );
    }
    for name in expected.datasets().unwrap() {
        let [actual_dataset, expected_dataset] = [actual, expected].map(|group| {
            let dataset = group.dataset(&name).unwrap();
            (dataset.datatype().unwrap(), dataset.shape().unwrap(), dataset.read_raw().ok(), dataset.attrs().unwrap())
        });
        assert!(actual_dataset == expected_dataset, "{path}/{name}");
    }
    for name in expected.groups().unwrap() {
        assert_contains_group(
            &actual.group(&name).unwrap(),
            &expected.group(&name).unwrap(),
            &format!("{path}/{name}"),
        );
    }
}

fn assert_contains_file(actual: &File, expected: &File) {
    assert_contains_group(&open_hdf5(actual).root(), &open_hdf5(expected).root(), &expected.name);
}

/// Checks that each row of `file` has the latents of the run's row of that name, or NaN and the split `unused`.
fn assert_results(file: &File, result: &RunResult, row_names: &[String], row_splits: &[&str]) {
    let latent_key = &read_strings(file, "uns/unbraid/latent_key")[0];
    let latents = open_hdf5(file).dataset(&format!("obsm/{latent_key}")).unwrap().read_f32().unwrap();
    let expected_latents = &result.models[0].fit.latent;
    for ((name, &split), latent) in row_names.iter().zip_eq(row_splits).zip_eq(latents.chunks(expected_latents.ncols()))
    {
        match result.stage.data.dataset.row_names.iter().position(|run_name| run_name == name) {
            Some(row) => assert!(split != "unused" && latent == expected_latents.row(row).to_vec(), "{name}"),
            None => assert!(split == "unused" && latent.iter().all(|value| value.is_nan()), "{name}"),
        }
    }
    assert_eq!(read_strings(file, "uns/unbraid/link"), [result.link.as_str()]);
}

fn assert_reopened_results(file: &File, result: &RunResult) {
    let dataset = read_files("", std::slice::from_ref(file));
    assert_results(file, result, &dataset.row_names, &get_labels(&dataset, "unbraid_split"));
}

#[test]
fn every_element_of_an_h5ad_is_unchanged() {
    let names = ["annotated.h5ad", "annotated-track-order.h5ad", "dense.h5ad", "layers.h5ad"];
    let stems = ["counts-in-raw", "duplicate-genes", "extra-columns", "nan-values", "nullable-string-index"];
    for file in chain(names.map(open_fixture), stems.into_iter().flat_map(open_h5ad_fixture)) {
        for input in [gzip_file(&file), file.clone()] {
            let result = run_engine(PCA_LINK, &[input]).unwrap();
            assert_contains_file(&export_h5ad(&result), &file);
            assert_reopened_results(&export_h5ad(&result), &result);
        }
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn every_element_of_a_real_h5ad_is_unchanged() {
    for name in ["cells/kang-small", "cells/pancreas", "formats/h5ad/cellrank_dentate_50"] {
        let file = open_file(get_data_path(&format!("data/{name}.h5ad")));
        let result = run_engine(PCA_LINK, std::slice::from_ref(&file)).unwrap();
        assert_contains_file(&export_h5ad(&result), &file);
        assert_reopened_results(&export_h5ad(&result), &result);
    }
}

#[test]
fn groups_with_thousands_of_members_keep_them_all() {
    let mut builder = FileBuilder::new();
    builder.create_dataset("X").with_f32_data(make_counts().as_slice().unwrap()).with_shape(&[12, 7]);
    let mut obs = builder.create_group("obs");
    obs.set_attr("column-order", hdf5_pure::AttrValue::F64Array(vec![]));
    obs.create_dataset("_index").with_i32_data(&(0..12).collect_vec());
    builder.add_group(obs.finish());
    let mut uns = builder.create_group("uns");
    (0..3_000).for_each(|index| _ = uns.create_dataset(&format!("entry{index}")).with_i32_data(&[index]));
    builder.add_group(uns.finish());
    let files = [File::new("cells.h5ad", builder.finish().unwrap())];
    assert_contains_file(&run_and_export(&files), &files[0]);
}

#[test]
fn rows_that_the_run_did_not_select_are_exported_as_unused() {
    let files = open_h5ad_fixture("plain");
    let archive = run_engine(PCA_LINK, &files).unwrap().export_file(ExportKind::Archive).unwrap();
    let archive = File::new("run.unbraid", archive);
    for (input, kind) in [(files[0].clone(), ExportKind::AnnData(0)), (archive, ExportKind::LoadedAnnData(0))] {
        let result = run_engine(&format!("{PCA_LINK}&keep.condition=ctrl&subset=20"), &[input]).unwrap();
        let exported_files = [File::new("export.h5ad", result.export_file(kind).unwrap())];
        assert_reopened_results(&exported_files[0], &result);
        let [actual, expected] = [&exported_files, &files].map(|files| read_files("", files));
        assert_eq!(to_dense(&actual.matrix), to_dense(&expected.matrix));
        assert_eq!(get_labels(&actual, "unbraid_split").iter().filter(|&&split| split == "unused").count(), 40);
    }
}

#[test]
fn tables_of_old_anndata_get_the_current_encoding() {
    for name in ["anndata-0.6.h5ad", "anndata-0.7.h5ad"] {
        let file = run_and_export(&[open_fixture(name)]);
        let attributes = open_hdf5(&file).group("obs").unwrap().attrs().unwrap();
        assert_eq!(attributes["encoding-version"].as_str(), Some("0.2.0"));
        assert_eq!(read_numbers(&file, "obs/cell_type/codes").0, DType::I8);
        assert_labeled_counts(&read_files("", &[file]));
    }
}

#[test]
fn joined_labels_are_added_and_replace_nothing() {
    let lines = (0..12).rev().map(|cell| format!("cell{cell},other{},{}.5\n", cell % 2, cell));
    let table = make_text_file("labels.csv", &format!("cell,cell_type,dose\n{}", lines.collect::<String>()));
    let original_file = open_fixture("csc.h5ad");
    let file = run_and_export(&[original_file.clone(), table.clone()]);
    assert_contains_file(&file, &original_file);
    assert_eq!(read_numbers(&file, "obs/dose"), (DType::F64, (0..12).map(|cell| f64::from(cell) + 0.5).collect()));
    for file in [run_and_export(&[file.clone(), table]), file] {
        assert_eq!(list_obs_columns(&file), ["cell_type", "cell_type-1", "dose", "unbraid_split"]);
        assert_eq!(get_labels(&read_files("", &[file]), "cell_type-1"), ["other0", "other1"].repeat(6));
    }
}

#[test]
fn second_export_replaces_only_the_results() {
    for (name, expected_key) in [("csc.h5ad", "X_latent"), ("annotated.h5ad", "X_latent_unbraid")] {
        let files = [open_fixture(name)];
        let first_export = run_and_export(&files);
        let result = run_engine("method=pca&latents=3", std::slice::from_ref(&first_export)).unwrap();
        assert_eq!(result.loaded_data.dataset.default_factor_names, read_files("", &files).default_factor_names);
        let second_export = export_h5ad(&result);
        assert_contains_file(&second_export, &files[0]);
        assert_reopened_results(&second_export, &result);
        assert_eq!(list_obs_columns(&second_export), list_obs_columns(&first_export));
        assert_eq!(read_strings(&second_export, "uns/unbraid/latent_key"), [expected_key]);
    }
}

#[test]
fn latents_that_replaced_those_of_an_export_are_kept() {
    let first_export = run_and_export(&[open_fixture("csc.h5ad")]);
    let latent_bytes = open_hdf5(&first_export).dataset("obsm/X_latent").unwrap().read_raw().unwrap();
    let mut bytes = first_export.read_bytes().unwrap();
    let offset = bytes.windows(latent_bytes.len()).position(|window| window == latent_bytes).unwrap();
    bytes[offset..][..latent_bytes.len()].fill(0);
    let second_export = run_and_export(&[File::new("edited.h5ad", bytes)]);
    assert_eq!(read_strings(&second_export, "uns/unbraid/latent_key"), ["X_latent_unbraid"]);
    assert_eq!(read_numbers(&second_export, "obsm/X_latent").1, [0.0; 24]);
}

#[test]
fn saved_run_of_an_h5ad_requires_the_original_file() {
    let archive = run_engine("steps=5", &[open_fixture("annotated.h5ad")]).unwrap().export_file(ExportKind::Archive);
    let old_archives = ["fit-vae", "data"].map(|stem| open_file(get_fixture_path(&format!("store/v1/{stem}.unbraid"))));
    let [plain_file] = open_h5ad_fixture("plain");
    for (archives, original_file) in [
        (vec![File::new("run.unbraid", archive.unwrap())], open_fixture("annotated.h5ad")),
        (old_archives.to_vec(), plain_file),
    ] {
        let result = run_engine("", &archives).unwrap();
        assert_error_contains(
            result.export_file(ExportKind::AnnData(0)),
            &format!("uns of \"{}\"", original_file.name),
        );
        let fit_file = File::new("fit.unbraid", result.export_file(ExportKind::FitArchive).unwrap());
        let result = run_engine(&result.link, &[fit_file, original_file.clone()]).unwrap();
        assert!(result.is_restored);
        assert_contains_file(&export_h5ad(&result), &original_file);
    }
}

#[test]
fn gene_annotation_of_a_table_is_exported() {
    let lines = make_counts()
        .columns()
        .into_iter()
        .enumerate()
        .map(|(gene, counts)| {
            format!("ENSG0000000{gene},GENE{gene},{},{}\n", ["coding", "lncRNA"][gene % 2], counts.iter().join(","))
        })
        .collect::<String>();
    let cell_names = make_names("cell", 12).join(",");
    let table = format!("gene_id,symbol,biotype,{cell_names}\nbatch,,,{}\n{lines}", ["1", "2"].repeat(6).join(","));
    let result = run_engine(&format!("{PCA_LINK}&cells=columns"), &[make_text_file("genes.csv", &table)]).unwrap();
    let dataset = read_files("", &[export_h5ad(&result)]);
    assert_eq!(dataset.feature_names, make_names("GENE", 7));
    let gene_values =
        dataset.source.feature_columns.iter().map(|(name, column)| format!("{name} {}", column.to_strings()[5]));
    assert_eq!(gene_values.collect_vec(), ["gene_id ENSG00000005", "symbol GENE5", "biotype lncRNA"]);
}

#[test]
fn other_formats_export_their_counts() {
    let inputs = ["10x-v2.h5", "10x-v3.h5", "cells.loom", "cells.mat"].map(|name| vec![open_fixture(name)]);
    for files in chain(inputs, [make_tenx_directory().to_vec()]) {
        let result = run_engine(PCA_LINK, &files).unwrap();
        let file = export_h5ad(&result);
        assert_reopened_results(&file, &result);
        if !files[0].name.starts_with("cells") {
            assert_eq!(read_files("names=gene_ids", std::slice::from_ref(&file)).feature_names, make_names("ENSG", 7));
        }
        let (actual, expected) = (read_files("", &[file]), &result.loaded_data.dataset);
        assert_eq!(to_dense(&actual.matrix), make_counts());
        assert_eq!((&actual.row_names, &actual.feature_names), (&expected.row_names, &expected.feature_names));
        assert!(actual.columns.starts_with(&expected.columns));
    }
}

#[test]
fn missing_trials_export_as_nan() {
    let file = File::new("rates.h5ad", write_h5ad(&read_files("", &[open_fixture("rates.npz")])).unwrap());
    let missing_count = read_numbers(&file, "X/data").1.iter().filter(|value| value.is_nan()).count();
    assert_eq!(missing_count, 5);
    assert_eq!(read_numbers(&file, "var/time").1[..6], [0.0, 0.05, 0.1, 0.15, 0.2, 0.0]);
}

#[test]
fn saved_run_preserves_numbers_and_identifiers() {
    let counts = Array2::from_shape_fn([40, 7], |(cell, gene)| ((cell * cell + 3 * gene + cell * gene) % 5) as f32);
    let scores = (0..40).map(|cell| f64::from(cell) / 7.0).collect_vec();
    let lines = (0..40).map(|cell| format!("cell{cell},{},{},tube{cell}\n", scores[cell], 1000 * cell));
    let labels = make_text_file("labels.csv", &format!("cell,score,reads,tube\n{}", lines.collect::<String>()));
    let result = run_engine(PCA_LINK, &[make_text_file("counts.csv", &format_csv(&counts)), labels]).unwrap();
    let archive = File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap());
    for file in [export_h5ad(&result), run_and_export(&[archive])] {
        assert_eq!(read_numbers(&file, "obs/score"), (DType::F64, scores.clone()));
        assert_eq!(read_numbers(&file, "obs/reads").0, DType::I64);
        assert_eq!(read_strings(&file, "obs/tube"), make_names("tube", 40));
        assert_eq!(to_dense(&read_files("", &[file]).matrix), counts);
    }
}

#[test]
fn column_names_are_unique() {
    let names = ["a/b", "a_b", "c/d", "c", "c_d", "/", ".", "_index"];
    let add_column = |table: String, name: &&str| {
        append_column(&table, name, [0, 1].map(|level| format!("x{name}{level}")).into_iter().cycle().take(12))
    };
    let file =
        run_and_export(&[make_text_file("table.csv", &names.iter().fold(format_csv(&make_counts()), add_column))]);
    let expected_names = ["a/b", "a_b", "c_d-1", "c", "c_d", "_", ".-1", "_index-1"];
    for file in [run_and_export(std::slice::from_ref(&file)), file] {
        assert_eq!(list_obs_columns(&file)[..8], expected_names);
        let dataset = read_files("", &[file]);
        for (name, exported_name) in names.into_iter().zip(expected_names) {
            assert_eq!(get_labels(&dataset, exported_name)[1], format!("x{name}1"));
        }
    }
}

#[test]
fn ordered_is_a_boolean() {
    let file = run_and_export(&[open_fixture("cells.loom")]);
    let [actual, expected] = [(file, "unbraid_split"), (open_fixture("csc.h5ad"), "cell_type")].map(|(file, name)| {
        open_hdf5(&file).group(&format!("obs/{name}")).unwrap().attr_datatypes().unwrap().remove("ordered").unwrap()
    });
    assert!(matches!(actual, Datatype::Enumeration { .. }) && actual == expected, "{actual:?}");
}

#[test]
fn oversized_file_is_streamed_or_rejected_without_reading_it() {
    /// Reading the padding fails.
    struct PaddedSource(Vec<u8>);
    impl ByteSource for PaddedSource {
        fn byte_count(&self) -> u64 {
            2_000_000_000
        }

        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
            self.0.read_at(offset, buffer)
        }
    }
    let mut bytes = open_fixture("csc.h5ad").read_bytes().unwrap();
    bytes.resize(1 << 20, 0);
    let result = run_engine(PCA_LINK, &[File::new("large.h5ad", PaddedSource(bytes))]).unwrap();
    assert_error_contains(result.export_file(ExportKind::AnnData(0)), "the limit is 1,000,000,000");
    assert!(result.stream_anndata(0).unwrap().byte_count() > 2_000_000_000);
}

#[test]
fn streamed_export_has_the_bytes_of_the_export_at_every_offset() {
    for file in [open_fixture("csc.h5ad"), make_text_file("counts.csv", &format_csv(&make_counts()))] {
        let result = run_engine(PCA_LINK, &[file]).unwrap();
        let (expected, stream) = (export_h5ad(&result).read_bytes().unwrap(), result.stream_anndata(0).unwrap());
        assert_eq!(stream.byte_count(), expected.len() as u64);
        let (mut reader, mut window) = (stream.open_reader().into_inner(), [0; 13]);
        for (offset, expected_window) in expected.windows(window.len()).enumerate() {
            reader.seek(SeekFrom::Start(offset as u64)).unwrap();
            reader.read_exact(&mut window).unwrap();
            assert_eq!(window, expected_window, "at offset {offset}");
        }
    }
}
