//! The replicate column of a table of cells, and the claims that its design allows.

use itertools::Itertools;
use serde_json::Value;
use unbraid_api::link::Link;
use unbraid_formats::File;
use unbraid_math::rng::{Rng, RngStream};

use crate::{
    assertions::assert_close,
    cohort::{Cell, Cohort, LabelColumn, NEUTRAL_COLUMNS, build_cell_link},
    report::{count_true_flags, has_note},
    support::{get_data_path, get_field, get_number, get_numbers, get_string, open_file, run_link},
};

const TEST_SETTINGS: &str = "lambda=1e-3&shuffles=100&splits=20";
const KIND_COLUMN: LabelColumn = NEUTRAL_COLUMNS[0];
const ARM_COLUMN: LabelColumn = NEUTRAL_COLUMNS[1];
const ORIGIN_COLUMN: LabelColumn = NEUTRAL_COLUMNS[2];
const CELL_TYPE: LabelColumn = ("cell_type", Cell::format_type);
const LIBRARY_COLUMN: LabelColumn = ("library", Cell::format_sample);
const DONOR_COLUMN: LabelColumn = ("donor", Cell::format_donor);
const LITTER_COLUMN: LabelColumn = ("litter", |cell| format!("l{}", cell.donor / 2));
const SEX_COLUMN: LabelColumn = ("sex", |cell| ["F", "M"][cell.donor / 2 % 2].into());
const SUBTYPE_COLUMN: LabelColumn = ("fine", |cell| format!("k{}", 2 * cell.cell_type + cell.index));

fn get_sample_column(report: &Value) -> Option<String> {
    Link::parse(get_string(report, "/link")).get("sample").map(String::from)
}

fn is_significant(report: &Value, group: &str) -> bool {
    count_true_flags(report, &format!("/dpca/significant/{group}")) > 0
}

fn shuffle_cells(mut cohort: Cohort) -> Cohort {
    Rng::new(RngStream::Simulation, 1, 0).shuffle(&mut cohort.cells);
    cohort
}

#[test]
fn replicate_column_is_found_from_design() {
    let alias: LabelColumn = ("group", |cell| format!("g{}", cell.condition));
    let batch: LabelColumn = ("batch", |cell| format!("b{}", cell.donor / 2 % 4));
    let aliquot: LabelColumn = ("aliquot", |cell| format!("a{}-{}", cell.sample(), cell.index));
    let severity: LabelColumn = ("severity", |cell| ["none", "mild", "none", "severe"][cell.donor % 4].into());
    let crossed_lane: LabelColumn = ("lane", |cell| format!("L{}", cell.get_partition()));
    let nested_lane: LabelColumn = ("lane", |cell| format!("L{}", 2 * cell.condition + cell.index));
    let library_pool: LabelColumn = ("orig.ident", crossed_lane.1);
    let lane_donor: LabelColumn = ("lane_donor", |cell| format!("L{}-d{}", cell.index, cell.donor));
    let designs: [(&[LabelColumn], Option<&str>); 12] = [
        (&[KIND_COLUMN, ARM_COLUMN, ORIGIN_COLUMN], Some("origin")),
        (&[ARM_COLUMN, KIND_COLUMN, SEX_COLUMN, SUBTYPE_COLUMN, alias, batch, ORIGIN_COLUMN], Some("origin")),
        (&[CELL_TYPE, ARM_COLUMN, SUBTYPE_COLUMN, ORIGIN_COLUMN, aliquot], Some("origin")),
        (
            &[CELL_TYPE, ARM_COLUMN, ("patient_id", Cell::format_donor), ("patient_sex", SEX_COLUMN.1)],
            Some("patient_id"),
        ),
        (&[CELL_TYPE, ARM_COLUMN, nested_lane, ORIGIN_COLUMN], Some("origin")),
        (&[CELL_TYPE, ARM_COLUMN, library_pool, ORIGIN_COLUMN], Some("origin")),
        (&[CELL_TYPE, ARM_COLUMN, DONOR_COLUMN, LITTER_COLUMN], Some("donor")),
        (&[CELL_TYPE, ARM_COLUMN, DONOR_COLUMN, lane_donor], Some("donor")),
        (&[CELL_TYPE, ARM_COLUMN, crossed_lane], None),
        (&[KIND_COLUMN, ARM_COLUMN, SEX_COLUMN, SUBTYPE_COLUMN, alias], None),
        (&[CELL_TYPE, ARM_COLUMN, SUBTYPE_COLUMN], None),
        (&[KIND_COLUMN, ARM_COLUMN], None),
    ];
    for is_paired in [false, true] {
        let cohort = shuffle_cells(Cohort::new(16, 4, is_paired, 0.0, 1));
        let extra_columns = [KIND_COLUMN, ARM_COLUMN, if is_paired { LIBRARY_COLUMN } else { severity }, ORIGIN_COLUMN];
        for (columns, expected) in designs.into_iter().chain([(&extra_columns[..], Some("origin"))]) {
            let names: Vec<_> = columns.iter().map(|(name, _)| name).collect();
            let report = cohort.run_analysis(columns, "lambda=1e-3");
            assert_eq!(get_sample_column(&report).as_deref(), expected, "is_paired={is_paired}, {names:?}");
        }
    }
}

#[test]
fn numeric_column_holds_replicates_unless_it_is_count_or_score() {
    let (cohort, columns) = (Cohort::new(8, 4, true, 0.0, 1), [CELL_TYPE, ARM_COLUMN]);
    for (name, step, is_replicate) in
        [("ind", 1.0, true), ("nFeature_HTO", 1.0, false), ("doublet_score", 0.125, false)]
    {
        let format_row = |(row, cell): (usize, &Cell)| format!("c{row},x,{}\n", step * cell.get_partition() as f64);
        let text = format!("cell,study,{name}\n{}", cohort.cells.iter().enumerate().map(format_row).join(""));
        let files = [cohort.to_file(&columns), File::new("metadata.csv", text.into_bytes())];
        let report = run_link(&format!("{}&lambda=1e-3", build_cell_link(&columns)), &files).unwrap();
        assert_eq!(get_sample_column(&report).as_deref(), is_replicate.then_some(name), "{name}");
    }
}

#[test]
fn technical_replicates_and_clusters_are_only_suggested() {
    let cohort = shuffle_cells(Cohort::new(8, 4, false, 2.0, 1));
    let dose: LabelColumn = ("dose_group", KIND_COLUMN.1);
    let genotype: LabelColumn = ("genotype", |cell| ["wild", "mutant"][cell.donor / 2 % 2].into());
    let designs: [[LabelColumn; 3]; 4] = [
        [CELL_TYPE, ARM_COLUMN, ("well", Cell::format_donor)],
        [CELL_TYPE, ARM_COLUMN, ("technical_replicate", Cell::format_donor)],
        [genotype, ARM_COLUMN, ("partition", |cell| format!("k{}", cell.get_partition()))],
        [dose, ARM_COLUMN, ("class", |cell| cell.get_partition().to_string())],
    ];
    for columns in designs {
        let (report, name) = (cohort.run_analysis(&columns, "lambda=1e-3&shuffles=19&splits=2"), columns[2].0);
        assert_eq!(get_sample_column(&report), None, "{name}");
        assert!(!is_significant(&report, "arm"), "{name}");
        assert!(has_note(&report, &format!("set sample={name}.")), "{name}");
    }
    let report = cohort.run_analysis(&[CELL_TYPE, ARM_COLUMN, ("batch", Cell::format_donor)], "lambda=1e-3");
    assert_eq!(get_sample_column(&report).as_deref(), Some("batch"));
}

#[test]
fn integer_donor_identifiers_are_binned_only_for_engine_1() {
    let cohort = Cohort::new(64, 3, false, 0.0, 1);
    let columns: [LabelColumn; 3] = [CELL_TYPE, ARM_COLUMN, ("donor", |cell| cell.donor.to_string())];
    for (settings, sample_count) in [("", 32), ("sample=donor", 32), ("sample=donor&engine=1", 5)] {
        let report = cohort.run_analysis(&columns, &format!("lambda=1e-3&{settings}"));
        let expected_phrase = format!(" {sample_count} pseudobulk samples per condition");
        assert!(get_string(&report, "/methods").contains(&expected_phrase), "{settings}");
        let resolved_report = run_link(get_string(&report, "/link"), &[cohort.to_file(&columns)]).unwrap();
        assert_eq!(get_field(&resolved_report, "/dpca"), get_field(&report, "/dpca"), "{settings}");
    }
    // 64 integers that are crossed with the conditions may be a count of each cell.
    let crossed_column: LabelColumn = ("length", |cell| (cell.donor / 2 * 2 + cell.index).to_string());
    let report = cohort.run_analysis(&[CELL_TYPE, ARM_COLUMN, crossed_column], "lambda=1e-3");
    assert_eq!(get_sample_column(&report), None);
}

/// A permutation within the 4 litters would allow only 8 distinct assignments.
#[test]
fn matched_donors_are_permuted_freely() {
    let report = Cohort::new(8, 2, false, 0.0, 1)
        .run_analysis(&[CELL_TYPE, ARM_COLUMN, DONOR_COLUMN, LITTER_COLUMN], TEST_SETTINGS);
    assert_eq!(get_string(&report, "/dpca/replicates"), "donor");
    assert_eq!(get_number(&report, "/dpca/permutations/arm"), 34.0);
}

#[test]
fn empty_sample_setting_and_engine_1_link_keep_single_cells() {
    let cohort = Cohort::new(8, 3, false, 0.0, 1);
    let expected = get_field(&cohort.run_analysis(&[KIND_COLUMN, ARM_COLUMN], "lambda=1e-3"), "/dpca").clone();
    for settings in ["lambda=1e-3&sample=", "lambda=1e-3&engine=1"] {
        assert_eq!(get_field(&cohort.run_analysis(&NEUTRAL_COLUMNS, settings), "/dpca"), &expected, "{settings}");
    }
    let mut link = Link::parse("method=dpca&sample=");
    link.edit_setting("components", &["4".into()]);
    assert_eq!(link.get("sample"), Some(""));
}

#[test]
fn paired_effect_reaches_minimum_p_value_with_donor_or_sample_column() {
    for (donor_count, expected_p_value) in [(6, 1.0 / 32.0), (7, 1.0 / 64.0), (8, 1.0 / 101.0)] {
        for sample_setting in ["", "sample=library"] {
            let report = Cohort::new(donor_count, 2, true, 0.6, 1).run_analysis(
                &[CELL_TYPE, ARM_COLUMN, ORIGIN_COLUMN, LIBRARY_COLUMN],
                &format!("{TEST_SETTINGS}&{sample_setting}"),
            );
            assert_eq!(get_string(&report, "/dpca/replicates"), "origin");
            for group in ["cell_type", "arm"] {
                assert_close(
                    group,
                    &get_numbers(&report, &format!("/dpca/p_value/{group}")),
                    &[expected_p_value],
                    1e-9,
                );
            }
        }
    }
}

#[test]
fn design_with_few_permutations_reports_minimum_p_value() {
    for (donor_count, is_paired, assignment_count) in [(4, false, 3), (6, false, 10), (5, true, 16)] {
        let report = Cohort::new(donor_count, 4, is_paired, 5.0, 1).run_analysis(&NEUTRAL_COLUMNS, TEST_SETTINGS);
        let min_p_value = 1.0 / f64::from(assignment_count);
        assert_eq!(get_number(&report, "/dpca/min_p_value/arm"), min_p_value);
        assert_close("p", &get_numbers(&report, "/dpca/p_value/arm"), &[min_p_value], 1e-9);
        assert_eq!(["kind", "arm", "kind:arm"].map(|group| is_significant(&report, group)), [true, false, false]);
        assert!(has_note(&report, &format!("only {assignment_count} distinct assignments of arm")));
    }
}

#[test]
fn without_replicates_only_cell_annotation_is_tested() {
    let create_cohort = || Cohort::new(6, 3, true, 2.0, 1);
    let cell_cycle: LabelColumn = ("phase", |cell| ["G1", "S", "G2M"][cell.cell_type].into());
    for (cohort, columns, is_type_tested) in [
        (shuffle_cells(create_cohort()), [CELL_TYPE, ARM_COLUMN], true),
        // The cell types alternate within the concatenated conditions.
        (create_cohort(), [KIND_COLUMN, ARM_COLUMN], true),
        // Nothing distinguishes these two factors from two treatments.
        (shuffle_cells(create_cohort()), [KIND_COLUMN, ARM_COLUMN], false),
        (shuffle_cells(create_cohort()), [("phase", KIND_COLUMN.1), ARM_COLUMN], false),
        (shuffle_cells(create_cohort()), [cell_cycle, ARM_COLUMN], true),
    ] {
        let (report, type_name) = (cohort.run_analysis(&columns, TEST_SETTINGS), columns[0].0);
        assert_eq!(is_significant(&report, type_name), is_type_tested);
        for group in ["arm", &format!("{type_name}:arm")] {
            assert!(get_numbers(&report, &format!("/dpca/p_value/{group}")).iter().all(|&p_value| p_value == 1.0));
            assert!(get_string(&report, &format!("/dpca/untestable/{group}")).contains("has no replicates"));
        }
    }
}

/// Most permutations of these donors leave a combination without cells. None may be replaced by the true labels.
#[test]
fn rare_cell_types_do_not_reduce_permutation_test_power() {
    let mut cohort = Cohort::new(12, 4, false, 2.0, 1);
    cohort.cells.retain(|cell| cell.cell_type == 0 || cell.donor / 2 == cell.cell_type);
    let report = cohort.run_analysis(&NEUTRAL_COLUMNS, &format!("{TEST_SETTINGS}&sample=origin&min-level-trials=0"));
    assert_eq!(get_number(&report, "/dpca/permutations/arm"), 100.0);
    assert!(is_significant(&report, "arm"));
}

#[test]
fn partly_paired_design_is_tested() {
    let mut cohort = Cohort::new(12, 3, true, 1.5, 1);
    cohort.cells.retain(|cell| cell.donor < 2 || cell.condition == cell.donor % 2);
    assert!(is_significant(&cohort.run_analysis(&NEUTRAL_COLUMNS, TEST_SETTINGS), "arm"));
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn kang_allows_claims_about_cell_type_only() {
    for (file_name, expected_column) in [("kang", None), ("kang-small", Some("sample"))] {
        let file = open_file(get_data_path(&format!("data/cells/{file_name}.h5ad")));
        let report = run_link("method=dpca&lambda=1e-4&shuffles=19&splits=3", &[file]).unwrap();
        assert_eq!(get_sample_column(&report).as_deref(), expected_column);
        assert_eq!(
            ["cell_type", "condition"].map(|group| is_significant(&report, group)),
            [true, false],
            "{file_name}"
        );
    }
}
