//! Several samples in one input, and the tables that describe them.

use std::ops::Range;

use itertools::{Itertools, iproduct};
use unbraid_data::Dataset;
use unbraid_formats::File;
use unbraid_math::rng::{Rng, RngStream};

use crate::{fixtures::*, helpers::*};

/// A sample whose cells and genes are numbered among those of all samples.
struct TestSample {
    seed: u32,
    cells: Range<usize>,
    genes: Range<usize>,
}

const CONTROL: TestSample = TestSample { seed: 1, cells: 0..14, genes: 0..20 };
/// It shares two barcodes and 16 genes with [`CONTROL`].
const TREATED: TestSample = TestSample { seed: 2, cells: 12..24, genes: 4..23 };

fn make_barcode(cell: usize) -> String {
    (0..10).map(|position| ['A', 'C', 'G', 'T'][(cell >> (2 * position)) % 4]).collect()
}

impl TestSample {
    fn get_count(&self, cell: usize, gene: usize) -> usize {
        Rng::new(RngStream::Subset, self.seed, 100 * cell + gene).sample_index(9).saturating_sub(3)
    }

    /// Writes genes × cells.
    fn write_table(&self, name: &str) -> File {
        let header = self.cells.clone().map(|cell| format!("{}-1", make_barcode(cell))).join(",");
        let format_line =
            |gene| format!("G{gene},{}\n", self.cells.clone().map(|cell| self.get_count(cell, gene)).join(","));
        make_text_file(name, &format!(",{header}\n{}", self.genes.clone().map(format_line).join("")))
    }

    /// `name_pattern` has `*` in the position of `matrix`, `barcodes` and `features`, and no extension.
    fn write_triplet(&self, name_pattern: &str) -> Vec<File> {
        let entries = iproduct!(self.cells.clone().enumerate(), self.genes.clone().enumerate())
            .map(|((column, cell), (row, gene))| format!("{} {} {}\n", row + 1, column + 1, self.get_count(cell, gene)))
            .collect_vec();
        let size_line = format!("{} {} {}", self.genes.len(), self.cells.len(), entries.len());
        let contents = [
            (
                "matrix",
                "mtx",
                format!("%%MatrixMarket matrix coordinate integer general\n{size_line}\n{}", entries.concat()),
            ),
            ("barcodes", "tsv", self.cells.clone().map(|cell| format!("{}-1\n", make_barcode(cell))).join("")),
            (
                "features",
                "tsv",
                self.genes.clone().map(|gene| format!("ENSG000{gene:03}\tG{gene}\tGene Expression\n")).join(""),
            ),
        ];
        let make_file = |(stem, extension, text): (&str, &str, String)| {
            make_text_file(&format!("{}.{extension}", name_pattern.replace('*', stem)), &text)
        };
        contents.map(make_file).to_vec()
    }

    /// Returns a line of labels for each cell, whose name `format_name` derives from its barcode.
    fn format_labels(&self, format_name: impl Fn(&str) -> String) -> String {
        self.cells
            .clone()
            .rev()
            .map(|cell| format!("{},{}\n", format_name(&make_barcode(cell)), self.get_label(cell)))
            .join("")
    }

    fn get_label(&self, cell: usize) -> String {
        format!("type {}{}", self.seed, cell % 3)
    }
}

fn write_two_tables() -> Vec<File> {
    vec![CONTROL.write_table("ctrl_counts.csv"), TREATED.write_table("stim_counts.csv")]
}

fn read_two_tables_with(other_files: impl IntoIterator<Item = File>) -> Dataset {
    read_files("", &[write_two_tables(), other_files.into_iter().collect()].concat())
}

#[track_caller]
fn assert_concatenated(dataset: &Dataset, [control_name, treated_name]: [&str; 2]) {
    assert_eq!(dataset.feature_names, (4..20).map(|gene| format!("G{gene}")).collect_vec());
    assert_eq!(get_labels(dataset, "sample"), [vec![control_name; 14], vec![treated_name; 12]].concat());
    let expected_counts = [CONTROL, TREATED].into_iter().flat_map(|sample| {
        iproduct!(sample.cells.clone(), 4..20).map(move |(cell, gene)| sample.get_count(cell, gene) as f32)
    });
    assert!(to_dense(&dataset.matrix).into_iter().eq(expected_counts));
    assert!(dataset.row_names.iter().all_unique());
    assert_note_contains(&dataset.notes, "not being in every sample: 7 genes");
}

#[track_caller]
fn assert_cell_labels(dataset: &Dataset) {
    let expected_labels =
        [CONTROL, TREATED].map(|sample| sample.cells.clone().map(|cell| sample.get_label(cell)).collect_vec());
    assert_eq!(get_labels(dataset, "type"), expected_labels.concat());
}

#[test]
fn tables_concatenate_on_shared_genes() {
    let dataset = read_two_tables_with([]);
    assert_concatenated(&dataset, ["ctrl", "stim"]);
    assert_eq!(dataset.row_names[0], format!("ctrl_{}-1", make_barcode(0)));
    assert!(dataset.default_factor_names.contains(&"sample".into()));
}

#[test]
fn triplets_are_grouped_by_directory_prefix_or_suffix() {
    for (patterns, expected_names) in [
        (["GSM1_ctrl_*", "GSM2_stim_*"], ["GSM1_ctrl", "GSM2_stim"]),
        (["run/s1/outs/filtered_feature_bc_matrix/*", "run/s10/outs/filtered_feature_bc_matrix/*"], ["s1", "s10"]),
        (["day1.*", "day10.*"], ["day1", "day10"]),
        (["wt-*", "wt_2-*"], ["wt", "wt_2"]),
        (["*_a", "*_b"], ["matrix_a", "matrix_b"]),
    ] {
        let files = [CONTROL.write_triplet(patterns[0]), TREATED.write_triplet(patterns[1])].concat();
        assert_concatenated(&read_files("", &files), expected_names);
    }
}

#[test]
fn formats_can_be_mixed_and_their_link_reopens_them() {
    let files = [CONTROL.write_triplet("a/*"), vec![TREATED.write_table("b.csv")]].concat();
    let dataset = read_files("", &files);
    assert_concatenated(&dataset, ["a", "b"]);
    let reopened_dataset = read_files(&dataset.read_options.to_link().to_string(), &files);
    assert_eq!(reopened_dataset.compute_sha_and_hash(), dataset.compute_sha_and_hash());
}

#[test]
fn order_of_files_changes_nothing() {
    let sheet = make_text_file("sheet.csv", "id,diet\nstim,fat\nctrl,chow\n");
    for names in [["ctrl.csv", "stim.csv"], ["counts.csv", "counts.csv"]] {
        let mut files = vec![CONTROL.write_table(names[0]), TREATED.write_table(names[1])];
        files.extend((names[0] != names[1]).then(|| sheet.clone()));
        let datasets =
            files.iter().cloned().permutations(files.len()).map(|files| read_files("", &files)).collect_vec();
        assert_eq!(datasets[0].row_names.len(), 26);
        assert!(datasets.iter().map(|dataset| (dataset.compute_sha_and_hash(), &dataset.notes)).all_equal());
    }
}

#[test]
fn sample_sheet_matches_names_accessions_and_paths() {
    let files = [CONTROL.write_triplet("GSM1_ctrl_*"), TREATED.write_triplet("GSM2_stim_*")].concat();
    for keys in
        [["GSM1_ctrl", "GSM2_stim"], ["GSM1", "GSM2"], ["Ctrl", "STIM"], ["data/GSM1_ctrl.h5", "data/GSM2_stim.h5"]]
    {
        let sheet = make_text_file("design.csv", &format!("diet,id\nfat,{}\nchow,{}\nfat,other\n", keys[1], keys[0]));
        let dataset = read_files("", &[files.clone(), vec![sheet]].concat());
        assert_eq!(get_labels(&dataset, "diet"), [vec!["chow"; 14], vec!["fat"; 12]].concat(), "{keys:?}");
    }
}

#[test]
fn sample_sheet_joins_by_label_column() {
    let matrix_file = make_text_file(
        "counts.csv",
        &append_column(&format_csv(&make_counts()), "donor", ["d1", "d2", "d3"].repeat(4)),
    );
    let read_sheet = |text| try_read_files("", &[matrix_file.clone(), make_text_file("donors.csv", text)]);
    let dataset = read_sheet("patient,sex\nd2,f\nd1,m\n").unwrap();
    assert_eq!(get_labels(&dataset, "sex"), ["m", "f", ""].repeat(4));
    assert_note_contains(&dataset.notes, "no row for these levels of donor: d3");
    assert_error_contains(read_sheet("patient,sex\nd2,f\nd1,m\nd1,f\n"), "The donor d1 has more than one row");
}

#[test]
fn label_table_of_each_sample_gives_one_column() {
    for names in [["ctrl_meta.csv", "stim_meta.csv"], ["first.csv", "second.csv"]] {
        let make_file = |(name, sample): (&str, TestSample)| {
            make_text_file(name, &format!("cell,type\n{}", sample.format_labels(|barcode| format!("{barcode}-1"))))
        };
        assert_cell_labels(&read_two_tables_with(names.into_iter().zip([CONTROL, TREATED]).map(make_file)));
    }
}

#[test]
fn label_table_of_all_samples_may_respell_barcodes() {
    for (header, patterns) in [
        ("cell", ["ctrl_*-1", "stim_*-1"]),
        ("cell", ["*-1_1", "*-1_2"]),
        ("cell", ["*-2", "*-1"]),
        ("cell", ["*.1.ctrl", "*.1.stim"]),
        ("library,cell", ["ctrl,*-1", "stim,*-1"]),
        ("sample,cell", ["ctrl,*", "stim,*"]),
    ] {
        let lines = patterns
            .iter()
            .zip([CONTROL, TREATED])
            .map(|(pattern, sample)| sample.format_labels(|barcode| pattern.replace('*', barcode)));
        assert_cell_labels(&read_two_tables_with([make_text_file(
            "meta.csv",
            &format!("{header},type\n{}", lines.format("")),
        )]));
    }
}

#[test]
fn barcodes_match_without_their_suffix() {
    let label_file = make_text_file("meta.csv", &format!("cell,type\n{}", CONTROL.format_labels(str::to_string)));
    let dataset = read_files("", &[CONTROL.write_triplet("*"), vec![label_file]].concat());
    assert_eq!(get_labels(&dataset, "type"), CONTROL.cells.map(|cell| CONTROL.get_label(cell)).collect_vec());
}

#[test]
fn one_sample_in_several_forms_is_read_once() {
    let droplets = TestSample { cells: 0..40, ..CONTROL };
    for other_files in [
        droplets.write_triplet("outs/raw_feature_bc_matrix/*"),
        droplets.write_triplet("outs/all/*"),
        vec![CONTROL.write_table("table.csv")],
    ] {
        let dataset =
            read_files("", &[CONTROL.write_triplet("outs/filtered_feature_bc_matrix/*"), other_files].concat());
        assert_eq!(dataset.row_names.len(), 14);
        assert_note_contains(&dataset.notes, "Not used");
    }
}

#[test]
fn incompatible_samples_are_rejected() {
    let other_species = TestSample { genes: 50..70, ..TREATED }.write_table("b.csv");
    assert_error_contains(try_read_files("", &[CONTROL.write_table("a.csv"), other_species]), "no gene in common");
    let logged_text = TREATED.write_table("").read_text().unwrap().replace(",1", ",0.69").replace(",2", ",1.1");
    let files = [CONTROL.write_table("a.csv"), make_text_file("b.csv", &logged_text)];
    assert_error_contains(try_read_files("", &files), "\"a.csv\" holds counts, but the values of \"b.csv\" are logged");
}

#[test]
fn gene_table_names_genes() {
    let matrix_text = CONTROL.write_table("").read_text().unwrap().replace("\nG", "\nENSMUSG0000");
    let lines = (1..30).map(|gene| format!("ENSMUSG0000{gene}.4\tSym{gene}\n")).join("");
    for header in ["Gene stable ID version\tGene name\n", ""] {
        let files =
            [make_text_file("counts.csv", &matrix_text), make_text_file("mart.tsv", &format!("{header}{lines}"))];
        let dataset = read_files("", &files);
        assert_eq!(dataset.feature_names[..3], ["ENSMUSG00000", "Sym1", "Sym2"]);
        assert_eq!(dataset.row_names.len(), 14);
        assert_note_contains(&dataset.notes, "named 19 of the 20 genes");
    }
}

#[test]
fn trial_table_joins_array_in_order() {
    let read_labels = |link: &str, table: &str| {
        let files = [open_fixture("rates-fortran.npy"), make_text_file("trials.csv", table)];
        let dataset = try_read_files(&format!("axis=neuron&axis=stimulus&axis=time&axis=trial&{link}"), &files)?;
        Ok(get_labels(&dataset, "side").concat())
    };
    assert_eq!(read_labels("", "side,reward\nL,1\nR,0\nR,0\nL,1\nL,1\nL,0\n").unwrap(), "LRRLLL");
    assert_error_contains(
        read_labels("", "side,reward\nL,1\nR,0\n"),
        "has 2 rows below its header, but the data has 6 trials",
    );
    let shuffled_table = "number,side\n2,R\n3,R\n1,L\n4,L\n5,L\n6,L\n";
    assert_error_contains(read_labels("", shuffled_table), "role.number=identifier");
    assert_eq!(read_labels("role.number=identifier", shuffled_table).unwrap(), "LRRLLL");
    assert_eq!(read_labels("role.number=ignored", shuffled_table).unwrap(), "RRLLLL");
}

#[test]
fn files_of_one_cell_concatenate_with_their_sheet() {
    let write_cell = |cell: usize| {
        let lines = (0..20).map(|gene| format!("ENSG0000{gene:02}\t{}\n", CONTROL.get_count(cell, gene))).join("");
        make_text_file(&format!("well{cell:02}.htseq.txt"), &lines)
    };
    let sheet_lines = (0..30).rev().map(|cell| format!("well{cell:02},{}\n", CONTROL.get_label(cell))).join("");
    let files = (0..30).map(write_cell).chain([make_text_file("plate.csv", &format!("well,type\n{sheet_lines}"))]);
    let dataset = read_files("", &files.collect_vec());
    assert!(
        to_dense(&dataset.matrix)
            .indexed_iter()
            .all(|((cell, gene), &count)| count == CONTROL.get_count(cell, gene) as f32)
    );
    assert_eq!(dataset.feature_names.len(), 20);
    assert_eq!(get_labels(&dataset, "type"), (0..30).map(|cell| CONTROL.get_label(cell)).collect_vec());
}

#[test]
fn label_with_names_of_samples_does_not_restrict_the_join() {
    let lines = [("1", CONTROL), ("2", TREATED)]
        .map(|(suffix, sample)| sample.format_labels(|barcode| format!("{barcode}-{suffix}")))
        .concat();
    let table = append_column(&format!("cell,type\n{lines}"), "condition", ["ctrl", "stim"].repeat(13));
    assert_cell_labels(&read_two_tables_with([make_text_file("meta.csv", &table)]));
}

#[test]
fn chosen_file_of_unknown_format_is_reported() {
    let dataset = read_two_tables_with([make_text_file("README", "Two samples.")]);
    assert_concatenated(&dataset, ["ctrl", "stim"]);
    assert_note_contains(&dataset.notes, "for lack of a supported extension: README");
}
