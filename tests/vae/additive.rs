//! The additive VAE and its restarts.

use itertools::Itertools;
use ndarray::{Array2, Axis};
use serde_json::Value;
use unbraid_analysis::assignment::find_best_assignment;
use unbraid_api::{programs::MIN_STABILITY, protocol::ExportKind};
use unbraid_formats::File;
use unbraid_math::{
    csr_matrix::CsrMatrix,
    rng::{Rng, RngStream},
};

use crate::{
    fixtures::{create_files, create_immune_files, run_immune_subset},
    planted::{PROGRAM_COUNT, PROGRAM_SIZE, simulate_counts},
    support::{get_data_path, get_field, get_number, get_numbers, open_file, parse_report, run_engine, run_link},
};

fn get_programs(report: &Value) -> &[Value] {
    get_field(report, "/models/0/programs").as_array().unwrap()
}

/// Returns, for each planted program, the fraction of its genes among the top genes of the program assigned to it.
fn compute_recovery(report: &Value) -> Vec<f64> {
    let programs = get_programs(report);
    let mut overlaps = Array2::zeros([PROGRAM_COUNT, programs.len()]);
    for (index, program) in programs.iter().enumerate() {
        let effect = get_numbers(program, "/effect");
        let top_genes =
            (0..effect.len()).k_largest_by(PROGRAM_SIZE, |&left, &right| effect[left].total_cmp(&effect[right]));
        for gene in top_genes.filter(|gene| gene / PROGRAM_SIZE < PROGRAM_COUNT) {
            overlaps[[gene / PROGRAM_SIZE, index]] += 1.0 / PROGRAM_SIZE as f64;
        }
    }
    let assignment = find_best_assignment(overlaps.view()).into_iter().enumerate();
    assignment.map(|(row, column)| column.map_or(0.0, |column| overlaps[[row, column]])).collect()
}

#[test]
fn planted_genes_are_recovered_at_least_as_well_as_by_nmf() {
    for seed in 1..=2 {
        let files = create_files(&simulate_counts(seed, 1.0, 0.0));
        let [actual, baseline] = ["additive-vae", "nmf"]
            .map(|method| compute_recovery(&run_link(&format!("method={method}&factor=cell_type"), &files).unwrap()));
        assert!(actual.iter().sum::<f64>() >= baseline.iter().sum(), "seed {seed}: {actual:?}, NMF {baseline:?}");
        assert!(actual.iter().all(|&overlap| overlap > 0.7), "seed {seed}: {actual:?}");
    }
}

#[test]
fn noise_has_no_stable_program() {
    for seed in 1..=2 {
        let report =
            run_link("method=additive-vae&restarts=2&steps=300", &create_files(&simulate_counts(seed, 0.0, 0.0)))
                .unwrap();
        let stability = get_numbers(&report, "/models/0/stability");
        assert!(stability.iter().all(|&stability| stability < MIN_STABILITY), "seed {seed}: {stability:?}");
        assert!(get_field(&report, "/notes").to_string().contains("no programs to find"));
    }
}

#[test]
fn one_feature_of_high_variance_does_not_hide_the_programs() {
    let mut dataset = simulate_counts(1, 1.0, 0.0);
    let rng = &mut Rng::new(RngStream::Simulation, 2, 0);
    let values = Array2::from_shape_fn([dataset.matrix.row_count(), dataset.matrix.column_count()], |(row, gene)| {
        if gene == 0 { 30.0 * rng.sample_normal() } else { dataset.matrix.get_value(row, gene).ln_1p() }
    });
    dataset.matrix = CsrMatrix::from_dense(values.view()).unwrap();
    let report = run_link("method=additive-vae&factor=cell_type&steps=300", &create_files(&dataset)).unwrap();
    let score = get_number(&report, "/models/0/scores/matching");
    assert!(score > 0.8, "{score}");
}

#[test]
fn restarts_add_stability_and_keep_each_model() {
    for method in ["additive-vae", "beta-vae"] {
        let link = format!("method={method}&latents=8&steps=300&seed=1,2");
        let [single, repeated] = ["", "&restarts=3"].map(|setting| run_immune_subset(&format!("{link}{setting}")));
        assert_eq!(get_field(&repeated, "/models").as_array().unwrap().len(), 2);
        for pointer in ["/models/0/latent", "/models/1/latent", "/models/1/settings"] {
            assert_eq!(get_field(&repeated, pointer), get_field(&single, pointer), "{method}");
        }
        assert!(get_programs(&single).iter().all(|program| program.get("stability").is_none()));
        let stability = get_programs(&repeated).iter().map(|program| get_number(program, "/stability")).collect_vec();
        assert!(stability.iter().all(|stability| (0.0..=1.0).contains(stability)), "{method}: {stability:?}");
        assert!(stability.iter().any(|&stability| stability > 0.8), "{method}: {stability:?}");
    }
}

#[test]
fn effect_of_a_latent_does_not_depend_on_the_others() {
    let result = run_engine("method=additive-vae&latents=6&steps=100", &create_immune_files()).unwrap();
    let fit = &result.models[0].fit;
    let compute_effect = |row: usize| {
        let mut groups = [-1.0, 4.0].into_iter().map(|position| {
            let mut z = fit.latent.select(Axis(0), &[row]);
            z[[0, 2]] = position;
            z
        });
        let means = fit.model.decode_means(&mut groups);
        &means.row(1) - &means.row(0)
    };
    let (first_effect, second_effect) = (compute_effect(0), compute_effect(1));
    assert!(first_effect.abs().sum() > 0.1);
    assert!((first_effect - second_effect).iter().all(|difference| difference.abs() < 1e-4));
}

#[test]
fn saved_run_restores_programs_and_stability() {
    let result =
        run_engine("method=additive-vae&latents=6&steps=50&restarts=2&genes=80", &create_immune_files()).unwrap();
    let archive = File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap());
    let restored = run_engine("", &[archive]).unwrap();
    assert!(restored.is_restored);
    assert_eq!(restored.fingerprint, result.fingerprint);
    assert_eq!(get_programs(&parse_report(&restored)), get_programs(&parse_report(&result)));
}

#[test]
fn zero_components_are_refused() {
    let message = run_link("method=additive-vae&pcs=0", &create_immune_files()).unwrap_err().to_string();
    assert!(message.contains("\"pcs\" is 0") && message.contains("additive VAE"), "{message}");
}

#[test]
#[ignore = "requires UNBRAID_DATA"]
fn median_matching_meets_its_targets_and_beats_the_references() {
    for (name, factors, min_score) in [
        ("kang", "factor=condition&factor=cell_type", 0.70),
        ("pancreas", "factor=cell_type", 0.75),
        ("kang-small", "factor=condition&factor=cell_type", 0.72),
    ] {
        let file = open_file(get_data_path(&format!("data/cells/{name}.h5ad")));
        let result = run_engine(&format!("method=additive-vae&{factors}&seed=1,2,3,4,5,6,7,8"), &[file]).unwrap();
        let scores = result.models.iter().map(|model| model.scores.get_summary_score("matching").unwrap());
        let scores = scores.sorted_by(f64::total_cmp).collect_vec();
        let median = scores[3].midpoint(scores[4]);
        assert!(median >= min_score, "{name}: {scores:?}");
        for reference in ["pca", "nmf"] {
            let reference_score = result.references[reference].get_summary_score("matching").unwrap();
            assert!(median > reference_score, "{name}: {median}, {reference} {reference_score}");
        }
    }
}
