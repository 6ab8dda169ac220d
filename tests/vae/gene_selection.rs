//! Variable genes, excluded genes, and the normalization of new rows.

use itertools::Itertools;
use ndarray::{Array2, Axis, s};
use unbraid_api::{
    config::RunConfig,
    link::Link,
    protocol::ExportKind,
    queries::{GetFeatureValues, SearchFeatures},
};
use unbraid_core::Result;
use unbraid_data::{Dataset, FeatureMatch, PreprocessedData, examples::simulate_example, find_variable_genes};
use unbraid_engine::QueryHandler;
use unbraid_formats::{File, read_dataset};
use unbraid_math::{
    correlation::compute_pearson,
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

use crate::{
    fixtures::*,
    support::{get_fixture_path, open_file, run_engine},
};

fn parse_config(link: &str) -> RunConfig {
    RunConfig::from_link(&Link::parse(link)).unwrap()
}

fn preprocess_dataset(dataset: &Dataset, link: &str) -> Result<PreprocessedData> {
    PreprocessedData::new(dataset, &parse_config(link).preprocess)
}

fn to_dense(matrix: &CsrMatrix) -> Array2<f32> {
    Array2::from_shape_fn([matrix.row_count(), matrix.column_count()], |(row, column)| matrix.get_value(row, column))
}

fn to_sparse(values: &Array2<f32>) -> CsrMatrix {
    CsrMatrix::from_dense(values.view()).unwrap()
}

/// Returns the immune subset, with `names` for its first genes.
fn rename_genes(names: &[&str]) -> Dataset {
    let mut dataset = simulate_immune_subset();
    dataset.feature_names.splice(..names.len(), names.iter().map(|name| name.to_string()));
    dataset
}

#[track_caller]
fn assert_note_contains(data: &PreprocessedData, expected_text: &str) {
    assert!(data.notes.iter().any(|note| note.contains(expected_text)), "{:?}", data.notes);
}

#[test]
fn dispersion_finds_bimodal_genes_at_every_expression_level() {
    let mut rng = Rng::new(RngStream::Simulation, 1, 0);
    // The variance is proportional to the mean, and higher for every tenth gene.
    let values = Array2::from_shape_fn([400, 400], |(row, gene)| {
        let mean = 20.0 * (gene as f32 / 100.0).exp();
        let offset = if gene % 10 == 5 { [-2.0, 2.0][row % 2] } else { 0.0 };
        (mean + mean.sqrt() * (offset + rng.sample_normal())).max(0.0).ln_1p()
    });
    let indices = (0..400).collect_vec();
    let genes = find_variable_genes(&to_sparse(&values), &indices, &indices, 40, true);
    assert_eq!(genes, (5..400).step_by(10).collect_vec());
}

#[test]
fn values_that_are_not_logarithms_are_ranked_by_the_variance_of_measured_values() {
    let mut values = Array2::from_shape_fn([20, 6], |(row, gene)| 1e30 * (row * [1, 5, 0, 4, 2, 9][gene]) as f32);
    values[[3, 1]] = f32::NAN;
    for is_logged in [false, true] {
        let genes = find_variable_genes(&to_sparse(&values), &(0..20).collect_vec(), &[0, 1, 2, 3, 4], 2, is_logged);
        assert_eq!(genes, [1, 3]);
    }
}

#[test]
fn kept_genes_and_derived_factors_are_those_of_the_full_matrix() {
    let dataset = simulate_immune_subset();
    let [full, subset, oversized] =
        ["", "genes=40", "genes=9000"].map(|link| preprocess_dataset(&dataset, link).unwrap());
    assert_eq!(subset.feature_indices.len(), 40);
    assert_eq!(
        to_dense(&subset.dataset.matrix),
        to_dense(&full.dataset.matrix).select(Axis(1), &subset.feature_indices)
    );
    assert!(subset.feature_names().eq(subset.feature_indices.iter().map(|&gene| dataset.feature_names[gene].clone())));
    assert_eq!(subset.factors, full.factors);
    assert_eq!((to_dense(&oversized.dataset.matrix), oversized.notes), (to_dense(&full.dataset.matrix), full.notes));
}

#[test]
fn held_out_rows_do_not_affect_the_selection() {
    let mut dataset = simulate_immune_subset();
    let link = format!("genes=40&{HOLD_OUT_COMBINATION}");
    let expected_genes = preprocess_dataset(&dataset, &link).unwrap().feature_indices;
    dataset.matrix = dataset.matrix.map_values(|row, gene, count| {
        if gene % 2 == 0 && has_labels(&dataset, row, &["B", "stim"]) { 100.0 * count } else { count }
    });
    assert_eq!(preprocess_dataset(&dataset, &link).unwrap().feature_indices, expected_genes);
}

#[test]
fn families_are_recognized_in_human_and_mouse_symbols() {
    let members =
        ["MT-CO1", "mt-Nd1", "RPL13", "Rps4x", "RPLP0", "RPSA", "RPL36AL", "RPS4Y1", "Rpl22l1", "RPS10P7", "Rpl13-ps3"];
    let others = ["MT2A", "MTOR", "RPS6KA1", "Rps6kb1", "RPS19BP1", "MRPL12", "RPL", "RPA1"];
    let dataset = rename_genes(&[members.as_slice(), &others].concat());
    let data = preprocess_dataset(&dataset, "exclude-family=mitochondrial&exclude-family=ribosomal").unwrap();
    assert_eq!(data.dataset.feature_names, dataset.feature_names[members.len()..]);
    assert_note_contains(&data, "2 mitochondrial genes (MT-CO1, mt-Nd1) and 9 ribosomal genes");
}

#[test]
fn listed_genes_are_excluded_before_the_selection_and_unknown_names_are_noted() {
    let dataset = rename_genes(&["Malat1", "XIST", "gene 3", "HBB"]);
    let data =
        preprocess_dataset(&dataset, "genes=145&exclude=MALAT1&exclude=gene+3&exclude=XIST+HBB+X1&exclude=X2").unwrap();
    assert_eq!((data.feature_indices.len(), data.feature_indices[0] >= 4), (145, true));
    assert_note_contains(&data, "4 listed genes (Malat1, XIST, gene 3, HBB)");
    assert_note_contains(&data, "lacks 2 of the genes to exclude: X1, X2.");
}

#[test]
fn family_among_ensembl_ids_gives_a_note() {
    let mut dataset = simulate_immune_subset();
    dataset.feature_names = (0..dataset.feature_names.len()).map(|gene| format!("ENSG{gene:011}")).collect();
    assert_note_contains(&preprocess_dataset(&dataset, "exclude-family=ribosomal").unwrap(), "named by Ensembl IDs");
}

#[test]
fn unknown_family_and_exclusion_of_all_genes_are_errors() {
    let dataset = simulate_immune_subset();
    let all_genes_link = Link::from_iter(dataset.feature_names.iter().map(|name| ("exclude".into(), name.clone())));
    for (link, expected_text) in
        [("exclude-family=histone".into(), "known families"), (all_genes_link.to_string(), "leaves none")]
    {
        let message = preprocess_dataset(&dataset, &link).err().unwrap().to_string();
        assert!(message.contains(expected_text), "{message}");
    }
}

#[test]
fn recordings_and_pictures_keep_all_features() {
    for name in ["memory", "discs"] {
        let dataset = simulate_example(name).unwrap().unwrap();
        let data = preprocess_dataset(&dataset, "genes=5").unwrap();
        assert_eq!(data.feature_indices, (0..dataset.feature_names.len()).collect_vec());
        assert_note_contains(&data, "applies only to cells");
    }
}

fn normalize_new_rows(data: &PreprocessedData, matrix: &CsrMatrix, is_present: impl Fn(usize) -> bool) -> CsrMatrix {
    let columns = (0..matrix.column_count()).map(|gene| is_present(gene).then_some(gene)).collect();
    data.create_row_normalizer(&FeatureMatch { columns, note: None }).transform_rows(matrix).unwrap()
}

#[test]
fn training_rows_are_normalized_to_the_training_matrix() {
    let counts = rename_genes(&["dose"]);
    let mut intensities = counts.clone();
    intensities.matrix =
        counts.matrix.map_values(|row, gene, count| if (row + gene) % 9 == 0 { f32::NAN } else { count.ln_1p() });
    for (dataset, link) in [(&counts, "genes=40"), (&counts, "factor=dose"), (&intensities, "genes=40&values=logged")] {
        let data = preprocess_dataset(dataset, link).unwrap();
        // The statistics must not come from the new rows, so these are a subset.
        let actual = normalize_new_rows(&data, &dataset.matrix.select_rows(&(0..50).collect_vec()), |_| true);
        assert_eq!(to_dense(&actual), to_dense(&data.dataset.matrix).slice(s![..50, ..]), "{link}");
    }
}

#[test]
fn missing_genes_are_imputed_and_do_not_bias_the_totals() {
    let dataset = simulate_immune_subset();
    let data = preprocess_dataset(&dataset, "").unwrap();
    let mut counts = to_dense(&dataset.matrix);
    counts.slice_mut(s![.., ..;3]).fill(0.0);
    let (actual, expected) = (
        to_dense(&normalize_new_rows(&data, &to_sparse(&counts), |gene| gene % 3 != 0)),
        to_dense(&data.dataset.matrix),
    );
    // Without the extrapolation, the measured genes would be scaled by 3/2.
    let sum_counts = |values: &Array2<f32>| values.slice(s![.., 1..;3]).mapv(f32::exp_m1).sum();
    let ratio = sum_counts(&actual) / sum_counts(&expected);
    assert!((ratio - 1.0).abs() < 0.05, "{ratio}");
    let [actual_deviations, expected_deviations] =
        [actual, expected].map(|values| (values - &data.feature_means).slice_move(s![.., ..;3]));
    let pairs = actual_deviations.iter().zip(&expected_deviations).map(|(&left, &right)| (left.into(), right.into()));
    let correlation = compute_pearson(pairs);
    assert!(correlation > 0.3, "{correlation}");
}

#[test]
fn queries_reach_genes_that_were_not_kept() {
    let files = create_immune_files();
    let [full, subset] = ["method=pca", "method=pca&genes=20"].map(|link| run_engine(link, &files).unwrap());
    for name in full.stage.data.feature_names() {
        let query = GetFeatureValues { feature_name: name.clone() };
        assert_eq!(subset.handle_query(query.clone()).unwrap(), full.handle_query(query).unwrap());
        assert!(subset.handle_query(SearchFeatures { text: name.clone() }).unwrap().contains(&name));
    }
    assert!(subset.format_methods_text().contains("Of 150 genes, the analysis kept the 20"));
}

#[test]
fn saved_run_restores_the_selection() {
    let result = run_engine("method=pca&genes=20", &create_immune_files()).unwrap();
    let archive = File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap());
    let restored = run_engine("data=file", &[archive]).unwrap();
    assert!(restored.is_restored);
    assert_eq!(restored.stage.data.feature_indices, result.stage.data.feature_indices);
    assert_eq!(restored.fingerprint, result.fingerprint);
}

#[test]
fn exported_h5ad_flags_the_kept_genes() {
    let export_file = |link: &str, file: File| {
        let result = run_engine(link, &[file]).unwrap();
        let export = File::new("export.h5ad", result.export_file(ExportKind::AnnData(0)).unwrap());
        let dataset = read_dataset(std::slice::from_ref(&export), &parse_config("matrix=X").load, None).unwrap();
        let (_, column) = dataset.source.feature_columns.iter().find(|(name, _)| name == "unbraid_gene").unwrap();
        let kept_names = result.stage.data.feature_names().collect_vec();
        let expected_labels =
            dataset.feature_names.iter().map(|name| if kept_names.contains(name) { "kept" } else { "unused" });
        assert_eq!(column.to_strings(), expected_labels.collect_vec(), "{link}");
        export
    };
    for path in ["odd-h5ad/plain", "odd-h5ad/counts-in-raw", "formats/anndata-0.6", "formats/anndata-0.7"] {
        let export = export_file("method=pca&latents=2&genes=3", open_file(get_fixture_path(&format!("{path}.h5ad"))));
        export_file("method=pca&latents=2", export);
    }
}
