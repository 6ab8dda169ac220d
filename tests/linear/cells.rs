//! dPCA of single cells, with cell type and condition as factors.

use itertools::Itertools;
use ndarray::{Array2, Axis};
use serde_json::Value;

use crate::{
    assertions::{assert_close, assert_same_fit},
    report::{get_keys, get_matrix, get_strings, has_note},
    simulation::{Recording, build_cell_table, sample_normal_matrix},
    support::{get_data_path, get_field, get_number, get_string, open_file, run_link},
};

const CELL_COUNT: usize = 168;
const GENE_COUNT: usize = 20;

/// Returns one of 4 donors for each block of 6 cells. Donor 0 has four times as many cells as each other donor.
fn get_donor(cell: usize) -> usize {
    (cell / 6 % 7).saturating_sub(3)
}

/// Returns cells that cycle through the 6 combinations of 3 types and 2 conditions.
fn simulate_cells() -> Array2<f64> {
    let combinations = (0..CELL_COUNT).map(|cell| cell % 6).collect_vec();
    sample_normal_matrix(6, GENE_COUNT, 1).select(Axis(0), &combinations)
        + sample_normal_matrix(CELL_COUNT, GENE_COUNT, 2)
}

fn analyze_cells(settings: &str) -> Value {
    let get_labels =
        |cell| vec![format!("t{}", cell % 6 / 2), format!("k{}", cell % 2), format!("s{}", get_donor(cell))];
    let link = format!("method=dpca&factor=type&factor=condition&lambda=1e-2&{settings}");
    run_link(&link, &[build_cell_table(&simulate_cells(), &["type", "condition", "donor"], get_labels)]).unwrap()
}

#[test]
fn sample_column_makes_each_sample_mean_one_trial() {
    let cell_values = simulate_cells();
    let mut recording =
        Recording::simulate_noise(&[("neuron", GENE_COUNT), ("type", 3), ("condition", 2), ("trial", 4)], 1);
    for (index, mean) in recording.values.indexed_iter_mut() {
        let sample_cells = (0..CELL_COUNT)
            .filter(|&cell| cell % 6 == 2 * index[1] + index[2] && get_donor(cell) == index[3])
            .collect_vec();
        *mean = cell_values.column(index[0]).select(Axis(0), &sample_cells).mean().unwrap();
    }
    assert_same_fit(
        get_field(&analyze_cells("sample=donor"), "/dpca"),
        &recording.fit_dpca("lambda=1e-2&noise=diagonal"),
        1e-4,
    );
}

#[test]
fn nested_factor_is_reported_in_notes() {
    let get_labels = |cell| vec![format!("k{}", cell % 2), format!("s{}", cell % 4)];
    let file = build_cell_table(&simulate_cells(), &["condition", "donor"], get_labels);
    let report = run_link("method=dpca&factor=condition&factor=donor", &[file]).unwrap();
    assert!(has_note(&report, "Each level of donor has only one level of condition"));
}

#[test]
fn factor_name_may_contain_colon_and_control_level_is_default_source() {
    let get_labels =
        |cell: usize| vec![format!("t{}", cell % 2), ["drug a", "drug b", "vehicle"][cell % 3].to_string()];
    let link = "method=dpca&factor=type&factor=arm:dose&group=arm:dose,type:arm:dose&hold.type=t0&hold.arm:dose=drug+a";
    let report = run_link(link, &[build_cell_table(&simulate_cells(), &["type", "arm:dose"], get_labels)]).unwrap();
    assert_eq!(get_keys(&report, "/dpca/group_variance"), ["arm:dose + type:arm:dose", "type"]);
    assert!(get_string(&report, "/link").contains("from.arm:dose=vehicle"));
}

/// The primal form would need a Gram matrix of 3.2 GB, which exceeds `limits::DPCA_RANK_LIMIT`.
#[test]
fn dual_form_demixes_20_000_genes_in_30_conditions() {
    let axes = [("neuron", 20_000), ("type", 15), ("condition", 2), ("trial", 3)];
    let dpca = Recording::simulate_noise(&axes, 1)
        .with_signal(&["type"], 1.0, 2)
        .with_signal(&["condition"], 1.0, 3)
        .fit_dpca("components=4");
    assert_eq!(get_matrix(&dpca, "/encoder").dim(), (4, 20_000));
    assert!(get_number(&dpca, "/regularisation") > 0.0);
    let top_groups = &get_strings(&dpca, "/component_group")[..2];
    assert_eq!(top_groups.iter().sorted().collect_vec(), [&"condition", &"type"]);
    for (index, group) in top_groups.iter().enumerate() {
        let group_percent = get_number(&dpca, &format!("/component_percent_by_group/{group}/{index}"));
        assert!(group_percent > 0.95 * get_number(&dpca, &format!("/component_percent/{index}")));
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn cell_type_explains_most_variance_in_kang() {
    let file = open_file(get_data_path("data/cells/kang.h5ad"));
    let report = run_link("method=dpca&factor=cell_type&factor=condition", &[file]).unwrap();
    let total_variance = get_number(&report, "/dpca/total_variance");
    let percents = ["cell_type", "condition", "cell_type:condition"]
        .map(|group| 100.0 * get_number(&report, &format!("/dpca/group_variance/{group}")) / total_variance);
    assert_close("percent", &percents, &[77.0, 14.0, 9.0], 1.0);
}
