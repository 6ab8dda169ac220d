//! Levels that a link renames, merges and orders, derived columns, and declared replicates.

use itertools::Itertools;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};
use unbraid_api::{
    config::RunConfig,
    link::Link,
    protocol::ExportKind,
    rename_record::{format_rename, parse_rename},
    response::GetResponse,
};
use unbraid_core::Error;
use unbraid_engine::QueryHandler;
use unbraid_formats::File;

use crate::{
    helpers::{get_labels, make_text_file, read_files},
    support::{get_field, get_string, inspect_link, parse_report, run_engine, run_link},
};

const DERIVATION: &str = "derive.choice=cue&derive.choice=outcome&rename.choice=left / hit,left\
    &rename.choice=right / miss,left&rename.choice=right / hit,right&rename.choice=left / miss,right";

/// Returns 72 cells. A third have the `outcome` miss, and the first has none.
fn create_table() -> [File; 1] {
    let rows = (0..72).map(|row| {
        let (cell_type, cue) = (["B", "T4", "T8"][row % 3], ["left", "right"][row / 3 % 2]);
        let outcome = if row == 0 { "" } else { ["hit", "hit", "miss"][row / 6 % 3] };
        let counts = (0..6).map(|gene| ((row + 3) * (gene + 2) * 7_919 + row * row * (gene + 1)) % 149 % 11);
        format!("c{row},{cell_type},{cue},{outcome},d{},{}\n", row / 18, counts.format(","))
    });
    [make_text_file("cells.csv", &format!("cell,cell_type,cue,outcome,donor,g1,g2,g3,g4,g5,g6\n{}", rows.format("")))]
}

fn inspect_table(link: &str) -> Value {
    inspect_link(link, &create_table()).unwrap()
}

#[test]
fn merged_levels_change_the_counts_and_not_the_hashes() {
    let original = inspect_table("");
    let edited = inspect_table("factor=cell_type&rename.cell_type=T4,T&rename.cell_type=T8,T");
    for pointer in ["/factors/cell_type", "/columns/cell_type"] {
        assert_eq!(get_field(&edited, pointer), &json!({"B": 24, "T": 48}));
    }
    for pointer in ["/sha", "/hash"] {
        assert_eq!(get_field(&edited, pointer), get_field(&original, pointer));
    }
}

#[test]
fn renames_are_simultaneous_and_the_order_uses_the_new_names() {
    let link = "method=pca&factor=cell_type&rename.cell_type=B,T4&rename.cell_type=T4,\"B, naive\"&order.cell_type=T8";
    let result = run_engine(link, &create_table()).unwrap();
    let dataset = &result.stage.data.dataset;
    assert_eq!(result.stage.data.factors[0].levels, ["T8", "T4", "B, naive"]);
    assert_eq!(get_labels(dataset, "cell_type")[..3], ["T4", "B, naive", "T8"]);
}

#[test]
fn choice_is_derived_from_cue_and_outcome() {
    let data = inspect_table("derive.both=cue&derive.both=outcome&rename.cue=left,L");
    let expected = json!({"L / hit": 23, "L / miss": 12, "right / hit": 24, "right / miss": 12});
    assert_eq!(get_field(&data, "/columns/both"), &expected);
    let data = inspect_table(&format!("{DERIVATION}&factor=choice&keep.choice=left&keep.cue=right"));
    assert_eq!(get_field(&data, "/factors"), &json!({"choice": {"left": 12}}));
}

#[test]
fn invalid_edits_name_their_key_and_the_valid_values() {
    for (link, expected_texts) in [
        ("rename.type=B,b", ["rename.type", "cell_type, cue"]),
        ("rename.cell_type=NK,b", ["rename.cell_type", "B, T4, T8"]),
        ("rename.cell_type=B", ["rename.", "a comma"]),
        ("rename.cell_type=B,", ["rename.", "its new name"]),
        ("rename.cue=left,L&order.cue=left", ["order.cue", "L, right"]),
        ("derive.x=cue&derive.x=result", ["derive.x", "cell_type, cue"]),
        ("derive.x=cue&derive.x=cue", ["derive.x", "at least two"]),
        ("derive.cue=donor&derive.cue=outcome", ["derive.cue", "no other column"]),
    ] {
        let error = inspect_link(link, &create_table()).unwrap_err();
        assert!(matches!(error, Error::Link { .. }), "{link}: {error}");
        assert!(expected_texts.iter().all(|text| error.to_string().contains(text)), "{link}: {error}");
    }
}

#[test]
fn edited_columns_reach_predictions_exports_and_saved_runs() {
    let link = format!(
        "{DERIVATION}&rename.cell_type=T4,T&rename.cell_type=T8,T&factor=cell_type&factor=choice&method=dpca\
         &lambda=0.01&hold.choice=right&from.choice=left&cross-validate=cell_type"
    );
    let result = run_engine(&link, &create_table()).unwrap();
    let report = parse_report(&result);
    assert_eq!(get_field(&report, "/cross_validation").as_object().unwrap().keys().collect_vec(), ["B", "T"]);
    for sentence in ["cell_type were relabeled: T4 and T8 as T.", "derived from the combinations of cue and outcome."] {
        assert!(get_string(&report, "/methods").contains(sentence), "{sentence}");
    }

    let exported = read_files("", &[File::new("run.h5ad", result.export_file(ExportKind::AnnData(0)).unwrap())]);
    assert_eq!(get_labels(&exported, "cell_type")[..3], ["B", "T4", "T8"]);
    assert_eq!(get_labels(&exported, "cell_type_edited")[..3], ["B", "T", "T"]);
    assert_eq!(get_labels(&exported, "choice")[..4], ["", "left", "left", "right"]);

    let archives = [File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap())];
    let restored = run_engine("", &archives).unwrap();
    assert_eq!((restored.is_restored, &restored.fingerprint), (true, &result.fingerprint));
    let data = inspect_link("data=file&factor=cell_type", &archives).unwrap();
    assert_eq!(get_field(&data, "/factors/cell_type"), &json!({"B": 24, "T4": 24, "T8": 24}));
}

#[test]
fn declared_replicates_are_the_default_of_dpca_and_the_response_table() {
    for (roles, expected) in
        [("", Some("donor")), ("role.outcome=replicate", Some("outcome")), ("role.donor=label", None)]
    {
        let link = format!("method=dpca&lambda=0.01&factor=cell_type&factor=cue&{roles}");
        let result = run_engine(&link, &create_table()).unwrap();
        assert_eq!(Link::parse(&result.link).get("sample"), expected, "{roles}");
        assert_eq!(get_field(&parse_report(&result), "/data/replicate").as_str(), expected, "{roles}");
        let selection = result.handle_query(GetResponse::default()).unwrap().selection;
        assert_eq!(selection.replicate.as_deref(), expected.or(Some("")), "{roles}");

        let archives = [File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap())];
        let restored = run_link(&result.link, &archives).unwrap();
        assert_eq!(get_field(&restored, "/restored"), true, "{roles}");
        assert_eq!(get_string(&restored, "/fingerprint"), result.fingerprint, "{roles}");
        assert_eq!(get_field(&restored, "/data/replicate").as_str(), expected, "{roles}");
    }
}

#[test]
fn controls_keep_the_other_settings_valid() {
    let levels = ["B", "T4", "T8"].map(String::from);
    for (link, new_names, expected) in [
        ("keep.t=B&keep.t=T4&hold.t=B", ["b", "T4", "T8"], "keep.t=b&keep.t=T4&hold.t=b&rename.t=B,b"),
        ("hold.t=T4&from.t=T8&order.t=T8&order.t=T4", ["B", "T8", "T8"], "order.t=T8&rename.t=T4,T8"),
        ("rename.t=T4,T8&keep.t=T8&hold.t=T8&hold.u=x", ["B", "T4", "T8"], "keep.t=T4&keep.t=T8"),
        ("derive.d=t&derive.d=u&keep.d=B / x", ["b", "T4", "T8"], "derive.d=t&derive.d=u&rename.t=B,b"),
    ] {
        let mut link = Link::parse(link);
        link.rename_levels("t", &levels, &new_names.map(String::from));
        assert_eq!(link, Link::parse(expected));
    }
    let mut link =
        Link::parse(&format!("{DERIVATION}&derive.x=choice&derive.x=donor&factor=cue&factor=x&hold.choice=left"));
    link.remove_derived_column("choice");
    assert_eq!(RunConfig::from_link(&link).unwrap(), RunConfig::from_link(&Link::parse("factor=cue")).unwrap());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_names_survive_a_rename_record(level in "[a é,\"\r\n\u{feff}]{0,6}", name in "[a é,\"\r\n\u{feff}]{1,6}") {
        prop_assert_eq!(parse_rename(&format_rename([&level, &name])), Some([level, name]));
    }
}
