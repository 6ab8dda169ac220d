//! Each sheet of a workbook is read as a table.

use itertools::Itertools;
use proptest::{collection::vec, prelude::*};
use unbraid_formats::File;

use crate::{container_writers::*, corruption::create_config, fixtures::*, helpers::*};

fn write_sheet(content: &str) -> [File; 1] {
    [write_workbook("book.xlsx", &[(r#"name="Data""#, content)])]
}

fn convert_sheet(content: &str) -> String {
    unpack_texts(&write_sheet(content)).into_iter().exactly_one().unwrap().1
}

#[test]
fn sheets_are_a_matrix_and_its_labels() {
    let labels = (0..12).rev().map(|cell| format!("cell{cell},{}\n", make_cell_types()[cell])).join("");
    let [label_sheet, count_sheet] =
        [format!("cell,cell_type\n{labels}"), format_csv(&make_counts())].map(|table| convert_csv_to_sheet(&table));
    let sheets = [
        (r#"name="Cell types""#, label_sheet.as_str()),
        (r#"name="Empty""#, "<sheetData/>"),
        (r#"name="Old" state="hidden""#, &count_sheet),
        (r#"name="UMIs""#, &count_sheet),
    ];
    let files = [write_workbook("book.xlsm", &sheets)];
    let names = unpack_texts(&files).into_iter().map(|(name, _)| name).collect_vec();
    assert_eq!(names, ["book.xlsm/Cell types.tsv", "book.xlsm/UMIs.tsv"]);
    assert_labeled_counts(&read_files("", &files));
    assert_labeled_counts(&read_files("", &[write_archive("supplement.zip", &files)]));
}

#[test]
fn cells_keep_their_values() {
    for (cell, expected_field) in [
        ("<c><v>1.2345678901234567E-3</v></c>", "0.0012345678901234567"),
        (r#"<c s="2"><v>0.256</v></c>"#, "0.256"),
        (r#"<c t="s"><v>0</v></c>"#, "shared"),
        (r#"<c t="inlineStr"><is><t>1.10</t></is></c>"#, "1.10"),
        (r#"<c t="str"><f>A2</f><v>007</v></c>"#, "007"),
        ("<c><f>1+2</f><v>3</v></c>", "3"),
        (r#"<c t="b"><v>1</v></c>"#, "TRUE"),
        (r#"<c t="e"><f>1/0</f><v>#DIV/0!</v></c>"#, "NA"),
        (r#"<c s="1"><v>45352</v></c>"#, "2024-03-01"),
        (r#"<c s="1"><v>45352.75</v></c>"#, "2024-03-01T18:00:00"),
        (r#"<c s="3"><v>1.5</v></c>"#, "36:00:00"),
    ] {
        assert_eq!(convert_sheet(&format!("<sheetData><row>{cell}</row></sheetData>")), format!("{expected_field}\n"));
    }
}

#[test]
fn empty_rows_and_columns_take_no_space() {
    let rows = r#"<row><c r="C5"><v>1</v></c></row><row><c r="XFD1048576"><v>2</v></c></row>"#;
    assert_eq!(
        convert_sheet(&format!(r#"<dimension ref="A1:XFD1048576"/><sheetData>{rows}</sheetData>"#)),
        "1\t\n\t2\n"
    );
}

#[test]
fn merged_label_applies_to_its_range_unless_it_is_a_title() {
    let cells = convert_csv_to_sheet("Title,,\ngroup,dose,\nctrl,1,2\n,3,4\n,5,6\n");
    let ranges = ["A1:C1", "B2:C2", "A3:A4"].map(|range| format!(r#"<mergeCell ref="{range}"/>"#)).concat();
    let table = convert_sheet(&format!("{cells}<mergeCells>{ranges}</mergeCells>"));
    assert_eq!(table, "Title\t\t\ngroup\tdose\tdose\nctrl\t1\t2\nctrl\t3\t4\n\t5\t6\n");
}

#[test]
fn unreadable_workbook_is_rejected_with_its_cause() {
    for (rows, expected_text) in [
        ("<row><c/><c><f>1+2</f><v/></c></row>", "row 1, column 2 of the sheet \"Data\" has no stored result"),
        (r#"<row><c r="B1"><v>1</v></c><c r="A1"><v>1</v></c></row>"#, "out of order"),
        ("", "\"book.xlsx\": The workbook has no visible sheet with values"),
    ] {
        assert_error_contains(
            try_read_files("", &write_sheet(&format!("<sheetData>{rows}</sheetData>"))),
            expected_text,
        );
    }
    for name in ["encrypted.xlsx", "old.xls"] {
        let file = File::new(name, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0".to_vec());
        assert_error_contains(try_read_files("", &[file]), "Save it as .xlsx, without a password");
    }
}

#[test]
fn table_past_the_limit_is_rejected_before_it_is_written() {
    let [first_row, other_rows] =
        [("<c><v>1</v></c>", 16_384), ("<row><c><v>1</v></c></row>", 250_000)].map(|(xml, count)| xml.repeat(count));
    let files = write_sheet(&format!("<sheetData><row>{first_row}</row>{other_rows}</sheetData>"));
    assert_error_contains(try_read_files("", &files), "Bytes after decompression");
}

proptest! {
    #![proptest_config(create_config(64))]

    #[test]
    fn sheets_round_trip(
        rows in vec(vec(prop_oneof!["[xβ][x\t\n\",; ]{0,4}", (-1e9..1e9_f64).prop_map(|x| x.to_string())], 3), 1..6),
    ) {
        let table = convert_sheet(&format_sheet(rows.iter().map(|row| row.iter().map(String::as_str))));
        let reader = csv::ReaderBuilder::new().delimiter(b'\t').has_headers(false).from_reader(table.as_bytes());
        let actual_rows = reader.into_records().map(|row| row.unwrap().iter().map(String::from).collect_vec());
        prop_assert_eq!(actual_rows.collect_vec(), rows);
    }
}
