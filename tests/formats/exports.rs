//! Exported tables, and the names of downloaded files.

use itertools::Itertools;
use unbraid_api::{
    csv::write_csv,
    file_name::{format_download_prefix, format_file_name},
    protocol::ExportKind,
};

use crate::{fixtures::*, helpers::*, support::run_engine};

fn parse_csv(bytes: &[u8]) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(bytes);
    reader.into_records().map(|record| record.unwrap().iter().map(String::from).collect()).collect()
}

#[test]
fn csv_writer_escapes_formulas_but_not_numbers() {
    let formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "-inf"];
    let literals = ["-1.5e-3", "a,\"b\"\nc", "IFN-γ"];
    let records = parse_csv(&write_csv([formulas.iter().chain(&literals).map(|field| field.to_string())]));
    assert_eq!(records[0][..7], formulas.map(|formula| format!("'{formula}")));
    assert_eq!(records[0][7..], literals);
}

#[test]
fn latent_export_escapes_formulas_in_names() {
    let table = append_column(&format_csv(&make_counts()).replace("cell", "=cell"), "@kind", ["+a", "-b"].repeat(6));
    let result = run_engine("method=pca&latents=2", &[make_text_file("table.csv", &table)]).unwrap();
    let records = parse_csv(&result.export_file(ExportKind::Latents(0)).unwrap());
    let text_fields = records[..3].iter().map(|record| [record[0].as_str(), &record[2]]).collect_vec();
    assert_eq!(text_fields, [["cell", "'@kind"], ["'=cell0", "'+a"], ["'=cell1", "'-b"]]);
}

#[test]
fn file_names_identify_the_data_and_the_run() {
    for (title, expected_name) in [
        ("Lib1-1_E4.5.csv.gz", "lib1-1-e4-5"),
        ("run 2/matrix.mtx", "run-2-matrix"),
        ("Kang et al. 2018", "kang-et-al-2018"),
        (&"细胞".repeat(100), &"细胞".repeat(20)),
    ] {
        let file_name =
            format_file_name(&format_download_prefix(title, "beta-vae", "0123456789abcdef"), "KL per latent", "svg");
        assert_eq!(file_name, format!("{expected_name}-beta-vae-01234567-kl-per-latent.svg"));
    }
}
