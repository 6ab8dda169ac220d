//! The selection, order, search, paging and export of the table of a finished run.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};
use unbraid_api::{
    protocol::ExportKind,
    response::{GetResponse, ResponsePage, ResponseSelection, ResponseView, SortKey, SortOrder},
};
use unbraid_engine::{QueryHandler, RunResult};

use crate::{
    simulation::{Sample, Study},
    support::run_engine,
};

const GENE_COUNT: usize = 90;
const LINK: &str = "method=pca&factor=cell_type&factor=treatment";

/// Gene 0 responds in all cell types, and gene 1 in type 0. Type 2 has too few cells for a test,
/// and type 3 for a table.
fn simulate_study() -> Study {
    let samples = iproduct!([30, 20, 5, 2].into_iter().enumerate(), 0..2, 0..4)
        .map(|((cell_type, cell_count), level, donor)| Sample { cell_type, level, donor, cell_count })
        .collect_vec();
    let mut study = Study::simulate(&samples, GENE_COUNT, 1, |_, _| 0.0);
    for (row, (mut values, sample)) in study.values.outer_iter_mut().zip(&study.cells).enumerate() {
        let count = 1.0 + (row % 3) as f32;
        values[0] = count * if sample.level == 1 { 16.0 } else { 1.0 };
        values[1] = count * if sample.level == 1 && sample.cell_type == 0 { 8.0 } else { 1.0 };
    }
    study
}

fn run_study(study: &Study, settings: &str) -> RunResult {
    run_engine(&format!("{LINK}&{settings}"), &[study.to_file()]).unwrap()
}

pub fn get_view(result: &RunResult, selection: ResponseSelection) -> ResponseView {
    result.handle_query(GetResponse { selection, ..GetResponse::default() }).unwrap()
}

fn get_page(result: &RunResult, query: GetResponse) -> ResponsePage {
    result.handle_query(query).unwrap().page.unwrap()
}

pub fn export_records(result: &RunResult, selection: ResponseSelection) -> Vec<HashMap<String, String>> {
    let bytes = result.export_file(ExportKind::Response(selection)).unwrap();
    csv::Reader::from_reader(bytes.as_slice()).deserialize().try_collect().unwrap()
}

fn select_replicate(name: &str) -> ResponseSelection {
    ResponseSelection { replicate: Some(name.into()), ..ResponseSelection::default() }
}

#[test]
fn defaults_are_detected_and_explained() {
    let result = run_study(&simulate_study(), "");
    let view = get_view(&result, ResponseSelection::default());
    let expected = ResponseSelection {
        condition: Some("treatment".into()),
        levels: [Some("vehicle".into()), Some("drug".into())],
        cell_type: Some("cell_type".into()),
        replicate: Some("donor".into()),
    };
    assert_eq!(view.selection, expected);
    assert_eq!(view.notes.len(), 3);
    for (note, text) in
        view.notes.iter().zip(["type0, type1 is from a test paired by donor", "no FDR for type2", "type3"])
    {
        assert!(note.contains(text), "{note}");
    }
    let page = view.page.as_ref().unwrap();
    assert_eq!(page.cell_type_names, ["type0", "type1", "type2"]);
    assert_eq!([&page.rows[0].gene_name, &page.rows[1].gene_name], ["Gene0", "Gene1"]);
    assert!(page.methods_text.contains("with paired moderated t-tests") && page.methods_text.contains("Smyth (2004)"));

    let unknown_name = Some("unknown".to_string());
    let stale_selection = ResponseSelection { condition: unknown_name.clone(), cell_type: unknown_name, ..expected };
    assert_eq!(get_view(&result, stale_selection), view);
    assert_eq!(get_view(&result, select_replicate("sample")).page, view.page, "donor pairs the samples");
    let view = get_view(&result, select_replicate(""));
    assert!(view.notes[0].contains("no FDR without replicates") && !view.page.unwrap().has_fdr);
}

#[test]
fn any_column_and_level_can_be_selected() {
    let result = run_study(&simulate_study(), "");
    let get_first_response = |selection| get_view(&result, selection).page.unwrap().rows[0].responses.clone();
    let pooled = ResponseSelection { cell_type: Some(String::new()), ..ResponseSelection::default() };
    let reversed = ResponseSelection { levels: [Some("drug".into()), None], ..pooled.clone() };
    let (&[Some((response, _))], &[Some((reversed_response, _))]) =
        (&get_first_response(pooled)[..], &get_first_response(reversed)[..])
    else {
        panic!("expected one column");
    };
    assert!((response - 4.0).abs() < 0.3 && (response + reversed_response).abs() < 1e-4);

    let names = ["", "cell_type", "treatment", "donor", "sample"].map(|name| Some(name.to_string()));
    for (condition, cell_type, replicate) in iproduct!(names.clone(), names.clone(), names) {
        let is_confounded = condition == cell_type;
        let view = get_view(&result, ResponseSelection { condition, cell_type, replicate, levels: [None, None] });
        assert!(!view.notes.is_empty() && !(is_confounded && view.page.is_some()), "{:?}", view.selection);
        let rows = view.page.iter().flat_map(|page| &page.rows);
        assert!(rows.flat_map(|row| row.responses.iter().flatten()).all(|(response, _)| response.is_finite()));
    }
}

#[test]
fn pages_are_sorted_and_searched() {
    let result = run_study(&simulate_study(), "");
    for is_descending in [false, true] {
        let order = SortOrder { key: SortKey::Response("type2".into()), is_descending };
        let get_rows =
            |page_index| get_page(&result, GetResponse { order: order.clone(), page_index, ..Default::default() }).rows;
        let rows = (0..5).flat_map(get_rows).collect_vec();
        assert_eq!(rows.iter().map(|row| &row.gene_name).unique().count(), GENE_COUNT);
        let sign = if is_descending { -1.0 } else { 1.0 };
        let keys = rows.iter().map(|row| row.responses[2].map_or(f32::INFINITY, |(response, _)| sign * response));
        assert!(keys.is_sorted() && rows[GENE_COUNT - 1].responses[2].is_none());
        assert_eq!(get_rows(usize::MAX), rows[80..]);
    }
    let list_genes = |key, is_descending, search_text: &str| {
        let query = GetResponse {
            order: SortOrder { key, is_descending },
            search_text: search_text.into(),
            ..Default::default()
        };
        get_page(&result, query).rows.into_iter().map(|row| row.gene_name).collect_vec()
    };
    assert_eq!(list_genes(SortKey::Specificity, true, "")[0], "Gene1");
    assert_eq!(list_genes(SortKey::Fdr("type1".into()), false, "")[0], "Gene0");
    assert_eq!(list_genes(SortKey::Response("unknown".into()), true, "")[0], "Gene0");
    assert_eq!(list_genes(SortKey::Gene, true, " GENE12,ne77 "), ["Gene77", "Gene12"]);
    assert!(list_genes(SortKey::Rank, false, "unknown").is_empty());
}

#[test]
fn the_export_has_every_gene_and_matches_the_page() {
    let result = run_study(&simulate_study(), "genes=50");
    let (records, page) = (export_records(&result, Default::default()), get_page(&result, Default::default()));
    assert_eq!(records.len(), 3 * GENE_COUNT);
    for (record, (row, type_index)) in records.iter().zip(iproduct!(&page.rows, 0..3)) {
        let entry = row.responses[type_index];
        assert_eq!([&record["gene"], &record["cell_type"]], [&row.gene_name, &page.cell_type_names[type_index]]);
        assert_eq!(record["log2_fold_change"].parse().ok(), entry.map(|(response, _)| response));
        assert_eq!(record["fdr"], entry.and_then(|(_, fdr)| fdr).map(|fdr| format!("{fdr:.6e}")).unwrap_or_default());
    }
    let get_fields =
        |index: usize| ["test", "reference_samples", "compared_cells"].map(|key| records[index][key].as_str());
    assert_eq!([get_fields(0), get_fields(2)], [["paired", "4", "120"], ["none", "1", "20"]]);
}

#[test]
fn held_out_and_filtered_rows_are_not_used() {
    let study = simulate_study();
    let mut edited_study = study.clone();
    for (mut values, _) in
        edited_study.values.outer_iter_mut().zip(&study.cells).filter(|(_, sample)| sample.donor == 0)
    {
        values[2] += 500.0;
    }
    let export = |study: &Study, settings: &str| export_records(&run_study(study, settings), select_replicate("donor"));
    let expected = export(&study, "hold.donor=d0&from.donor=d1");
    assert_eq!(expected[0]["reference_samples"], "3");
    assert_eq!(export(&edited_study, "hold.donor=d0&from.donor=d1"), expected);
    assert_eq!(export(&edited_study, "keep.donor=d1&keep.donor=d2&keep.donor=d3"), expected);
    assert_ne!(export(&edited_study, ""), export(&study, ""));
}

#[test]
fn a_prediction_sets_the_default_levels() {
    let result = run_study(&simulate_study(), "hold.cell_type=type1&hold.treatment=vehicle&from.treatment=drug");
    let view = get_view(&result, ResponseSelection::default());
    assert_eq!(view.selection.levels, [Some("drug".into()), Some("vehicle".into())]);
    assert_eq!(view.page.unwrap().cell_type_names, ["type0", "type2"]);
}
