//! Writes zip files, tar files and workbooks.

use std::io::{Cursor, Write};

use flate2::{Compression, write::GzEncoder};
use itertools::Itertools;
use unbraid_core::{Result, code_splitting::run_synchronously};
use unbraid_formats::{File, unpack_files};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    file_sets::read_raw_bytes,
    fixtures::{format_csv, make_counts},
    helpers::make_text_file,
};

pub fn try_unpack_files(files: &[File]) -> Result<Vec<File>> {
    run_synchronously(unpack_files(files))
}

/// Returns the name and the text of each file that `files` unpack to, sorted by name.
pub fn unpack_texts(files: &[File]) -> Vec<(String, String)> {
    let files = try_unpack_files(files).unwrap();
    files.iter().map(|file| (file.name.clone(), file.read_text().unwrap())).sorted().collect()
}

pub fn rename_file(file: &File, name: &str) -> File {
    File::new(name, read_raw_bytes(file))
}

pub fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn write_zip(name: &str, method: CompressionMethod, entries: &[File]) -> File {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for entry in entries {
        writer.start_file(&entry.name, SimpleFileOptions::DEFAULT.compression_method(method)).unwrap();
        writer.write_all(&read_raw_bytes(entry)).unwrap();
    }
    File::new(name, writer.finish().unwrap().into_inner())
}

/// Writes a deflated zip file, a tar file or a gzipped tar file, according to the extension of `name`.
pub fn write_archive(name: &str, entries: &[File]) -> File {
    if name.ends_with(".zip") {
        return write_zip(name, CompressionMethod::Deflated, entries);
    }
    let mut builder = tar::Builder::new(Vec::new());
    for entry in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(entry.byte_count());
        builder.append_data(&mut header, &entry.name, entry.open_reader()).unwrap();
    }
    let bytes = builder.into_inner().unwrap();
    File::new(name, if name.ends_with("gz") { compress_gzip(&bytes) } else { bytes })
}

/// Each of `sheets` is the attributes of its `sheet` element and the content of its `worksheet` element.
///
/// The shared string 0 is `shared`. The styles 1, 2 and 3 are a date, a percentage and a duration.
pub fn write_workbook(name: &str, sheets: &[(&str, &str)]) -> File {
    let format_relationship = |id: &str, kind: &str, target: &str| {
        format!(r#"<Relationship Id="{id}" Type="x/relationships/{kind}" Target="{target}"/>"#)
    };
    let (mut sheet_list, mut relationships, mut parts) = (String::new(), String::new(), Vec::new());
    for (index, (attributes, content)) in sheets.iter().enumerate() {
        sheet_list += &format!(r#"<sheet {attributes} r:id="id{index}"/>"#);
        relationships += &format_relationship(&format!("id{index}"), "worksheet", &format!("sheet{index}.xml"));
        parts.push(make_text_file(&format!("xl/sheet{index}.xml"), &format!("<worksheet>{content}</worksheet>")));
    }
    let root_relationship = format_relationship("root", "officeDocument", "xl/workbook.xml");
    let styles = [0, 14, 9, 46].map(|format_id| format!(r#"<xf numFmtId="{format_id}"/>"#)).concat();
    parts.extend([
        make_text_file("_rels/.rels", &format!("<Relationships>{root_relationship}</Relationships>")),
        make_text_file("xl/_rels/workbook.xml.rels", &format!("<Relationships>{relationships}</Relationships>")),
        make_text_file("xl/workbook.xml", &format!("<workbook><sheets>{sheet_list}</sheets></workbook>")),
        make_text_file("xl/sharedStrings.xml", "<sst><si><t>shared</t></si></sst>"),
        make_text_file("xl/styles.xml", &format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")),
    ]);
    write_zip(name, CompressionMethod::Deflated, &parts)
}

/// Returns the `sheetData` element of `rows`. A field is a number if it parses as one, and text otherwise.
pub fn format_sheet<'a>(rows: impl IntoIterator<Item = impl IntoIterator<Item = &'a str>>) -> String {
    let format_cell = |field: &str| match field {
        "" => "<c/>".into(),
        _ if field.parse::<f64>().is_ok_and(f64::is_finite) => format!("<c><v>{field}</v></c>"),
        _ => format!(r#"<c t="inlineStr"><is><t xml:space="preserve">{field}</t></is></c>"#),
    };
    let mut rows = rows.into_iter().map(|row| format!("<row>{}</row>", row.into_iter().map(format_cell).join("")));
    format!("<sheetData>{}</sheetData>", rows.join(""))
}

pub fn convert_csv_to_sheet(table: &str) -> String {
    format_sheet(table.lines().map(|line| line.split(',')))
}

/// Returns a workbook of [`make_counts`], and of labels with a shared string, a date, a formula and a merged range.
pub fn write_count_workbook(name: &str) -> File {
    let rows = r#"<row r="2"><c r="A2" t="str"><f>A1</f><v>cell0</v></c><c t="s"><v>0</v></c><c s="1"><v>45352</v></c>
        </row></sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>"#;
    let labels = convert_csv_to_sheet("cell,kind,day").replace("</sheetData>", rows);
    let counts = convert_csv_to_sheet(&format_csv(&make_counts()));
    write_workbook(name, &[(r#"name="Counts""#, &counts), (r#"name="Labels""#, &labels)])
}
