//! Exporting a run as a `.unbraid` archive, and restoring it.

use std::io::{Cursor, Read, Write};

use itertools::Itertools;
use serde_json::{Value, json};
use unbraid_api::protocol::ExportKind;
use unbraid_engine::RunResult;
use unbraid_formats::File;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{
    fixtures::{HOLD_OUT_COMBINATION, HOLD_OUT_LEVEL, create_immune_files, run_immune_subset},
    report::{get_only_model, get_prediction_metric},
    support::{
        get_field, get_fixture_path, get_number, get_numbers, get_string, open_file, parse_report, run_engine, run_link,
    },
};

const ARCHIVE_NAME: &str = "x.unbraid";
const ENTRY_NAMES: [&str; 4] = ["run.json", "model.safetensors", "data.json", "data.safetensors"];

fn export_to_file(result: &RunResult, file_name: &str, kind: ExportKind) -> File {
    File::new(file_name, result.export_file(kind).unwrap())
}

fn train_small_model() -> RunResult {
    run_engine(&format!("{HOLD_OUT_COMBINATION}&steps=30&hidden=8"), &create_immune_files()).unwrap()
}

fn create_small_archive() -> Vec<u8> {
    train_small_model().export_file(ExportKind::Archive).unwrap()
}

#[test]
fn restored_report_is_identical_from_single_and_split_archives() {
    let immune_files = create_immune_files();
    let cases: [(String, &[File]); _] = [
        (format!("{HOLD_OUT_COMBINATION}&steps=40&seed=1,2"), &immune_files),
        (format!("{HOLD_OUT_LEVEL}&method=dhsic-vae&preset=paper&hidden=8&steps=40"), &immune_files),
        (format!("{HOLD_OUT_COMBINATION}&method=pca"), &immune_files),
        (format!("{HOLD_OUT_COMBINATION}&method=dpca"), &immune_files),
        ("data=trajectory&subset=200&steps=20".into(), &[]),
        ("data=memory&shuffles=2&splits=2&lambda=0.001&window=0,9".into(), &[]),
    ];
    for (link, files) in cases {
        let result = run_engine(&link, files).unwrap();
        let report = parse_report(&result);
        assert_eq!(get_field(&report, "/restored"), false);
        let single_archive = vec![export_to_file(&result, ARCHIVE_NAME, ExportKind::Archive)];
        let split_archives = vec![
            export_to_file(&result, "fit.unbraid", ExportKind::FitArchive),
            export_to_file(&result, "data.unbraid", ExportKind::DataArchive),
        ];
        for (restore_link, archives) in [("", single_archive), (result.link.as_str(), split_archives)] {
            let restored_report = run_link(restore_link, &archives).unwrap();
            assert_eq!(get_field(&restored_report, "/restored"), true, "{link}");
            for pointer in
                ["/link", "/fingerprint", "/device", "/data", "/notes", "/split", "/references", "/models", "/dpca"]
            {
                assert!(
                    get_field(&restored_report, pointer) == get_field(&report, pointer),
                    "{link}: {pointer} differs"
                );
            }
        }
    }
}

#[test]
fn changed_setting_retrains_on_archived_data() {
    let result = train_small_model();
    let link = format!("{}&beta=1", result.link);
    let report = run_link(&link, &[export_to_file(&result, ARCHIVE_NAME, ExportKind::Archive)]).unwrap();
    assert_eq!(get_field(&report, "/restored"), false);
    let fingerprint = get_string(&report, "/fingerprint");
    assert_ne!(fingerprint, result.fingerprint);
    assert_eq!(fingerprint, get_string(&run_immune_subset(&link), "/fingerprint"));
}

/// Returns a copy of `archive` with `map_bytes` applied to the entry `target_name`. `None` removes the entry.
fn replace_entry(archive: &[u8], target_name: &str, map_bytes: impl Fn(Vec<u8>) -> Option<Vec<u8>>) -> Vec<u8> {
    let mut reader = ZipArchive::new(Cursor::new(archive)).unwrap();
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for entry_name in ENTRY_NAMES {
        let mut bytes = Vec::new();
        reader.by_name(entry_name).unwrap().read_to_end(&mut bytes).unwrap();
        if let Some(bytes) = if entry_name == target_name { map_bytes(bytes) } else { Some(bytes) } {
            writer.start_file(entry_name, SimpleFileOptions::DEFAULT).unwrap();
            writer.write_all(&bytes).unwrap();
        }
    }
    writer.finish().unwrap().into_inner()
}

/// Returns a copy of `archive` with `edit_value` applied to the existing value at `pointer` in a JSON entry.
fn edit_json_entry(archive: &[u8], entry_name: &str, pointer: &str, edit_value: impl Fn(&mut Value)) -> Vec<u8> {
    replace_entry(archive, entry_name, |bytes| {
        let mut json: Value = serde_json::from_slice(&bytes).unwrap();
        edit_value(json.pointer_mut(pointer).unwrap_or_else(|| panic!("{entry_name} has no entry at {pointer}")));
        Some(serde_json::to_vec(&json).unwrap())
    })
}

#[track_caller]
fn assert_archive_rejected(archive: Vec<u8>, expected_text: &str) {
    let error = run_engine("", &[File::new(ARCHIVE_NAME, archive)]).err().expect("the archive must be rejected");
    assert!(error.to_string().contains(expected_text), "expected \"{expected_text}\" in: {error}");
}

/// Returns the content of each of `ENTRY_NAMES`, or `None` if one is unreadable.
fn read_entries(archive: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut reader = ZipArchive::new(Cursor::new(archive)).ok()?;
    let read_entry = |entry_name| {
        let mut bytes = Vec::new();
        reader.by_name(entry_name).ok()?.read_to_end(&mut bytes).ok().map(|_| bytes)
    };
    ENTRY_NAMES.into_iter().map(read_entry).collect()
}

#[test]
fn truncated_or_corrupted_archive_is_rejected_with_file_name() {
    let archive = create_small_archive();
    let mut invalid_archives = vec![vec![], archive[..archive.len() - 30].to_vec()];
    for offset in (1..10).map(|decile| archive.len() * decile / 10) {
        let mut corrupted_archive = archive.clone();
        corrupted_archive[offset] ^= 0x10;
        // Some bits change no content: those of an unread header field, or of a reference to repeated bytes.
        if read_entries(&corrupted_archive) != read_entries(&archive) {
            invalid_archives.push(corrupted_archive);
        }
        invalid_archives.push(archive[..offset].to_vec());
    }
    for entry_name in ENTRY_NAMES {
        invalid_archives.push(replace_entry(&archive, entry_name, |_| None));
        invalid_archives.push(replace_entry(&archive, entry_name, |bytes| Some(bytes[..bytes.len() / 2].to_vec())));
    }
    for invalid_archive in invalid_archives {
        assert_archive_rejected(invalid_archive, ARCHIVE_NAME);
    }
}

#[test]
fn archive_with_inconsistent_entries_is_rejected() {
    let archive = create_small_archive();
    let remove_last_element = |array: &mut Value| _ = array.as_array_mut().unwrap().pop().unwrap();
    let change_hidden_width = |link: &mut Value| *link = link.as_str().unwrap().replace("hidden=8", "hidden=9").into();
    for invalid_archive in [
        edit_json_entry(&archive, "data.json", "/row_names", remove_last_element),
        edit_json_entry(&archive, "data.json", "/feature_names", remove_last_element),
        edit_json_entry(&archive, "run.json", "/models", remove_last_element),
        edit_json_entry(&archive, "run.json", "/link", change_hidden_width),
    ] {
        assert_archive_rejected(invalid_archive, "not fit");
    }
}

#[test]
fn archive_with_newer_format_version_is_rejected() {
    let archive = edit_json_entry(&create_small_archive(), "run.json", "/version", |version| *version = json!(1_000));
    assert_archive_rejected(archive, "newer Unbraid");
}

/// Restores a committed archive and checks its data, which is the same in all of them.
fn restore_fixture(fixture_name: &str) -> (RunResult, Value) {
    let result = run_engine("", &[open_file(get_fixture_path(&format!("saved/{fixture_name}.unbraid")))]).unwrap();
    let report = parse_report(&result);
    assert_eq!(get_field(&report, "/restored"), true);
    let data_summary = ["/data/rows", "/data/features", "/data/total"].map(|pointer| get_number(&report, pointer));
    assert_eq!(data_summary, [200.0, 38.0, 8_718.0]);
    assert_eq!(get_field(&report, "/data/factors/cell_type").as_object().unwrap().len(), 7);
    (result, report)
}

#[test]
fn version_1_vae_archive_is_restored() {
    let (result, report) = restore_fixture("v1-vae");
    let fit = &result.models[0].fit;
    assert_eq!(fit.summary.checkpoints.last().unwrap().step, 500);
    assert_eq!(fit.latent.dim(), (200, 3));
    // The archive stores the latents, so encoding the rows again verifies how the weights are interpreted.
    let residuals = fit.model.encode(&result.stage.data.dataset.matrix) - &fit.latent;
    assert!(residuals.iter().all(|residual| residual.abs() < 1e-4));
    for (method, expected) in [("no-change", 0.068_411), ("mean-shift", 0.036_051), ("latent-shift", 0.036_269)] {
        let actual = get_prediction_metric(get_only_model(&report), method, "mse_deg");
        assert!((actual - expected).abs() < 1e-5, "{method}: expected {expected}, got {actual}");
    }
}

#[test]
fn version_1_dpca_archive_is_restored() {
    let (_, report) = restore_fixture("v1-dpca");
    let dpca = get_field(&report, "/dpca");
    assert_eq!(get_field(dpca, "/component_group"), &json!(["cell_type", "condition", "cell_type", "cell_type"]));
    for (actual, expected) in get_numbers(dpca, "/component_percent").iter().zip_eq([33.488, 18.348, 14.213, 12.637]) {
        assert!((actual - expected).abs() < 1e-3, "expected {expected}, got {actual}");
    }
    assert_eq!(get_field(dpca, "/shuffles"), 20);
    assert_eq!(get_field(dpca, "/significant/condition"), &json!([[true]]));
    assert_eq!(get_field(dpca, "/significant/cell_type:condition"), &json!([[false], [false], [false]]));
}
