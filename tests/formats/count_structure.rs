//! The value scale, the count matrix and the gene names are inferred from the values, and not from their size or names.

use itertools::{Itertools, iproduct};
use ndarray::{Array2, Axis, s};
use unbraid_api::config::{PreprocessConfig, ValueScale};
use unbraid_data::PreprocessedData;

use crate::{fixtures::*, helpers::*, writers::*};

fn normalize_rows(counts: &Array2<f32>, row_total: f32) -> Array2<f32> {
    counts / counts.sum_axis(Axis(1)).mapv(|sum| sum.max(1.0)).insert_axis(Axis(1)) * row_total
}

fn round_values(values: Array2<f32>, decimal_count: i32) -> Array2<f32> {
    (values * 10f32.powi(decimal_count)).round() / 10f32.powi(decimal_count)
}

fn infer_scale(values: &Array2<f32>) -> ValueScale {
    let dataset = read_files("", &write_anndata(values, &[], Encoding::Dense, &[]));
    PreprocessedData::new(&dataset, &PreprocessConfig::default()).unwrap().value_scale.unwrap()
}

/// Returns count matrices from shallow panels to deep ones.
fn simulate_count_matrices() -> impl Iterator<Item = (String, Array2<f32>)> {
    iproduct!([[60, 40], [150, 300]], [0.3, 0.7, 2.0], 0..3).map(|(shape, mean_count, seed)| {
        (format!("{shape:?}, mean {mean_count}, seed {seed}"), simulate_counts(seed, shape, mean_count))
    })
}

fn subtract_ambient_counts(counts: &Array2<f32>, max_ambient_count: f32) -> Array2<f32> {
    let mut rng = create_rng(9);
    counts.mapv(|count| (count - max_ambient_count * rng.sample_uniform()).max(0.0))
}

#[test]
fn normalized_and_corrected_counts_are_counts() {
    for (description, counts) in simulate_count_matrices() {
        let (mut rng, median_total) = (create_rng(9), counts.sum() / counts.nrows() as f32);
        let gene_subset = (0..counts.ncols()).step_by(2).collect_vec();
        for (name, values) in [
            ("median total", normalize_rows(&counts, median_total)),
            ("proportions", normalize_rows(&counts, 1.0)),
            ("gene subset", normalize_rows(&counts, median_total).select(Axis(1), &gene_subset)),
            ("rounded subset", round_values(normalize_rows(&counts, median_total).select(Axis(1), &gene_subset), 2)),
            ("small subtraction", subtract_ambient_counts(&counts, 0.15)),
            ("large subtraction", subtract_ambient_counts(&counts, 0.6)),
            ("contamination fraction", counts.mapv(|count| count * (1.0 - 0.35 * rng.sample_uniform()))),
            ("corrected and normalized", normalize_rows(&subtract_ambient_counts(&counts, 0.3), median_total)),
        ] {
            assert_eq!(infer_scale(&values), ValueScale::Counts, "{name}: {description}");
        }
    }
}

#[test]
fn logarithms_of_counts_are_logged() {
    for (description, counts) in simulate_count_matrices() {
        let median_total = counts.sum() / counts.nrows() as f32;
        let corrected_counts = subtract_ambient_counts(&counts, 0.3);
        for (base, (name, values)) in iproduct!(
            [std::f32::consts::E, 2.0, 10.0],
            [
                ("raw", counts.clone()),
                ("median total", normalize_rows(&counts, median_total)),
                ("per 10,000", normalize_rows(&counts, 1e4)),
                ("per million", normalize_rows(&counts, 1e6)),
                ("corrected without normalization", corrected_counts.clone()),
                ("corrected", normalize_rows(&corrected_counts, median_total)),
                ("corrected per 10,000", normalize_rows(&corrected_counts, 1e4)),
            ]
        ) {
            let log_values = values.mapv(|value| value.ln_1p() / base.ln());
            for values in [round_values(log_values.clone(), 2), log_values] {
                assert_eq!(infer_scale(&values), ValueScale::Logged, "{name}, base {base}: {description}");
            }
        }
    }
}

#[test]
fn logarithms_of_deep_libraries_are_logged() {
    // With over a million reads in each cell, as in Smart-seq2, a count of 1 is below 0.01 per 10,000.
    let mut counts = simulate_counts(1, [60, 300], 2.0);
    counts.slice_mut(s![.., ..100]).mapv_inplace(|count| 5_000.0 * count);
    for base in [std::f32::consts::E, 2.0, 10.0] {
        let log_values = normalize_rows(&counts, 1e4).mapv(|value| value.ln_1p() / base.ln());
        assert_eq!(infer_scale(&log_values), ValueScale::Logged, "base {base}");
    }
    assert_eq!(infer_scale(&normalize_rows(&counts, 100.0)), ValueScale::Counts);
}

#[test]
fn logarithms_rescaled_to_equal_row_totals_are_logged() {
    for mean_count in [0.7, 2.0] {
        let counts = simulate_counts(1, [60, 100], mean_count);
        for row_total in [counts.sum() / 60.0, 1e4] {
            let log_values = normalize_rows(&counts, row_total).mapv(f32::ln_1p);
            let values = normalize_rows(&log_values, log_values.sum() / 60.0);
            assert_eq!(infer_scale(&values), ValueScale::Logged, "mean {mean_count}, total {row_total}");
        }
    }
}

#[test]
fn log_intensities_with_equal_row_totals_are_logged() {
    let mut rng = create_rng(1);
    let mut values = Array2::from_shape_fn([20, 200], |(_, gene)| 2.0 + 0.06 * gene as f32);
    values.rows_mut().into_iter().for_each(|row| rng.shuffle(row.into_slice().unwrap()));
    assert_eq!(infer_scale(&values), ValueScale::Logged);
}

#[track_caller]
fn assert_matrix_selected(x: &Array2<f32>, layers: &[(&str, &Array2<f32>)], expected_name: &str) {
    for encoding in [Encoding::Dense, Encoding::Csr, Encoding::Csc] {
        let link = read_files("", &write_anndata(x, layers, encoding, &[])).read_options.to_link();
        assert_eq!(link.get("matrix"), Some(expected_name), "{encoding:?}");
    }
}

#[test]
fn count_layer_is_the_source_of_x() {
    let (counts, mut rng) = (simulate_counts(1, [200, 60], 2.0), create_rng(2));
    let gene_means = counts.mean_axis(Axis(0)).unwrap();
    let ambient_counts = Array2::from_shape_fn(counts.dim(), |(_, gene)| sample_poisson(&mut rng, gene_means[gene]));
    let thinned_counts = counts.mapv(|count| (count - sample_poisson(&mut rng, 0.2)).max(0.0));
    let log_values = normalize_rows(&counts, 1e4).mapv(f32::ln_1p);
    let z_scores = (&log_values - log_values.mean_axis(Axis(0)).unwrap()) / log_values.std_axis(Axis(0), 1.0);
    for x in [&log_values, &z_scores, &normalize_rows(&counts, 100.0)] {
        assert_matrix_selected(x, &[("ambient_counts", &ambient_counts), ("counts", &counts)], "counts");
        assert_matrix_selected(x, &[("counts", &ambient_counts), ("original", &counts)], "original");
        assert_matrix_selected(x, &[("a_counts", &thinned_counts), ("b_counts", &counts)], "b_counts");
        assert_matrix_selected(x, &[("backup", &counts), ("umis", &counts)], "umis");
        assert_matrix_selected(x, &[("ambient_counts", &ambient_counts), ("mask", &Array2::zeros(x.dim()))], "X");
    }
    let integrated_x = counts.mapv(|_| rng.sample_normal());
    assert_matrix_selected(
        &integrated_x,
        &[("ambient_counts", &ambient_counts), ("raw_counts", &counts)],
        "raw_counts",
    );
    assert_matrix_selected(&thinned_counts, &[("counts", &counts)], "X");
}

#[test]
fn symbols_replace_identifiers_as_gene_names() {
    let symbols = ["ACTB", "B2M", "", "MT-CO1", "Gm42418", "HLA-DRB1", "C1orf43"].map(String::from).to_vec();
    let make_column = |format_value: fn(usize) -> String| (0..7).map(format_value).collect_vec();
    let other_columns = [
        ("description", make_column(|gene| format!("protein number {gene}"))),
        ("locus_name", make_column(|gene| format!("chr1:{gene}-9"))),
        ("uniprot", make_column(|gene| format!("P6070{gene}"))),
    ];
    let read_names = |link: &str, index: &[String], column_name: &str| {
        let columns = [&[("id", index.to_vec())], &other_columns[..], &[(column_name, symbols.clone())]].concat();
        read_files(link, &write_anndata(&make_counts(), &[], Encoding::Dense, &columns)).feature_names
    };
    for index in [
        make_column(|gene| format!("ENSMUSG0000002958{gene}.4")),
        make_column(|gene| format!("WBGene0000006{gene}")),
        make_column(|gene| gene.to_string()),
    ] {
        let mut expected_names = symbols.clone();
        expected_names[2].clone_from(&index[2]);
        for column_name in ["feature_name", "SYMBOL", "hgnc"] {
            assert_eq!(read_names("", &index, column_name), expected_names);
        }
        assert_eq!(read_names("names=index", &index, "SYMBOL"), index);
    }
    assert_eq!(read_names("", &make_names("Gm", 7), "old_symbol"), make_names("Gm", 7));

    let table = "id,symbol,cell1,cell2\nENSG00000075624,ACTB,1,2\nENSG00000166710,B2M,3,4\n";
    assert_eq!(try_read_csv(table).unwrap().feature_names, ["ACTB", "B2M"]);
}
