//! Tests of which saved fit a link restores, and of the link that the restored run reports.

use futures::executor::block_on;
use unbraid_api::{ENGINE_VERSION, link::Link, protocol::ExportKind};
use unbraid_engine::{Engine, LocalHost, RunInput, RunResult};
use unbraid_formats::File;

use crate::support::{get_fixture_path, open_file, run_engine};

fn restore_or_run(link: &str, files: &[File], fit_file: &File) -> RunResult {
    let input = RunInput { link, files, file_set_id: 0 };
    block_on(Engine::default().restore_or_run(&LocalHost, input, Some(fit_file))).unwrap()
}

#[test]
fn restored_fit_keeps_its_engine_until_it_is_recomputed() {
    for fixture_name in ["v1-vae", "v1-dpca"] {
        let archives = [open_file(get_fixture_path(&format!("saved/{fixture_name}.unbraid")))];
        let result = run_engine("", &archives).unwrap();
        let mut link = Link::parse(&result.link);
        assert_eq!((result.is_restored, link.get("engine")), (true, Some("1")));

        let exported_archives = [File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap())];
        let reopened_result = run_engine(&result.link, &exported_archives).unwrap();
        assert_eq!((reopened_result.is_restored, &reopened_result.link), (true, &result.link));

        link = link.migrate_version();
        link.remove_keys(&["engine"]);
        let new_result = run_engine(&link.to_string(), &archives).unwrap();
        assert!(!new_result.is_restored);
        assert_eq!(Link::parse(&new_result.link).get_values("engine"), [ENGINE_VERSION.to_string()]);
        assert_eq!(Link::parse(&new_result.link).format_run_key(), Link::parse(&result.link).format_run_key());
    }
}

#[test]
fn new_run_on_released_data_accepts_the_original_file() {
    let archives = ["fit-vae", "data"].map(|stem| open_file(get_fixture_path(&format!("store/v1/{stem}.unbraid"))));
    let result = run_engine("method=pca", &archives).unwrap();
    let exported_archives = [File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap())];
    for result in [run_engine("steps=5", &exported_archives).unwrap(), result] {
        let link = Link::parse(&result.link);
        assert_eq!((link.get("sha").is_some(), link.get("hash")), (true, None));
        run_engine(&result.link, &[open_file(get_fixture_path("odd-h5ad/plain.h5ad"))]).unwrap();
    }
}

#[test]
fn stored_fit_is_restored_only_for_its_settings_and_data() {
    let [files, other_files] =
        ["plain", "empty-cell"].map(|name| [open_file(get_fixture_path(&format!("odd-h5ad/{name}.h5ad")))]);
    let result = run_engine("steps=5", &files).unwrap();
    let fit_file = File::new("fit.unbraid", result.export_file(ExportKind::FitArchive).unwrap());
    let restored_result = restore_or_run(&result.link, &files, &fit_file);
    assert!(restored_result.is_restored);
    assert_eq!((&restored_result.link, &restored_result.fingerprint), (&result.link, &result.fingerprint));

    assert!(!restore_or_run("steps=6", &files, &fit_file).is_restored);
    assert!(!restore_or_run("steps=5", &other_files, &fit_file).is_restored);
    assert!(!restore_or_run("steps=5", &files, &File::new("fit.unbraid", b"corrupted".to_vec())).is_restored);
}
