//! Signal variance, angles between axes, demixing indices and single-trial projections.

use itertools::Itertools;
use ndarray::{Array1, Axis};
use unbraid_api::views::DpcaView;
use unbraid_core::NamedMap;
use unbraid_formats::File;

use crate::{
    assertions::{assert_close, assert_scalar_close},
    simulation::{Recording, sample_normal_matrix},
    support::{get_number, run_engine},
};

fn compute_view(link: &str, files: &[File]) -> DpcaView {
    run_engine(link, files).unwrap().dpca.unwrap().view
}

#[test]
fn signal_variance_estimates_variance_of_noiseless_means() {
    let axes = [("neuron", 150), ("stimulus", 3), ("decision", 2), ("time", 20), ("trial", 6)];
    let noise =
        Recording::simulate_noise(&axes, 1).with_missing_values(|index| index[4] >= 3 + (index[0] + index[1]) % 4);
    let zero_recording = noise.scale_values(0.0);
    let [noisy_dpca, noiseless_dpca] = [noise, zero_recording].map(|recording| {
        recording
            .with_signal(&["time"], 0.5, 2)
            .with_signal(&["stimulus", "time"], 0.5, 3)
            .fit_dpca("lambda=1e-4&noise=none")
    });
    for group in ["time", "stimulus", "decision", "stimulus:decision"] {
        let [raw_variance, signal_variance] =
            ["group_variance", "signal_variance"].map(|key| get_number(&noisy_dpca, &format!("/{key}/{group}")));
        let true_variance = get_number(&noiseless_dpca, &format!("/group_variance/{group}"));
        assert_scalar_close(group, signal_variance, true_variance, 0.2 * (raw_variance - true_variance));
    }
}

#[test]
fn dpca_demixes_memory_example_and_pca_does_not() {
    let view = compute_view("data=memory&method=dpca", &[]);
    // A component's purity is the largest fraction of its explained variance that lies in one group.
    let compute_purities = |percent_by_group: &NamedMap<Vec<f64>>| -> [f64; 6] {
        std::array::from_fn(|index| {
            let group_percents = percent_by_group.values().map(|percents| percents[index].max(0.0)).collect_vec();
            group_percents.iter().copied().fold(0.0, f64::max) / group_percents.iter().sum::<f64>()
        })
    };
    let dpca_purities = compute_purities(&view.result.component_percent_by_group);
    let pca_purities = compute_purities(&view.pca_percent_by_group);
    assert!(dpca_purities.iter().all(|&purity| purity > 0.95), "{dpca_purities:?}");
    assert!(pca_purities.iter().filter(|&&purity| purity < 0.8).count() >= 3, "{pca_purities:?}");
    assert_eq!(view.result.component_group[..7].iter().unique().count(), 4);
    let [neuron_mean, pca_mean, dpca_mean] = view.demixing_indices.map(|indices| Array1::from(indices).mean().unwrap());
    assert!(dpca_mean > pca_mean && dpca_mean > neuron_mean, "dPCA {dpca_mean}, PCA {pca_mean}, neurons {neuron_mean}");
}

#[test]
fn only_overlapping_axes_are_marked_non_orthogonal() {
    let mut recording = Recording::simulate_noise(&[("neuron", 100), ("a", 2), ("b", 2), ("c", 2), ("trial", 4)], 1);
    let mut factor_axes = sample_normal_matrix(3, 100, 2);
    let overlapping_axis = &factor_axes.row(0) + &factor_axes.row(1);
    factor_axes.row_mut(1).assign(&overlapping_axis);
    for (index, value) in recording.values.indexed_iter_mut() {
        *value += [9.0, 4.0, 3.0]
            .iter()
            .enumerate()
            .map(|(factor, amplitude)| amplitude * index[factor + 1] as f64 * factor_axes[[factor, index[0]]])
            .sum::<f64>();
    }
    let view = compute_view(&recording.build_link("lambda=1e-5&components=3"), &[recording.to_file()]);
    assert_eq!(view.result.component_group, ["a", "b", "c"]);
    assert_eq!(view.non_orthogonal_pairs, [[0, 1]]);
    let top_neuron_index = factor_axes.row(0).abs().into_iter().position_max_by(f64::total_cmp).unwrap();
    assert!(view.top_features[0].iter().any(|(name, _)| *name == format!("neuron {}", top_neuron_index + 1)));
    assert_close("correlation", view.correlations.row(0), &[1.0, 0.0, 0.0], 0.05);
}

#[test]
fn single_trial_projections_average_to_condition_projections() {
    let recording = Recording::simulate_task(10, 4, 1);
    let result = run_engine(&recording.build_link("lambda=1e-3"), &[recording.to_file()]).unwrap();
    let dpca = result.dpca.as_ref().unwrap();
    let trials_view = dpca.model.build_trials_view(&result.stage.data);
    let condition_projections = &dpca.view.result.projection[0];
    assert_eq!(condition_projections.len(), 6);
    for (condition, time_series) in condition_projections.iter().enumerate() {
        let trial_indices =
            trials_view.conditions.iter().positions(|&trial_condition| trial_condition == condition).collect_vec();
        let trial_scores = trials_view.projection[0].select(Axis(0), &trial_indices).mapv(f64::from);
        assert_close("time series", &trial_scores.mean_axis(Axis(0)).unwrap(), time_series, 1e-4);
    }
}
