//! Numeric rows and columns are annotation or part of the matrix, by their values and the form of their names.

use ndarray::Axis;
use unbraid_api::import::Role;
use unbraid_core::Error;

use super::*;

const CELL_COUNT: usize = 48;
const END: usize = usize::MAX;

type GetCodeFn = fn(usize) -> u32;

/// Calls `check` with counts and with logarithms, each with two conventions of gene names.
fn for_each_matrix(check: impl Fn(&Array2<f32>, Table)) {
    for (seed, gene_names) in [(1, HUMAN_GENES), (2, MOUSE_GENES)] {
        let counts = simulate_counts(CELL_COUNT, 20, seed);
        for values in [log_normalize(&counts), counts] {
            check(&values, Table::with_genes(&values, gene_names));
        }
    }
}

/// Checks that `table` gives `expected_values` in both orientations, and that a note names each of `removed_names`.
#[track_caller]
fn assert_matrix(table: &Table, expected_values: &Array2<f32>, removed_names: &[&str]) -> [Dataset; 2] {
    table.to_files().map(|files| {
        let dataset = read_files("", &files);
        assert!(to_dense(&dataset.matrix) == expected_values, "{:?} {:?}", dataset.feature_names, dataset.notes);
        removed_names.iter().for_each(|name| assert_note_contains(&dataset.notes, name));
        dataset
    })
}

#[test]
fn coordinates_and_coded_labels_are_not_genes() {
    for_each_matrix(|values, table| {
        let rng = &mut create_rng(3);
        let table = table
            .insert_column(0, "tSNE1", |_| 10.0 * rng.sample_normal())
            .insert_column(1, "X_umap2", |_| 3.0 + rng.sample_uniform())
            .insert_column(2, "SCT_snn_res.1.2", |cell| (cell + 1).ilog2())
            .insert_column(3, "Hour", |cell| [2, 8, 48][cell % 3])
            .insert_column(END, "is_doublet", |cell| u8::from(cell % 12 == 0))
            .insert_column(END, "conc (nM)", |cell| [0.0, 0.5][cell % 2]);
        for dataset in assert_matrix(&table, values, &["tSNE1", "X_umap2", "role.tSNE1=feature"]) {
            assert_eq!(get_labels(&dataset, "Hour"), ["2", "8", "48"].repeat(16));
            assert_eq!(get_labels(&dataset, "conc (nM)"), ["0", "0.5"].repeat(24));
            assert_eq!(dataset.find_column("SCT_snn_res.1.2", "").unwrap().levels.len(), 6);
        }
    });
}

#[test]
fn single_coded_label_is_not_a_gene() {
    let labels: [(_, GetCodeFn); _] = [
        ("MOI", |cell| [1, 5, 10][cell % 3]),
        ("wsnn_res.1", |cell| (CELL_COUNT / (cell + 1)).ilog2()),
        ("infected", |cell| u32::from(cell % 3 == 0)),
        ("Plate", |cell| 1 + cell as u32 / 20),
    ];
    for_each_matrix(|values, table| {
        for (name, get_label) in labels {
            assert_matrix(&table.clone().insert_column(END, name, get_label), values, &[name]);
        }
    });
}

#[test]
fn sums_means_and_row_numbers_are_not_genes() {
    for_each_matrix(|values, table| {
        let table = table
            .insert_column(0, "NR", |cell| cell + 101)
            .insert_column(END, "LIB", |cell| values.row(cell).sum())
            .insert_column(END, "MW", |cell| format!("{:.3}", values.row(cell).sum() / 20.0));
        assert_matrix(&table, values, &["NR", "LIB", "MW"]);
    });
}

#[test]
fn counters_of_unassigned_reads_are_not_genes() {
    for_each_matrix(|values, table| {
        let rng = &mut create_rng(4);
        let table = table
            .insert_column(0, "no_feature", |_| 900 + rng.sample_index(5_000))
            .insert_column(9, "N_ambiguous", |_| rng.sample_index(9))
            .insert_column(END, "X__too_low_aQual", |_| 0)
            .insert_column(END, "Unassigned_MultiMapping", |_| rng.sample_index(900));
        assert_matrix(&table, values, &["no_feature", "N_ambiguous", "X__too_low_aQual"]);
    });
}

#[test]
fn properties_and_statistics_of_genes_are_not_cells() {
    for_each_matrix(|values, table| {
        let rng = &mut create_rng(5);
        let table = table
            .transpose()
            .insert_column(0, "NCBI", |_| 1_000 + rng.sample_index(90_000))
            .insert_column(1, "gc", |_| 0.3 + 0.3 * rng.sample_uniform())
            .insert_column(END, "baseMean", |gene| values.column(gene).mean().unwrap())
            .insert_column(END, "alle", |gene| values.column(gene).sum());
        assert_matrix(&table, values, &["NCBI", "gc", "baseMean", "alle"]);
    });
}

#[test]
fn annotation_between_the_genes_is_found() {
    for_each_matrix(|values, table| {
        let rng = &mut create_rng(8);
        let tables = [
            ("FA1", table.clone().insert_column(10, "FA1", |_| 4.0 * rng.sample_normal())),
            ("Alle", table.clone().insert_column(10, "Alle", |cell| values.row(cell).sum())),
            ("CONC", table.clone().insert_column(10, "CONC", |cell| [0, 10, 100][cell % 3])),
            ("multi_hit", table.clone().insert_column(10, "multi_hit", |_| 900 + rng.sample_index(5_000))),
        ];
        for (name, table) in tables {
            assert_matrix(&table, values, &[name]);
        }
    });
}

#[test]
fn large_integers_under_uppercase_names_are_not_genes() {
    for_each_matrix(|values, table| {
        let rng = &mut create_rng(9);
        for name in ["UNMAPPED", "X", "*"] {
            assert_matrix(&table.clone().insert_column(0, name, |_| 900 + rng.sample_index(5_000)), values, &[name]);
        }
    });
}

#[test]
fn random_class_codes_under_a_numbered_name_are_not_a_gene() {
    let (counts, rng) = (simulate_counts(120, 20, 1), &mut create_rng(12));
    let table = Table::new(&counts, make_names("cell_", 120), make_names("g", 20));
    assert_matrix(&table.insert_column(END, "factor1", |_| rng.sample_index(3)), &counts, &["factor1"]);
}

#[test]
fn values_beyond_the_range_of_logarithms_are_not_genes() {
    let (values, rng) = (log_normalize(&simulate_counts(CELL_COUNT, 20, 1)), &mut create_rng(10));
    let table = Table::with_genes(&values, HUMAN_GENES)
        .insert_column(0, "NUMI", |_| 900 + rng.sample_index(5_000))
        .insert_column(END, "CenterX", |_| 3_000.0 * rng.sample_uniform());
    assert_matrix(&table, &values, &["NUMI", "CenterX"]);
}

#[test]
fn vector_without_the_profile_is_annotation_only_if_it_alone_is_unnumbered() {
    let rng = &mut create_rng(13);
    let mut values = (20.0 * simulate_counts(12, 40, 1)).mapv(f32::ln_1p);
    values.row_mut(11).mapv_inplace(|_| 1.0 + 4.0 * rng.sample_uniform());
    let names = ('a'..='l').map(|letter| format!("WT_{letter}{letter}").to_uppercase()).collect();
    assert_matrix(&Table::new(&values, names, make_names("gene", 40)), &values, &[]);

    let names = chain(make_names("WT_", 11), ["CPG".into()]).collect();
    let expected_values = values.slice(ndarray::s![..11, ..]).to_owned();
    assert_matrix(&Table::new(&values, names, make_names("gene", 40)), &expected_values, &["CPG"]);
}

#[test]
fn samples_named_in_words_are_not_annotation() {
    let (counts, rng) = (simulate_counts(12, 20, 1), &mut create_rng(11));
    let names = itertools::iproduct!(["young", "old"], ["liver", "lung", "gut"], ["fed", "fasted"]);
    let names = names.map(|(age, organ, diet)| format!("{age}_{organ}_{diet}")).collect();
    let table = (Table::new(&counts, names, split_names(HUMAN_GENES)).transpose())
        .insert_column(END, "HGNC", |_| 9_000 + rng.sample_index(40_000))
        .insert_column(END, "OMIM", |_| 100_000 + rng.sample_index(500_000));
    assert_matrix(&table, &counts, &["HGNC", "OMIM"]);
}

#[test]
fn unusual_genes_at_the_edges_stay_in_the_matrix() {
    let rng = &mut create_rng(6);
    let mut simulate_gene =
        |get_mean: fn(usize) -> f32| (0..CELL_COUNT).map(|cell| sample_poisson(rng, get_mean(cell))).collect_vec();
    let genes = [
        simulate_gene(|_| 900.0),
        simulate_gene(|cell| (cell % 2 * 400) as f32),
        simulate_gene(|_| 0.05),
        vec![0.0; CELL_COUNT],
        (0..CELL_COUNT).map(|cell| (cell % 2) as f32).collect(),
    ];
    let names = [
        "MALAT1",
        "HBB",
        "MT-CO3",
        "ERCC-00130",
        "ERCC_00002",
        "tdTomato",
        "Y_RNA",
        "SDS",
        "CD3_TotalSeqB",
        "Cre",
        "virus_NP",
        "<i class=x>",
    ];
    let counts = simulate_counts(CELL_COUNT, 20, 1);
    let identifiers = (100..120).map(|gene| format!("ENSG00000000{gene}")).join(" ");
    for (gene_names, name, gene) in itertools::iproduct!([HUMAN_GENES, &identifiers], names, &genes) {
        let table = Table::with_genes(&counts, gene_names).insert_column(0, name, |cell| gene[cell]).insert_column(
            0,
            "dose_nM",
            |cell| 50 * (cell % 3),
        );
        let expected_values = ndarray::concatenate![Axis(1), ndarray::aview1(gene).insert_axis(Axis(1)), counts];
        assert_matrix(&table, &expected_values, &["dose_nM"]);
    }
}

#[test]
fn lowercase_symbols_are_genes() {
    let mut counts = simulate_counts(CELL_COUNT, 20, 1);
    counts.column_mut(0).mapv_inplace(|count| count + 50.0);
    let gene_names = make_names("hox", 3).join(" ") + " " + &HUMAN_GENES.to_lowercase().split(' ').take(16).join(" ");
    let table = Table::with_genes(&counts, &format!("actb {gene_names}"));
    assert_matrix(&table.insert_column(0, "dose_nM", |cell| 50 * (cell % 3)), &counts, &["dose_nM"]);
}

#[test]
fn unusual_cells_at_the_edges_stay_in_the_matrix() {
    let mut counts = simulate_counts(CELL_COUNT, 20, 1);
    let bulk_counts = 5.0 * counts.sum_axis(Axis(0)) + 3.0;
    counts.row_mut(0).assign(&bulk_counts);
    counts.row_mut(CELL_COUNT - 1).fill(0.0);
    let mut table = Table::with_genes(&counts, HUMAN_GENES);
    (table.cell_names[0], table.cell_names[CELL_COUNT - 1]) = ("bulk".into(), "empty_well".into());
    assert_matrix(&table, &counts, &[]);
}

#[test]
fn numbered_labels_may_include_text() {
    let counts = simulate_counts(CELL_COUNT, 20, 1);
    let get_label = |cell: usize| ["1", "2", "2", "unassigned"][cell % 4];
    let table = Table::with_genes(&counts, HUMAN_GENES).insert_column(END, "hash_call", get_label);
    for dataset in assert_matrix(&table, &counts, &[]) {
        assert_eq!(get_labels(&dataset, "hash_call"), (0..CELL_COUNT).map(get_label).collect_vec());
    }
}

#[test]
fn undecidable_vector_is_a_question_whose_fixes_resolve_it() {
    let (counts, rng) = (simulate_counts(CELL_COUNT, 20, 1), &mut create_rng(7));
    let table = Table::with_genes(&counts, HUMAN_GENES)
        .insert_column(END, "viral_load", |_| 2.0 * sample_poisson(rng, 2.0) + sample_poisson(rng, 0.1));
    for files in table.to_files() {
        let Err(Error::Fixable { message, fixes }) = try_read_files("", &files) else { panic!("expected a question") };
        assert!(message.contains("role.viral_load=feature"), "{message}");
        let feature_counts = fixes.iter().map(|fix| {
            let link = fix.edits.iter().map(|(key, value)| format!("{key}={}", value.as_ref().unwrap())).join("&");
            read_files(&link, &files).feature_names.len()
        });
        assert_eq!(feature_counts.collect_vec(), [21, 20]);
    }
}

#[test]
fn link_overrides_each_role() {
    for has_cells_in_rows in [true, false] {
        let files = [make_text_file("table.csv", &format_annotated_csv(has_cells_in_rows))];
        let link = "role.dose_nM=feature&role.all=feature&role.VIM=label&role.DCN=ignored&role.cell_3=ignored";
        let dataset = read_files(link, &files);
        let kept_genes = HUMAN_GENES.replace(" VIM", "").replace(" DCN", "");
        assert_eq!(dataset.feature_names, split_names(&format!("dose_nM {kept_genes} all")));
        assert_eq!(dataset.columns.iter().map(|column| &column.name).collect_vec(), ["VIM"]);
        assert_eq!((dataset.row_names.len(), dataset.row_names[3].as_str()), (11, "cell_4"));
        assert_eq!(read_files("role.dose_nM=identifier", &files).row_names[..3], ["0", "50", "100"]);
    }
}

#[test]
fn preview_shows_the_annotation_in_both_orientations() {
    let read_preview = |has_cells_in_rows| {
        read_with_preview("", &[make_text_file("table.csv", &format_annotated_csv(has_cells_in_rows))]).1
    };
    let preview = read_preview(true);
    let roles = preview.columns.iter().map(|item| item.role.unwrap()).dedup_with_count().collect_vec();
    assert_eq!(roles, [(1, Role::Identifier), (1, Role::Label), (8, Role::Feature), (1, Role::Ignored)]);
    assert_eq!((preview.omitted_column_count, &preview.rows[1].fields[..2]), (12, &split_names("cell_1 50")[..]));

    let preview = read_preview(false);
    let roles = preview.rows.iter().map(|row| row.item.as_ref().unwrap().role.unwrap()).dedup_with_count();
    assert_eq!(roles.collect_vec(), [(1, Role::Label), (5, Role::Feature), (1, Role::Ignored)]);
    assert_eq!(preview.rows[6].fields[..2], ["all".into(), simulate_counts(12, 20, 1).row(0).sum().to_string()]);
    assert!(preview.settings.contains(&("cells".into(), "columns".into())));
}
