//! Each common variant of a matrix table yields the canonical table's dataset, or an error that names the cause.

use itertools::Itertools;
use ndarray::{Axis, array};
use unbraid_formats::File;

use crate::{fixtures::*, helpers::*};

fn map_lines(table: &str, transform_line: impl Fn(&str) -> String) -> String {
    table.lines().map(transform_line).join("\n")
}

fn transpose_csv(table: &str) -> String {
    let rows = table.lines().map(|line| line.split(',').collect_vec()).collect_vec();
    (0..rows[0].len()).map(|column| rows.iter().map(|row| row[column]).join(",") + "\n").collect()
}

#[test]
fn formatting_variants_yield_same_dataset() {
    let table = format_labeled_csv(&make_counts());
    for table in [transpose_csv(&table), table] {
        let commas = ",".repeat(table.lines().next().unwrap().matches(',').count());
        let variants = [
            ("canonical", table.clone()),
            ("tabs", table.replace(',', "\t")),
            ("semicolons", table.replace(',', ";")),
            ("aligned", map_lines(&table, |line| line.split(',').map(|field| format!("{field:>10}")).join(""))),
            ("byte-order mark and CRLF", format!("\u{feff}{}", table.replace('\n', "\r\n"))),
            ("title", format!("Counts, batch 2\n\n{table}")),
            ("padded title", format!("Counts{commas}\n{commas}\n{table}")),
            ("comments", format!("# made on Monday\n{table}# the end\n")),
            ("header after a hash", format!("#id{table}")),
            ("blank rows", table.replace('\n', &format!("\n\n{commas}\n"))),
            ("extra spaces", table.replace(',', " , ")),
            ("trailing commas", table.replace('\n', ",\n")),
            ("quotes", map_lines(&table, |line| line.split(',').map(|field| format!("\"{field}\"")).join(","))),
            ("R's short header", table[1..].to_string()),
            ("R's short header, padded", table[1..].replacen('\n', ",\n", 1)),
        ];
        for (name, text) in variants {
            assert_labeled_counts(&read_files("", &[make_text_file(&format!("{name}.csv"), &text)]));
        }
    }
}

#[test]
fn reader_accepts_gzip_and_utf16_but_rejects_latin1() {
    let table = format_labeled_csv(&make_counts());
    assert_labeled_counts(&read_files("", &[gzip_file(&make_text_file("table.csv", &table))]));
    let marked_table = format!("\u{feff}{table}");
    assert_labeled_counts(&read_files("", &[make_text_file("table.csv", &marked_table)]));
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf16_bytes = marked_table.encode_utf16().flat_map(to_bytes).collect_vec();
        assert_labeled_counts(&read_files("", &[File::new("table.txt", utf16_bytes)]));
    }
    let latin1_file = File::new("table.csv", b",a,b\nna\xefve,1,2\n".to_vec());
    assert_error_contains(try_read_files("", &[latin1_file]), "CSV UTF-8");
}

#[test]
fn row_names_can_be_in_unnamed_last_column() {
    let table = map_lines(&format_csv(&make_counts()), |line| {
        let (name, values) = line.split_once(',').unwrap();
        format!("{values},{name}")
    });
    assert_counts(&try_read_csv(&table).unwrap());
}

#[test]
fn reader_accepts_decimal_commas() {
    let values = make_counts() / 4.0;
    let table = format_csv(&values).replace(',', ";").replace('.', ",");
    assert_eq!(to_dense(&try_read_csv(&table).unwrap().matrix), values);
}

#[test]
fn reader_rejects_ambiguous_separators() {
    assert_error_contains(try_read_csv(";a;b\nx;1,234;2\ny;3;4\n"), "\"1,234\" is ambiguous");
    assert_error_contains(try_read_csv(";a;b\nx;1.234;2\ny;3;4\n"), "\"1.234\" is ambiguous");
}

#[test]
fn numeric_first_row_is_data() {
    let dataset = try_read_csv("1,5,\n4,2,3\n2,2,8\n").unwrap();
    let values = to_dense(&dataset.matrix).mapv(|value| if value.is_nan() { -1.0 } else { value });
    assert_eq!(values, array![[1.0, 5.0, -1.0], [4.0, 2.0, 3.0], [2.0, 2.0, 8.0]]);
    assert_note_contains(&dataset.notes, "no header");
    assert_note_contains(&dataset.notes, "1 missing value");
}

#[test]
fn numeric_first_row_with_index_name_is_header() {
    let dataset = try_read_csv("gene,507,12,88\nActb,1,2,3\nCd4,4,5,6\n").unwrap();
    assert_eq!(dataset.compute_value_sum(), 21.0);
    assert_eq!(dataset.row_names, ["507", "12", "88"]);
}

#[test]
fn name_column_takes_precedence_over_row_numbers() {
    let prepend_row_number = |(row, line)| if row == 0 { format!(",name{line}\n") } else { format!("{row},{line}\n") };
    let table: String = format_labeled_csv(&make_counts()).lines().enumerate().map(prepend_row_number).collect();
    let dataset = try_read_csv(&table).unwrap();
    assert_labeled_counts(&dataset);
    assert_eq!(dataset.columns.len(), 1);
}

#[test]
fn totals_and_numeric_labels_are_excluded_from_matrix() {
    let table = append_column(&format_labeled_csv(&make_counts()), "dose", [0.5, 2.0].repeat(6));
    let table = append_column(&table, "Total", make_counts().sum_axis(Axis(1)));
    for table in [transpose_csv(&table), table] {
        let dataset = try_read_csv(&table).unwrap();
        assert_labeled_counts(&dataset);
        assert_eq!(get_labels(&dataset, "dose"), ["0.5", "2"].repeat(6));
        assert_note_contains(&dataset.notes, "Total");
    }
}

#[test]
fn gene_annotations_and_numeric_identifiers_are_not_cells() {
    let table = transpose_csv(&format_csv(&make_counts()));
    assert_counts(&try_read_csv(&format!("Geneid{}", append_column(&table, "Length", 900..907))).unwrap());
    let dataset = try_read_csv(&format!("EntrezID{}", table.replace("gene", "70"))).unwrap();
    assert_eq!((to_dense(&dataset.matrix), dataset.feature_names), (make_counts(), make_names("70", 7)));
}

#[test]
fn link_selects_orientation() {
    let files = [make_text_file("table.csv", ",a,b\nx,1,2\ny,3,4\nz,5,6\n")];
    assert_note_contains(&read_files("", &files).notes, "check it");
    assert_eq!(read_files("cells=rows", &files).row_names, ["x", "y", "z"]);
    assert_eq!(to_dense(&read_files("cells=columns", &files).matrix), array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]);
}

#[test]
fn malformed_tables_report_cause_and_line() {
    let table = format_csv(&make_counts());
    for (text, expected_text) in [
        (&table[..table.len() - 5], "Line 13 has 6 fields"),
        (&table.replace("cell3,", "cell3,7,"), "Line 5 has 9 fields"),
        (&table.replace("cell0,0", "cell0,#DIV/0!"), "Line 2 has \"#DIV/0!\" in the column \"gene0\""),
        (&table.replace("cell0,0", "cell0,inf"), "1 infinite value"),
        (table.lines().next().unwrap(), "a header but no rows"),
        ("", "not a table"),
    ] {
        assert_error_contains(try_read_csv(text), expected_text);
    }
}
