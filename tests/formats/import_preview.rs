//! The preview that the engine sends for an input, and the roles in the report.

use std::cell::RefCell;

use futures::{executor::block_on, future::LocalBoxFuture};
use itertools::Itertools;
use serde_json::json;
use unbraid_api::{
    device::{Adapter, Device},
    import::{ImportPreview, PREVIEW_MATRIX_COLUMN_COUNT, PREVIEW_ROW_COUNT, Role, TablePreview},
    link::Link,
    protocol::{ExportKind, RunEvent},
};
use unbraid_core::{Error, Result, progress::JobUpdate};
use unbraid_engine::{
    Engine, Host, LocalHost, RunInput,
    job::{Job, JobEvent},
};
use unbraid_formats::File;

use crate::{
    helpers::{assert_error_contains, make_text_file, open_h5ad_fixture, read_files},
    support::{get_field, inspect_link, parse_report, run_engine, run_link},
};

#[derive(Default)]
struct PreviewHost(RefCell<Vec<ImportPreview>>);

impl Host for PreviewHost {
    fn send_event(&self, event: RunEvent) {
        if let RunEvent::InputPreviewed(preview) = event {
            self.0.borrow_mut().push(*preview);
        }
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.yield_now()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.wait_for_test_stop()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        LocalHost.request_adapter()
    }

    fn core_count(&self) -> usize {
        1
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        LocalHost.run_jobs(jobs, device, on_update)
    }
}

/// Inspects `files` with `engine`, and returns the one preview that it sends, with the error if there is one.
fn preview_with_engine(engine: &mut Engine, link: &str, files: &[File]) -> (ImportPreview, Option<Error>) {
    let host = PreviewHost::default();
    let error = block_on(engine.inspect(&host, RunInput { link, files, file_set_id: 1 })).err();
    (host.0.take().into_iter().exactly_one().unwrap(), error)
}

fn preview_files(link: &str, files: &[File]) -> ImportPreview {
    let (preview, error) = preview_with_engine(&mut Engine::default(), link, files);
    assert_eq!(error, None);
    preview
}

fn get_role(table: &TablePreview, name: &str) -> Option<Role> {
    table.iter_items().find(|item| item.name == name).unwrap().role
}

/// Returns a table of 24 cells, with the label columns `tissue` and `mouse`, and four genes.
fn make_cell_table(file_name: &str) -> File {
    let format_row = |row: usize| {
        let counts = (0..4).map(|gene| ((row + 3) * (gene + 2) * 7919 + row * row * (gene + 1)) % 23).join(",");
        format!("{file_name}-{row},{},m{},{counts}", ["gut", "lung"][row % 2], row / 8)
    };
    make_text_file(
        file_name,
        &format!("cell,tissue,mouse,Actb,Cd4,Cd8a,Lyz2\n{}\n", (0..24).map(format_row).join("\n")),
    )
}

#[test]
fn data_that_is_no_table_is_previewed_from_the_dataset() {
    let files = open_h5ad_fixture("plain");
    let (preview, dataset) = (preview_files("", &files), read_files("", &files));
    let [table] = &preview.tables[..] else { panic!("expected one table, but got {preview:?}") };
    assert!(!preview.has_table_files && !preview.has_failed);
    let roles = table.columns.iter().map(|item| item.role.unwrap()).dedup_with_count().collect_vec();
    assert_eq!(roles, [(1, Role::Identifier), (2, Role::Label), (PREVIEW_MATRIX_COLUMN_COUNT, Role::Feature)]);
    assert_eq!(table.omitted_column_count, 30 - PREVIEW_MATRIX_COLUMN_COUNT);
    assert_eq!(table.rows.len(), PREVIEW_ROW_COUNT);
    for (row, fields) in table.rows.iter().map(|row| &row.fields).enumerate() {
        assert_eq!(fields[0], dataset.row_names[row]);
        assert_eq!(Some(fields[1].as_str()), dataset.columns[0].get_label(row));
        assert_eq!(fields[5], dataset.matrix.get_value(row, 2).to_string());
    }
}

#[test]
fn cached_data_has_the_same_preview_and_an_example_has_none() {
    let (mut engine, files) = (Engine::default(), open_h5ad_fixture("plain"));
    let (preview, _) = preview_with_engine(&mut engine, "", &files);
    assert_eq!(preview_with_engine(&mut engine, "subset=30", &files), (preview, None));
    assert_eq!(preview_files("data=trajectory&subset=50", &[]), ImportPreview::default());
}

#[test]
fn ignored_label_column_stays_in_the_preview() {
    let (link, files) = ("role.condition=ignored&role.cell_type=replicate", open_h5ad_fixture("plain"));
    let table = &preview_files(link, &files).tables[0];
    assert_eq!(get_role(table, "cell_type"), Some(Role::Replicate));
    let item = table.columns.iter().find(|item| item.name == "condition").unwrap();
    assert_eq!(item.role, Some(Role::Ignored));
    assert!(item.available_roles.contains(&Role::Label));
    let data = inspect_link(link, &files).unwrap();
    assert_eq!(get_field(&data, "/roles"), &json!({ "cell_type": "replicate", "condition": "ignored" }));
}

#[test]
fn table_roles_are_in_the_preview_the_report_and_a_saved_run() {
    let (link, files) = ("method=pca&latents=2&role.mouse=replicate&role.Lyz2=ignored", [make_cell_table("a.csv")]);
    let preview = preview_files(link, &files);
    assert!(preview.has_table_files && preview.tables.len() == 1);
    assert_eq!(get_role(&preview.tables[0], "mouse"), Some(Role::Replicate));

    let result = run_engine(link, &files).unwrap();
    let report = parse_report(&result);
    let expected_roles = json!({ "cell": "identifier", "tissue": "label", "mouse": "replicate", "Lyz2": "ignored" });
    assert_eq!(get_field(&report, "/data/roles"), &expected_roles);
    assert_eq!(Link::parse(&result.link).get_levels("role."), Link::parse(link).get_levels("role."));
    let archive = [File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap())];
    let restored_report = run_link(&result.link, &archive).unwrap();
    assert_eq!(get_field(&restored_report, "/restored"), true);
    assert_eq!(get_field(&restored_report, "/data"), get_field(&report, "/data"));
    assert!(preview_files(&result.link, &archive).is_saved_run);
}

#[test]
fn role_of_an_unknown_name_is_an_error_that_comes_with_the_preview() {
    let files = [make_cell_table("a.csv")];
    let (preview, error) = preview_with_engine(&mut Engine::default(), "role.Tissue=ignored", &files);
    assert!(matches!(&error, Some(Error::Link { key, .. }) if key == "role.Tissue"), "{error:?}");
    assert!(preview.has_failed);
    assert_eq!(get_role(&preview.tables[0], "tissue"), Some(Role::Label));
    for role in ["replicate", "ignored", "feature"] {
        assert_error_contains(inspect_link(&format!("role.donor={role}"), &open_h5ad_fixture("plain")), "role.donor");
    }
}

#[test]
fn many_samples_show_the_dataset_and_the_first_tables() {
    let files = ["a.csv", "b.csv", "c.csv", "d.csv", "e.csv"].map(make_cell_table);
    let preview = preview_files("", &files);
    assert!(get_role(&preview.tables[0], "sample").is_some());
    assert_eq!(preview.tables[1..].iter().map(|table| &table.file_name).collect_vec(), ["a.csv", "b.csv", "c.csv"]);
    assert_eq!(preview.omitted_table_count, 2);
}

#[test]
fn changing_a_role_retains_the_level_settings_of_other_columns() {
    let level_settings = "derive.d=a&derive.d=b&rename.d=x,y&keep.c=z";
    for (key, role, expected_link) in [
        ("role.e", "ignored", format!("role.f=replicate&{level_settings}&role.e=ignored")),
        ("role.e", "replicate", format!("{level_settings}&role.e=replicate")),
        ("role.b", "ignored", "role.f=replicate&role.b=ignored".into()),
        ("role.c", "ignored", "role.f=replicate&role.c=ignored".into()),
    ] {
        let mut link = Link::parse(&format!("role.f=replicate&factor=d&{level_settings}"));
        link.edit_setting(key, &[role.into()]);
        assert_eq!(link.to_string(), expected_link);
    }
}

#[test]
fn changing_the_orientation_or_the_layout_removes_the_roles() {
    for (key, value, expected_link) in [
        ("cells", "columns", "seed=3&cells=columns"),
        ("layout", "long", "seed=3&layout=long"),
        ("role.b", "label", "role.a=ignored&seed=3&role.b=label"),
    ] {
        let mut link = Link::parse("role.a=ignored&sha=00&sample=a&seed=3");
        link.edit_setting(key, &[value.into()]);
        assert_eq!(link.to_string(), expected_link);
    }
}
