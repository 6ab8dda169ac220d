//! Tests of how `data`, `sha` and `hash` identify the data of a run.

use serde_json::Value;
use unbraid_api::{link::Link, protocol::ExportKind};
use unbraid_core::Error;
use unbraid_formats::File;

use crate::support::{get_fixture_path, get_string, open_file, parse_report, run_engine};

fn open_plain_file() -> File {
    open_file(get_fixture_path("odd-h5ad/plain.h5ad"))
}

/// Returns a table whose values and labels do not depend on `gene_prefix`.
fn create_table(gene_prefix: &str) -> [File; 1] {
    let rows = (0..24).map(|row| format!("cell{row},type{},{},{},{}\n", row % 2, row % 5, row % 7, row % 3 + 1));
    let header = format!("cell,cell_type,{gene_prefix}1,{gene_prefix}2,{gene_prefix}3\n");
    [File::new("cells.csv", (header + &rows.collect::<String>()).into_bytes())]
}

#[test]
fn files_replace_any_example_that_the_link_names() {
    let expected = run_engine("method=pca", &[open_plain_file()]).unwrap();
    for data_source in ["immune", "memory", "pbmc"] {
        let result = run_engine(&format!("data={data_source}&method=pca"), &[open_plain_file()]).unwrap();
        assert_eq!(result.link, expected.link);
        assert_eq!(result.loaded_data.summary, expected.loaded_data.summary);
    }
}

#[test]
fn example_file_keeps_its_title() {
    let example_file = open_file("www/pbmc.h5ad");
    let result = run_engine("data=pbmc&method=pca&subset=50", &[example_file]).unwrap();
    assert_eq!(Link::parse(&result.link).get("data"), Some("pbmc"));
    assert!(result.loaded_data.summary.title.contains("10x Genomics"));
}

#[test]
fn archive_replaces_an_example_that_the_link_names() {
    let expected = run_engine("method=pca", &[open_plain_file()]).unwrap();
    let archive = File::new("run.unbraid", expected.export_file(ExportKind::Archive).unwrap());
    let link = Link::parse(&run_engine("data=immune&method=pca&latents=2", &[archive]).unwrap().link);
    assert_eq!([link.get("data"), link.get("sha")], [Some("file"), Some(&expected.loaded_data.summary.sha)]);
}

#[test]
fn hash_distinguishes_files_with_equal_sha() {
    let [result, other_result] =
        ["gene", "other"].map(|prefix| run_engine("method=pca", &create_table(prefix)).unwrap());
    let get_hashes =
        |report: Value| ["/data/sha", "/data/hash"].map(|pointer| get_string(&report, pointer).to_string());
    let ([sha, hash], [other_sha, other_hash]) =
        (get_hashes(parse_report(&result)), get_hashes(parse_report(&other_result)));
    assert_eq!(sha, other_sha);
    assert_ne!(hash, other_hash);
    let mut link = Link::parse(&result.link);
    assert_eq!([link.get("sha"), link.get("hash")], [Some(sha.as_str()), Some(hash.as_str())]);

    let Err(Error::Fixable { message, fixes }) = run_engine(&result.link, &create_table("other")) else {
        panic!("expected Error::Fixable for a file with another hash");
    };
    assert!(message.contains("(hash)"), "{message}");
    link.apply_fix(&fixes[0]);
    assert_eq!(run_engine(&link.to_string(), &create_table("other")).unwrap().link, other_result.link);
}

#[test]
fn link_with_only_sha_accepts_its_file() {
    let expected = run_engine("method=pca", &create_table("gene")).unwrap();
    let link = format!("data=file&sha={}&method=pca", expected.loaded_data.summary.sha);
    assert_eq!(run_engine(&link, &create_table("gene")).unwrap().link, expected.link);
    assert!(run_engine(&link, &[open_plain_file()]).is_err());
}
