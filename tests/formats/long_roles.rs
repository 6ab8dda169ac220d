//! The roles of a long table's columns follow from its values, whatever their names and order.

use itertools::{Itertools, iproduct};
use ndarray::Array2;
use proptest::{prelude::*, test_runner::RngSeed};
use unbraid_api::{
    config::RunConfig,
    import::{Role, TablePreview},
    link::Link,
};
use unbraid_core::{Error, code_splitting::run_synchronously};
use unbraid_data::Dataset;
use unbraid_formats::{DatasetReader, File};

use crate::{helpers::*, writers::*};

const TRIAL_COUNT: usize = 12;
const NEURON_COUNT: usize = 6;
const BIN_COUNT: usize = 5;
const ODORS: [&str; 3] = ["mint", "rose", "pine"];
const NEURON_IDS: [usize; NEURON_COUNT] = [4, 9, 17, 18, 40, 77];

struct Record {
    trial: usize,
    neuron: usize,
    bin: usize,
    count: f32,
}

/// Returns counts of shape [trial, neuron × bin], whose mean differs between the neurons.
fn simulate_activity(seed: u32, bin_count: usize) -> Array2<f32> {
    let rng = &mut create_rng(seed);
    let sample_count = |(_, column): (usize, usize)| sample_poisson(rng, 1.0 + 2.0 * (column / bin_count) as f32);
    Array2::from_shape_fn([TRIAL_COUNT, NEURON_COUNT * bin_count], sample_count)
}

fn format_table(header: &str, activity: &Array2<f32>, format_record: impl Fn(&Record) -> String) -> String {
    let bin_count = activity.ncols() / NEURON_COUNT;
    let lines = iproduct!(0..NEURON_COUNT, 0..TRIAL_COUNT, 0..bin_count).map(|(neuron, trial, bin)| {
        format_record(&Record { trial, neuron, bin, count: activity[[trial, neuron * bin_count + bin]] })
    });
    format!("{header}\n{}\n", lines.format("\n"))
}

fn format_fields(&Record { trial, neuron, bin, count }: &Record) -> String {
    format!("{},{},{},{},{count}", NEURON_IDS[neuron], trial + 1, ODORS[trial % 3], bin as f64 / 4.0 - 0.5)
}

/// Returns a long table whose names give no hint, for the tests of corruption.
pub fn format_unnamed_recording() -> String {
    format_table("a,b,c,d,e", &simulate_activity(1, BIN_COUNT), format_fields)
}

fn try_read_table(link: &str, table: &str) -> unbraid_core::Result<Dataset> {
    try_read_files(link, &[make_text_file("table.csv", table)])
}

#[track_caller]
fn assert_activity(link: &str, table: &str, activity: &Array2<f32>) -> Dataset {
    let header = table.lines().next().unwrap();
    let dataset = try_read_table(link, table).unwrap_or_else(|error| panic!("{header}: {error}"));
    assert_eq!(to_dense(&dataset.matrix), activity, "{header}");
    assert_eq!(dataset.feature_names.len(), NEURON_COUNT, "{header}");
    assert!(dataset.recording.is_some(), "{header}");
    dataset
}

/// Returns the link of each answer to the question that reading `files` raises.
#[track_caller]
pub fn list_answers(link: &str, files: &[File], expected_text: &str) -> Vec<String> {
    let result = try_read_files(link, files).map(|dataset| dataset.notes);
    let Err(Error::Fixable { message, fixes }) = result else { panic!("expected a question, but got {result:?}") };
    assert!(message.contains(expected_text), "\"{message}\" does not contain \"{expected_text}\"");
    let format_edit = |(key, value): (String, Option<String>)| format!("{key}={}", value.unwrap());
    fixes.into_iter().map(|fix| fix.edits.into_iter().map(format_edit).join("&")).collect()
}

pub fn read_previews(link: &str, files: &[File]) -> Vec<TablePreview> {
    let reader = run_synchronously(DatasetReader::load(files)).unwrap();
    _ = reader.read_dataset(&RunConfig::from_link(&Link::parse(link)).unwrap().load, None);
    reader.take_previews()
}

#[test]
fn mistyped_field_does_not_change_the_role_of_its_column() {
    let activity = simulate_activity(1, BIN_COUNT);
    let table = format_table("cluster_id,trial,odor,time,fr", &activity, format_fields);
    assert_error_contains(try_read_table("", &table.replacen("-0.5", "#DIV/0!", 1)), "but contains \"#DIV/0!\"");
    let misspelled_table = table.replacen("mint", "Mint", 1);
    assert_error_contains(try_read_table("", &misspelled_table), "different ones within 1 trial");
    assert_activity("role.odor=ignored", &misspelled_table, &activity);
}

#[test]
fn recording_is_recognized_without_documented_names() {
    let activity = simulate_activity(1, BIN_COUNT);
    for header in [
        "clusterID,sweep,odor,t_rel,hz",
        "Zelle,Durchgang,Duft,Zeit,Wert",
        "roi,presentation,odor,seconds_from_onset,signal",
        "neuron,trial,odor,latency,y",
        "neuron,trial,odor,latency,rate",
    ] {
        let dataset = assert_activity("", &format_table(header, &activity, format_fields), &activity);
        let label_name = header.split(',').nth(2).unwrap();
        assert_eq!(dataset.columns.iter().map(|column| &column.name).collect_vec(), [label_name]);
        assert_eq!(get_labels(&dataset, label_name), ODORS.repeat(4));
        assert_eq!(dataset.feature_names, NEURON_IDS.map(|id| id.to_string()));
        assert_eq!(dataset.recording.unwrap().bin_times, [-0.5, -0.25, 0.0, 0.25, 0.5]);
    }
}

#[test]
fn row_numbers_and_attributes_of_neurons_and_bins_are_not_labels() {
    let activity = simulate_activity(2, BIN_COUNT);
    for header in ["X,cluster_id,trial,odor,time,fr,channel,bin", ",cluster_id,trial,odor,time,rate,channel,bin"] {
        let table = format_table(header, &activity, |record| {
            let row = (record.neuron * TRIAL_COUNT + record.trial) * BIN_COUNT + record.bin;
            format!("{row},{},{},{}", format_fields(record), record.neuron / 2, record.bin)
        });
        assert_eq!(assert_activity("", &table, &activity).columns.len(), 1);
    }
}

#[test]
fn time_may_be_text_or_count_from_the_start_of_the_session() {
    type FormatTime = fn(f64, f64) -> String;
    let activity = simulate_activity(14, BIN_COUNT);
    let cases: [(&str, FormatTime, f64); 8] = [
        ("time", |start, bin| format!("{}", start + bin / 10.0 - start), 0.1),
        ("time", |start, bin| format!("{}", start + bin / 10.0), 0.1),
        ("time,t_rel", |start, bin| format!("{},{}", start + bin / 10.0, bin * 100.0), 100.0),
        ("time_in_trial", |_, bin| format!("{}", bin / 10.0), 0.1),
        ("sample", |_, bin| format!("{bin}"), 1.0),
        ("variable", |_, bin| format!("bin_{}", 5.0 * bin), 5.0),
        ("variable", |_, bin| format!("t{bin}"), 1.0),
        ("bin", |_, bin| format!("\"({}, {}]\"", 50.0 * bin, 50.0 * bin + 50.0), 50.0),
    ];
    for (names, (time_names, format_time, step)) in iproduct!(["unit,trial,odor,rate", "cluster,sweep,odor,fr"], cases)
    {
        let header = format!("{names},{time_names}");
        let table = format_table(&header, &activity, |&Record { trial, neuron, bin, count }| {
            let time = format_time(3.7 + 2.37 * trial as f64, bin as f64);
            format!("{neuron},{trial},{},{count},{time}", ODORS[trial % 3])
        });
        let dataset = assert_activity("", &table, &activity);
        assert_eq!(get_labels(&dataset, "odor"), ODORS.repeat(4), "{header}");
        assert!((dataset.recording.unwrap().bin_times[4] - 4.0 * step).abs() < 1e-6, "{header}");
    }
}

#[test]
fn unit_numbers_may_restart_in_each_animal_or_probe() {
    let activity = simulate_activity(15, 1);
    for header in ["mouse,neuron,trial,odor,rate", "probe,cluster_id,trial,odor,fr"] {
        let table = format_table(header, &activity, |&Record { trial, neuron, count, .. }| {
            format!("{},{},{trial},{},{count}", neuron / 3, neuron % 3, ODORS[trial % 3])
        });
        assert_activity("", &table, &activity);
    }
    let table = format_table("neuron,trial,probe,rate", &activity, |&Record { trial, neuron, count, .. }| {
        format!("{neuron},{},{},{count}", trial / 3, ODORS[trial % 3])
    });
    assert_eq!(get_labels(&assert_activity("", &table, &activity), "probe"), ODORS.repeat(4));
}

#[test]
fn values_override_the_names_channel_and_value() {
    let activity = simulate_activity(16, BIN_COUNT);
    for (header, format_field) in [
        ("nid,trial,odor,time,fr,channel", (|record| format!("{}", record.neuron / 2)) as fn(&Record) -> String),
        ("unit,trial,odor,time,hz,value", |record| format!("{}", record.trial % 6)),
        ("cluster,trial,odor,time,count,rate", |record| format!("{}", 4.0 * record.count)),
    ] {
        let table =
            format_table(header, &activity, |record| format!("{},{}", format_fields(record), format_field(record)));
        assert_activity("", &table, &activity);
    }
}

#[test]
fn omitted_zeros_are_refused_without_time_bins() {
    let table =
        format_table("unit,trial,odor,count", &simulate_activity(17, 1), |&Record { trial, neuron, .. }| {
            format!("{neuron},{trial},{},{}", ODORS[trial % 3], (trial + neuron) % 5)
        });
    let nonzero_table = table.lines().filter(|line| !line.ends_with(",0")).join("\n");
    assert_error_contains(try_read_csv(&nonzero_table), "Add the rows with a count of 0");
}

#[test]
fn unit_numbers_may_restart_on_each_channel() {
    let activity = simulate_activity(3, 1);
    let table = format_table("channel,unit,trial,count", &activity, |record| {
        format!("{},{},{},{}", record.neuron / 2, record.neuron % 2, record.trial, record.count)
    });
    assert_eq!(assert_activity("", &table, &activity).feature_names[..3], ["0_0", "0_1", "1_0"]);
}

#[test]
fn numeric_condition_with_restarting_trials_is_not_time() {
    let activity = simulate_activity(4, 1);
    for header in ["neuron,trial,angle,rate", "cluster,trial,orientation,fr"] {
        let table = format_table(header, &activity, |record| {
            format!("{},{},{},{}", record.neuron, record.trial % 2, 30 * (record.trial / 2), record.count)
        });
        assert_eq!(assert_activity("", &table, &activity).columns[0].levels.len(), 6);
    }
}

#[test]
fn behavioral_response_is_a_label() {
    let activity = simulate_activity(5, BIN_COUNT);
    let dataset =
        assert_activity("", &format_table("unit,trial,response,time,fr", &activity, format_fields), &activity);
    assert_eq!(get_labels(&dataset, "response"), ODORS.repeat(4));
}

#[test]
fn second_measure_is_ignored_unless_selected() {
    for (bin_count, names) in iproduct!([BIN_COUNT, 1], ["rate,rate_z", "fr,centered", "a,b"]) {
        let activity = simulate_activity(6, bin_count);
        let table = format_table(&format!("unit,trial,odor,time,{names}"), &activity, |record| {
            format!("{},{}", format_fields(record), (record.count - 4.0) / 2.0)
        });
        let link = format!("role.{}=value", names.split_once(',').unwrap().1);
        assert_note_contains(&assert_activity("", &table, &activity).notes, &link);
        assert_activity(&link, &table, &activity.mapv(|count| (count - 4.0) / 2.0));
    }
}

#[test]
fn unrelated_measures_raise_a_question() {
    let [activity, other_activity] = [7, 8].map(|seed| simulate_activity(seed, BIN_COUNT));
    let table = format_table("unit,trial,odor,time,soma,neuropil", &activity, |record| {
        format!("{},{}", format_fields(record), other_activity[[record.trial, record.neuron * BIN_COUNT + record.bin]])
    });
    let answers = list_answers("", &[make_text_file("table.csv", &table)], "role.soma=value");
    assert_eq!(answers, ["role.soma=value", "role.neuropil=value", "layout=wide"]);
    assert_activity(&answers[0], &table, &activity);
}

#[test]
fn crossed_identifiers_without_evidence_raise_one_question() {
    let activity = simulate_activity(9, 1);
    let table =
        format_table("p,q,y", &activity, |record| format!("{},{},{}", record.neuron, record.trial, record.count));
    let files = [make_text_file("table.csv", &table)];
    let answers = list_answers("", &files, "role.p=feature");
    assert_eq!(answers.len(), 4);
    assert_activity(&answers[0], &table, &activity);
    let dataset = read_files("role.q=feature&features=genes", &files);
    assert_eq!(to_dense(&dataset.matrix), activity.t());
    assert!(dataset.recording.is_none());
    let previews = read_previews("", &files);
    assert_eq!(previews[0].columns.iter().map(|column| column.role).collect_vec(), [None, None, Some(Role::Value)]);
}

#[test]
fn link_overrides_documented_names() {
    let activity = simulate_activity(10, 1);
    let table = format_table("trial,neuron,batch,value", &activity, |record| {
        format!("{},{},b{},{}", record.neuron, record.trial, record.trial / 6, record.count)
    });
    assert!(assert_activity("role.trial=feature&role.batch=ignored", &table, &activity).columns.is_empty());
    assert_eq!(try_read_table("layout=wide", &table).unwrap().matrix.row_count(), TRIAL_COUNT * NEURON_COUNT);
    let previews = read_previews("role.trial=feature", &[make_text_file("table.csv", &table)]);
    let roles = previews[0].columns.iter().map(|column| column.role.unwrap()).collect_vec();
    assert_eq!(roles, [Role::Feature, Role::Identifier, Role::Label, Role::Value]);
}

/// Lists the non-zero `counts`, one cell after another.
fn format_cell_table(header: &str, counts: &Array2<f32>, format_cell: impl Fn(usize) -> String) -> String {
    const GENES: [&str; 6] = ["CD3E", "ACTB", "LYZ", "NKG7", "MS4A1", "PPBP"];
    let entries = counts.indexed_iter().filter(|&((cell, _), &count)| cell == 0 || count > 0.0);
    let lines = entries.map(|((cell, gene), count)| format!("{},{},{count}\n", format_cell(cell), GENES[gene]));
    format!("{header}\n{}", lines.collect::<String>())
}

#[test]
fn melted_count_matrix_is_recognized_by_its_values() {
    let counts = simulate_activity(11, 1);
    for header in ["Var1,Var2,Freq", ",variable,value", "obs,symbol,umis"] {
        let dataset = try_read_csv(&format_cell_table(header, &counts, |cell| format!("well {cell}"))).unwrap();
        assert_eq!(to_dense(&dataset.matrix), counts, "{header}");
        assert!(dataset.recording.is_none() && dataset.row_names[1] == "well 1", "{header}");
    }
    let table = format_cell_table("a,b,c", &counts, |cell| format!("w{cell}")).replace("ACTB", "IL7R");
    assert_eq!(to_dense(&try_read_csv(&table).unwrap().matrix), counts);
}

#[test]
fn barcode_in_two_samples_is_two_cells() {
    let counts = simulate_activity(12, 1);
    let table = format_cell_table("cell,donor,gene,count", &counts, |cell| format!("c{},d{}", cell % 6, cell / 6));
    let dataset = try_read_csv(&table).unwrap();
    assert_eq!(to_dense(&dataset.matrix), counts);
    assert_eq!((&*dataset.row_names[7], get_labels(&dataset, "donor")[7]), ("c1_d1", "d1"));
}

#[test]
fn repeated_rows_are_dropped_if_equal_and_refused_otherwise() {
    let (counts, activity) = (simulate_activity(13, 1), simulate_activity(13, BIN_COUNT));
    for (table, expected_values) in [
        (format_cell_table("cell,gene,count", &counts, |cell| format!("c{cell}")), &counts),
        (format_cell_table("a,b,c", &counts, |cell| format!("c{cell}")), &counts),
        (format_table("unit,trial,odor,time,rate", &activity, format_fields), &activity),
        (format_table("cluster,sweep,odor,lag,y", &activity, format_fields), &activity),
    ] {
        let repeated_lines = table.lines().skip(1).take(10).join("\n");
        let dataset = try_read_csv(&format!("{table}{repeated_lines}\n")).unwrap();
        assert_eq!(to_dense(&dataset.matrix), expected_values);
        assert_note_contains(&dataset.notes, "duplicates of earlier rows: 10 rows");
        assert_error_contains(try_read_csv(&format!("{table}{repeated_lines}1\n")), "of row 10, but");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn order_of_rows_and_columns_changes_no_value(
        seed: u32,
        columns in Just((0..5).collect_vec()).prop_shuffle(),
        rows in Just((1..=TRIAL_COUNT * NEURON_COUNT * BIN_COUNT).collect_vec()).prop_shuffle(),
    ) {
        let activity = simulate_activity(seed, BIN_COUNT);
        let table = format_table("a,b,c,d,e", &activity, format_fields);
        let lines = table.lines().map(|line| line.split(',').collect_vec()).collect_vec();
        let format_line = |&row: &usize| columns.iter().map(|&column| lines[row][column]).join(",");
        let dataset = try_read_csv(&[0].iter().chain(&rows).map(format_line).join("\n")).unwrap();
        let [neurons, trials] = [0, 1].map(|column| rows.iter().map(|&row| lines[row][column]).unique().collect_vec());
        let expected_values = Array2::from_shape_fn(activity.dim(), |(row, column)| {
            let neuron = NEURON_IDS.iter().position(|id| id.to_string() == neurons[column / BIN_COUNT]).unwrap();
            activity[[trials[row].parse::<usize>().unwrap() - 1, neuron * BIN_COUNT + column % BIN_COUNT]]
        });
        prop_assert_eq!(to_dense(&dataset.matrix), expected_values);
    }

    #[test]
    fn matrix_with_crossed_labels_is_not_long(seed: u32, gene_count in 3..8_usize, mean_count in 0.3..30_f32) {
        let counts = simulate_counts(seed, [60, gene_count], mean_count);
        let genes = ["Gad1", "Sst", "Vip", "Pvalb", "Npy", "Cck", "Reln"][..gene_count].join(",");
        for label_names in ["donor,tissue,diet", "trial,stimulus,time", "cluster,sample,condition"] {
            let lines = counts.outer_iter().enumerate().map(|(row, values)| {
                format!("d{},x{},y{},{}\n", row % 5, row / 5 % 4, row / 20, values.iter().join(","))
            });
            let table = format!("{label_names},{genes}\n{}", lines.collect::<String>());
            let previews = read_previews("", &[make_text_file("table.csv", &table)]);
            let is_long = previews[0].settings.iter().any(|(key, value)| key == "layout" && value != "wide");
            prop_assert!(!is_long, "{label_names}: {:?}", previews[0].columns);
        }
    }
}
