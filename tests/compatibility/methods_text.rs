//! Tests that the methods paragraph describes the steps that ran, with the sizes that they used.

use itertools::Itertools;
use unbraid_api::protocol::ExportKind;
use unbraid_formats::File;

use crate::support::{get_fixture_path, get_string, open_file, parse_report, run_engine};

const VAE_SETTINGS: &str = "hidden=4&batch=8";
const DPCA_SETTINGS: &str = "method=dpca&components=3&lambda=1e-5";

/// Returns 60 cells × 6 features. `type` has 3 levels and is crossed with `condition`. `edit_value` maps the row index
/// and the text of the row's first value to the text that is written.
fn create_table(edit_value: impl Fn(usize, String) -> String) -> [File; 1] {
    let mut lines = (0..60).map(|row: usize| {
        let mut values = (1..=6).map(|column: usize| (1 + (row * column * column + row / column) % 11).to_string());
        let first_value = edit_value(row, values.next().unwrap());
        let (condition, cell_type) = (["ctrl", "stim"][row % 2], ["B", "NK", "T"][row / 2 % 3]);
        format!("c{row},{first_value},{},{condition},{cell_type},d{}", values.join(","), row / 6)
    });
    [File::new(
        "table.csv",
        format!("cell,g1,g2,g3,g4,g5,g6,condition,type,donor\n{}\n", lines.join("\n")).into_bytes(),
    )]
}

#[track_caller]
fn assert_methods_text(link: &str, files: &[File], expected_phrases: &[&str], unexpected_phrases: &[&str]) {
    let text = run_engine(link, files).unwrap().format_methods_text();
    for phrase in expected_phrases {
        assert!(text.contains(phrase), "`{link}`: expected \"{phrase}\" in:\n{text}");
    }
    for phrase in unexpected_phrases {
        assert!(!text.contains(phrase), "`{link}`: unexpected \"{phrase}\" in:\n{text}");
    }
}

/// Runs `settings` on the complete table. The factors are `condition` and `type`, unless `settings` names any.
#[track_caller]
fn assert_table_text(settings: &str, expected_phrases: &[&str], unexpected_phrases: &[&str]) {
    let factor_settings = if settings.contains("factor=") { "" } else { "&factor=condition&factor=type" };
    let files = create_table(|_, value| value);
    assert_methods_text(&format!("{settings}{factor_settings}"), &files, expected_phrases, unexpected_phrases);
}

#[test]
fn tcvae_weights_use_notation_of_chen() {
    let link = format!("{VAE_SETTINGS}&steps=2&method=tc-vae");
    assert_table_text(&link, &["α = 3, β = 5, γ = 3 ", "beta = 3, gamma = 2", "\nChen, Li"], &[]);
    assert_table_text(
        &format!("{link}&beta=0.1&gamma=0.2,4"),
        &["α = 0.1, β = 0.3, γ = 0.1 or α = 0.1, β = 4.1, γ = 0.1 ", "2 models"],
        &[],
    );
}

#[test]
fn inactive_loss_terms_are_omitted() {
    for settings in ["method=tc-vae&gamma=0", "method=dhsic-vae&latents=1", "beta=0&capacity=5"] {
        let link = format!("{VAE_SETTINGS}&steps=2&{settings}");
        assert_table_text(&link, &["A β-VAE (Higgins"], &["TCVAE", "dHSIC", "capacity", "Burgess"]);
    }
}

#[test]
fn schedules_have_their_actual_lengths() {
    assert_table_text(
        &format!("{VAE_SETTINGS}&steps=20&capacity=7&ramp=0.5"),
        &["7 nats at step 10", "first 4 steps", "last 5 steps", "from 48 cells; another 12 cells"],
        &["dropout"],
    );
    assert_table_text(&format!("{VAE_SETTINGS}&steps=3&capacity=7&ramp=0"), &["constant capacity"], &["linear"]);
    assert_table_text(
        &format!("{VAE_SETTINGS}&steps=20&preset=paper&capacity=0"),
        &["dropout of 0.2", "centered values of 6 genes."],
        &["linear", "Principal components", "leading"],
    );
}

#[test]
fn component_counts_are_limited_by_rank() {
    assert_table_text(&format!("{VAE_SETTINGS}&steps=2"), &["leading 6 principal components,"], &["Halko"]);
    assert_table_text("method=pca&latents=10", &["leading 6 principal components", "eigendecomposition"], &["seed"]);
    assert_table_text("method=probabilistic-pca&latents=10&seed=3,4", &["with 5 latents", "(seed 3)"], &[]);
}

#[test]
fn row_counts_follow_selection() {
    assert_table_text(
        "method=pca&keep.type=B&keep.type=T&subset=30",
        &["type = B or T", "subset of the 40 cells", "comprised 30 cells and 6 genes"],
        &["60 cells"],
    );
    assert_table_text(
        "method=pca&keep.condition=ctrl&keep.condition=stim&subset=500&smooth=2&window=0,1&min-trials=3",
        &["comprised 60 cells", "log1p"],
        &["subset", "Only", "Gaussian", "excluded", "predicted"],
    );
}

#[test]
fn missing_values_are_reported_by_treatment() {
    let files = create_table(|row, value| if row % 20 == 3 { "NaN".into() } else { value });
    assert_methods_text("method=pca", &files, &["Zero replaced 3 missing values"], &["imputed"]);
    assert_methods_text(
        &format!("{DPCA_SETTINGS}&values=scaled&factor=type"),
        &files,
        &["imputed 3 missing values", "Means of the measured values", "\nJosse"],
        &["Zero", "log1p"],
    );
}

#[test]
fn undefined_scores_are_omitted() {
    assert_table_text("method=pca", &["disentanglement, completeness and informativeness", "depth (the sum"], &[]);
    assert_table_text("method=pca&factor=type&latents=1", &["; informativeness (Eastwood"], &["completeness"]);
    assert_table_text("method=pca&factor=", &[], &["MIG", "Eastwood", "demixed"]);
}

#[test]
fn prediction_lists_computed_methods() {
    assert_table_text(
        "method=pca&hold.type=B&hold.condition=stim",
        &["excluded the 10 cells", "components of 50 cells", "2 reference groups", "Breiman 1996", "latent-shift"],
        &["Welch", "traversal"],
    );
    assert_table_text("method=pca&hold.type=B&from.type=T", &["traversal-best", "nearest-seen"], &["recommended"]);
    assert_table_text("method=pca&hold.type=B", &["excluded the 20 cells"], &["predict"]);
}

#[test]
fn significance_test_names_units_and_error_control() {
    assert_table_text(
        &format!("{DPCA_SETTINGS}&sample=donor&shuffles=19&splits=2"),
        &["10 pseudobulk samples per condition", "19 permutations of condition", "within each donor", "Westfall"],
        &["cross-validation", "time bins"],
    );
    assert_table_text(
        &format!("{DPCA_SETTINGS}&sample=donor&shuffles=2&splits=2"),
        &["No claim of significance"],
        &["family-wise"],
    );
    assert_table_text(
        "method=probabilistic-dpca&components=3&sample=&shuffles=19&lambda=1",
        &["of EM", "10 cells per condition"],
        &["pseudobulk", "permutation", "λ", "seed"],
    );
}

#[test]
fn rare_conditions_are_not_counted() {
    let [file] = create_table(|_, value| value);
    let mut bytes = file.read_bytes().unwrap();
    bytes.extend(b"c60,1,2,3,4,5,6,ctrl,DC,d0\n");
    assert_methods_text(
        "method=dpca&components=3&factor=type&sample=",
        &[File::new("table.csv", bytes)],
        &["excluded type=DC (1 cell)", "3 conditions of type", "60 cells in total", "cross-validation over 10"],
        &["imputed"],
    );
}

#[test]
fn recording_reports_trials_per_neuron() {
    assert_methods_text(
        &format!("data=memory&window=0,5&smooth=0.1&min-trials=1&{DPCA_SETTINGS}&shuffles=1&splits=1"),
        &[],
        &["120 neurons in 6 time bins", "6 to 16 trials per neuron and condition", "independently for each neuron"],
        &["smoothed", "excluded", "log1p", "in total"],
    );
}

#[test]
fn report_summary_and_restored_run_have_same_text() {
    for settings in [format!("{VAE_SETTINGS}&steps=5"), "method=dpca&sample=donor&shuffles=2&splits=2".into()] {
        let result = run_engine(&format!("{settings}&factor=condition"), &create_table(|_, value| value)).unwrap();
        let text = result.to_summary().methods_text;
        assert_eq!(get_string(&parse_report(&result), "/methods"), text);
        let archives = [File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap())];
        let restored_result = run_engine("", &archives).unwrap();
        assert_eq!((restored_result.is_restored, restored_result.format_methods_text()), (true, text));
    }
}

#[test]
fn restored_test_of_engine_1_is_described_as_uncorrected() {
    assert_methods_text(
        "",
        &[open_file(get_fixture_path("saved/v1-dpca.unbraid"))],
        &["saved by engine 1", "20 shuffles", "without correction"],
        &["family-wise", "permutation"],
    );
}
