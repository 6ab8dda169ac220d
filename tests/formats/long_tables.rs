//! Tables with one value per row.

use itertools::{Itertools, iproduct};

use crate::{fixtures::*, helpers::*};

const HEADER: &str = "trial,stimulus,time,neuron,value";

/// `get_trial_number` receives the indices of the neuron, the stimulus and the repeat.
fn format_long_table(header: &str, get_trial_number: fn(usize, usize, usize) -> usize) -> String {
    let format_line = |(stimulus, repeat_index, neuron, bin): (usize, usize, usize, usize)| {
        let trial_number = get_trial_number(neuron, stimulus, repeat_index);
        let rate = compute_rate(neuron, stimulus, bin, repeat_index)?;
        Some(format!("{trial_number},{},{},n{neuron},{rate}\n", STIMULUS_LEVELS[stimulus], 50 * bin))
    };
    format!("{header}\n{}", iproduct!(0..3, 0..2, 0..4, (0..5).rev()).filter_map(format_line).collect::<String>())
}

/// The trial numbers restart for each stimulus.
fn format_default_table(header: &str) -> String {
    format_long_table(header, |_, _, repeat_index| repeat_index)
}

#[test]
fn trial_numbers_can_be_per_condition_global_or_per_neuron() {
    for table in [
        format_default_table(HEADER),
        format_long_table(HEADER, |_, stimulus, repeat_index| 2 * stimulus + repeat_index),
        format_long_table(HEADER, |neuron, stimulus, repeat_index| 100 * neuron + 2 * stimulus + repeat_index),
    ] {
        let dataset = try_read_csv(&table).unwrap();
        assert_rates(&dataset, STIMULUS_LEVELS);
        assert_eq!(dataset.default_factor_names, ["stimulus"]);
        assert_eq!(dataset.recording.unwrap().bin_times, [0.0, 50.0, 100.0, 150.0, 200.0]);
    }
}

#[test]
fn reader_accepts_column_name_aliases() {
    for header in ["Trial ID,stimulus,time (ms),Unit,rate_hz", "trial_index,stimulus,t,cell,dF/F"] {
        assert_rates(&try_read_csv(&format_default_table(header)).unwrap(), STIMULUS_LEVELS);
    }
}

#[test]
fn reader_requires_value_column() {
    let table = format_default_table("trial,stimulus,time,neuron,y");
    assert_rates(&try_read_csv(&table).unwrap(), STIMULUS_LEVELS);
    assert_error_contains(
        try_read_files("layout=long&role.y=ignored", &[make_text_file("table.csv", &table)]),
        "a column named \"value\"",
    );
}

#[test]
fn neuron_attribute_is_not_a_factor() {
    let table = format_default_table(HEADER);
    let areas = table.lines().skip(1).map(|line| if line.contains("n0") { "V1" } else { "PFC" });
    let dataset = try_read_csv(&append_column(&table, "area", areas)).unwrap();
    assert_rates(&dataset, STIMULUS_LEVELS);
    assert_note_contains(&dataset.notes, "area (the same in all of a neuron's trials)");
}

#[test]
fn continuous_column_is_ignored_when_matching_separate_recordings() {
    let format_line =
        |(neuron, trial): (u32, u32)| format!("{neuron},{trial},{},0.{neuron}{trial}7,{trial}\n", trial % 2);
    let body: String = iproduct!(0..3, 0..8).map(format_line).collect();
    let dataset = try_read_csv(&format!("neuron,trial,side,rt,count\n{body}")).unwrap();
    assert_eq!(dataset.matrix.row_count(), 8);
    assert_eq!(dataset.default_factor_names, ["side"]);
    assert_note_contains(&dataset.notes, "rt (not shared");
}

#[test]
fn reader_rejects_duplicate_rows_and_omitted_zeros() {
    let table = format_default_table(HEADER);
    assert_error_contains(try_read_csv(&format!("{table}0,low,0,n0,5\n")), "Row 116 of the data repeats");
    let nonzero_table = table.lines().filter(|line| !line.ends_with(",0")).join("\n");
    assert_error_contains(try_read_csv(&nonzero_table), "Add the rows with a count of 0");
}

#[test]
fn gene_and_cell_columns_yield_count_matrix() {
    let format_line = |((cell, gene), count): ((usize, usize), &f32)| {
        format!("gene{gene}\tcell{cell}\t{count}\t{}\tchr{gene}\n", make_cell_types()[cell])
    };
    let body: String = make_counts().indexed_iter().map(format_line).collect();
    let dataset = try_read_csv(&format!("gene\tcell\tcount\tcell_type\tchromosome\n{body}")).unwrap();
    assert_labeled_counts(&dataset);
    assert_note_contains(&dataset.notes, "chromosome (varying within a cell)");
}

#[test]
fn zero_trials_are_padding_only_if_their_numbers_are_last() {
    for (zero_trials, expected_row_count) in [(6..10, 16), (0..4, 20)] {
        let format_line = |(stimulus, trial, neuron): (usize, usize, usize)| {
            let value = if stimulus == 1 && zero_trials.contains(&trial) { 0 } else { 1 + neuron + trial };
            format!("{trial},s{stimulus},n{neuron},{value}\n")
        };
        // The descending order distinguishes the last trials from the last records.
        let body: String = iproduct!(0..2, (0..10).rev(), 0..12).map(format_line).collect();
        let dataset = try_read_csv(&format!("trial,stimulus,neuron,value\n{body}")).unwrap();
        assert_eq!(dataset.matrix.row_count(), expected_row_count);
    }
}
