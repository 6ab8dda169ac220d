//! Applying a fitted model to another file.

use std::iter::once;

use futures::executor::block_on;
use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis, s};
use serde_json::Value;
use unbraid_analysis::reconstruction::{ErrorCalibration, ResidualVariances, RowError, compute_cluster_errors};
use unbraid_api::{csv::write_csv, link::Link, protocol::ExportKind};
use unbraid_data::{Column, Dataset, examples::simulate_example};
use unbraid_engine::{AppliedRows, Engine, LocalHost, RunInput, RunResult};
use unbraid_formats::{File, h5ad::write_h5ad};
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

use crate::{
    fixtures::{HOLD_OUT_COMBINATION, create_files, create_immune_files, has_labels, simulate_immune_subset},
    support::{get_data_path, get_fixture_path, get_numbers, open_file, run_engine},
};

/// Relative to the largest latent. It allows for another order of summation.
const LATENT_TOLERANCE: f32 = 1e-4;

fn fit_pca(dataset: &Dataset) -> RunResult {
    run_engine("method=pca", &create_files(dataset)).unwrap()
}

fn apply_to_dataset(result: &RunResult, dataset: &Dataset) -> AppliedRows {
    result.apply_model(0, &create_files(dataset)).unwrap()
}

fn get_error_message(result: &RunResult, files: &[File]) -> String {
    result.apply_model(0, files).err().expect("the files must be refused").to_string()
}

/// Returns `dataset` with the columns `genes`, in that order.
fn select_genes(dataset: &Dataset, genes: &[usize]) -> Dataset {
    let shape = [dataset.matrix.row_count(), genes.len()];
    let values = Array2::from_shape_fn(shape, |(row, index)| dataset.matrix.get_value(row, genes[index]));
    let feature_names = genes.iter().map(|&gene| dataset.feature_names[gene].clone()).collect();
    Dataset { matrix: CsrMatrix::from_dense(values.view()).unwrap(), feature_names, ..dataset.clone() }
}

fn rename_genes(dataset: &Dataset, rename: impl Fn(usize, &str) -> String) -> Dataset {
    let feature_names = dataset.feature_names.iter().enumerate().map(|(gene, name)| rename(gene, name)).collect();
    Dataset { feature_names, ..dataset.clone() }
}

/// Scales each row to `total`, and applies `transform`.
fn normalize_counts(dataset: &Dataset, total: f32, transform: fn(f32) -> f32) -> Dataset {
    let matrix = &dataset.matrix;
    let matrix = matrix.map_values(|row, _, count| transform(count * total / matrix.sum_row(row) as f32));
    Dataset { matrix, ..dataset.clone() }
}

#[track_caller]
fn assert_equal_latents(actual: &Array2<f32>, expected: &Array2<f32>, case_name: &str) {
    assert_eq!(actual.dim(), expected.dim(), "{case_name}");
    let tolerance = LATENT_TOLERANCE * expected.fold(0.0, |max: f32, value| max.max(value.abs()));
    let differences = actual - expected;
    assert!(tolerance > 0.0 && differences.iter().all(|value| value.abs() <= tolerance), "{case_name}: {differences}");
}

/// Returns the flagged share of the rows that have `label`, and of the others.
fn compute_flagged_shares(applied_rows: &AppliedRows, label: &str) -> [f64; 2] {
    [true, false].map(|has_label| {
        let rows = (0..applied_rows.is_flagged.len())
            .filter(|&row| has_labels(&applied_rows.dataset, row, &[label]) == has_label);
        let flags = rows.map(|row| f64::from(applied_rows.is_flagged[row])).collect_vec();
        flags.iter().sum::<f64>() / flags.len() as f64
    })
}

fn format_link_without_type(dataset: &Dataset, excluded_type: &str) -> String {
    let mut link = Link::default();
    let levels = &dataset.find_column("cell_type", "keep").unwrap().levels;
    link.set_values("keep.cell_type", levels.iter().filter(|&level| level != excluded_type));
    link.to_string()
}

#[test]
fn training_file_gives_back_its_latents_for_every_method() {
    let files = create_immune_files();
    for link in [
        "steps=40&seed=1,2",
        "method=additive-vae&steps=20",
        "method=additive-vae&steps=20&factor=cell_type&covariate=condition&restarts=2",
        "method=nmf&latents=6",
        "method=tc-vae&preset=paper&hidden=8&steps=20",
        "method=pca&genes=50",
        "method=probabilistic-pca",
        "method=dpca",
        "method=probabilistic-dpca",
        &format!("{HOLD_OUT_COMBINATION}&steps=20&genes=60"),
    ] {
        let result = run_engine(link, &files).unwrap();
        let archive = File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap());
        let restored_result = run_engine("", &[archive]).unwrap();
        for (model_index, model) in result.models.iter().enumerate() {
            for result in [&result, &restored_result] {
                let applied_rows = result.apply_model(model_index, &files).unwrap();
                assert_equal_latents(&applied_rows.latent, &model.fit.latent, link);
                assert_eq!(applied_rows.dataset.row_names, result.stage.data.dataset.row_names);
                assert!(applied_rows.missing_feature_names.is_empty(), "{link}");
                assert!(applied_rows.reconstruction_errors.iter().all(|error| error.is_finite()), "{link}");
            }
        }
    }
}

#[test]
fn training_pictures_and_logged_values_with_blanks_give_back_their_latents() {
    let result = run_engine("data=discs&method=pca", &[]).unwrap();
    let rows = (0..50).collect_vec();
    let applied_rows = apply_to_dataset(&result, &result.loaded_data.dataset.select_rows(&rows));
    assert_equal_latents(&applied_rows.latent, &result.models[0].fit.latent.select(Axis(0), &rows), "pictures");

    let mut dataset = normalize_counts(&simulate_immune_subset(), 1e4, f32::ln_1p);
    dataset.matrix =
        dataset.matrix.map_values(|row, gene, value| if (row + gene) % 17 == 0 { f32::NAN } else { value });
    let result = fit_pca(&dataset);
    assert_equal_latents(&apply_to_dataset(&result, &dataset).latent, &result.models[0].fit.latent, "blanks");
}

#[test]
fn result_is_independent_of_gene_order_extra_genes_other_rows_and_file_format() {
    let dataset = simulate_immune_subset();
    let result = run_engine("steps=40&genes=80", &create_files(&dataset)).unwrap();
    let (expected, gene_count) = (apply_to_dataset(&result, &dataset), dataset.feature_names.len());
    let reordered_genes = (0..gene_count).rev().chain(0..20).collect_vec();
    let reordered = rename_genes(&select_genes(&dataset, &reordered_genes), |gene, name| {
        if gene < gene_count { name.into() } else { format!("extra {name}") }
    });

    for rows in [vec![7], (0..500).rev().step_by(9).collect()] {
        let subset = reordered.select_rows(&rows);
        let header = once(String::new()).chain(subset.row_names.clone()).collect_vec();
        let records = subset.feature_names.iter().enumerate().map(|(gene, name)| {
            once(name.clone())
                .chain((0..rows.len()).map(|row| subset.matrix.get_value(row, gene).to_string()))
                .collect()
        });
        let table_files = [File::new("genes-by-cells.csv", write_csv(once(header).chain(records)))];
        for files in [create_files(&subset), table_files] {
            let actual = result.apply_model(0, &files).unwrap();
            assert_equal_latents(&actual.latent, &expected.latent.select(Axis(0), &rows), &files[0].name);
            for (error, &row) in izip!(&actual.reconstruction_errors, &rows) {
                assert!((error - expected.reconstruction_errors[row]).abs() < 1e-3, "row {row}");
            }
            assert!(actual.notes.iter().any(|note| note.contains("training data: 20 genes")), "{:?}", actual.notes);
        }
    }
}

#[test]
fn duplicate_names_and_counts_in_a_layer_map_onto_themselves() {
    for (link, file_name) in [
        ("", "duplicate-genes"),
        ("", "counts-in-layer"),
        ("matrix=X", "counts-in-layer"),
        ("", "nan-values"),
        ("", "empty-cell"),
    ] {
        let files = [open_file(get_fixture_path(&format!("odd-h5ad/{file_name}.h5ad")))];
        let result = run_engine(&format!("method=pca&{link}"), &files).unwrap();
        let applied_rows = result.apply_model(0, &files).unwrap();
        assert_equal_latents(&applied_rows.latent, &result.models[0].fit.latent, file_name);
        assert!(applied_rows.reconstruction_errors.iter().all(|error| error.is_finite()), "{file_name}");
    }
}

#[test]
fn read_options_of_the_training_file_do_not_override_the_counts_of_another() {
    let [plain_files, layer_files] =
        ["plain", "counts-in-layer"].map(|name| [open_file(get_fixture_path(&format!("odd-h5ad/{name}.h5ad")))]);
    for (training_files, files) in [(&plain_files, &layer_files), (&layer_files, &plain_files)] {
        let result = run_engine("method=pca", training_files).unwrap();
        assert_equal_latents(
            &result.apply_model(0, files).unwrap().latent,
            &result.models[0].fit.latent,
            &files[0].name,
        );
    }
}

#[test]
fn missing_genes_are_listed_and_bias_neither_latents_nor_flags() {
    let dataset = simulate_example("immune").unwrap().unwrap();
    let result = fit_pca(&dataset.select_rows(&(0..1200).collect_vec()));
    let new_dataset = dataset.select_rows(&(1200..2400).collect_vec());
    let (missing_genes, genes): (Vec<_>, Vec<_>) = (0..dataset.feature_names.len()).partition(|gene| gene % 3 == 0);
    let [complete_rows, partial_rows] =
        [&new_dataset, &select_genes(&new_dataset, &genes)].map(|dataset| apply_to_dataset(&result, dataset));
    assert_eq!(partial_rows.missing_feature_names, select_genes(&dataset, &missing_genes).feature_names);
    // Zeros in place of a third of the genes would shrink the latents by about a third.
    let relative_square_error =
        (&partial_rows.latent - &complete_rows.latent).pow2().sum() / complete_rows.latent.pow2().sum();
    assert!(relative_square_error < 0.02, "{relative_square_error}");
    for applied_rows in [complete_rows, partial_rows] {
        let flagged_count = applied_rows.is_flagged.iter().filter(|&&is_flagged| is_flagged).count();
        assert!((1..=36).contains(&flagged_count), "{flagged_count} of 1,200 cells are flagged, where 12 are expected");
    }
}

#[test]
fn overlap_under_half_of_the_genes_is_refused() {
    let dataset = simulate_immune_subset();
    let result = fit_pca(&dataset);
    let keep_names =
        |count| rename_genes(&dataset, |gene, name| if gene < count { name.into() } else { format!("other{gene}") });
    assert_eq!(apply_to_dataset(&result, &keep_names(75)).missing_feature_names.len(), 75);
    let message = get_error_message(&result, &create_files(&keep_names(74)));
    for expected_text in
        ["cells.h5ad", "74 of the model's 150 genes (49 %)", "50 %", &dataset.feature_names[74], "lymph-1"]
    {
        assert!(message.contains(expected_text), "{message}");
    }
}

#[test]
fn other_case_or_name_column_is_matched_with_a_note() {
    let dataset = simulate_immune_subset();
    let result = fit_pca(&dataset);
    let mut aliased_dataset = rename_genes(&dataset, |gene, _| format!("alias{gene}"));
    aliased_dataset.add_feature_columns([("original".into(), Column::Texts(dataset.feature_names.iter().collect()))]);
    for (dataset, expected_text) in [
        (rename_genes(&dataset, |_, name| name.to_uppercase()), "ignoring case"),
        (aliased_dataset, "column \"original\""),
    ] {
        let applied_rows = result.apply_model(0, &[File::new("new.h5ad", write_h5ad(&dataset).unwrap())]).unwrap();
        assert_equal_latents(&applied_rows.latent, &result.models[0].fit.latent, expected_text);
        assert!(applied_rows.notes[0].contains(expected_text), "{:?}", applied_rows.notes);
    }
}

#[test]
fn other_value_scale_gives_equal_results_or_an_error() {
    let counts = simulate_immune_subset();
    let logged = normalize_counts(&counts, 1e4, f32::ln_1p);
    let (count_result, logged_result) = (fit_pca(&counts), fit_pca(&logged));
    let [expected, actual] = [&counts, &normalize_counts(&counts, 1e6, |value| value)]
        .map(|dataset| apply_to_dataset(&count_result, dataset));
    assert_equal_latents(&actual.latent, &expected.latent, "counts per million");
    assert!(
        izip!(actual.reconstruction_errors, expected.reconstruction_errors)
            .all(|(left, right)| (left - right).abs() < 1e-3)
    );

    for (result, dataset, expected_text) in [
        (&count_result, &logged, "taken as logged"),
        (&logged_result, &counts, "taken as counts, since"),
        (&logged_result, &normalize_counts(&counts, 1e3, f32::ln_1p), "not normalized like"),
        (&logged_result, &normalize_counts(&counts, 1e4, |value| (value + 1.0).log2()), "not normalized like"),
    ] {
        let message = get_error_message(result, &create_files(dataset));
        assert!(message.contains(expected_text), "{message}");
    }
}

#[test]
fn recordings_and_unreadable_files_are_refused() {
    let recording_result = run_engine("data=memory&lambda=0.001&window=0,9", &[]).unwrap();
    let result = fit_pca(&simulate_immune_subset());
    for (result, files, expected_text) in [
        (&recording_result, create_immune_files().to_vec(), "A model of a recording"),
        (&result, vec![open_file(get_fixture_path("formats/rates.npz"))], "holds a recording"),
        (&result, vec![open_file(get_fixture_path("odd-h5ad/truncated.h5ad"))], "truncated.h5ad"),
        (&result, vec![], "No file"),
    ] {
        let message = get_error_message(result, &files);
        assert!(message.contains(expected_text), "{message}");
    }
}

#[test]
fn unseen_cell_type_is_flagged() {
    let dataset = simulate_example("immune").unwrap().unwrap();
    let link = format!("{}&steps=300", format_link_without_type(&dataset, "B"));
    let result = run_engine(&link, &create_files(&dataset.select_rows(&(0..1200).collect_vec()))).unwrap();
    let applied_rows = apply_to_dataset(&result, &dataset.select_rows(&(1200..2400).collect_vec()));
    let [unseen_share, known_share] = compute_flagged_shares(&applied_rows, "B");
    assert!(unseen_share > 0.5 && known_share < 0.03, "{unseen_share}, {known_share}");
}

#[test]
fn weak_markers_are_flagged_if_similar_rows_share_them() {
    let (row_count, marked_rows) = (400, 0..40);
    let mut rng = Rng::new(RngStream::Subset, 1, 0);
    let mut sample_residuals = || Array2::from_shape_simple_fn([row_count, 200], || rng.sample_uniform() - 0.5);
    let (training_residuals, mut residuals) = (sample_residuals(), sample_residuals());
    // Each marker is shifted by 1.7 standard deviations, so it stays within the range of the noise.
    residuals.slice_mut(s![marked_rows.clone(), ..8]).mapv_inplace(|value| 0.5 + 0.1 * value);
    let mut variances = ResidualVariances::new(200);
    variances.add_rows(training_residuals.view());
    let scales = variances.compute_scales(1.0);
    let compute_errors = |residuals: &Array2<f32>, cluster_size: usize| {
        (residuals.axis_chunks_iter(Axis(0), cluster_size))
            .flat_map(|cluster| compute_cluster_errors(cluster.to_owned(), &scales, &vec![[1.0; 2]; cluster_size]))
            .collect_vec()
    };
    let calibration =
        ErrorCalibration::fit(&compute_errors(&training_residuals, 20), &Array1::zeros(row_count)).unwrap();
    let count_flags = |errors: &[RowError]| errors.iter().filter(|&&error| calibration.is_flagged(error)).count();
    let [clustered_errors, single_errors] = [20, 1].map(|cluster_size| compute_errors(&residuals, cluster_size));
    assert_eq!(count_flags(&clustered_errors[marked_rows.clone()]), marked_rows.len());
    assert!(count_flags(&clustered_errors[marked_rows.end..]) < 18);
    assert!(count_flags(&single_errors[marked_rows]) < 30);
}

#[test]
fn view_json_and_csv_describe_the_same_rows() {
    let dataset = simulate_immune_subset();
    let result = fit_pca(&dataset);
    let applied_rows = apply_to_dataset(&result, &dataset.select_rows(&(0..40).collect_vec()));
    let report: Value = serde_json::from_slice(&applied_rows.to_json()).unwrap();
    let keys = report.as_object().unwrap().keys().sorted().collect_vec();
    assert_eq!(keys, ["flagged", "latent", "missing_features", "notes", "reconstruction_error", "row_names"]);
    assert!(get_numbers(&report, "/latent").iter().map(|&value| value as f32).eq(applied_rows.latent.iter().copied()));

    let csv_text = String::from_utf8(applied_rows.to_csv()).unwrap();
    assert_eq!(csv_text.lines().count(), 41);
    assert!(csv_text.contains("cell,cell_type,condition,reconstruction_error,flagged,latent 1,"), "{csv_text:.200}");

    let view = result.build_applied_view(0, &applied_rows).unwrap();
    assert_eq!((view.sample.latent, view.sample.embedding.dim()), (applied_rows.latent, (40, 2)));
    let row_counts =
        view.level_counts.iter().map(|(_, levels)| levels.iter().map(|level| level.row_count).sum::<usize>());
    assert_eq!(row_counts.collect_vec(), [40, 40]);
}

#[test]
fn additive_vae_is_offered_only_for_cells_without_a_method() {
    let (cell_files, recording_files) = (create_immune_files(), [open_file(get_fixture_path("formats/rates.npz"))]);
    for (link, files, expected_link) in [
        ("data=file", &cell_files, "data=file&method=additive-vae"),
        ("data=file&method=pca", &cell_files, "data=file&method=pca"),
        ("data=file", &recording_files, "data=file"),
    ] {
        let input = RunInput { link, files, file_set_id: 1 };
        assert_eq!(block_on(Engine::default().add_offered_method(&LocalHost, input)).unwrap(), expected_link);
    }
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn unseen_pancreas_type_is_flagged_more_often_than_known_types() {
    let files = [open_file(get_data_path("data/cells/pancreas.h5ad"))];
    let dataset = &run_engine("method=pca", &files).unwrap().loaded_data.dataset.clone();
    let result = run_engine(&format_link_without_type(dataset, "Beta"), &files).unwrap();
    let [unseen_share, known_share] = compute_flagged_shares(&result.apply_model(0, &files).unwrap(), "Beta");
    assert!(unseen_share > 0.1 && known_share < 0.02, "{unseen_share}, {known_share}");
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn additive_vae_flags_most_unseen_b_cells() {
    let files = [open_file(get_data_path("data/cells/kang-small.h5ad"))];
    let dataset = run_engine("method=pca", &files).unwrap().loaded_data.dataset.clone();
    let (new_rows, training_rows): (Vec<_>, Vec<_>) = (0..dataset.matrix.row_count()).partition(|row| row % 3 == 0);
    let link = format!("method=additive-vae&{}", format_link_without_type(&dataset, "B cells"));
    let result = run_engine(&link, &create_files(&dataset.select_rows(&training_rows))).unwrap();
    let applied_rows = apply_to_dataset(&result, &dataset.select_rows(&new_rows));
    let [unseen_share, known_share] = compute_flagged_shares(&applied_rows, "B cells");
    println!("flagged: {unseen_share:.3} of the B cells, and {known_share:.3} of the others");
    assert!(unseen_share > 0.5 && known_share < 0.05, "{unseen_share}, {known_share}");
}
