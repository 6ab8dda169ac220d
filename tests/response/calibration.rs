//! The p-values, the FDR and the fold changes on simulated counts.

use itertools::{Itertools, iproduct};
use unbraid_analysis::{
    response::{Replication, ResponseTable},
    statistics::moderated_t::compute_p_value,
};
use unbraid_api::{config::ValueScale, response::FDR_THRESHOLD};

use crate::simulation::{Sample, Study, create_samples};

const GENE_COUNT: usize = 1_000;
const PLANTED_GENE_COUNT: usize = 100;

fn plant_response(gene: usize, _cell_type: usize) -> f32 {
    if gene < PLANTED_GENE_COUNT { [1.5, -1.5][gene % 2] } else { 0.0 }
}

/// Asserts that the rate of p-values below each level exceeds it by less than three binomial standard errors.
#[track_caller]
fn assert_valid_p_values(tables: &[ResponseTable], label: &str) {
    let estimates = tables.iter().flat_map(|table| table.cell_types[0].estimates.iter().flatten());
    let p_values = estimates.map(|estimate| estimate.p_value).collect_vec();
    assert!(p_values.len() > 500 * tables.len(), "{label}: {} tests", p_values.len());
    for level in [0.001, 0.01, 0.05, 0.5] {
        let rate = p_values.iter().filter(|&&p_value| p_value < level).count() as f64 / p_values.len() as f64;
        let tolerance = 3.0 * (level * (1.0 - level) / p_values.len() as f64).sqrt();
        println!("{label}: {rate:.4} of {} p-values are below {level}", p_values.len());
        assert!(rate < level + tolerance, "{label}: {rate} of the p-values are below {level}");
        assert!(level < 0.5 || rate > 0.4, "{label}: only {rate} of the p-values are below {level}");
    }
}

/// Returns the numbers of true and of false discoveries.
fn count_discoveries(table: &ResponseTable) -> [usize; 2] {
    let estimates = table.cell_types[0].estimates.iter();
    let genes = estimates.positions(|entry| entry.is_some_and(|estimate| estimate.fdr < FDR_THRESHOLD));
    let (planted_genes, null_genes): (Vec<_>, Vec<_>) = genes.partition(|&gene| gene < PLANTED_GENE_COUNT);
    [planted_genes.len(), null_genes.len()]
}

#[test]
fn t_distribution_matches_scipy() {
    for (t_statistic, degrees_of_freedom, expected) in [
        (0.0, 3.0, 1.0),
        (0.5, 1.0, 0.704_832_764_699_133_5),
        (-2.5, 3.7, 0.071_822_022_911_826_78),
        (12.0, 40.0, 7.824_171_304_255_98e-15),
        (4.0, 20_000.0, 6.357_028_551_268_113e-5),
    ] {
        let actual = compute_p_value(t_statistic, degrees_of_freedom);
        assert!((actual / expected - 1.0).abs() < 1e-7, "t = {t_statistic}: {actual}, expected {expected}");
    }
    assert!(compute_p_value(f64::NAN, 3.0).is_nan());
}

#[test]
fn null_p_values_are_uniform_or_conservative() {
    for (index, (is_paired, replicate_count)) in iproduct!([true, false], [2, 3, 5, 8]).enumerate() {
        let studies = [0, 1, 2].map(|repeat| {
            let seed = 10 * index as u32 + repeat;
            Study::simulate(&create_samples(replicate_count, is_paired, seed), GENE_COUNT, seed, |_, _| 0.0)
        });
        let (tables, label) =
            (studies.each_ref().map(Study::compute_donor_table), format!("{replicate_count}, paired {is_paired}"));
        let expected = if is_paired { Replication::Paired } else { Replication::Unpaired };
        assert_eq!(tables[0].cell_types[0].replication, expected);
        assert_valid_p_values(&tables, &format!("counts, {label}"));

        let logged_tables = studies.map(|study| {
            let mut study = study.normalize_cells();
            study.values.mapv_inplace(f32::ln_1p);
            study.compute_table(ValueScale::Logged, Some(|sample| sample.donor))
        });
        assert_valid_p_values(&logged_tables, &format!("logged, {label}"));
    }
}

#[test]
fn mixed_designs_are_paired_only_if_most_donors_have_both_levels() {
    for (pair_count, expected, expected_counts) in
        [(4, Replication::Paired, [4, 4]), (2, Replication::Unpaired, [5, 5])]
    {
        let tables = [0, 1, 2].map(|seed| {
            let mut samples = create_samples(5, true, seed);
            samples
                .iter_mut()
                .filter(|sample| sample.donor >= pair_count)
                .for_each(|sample| sample.donor += 5 * sample.level);
            Study::simulate(&samples, GENE_COUNT, seed, |_, _| 0.0).compute_donor_table()
        });
        let cell_type = &tables[0].cell_types[0];
        assert_eq!((cell_type.replication, cell_type.sample_counts), (expected, expected_counts));
        assert_valid_p_values(&tables, &format!("{pair_count} pairs of 5"));
    }
}

#[test]
fn fdr_is_controlled_and_pairing_gains_power() {
    let mut false_fractions = [vec![], vec![]];
    for replicate_count in [3, 4, 6, 8] {
        let mut true_counts = [0, 0];
        for seed in (0..3).map(|repeat| 10 * replicate_count as u32 + repeat) {
            let study = Study::simulate(&create_samples(replicate_count, true, seed), GENE_COUNT, seed, plant_response);
            let nested_study =
                Study::simulate(&create_samples(replicate_count, false, seed), GENE_COUNT, seed, plant_response);
            let unpaired_table =
                study.compute_table(ValueScale::Counts, Some(|sample| 2 * sample.donor + sample.level));
            let discoveries =
                [study.compute_donor_table(), nested_study.compute_donor_table()].each_ref().map(count_discoveries);
            for (fractions, [true_count, false_count]) in false_fractions.iter_mut().zip(discoveries) {
                fractions.push(false_count as f64 / (true_count + false_count).max(1) as f64);
            }
            true_counts[0] += discoveries[0][0];
            true_counts[1] += count_discoveries(&unpaired_table)[0];
        }
        println!("{replicate_count} pairs: true discoveries with and without pairing: {true_counts:?}");
        assert!(true_counts[0] > true_counts[1], "{replicate_count} pairs: {true_counts:?}");
    }
    for fractions in false_fractions {
        let observed_fdr = fractions.iter().sum::<f64>() / fractions.len() as f64;
        println!("observed FDR: {observed_fdr:.4}");
        assert!(observed_fdr <= FDR_THRESHOLD, "the observed FDR is {observed_fdr}");
    }
}

#[test]
fn fold_changes_are_robust_to_composition_and_to_the_unit_of_counts() {
    // The planted genes multiply the library size by about 2.5.
    let get_response = |gene, _| if gene < 50 { 5.0 } else { 0.0 };
    let study = Study::simulate(&create_samples(4, true, 1), GENE_COUNT, 1, get_response);
    let mut rescaled_study = study.clone();
    rescaled_study.values *= 0.013;
    let [table, rescaled_table] = [&study, &rescaled_study].map(Study::compute_donor_table);
    let [responses, rescaled_responses] = [table, rescaled_table]
        .map(|table| table.cell_types[0].estimates.iter().map(|entry| Some(entry.as_ref()?.response)).collect_vec());
    for (responses, expected, tolerance) in [(&responses[..50], 5.0, 0.25), (&responses[50..], 0.0, 0.1)] {
        let mean = responses.iter().flatten().sum::<f32>() / responses.iter().flatten().count() as f32;
        assert!((mean - expected).abs() < tolerance, "the mean response is {mean}, expected {expected}");
    }
    for (response, rescaled_response) in responses.into_iter().zip(rescaled_responses) {
        assert!((response.unwrap_or(99.0) - rescaled_response.unwrap_or(99.0)).abs() < 0.01);
    }
}

#[test]
fn cells_are_never_replicates() {
    let samples = [0, 1].map(|level| Sample { cell_type: 0, level, donor: 0, cell_count: 200 });
    let study = Study::simulate(&samples, 200, 1, plant_response);
    for table in [study.compute_donor_table(), study.compute_table(ValueScale::Counts, None)] {
        let estimates = table.cell_types[0].estimates.iter().flatten().collect_vec();
        assert!(!table.has_fdr() && estimates.len() > 150);
        assert!(estimates.iter().all(|estimate| estimate.response.is_finite() && estimate.fdr.is_nan()));
    }
}

#[test]
fn means_ignore_missing_values_and_constant_genes() {
    let samples = [0, 1].map(|level| Sample { cell_type: 0, level, donor: 0, cell_count: 20 });
    let mut study = Study::simulate(&samples, 3, 1, |_, _| 0.0);
    for (row, mut values) in study.values.outer_iter_mut().enumerate() {
        let value = [-1.0, 1.0][row % 2] + if row < 20 { 0.0 } else { 7.0 };
        values[0] = if row >= 30 { f32::NAN } else { value };
        values[1] = if row >= 20 { f32::NAN } else { value };
        values[2] = 0.3;
    }
    let table = study.compute_table(ValueScale::Scaled, None);
    let responses = table.cell_types[0].estimates.iter().map(|entry| entry.map(|estimate| estimate.response));
    assert_eq!(responses.collect_vec(), [Some(7.0), None, None]);
    assert_eq!(table.get_quantity_name(), "difference of means");
}
