//! `sha` is that of release 0.1.0, and `hash` covers all content.

use std::io::{Cursor, Read, Write};

use itertools::Itertools;
use ndarray::{Array2, Axis};
use unbraid_api::protocol::ExportKind;
use unbraid_data::{Column, Dataset};
use unbraid_formats::File;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{
    helpers::*,
    missing_values::{simulate_intensities, write_table},
    padding::{AXES_LINK, make_shared_counts, sample_neuron_counts, simulate_spikes, write_spikes},
    support::run_engine,
    unobserved_time::{make_trials, simulate_session},
    writers::*,
};

const NWB_LINK: &str = "event=start_time&span=-0.5,2&bin=0.05";

/// Returns the read keys and the files of datasets that have values removed or missing, each with its `sha` in 0.1.0.
fn list_corrected_inputs() -> Vec<(&'static str, Vec<File>, &'static str)> {
    let (shared_counts, neuron_counts) = (make_shared_counts(4), sample_neuron_counts(4, 2));
    let write_padded =
        |counts, variables: &[_]| write_spikes(simulate_spikes(counts, 10.0, 0.0, 1), variables).to_vec();
    let condition_counts = shared_counts.index_axis(Axis(0), 0).to_owned().into_dyn();
    let session = simulate_session(make_trials([1.0, 1.9]), &make_trials([1.0, 1.9]));
    let observed_intervals = vec![vec![[0.0, 30.5], [40.2, 80.0]]; session.spike_trains.len()];
    let label_rows = (1..=40).map(|trial| format!("trial {trial},{}\n", ["early", "late"][trial / 21])).join("");
    let label_file = make_text_file("labels.csv", &format!("name,block\n{label_rows}"));
    let [invalid_file] = Session { invalid_times: vec![[10.5, 19.0]], ..session.clone() }.write_nwb();
    vec![
        (
            AXES_LINK,
            write_padded(&neuron_counts, &[("numOfTrials", neuron_counts.clone().into_dyn())]),
            "08c00b21361559e5571b312f88ff81e70e9047705683af04fcf14e06977ff4f2",
        ),
        (
            AXES_LINK,
            write_padded(&shared_counts, &[("trialNum", shared_counts.clone().into_dyn())]),
            "993e0f13b6896bd149b7ddeccdc41df61409183e513c1cdcca229a2664f51ca6",
        ),
        (
            AXES_LINK,
            write_padded(&shared_counts, &[("trialNum", condition_counts)]),
            "81c255f91c73cac506dcec8800a339c074bfea90b5f9feb12f7f64e0375245ee",
        ),
        (
            AXES_LINK,
            write_padded(&shared_counts, &[]),
            "81c255f91c73cac506dcec8800a339c074bfea90b5f9feb12f7f64e0375245ee",
        ),
        (NWB_LINK, session.write_nwb().to_vec(), "b8eb1394d8032e1ecf57098338784f3475cfeca90ed276e3e97baa89e5f93575"),
        (
            NWB_LINK,
            Session { observed_intervals, ..session }.write_nwb().to_vec(),
            "1cbeda60901cd08248e98a57a70a34103a5ba504fcad8294003572288fa32e21",
        ),
        (NWB_LINK, vec![invalid_file, label_file], "0883cfa97d2da6d1f27a419812c975c52aab5579d70a5942d36dc4f21ebbc34e"),
        (
            "cells=rows",
            write_table(&simulate_intensities(1.2, 0.1, 1).round()).to_vec(),
            "8bd46d22867a067d583d54a16ecea4d8ec499d3513776bc29629e3edf92211ae",
        ),
        (
            "matrix=X&names=index",
            open_h5ad_fixture("nan-values").to_vec(),
            "15a83be6ccabaaf0203cd68f61e6d290c70ab91f6b31157b35515a753c3b70ea",
        ),
    ]
}

#[test]
fn sha_of_corrected_datasets_is_that_of_release_0_1_0() {
    for (index, (link, files, expected_sha)) in list_corrected_inputs().into_iter().enumerate() {
        let dataset = read_files(link, &files);
        assert_eq!(dataset.compute_sha(), expected_sha, "input {index}");
        assert_eq!(dataset.compute_sha_and_hash()[0], expected_sha);
    }
}

#[test]
fn archive_has_sha_and_hash_of_its_dataset() {
    let other_inputs = [
        ("", vec![open_fixture("layers.h5ad")]),
        ("", open_h5ad_fixture("extra-columns").to_vec()),
        ("data=trajectory&subset=200", vec![]),
        ("data=discs&subset=200", vec![]),
    ];
    for (link, files) in list_corrected_inputs().into_iter().map(|(link, files, _)| (link, files)).chain(other_inputs) {
        let result = run_engine(&format!("method=pca&{link}"), &files).unwrap();
        let archive = File::new("run.unbraid", result.export_file(ExportKind::Archive).unwrap());
        let restored_result = run_engine("", &[archive]).unwrap();
        let [expected, actual] =
            [&result, &restored_result].map(|result| result.loaded_data.dataset.compute_sha_and_hash());
        assert_eq!(actual, expected, "{link}");
        assert_eq!(restored_result.fingerprint, result.fingerprint, "{link}");
    }
}

#[test]
fn fit_of_engine_1_is_not_restored_on_corrected_data() {
    for (fill_value, is_restored) in [(f32::NAN, true), (0.0, false)] {
        let [file] = write_spikes(simulate_spikes(&make_shared_counts(4), 10.0, fill_value, 1), &[]);
        let result = run_engine(&format!("method=pca&{AXES_LINK}"), std::slice::from_ref(&file)).unwrap();
        let mut reader = ZipArchive::new(Cursor::new(result.export_file(ExportKind::FitArchive).unwrap())).unwrap();
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        writer.raw_copy_file(reader.by_name("model.safetensors").unwrap()).unwrap();
        let mut manifest = String::new();
        reader.by_name("run.json").unwrap().read_to_string(&mut manifest).unwrap();
        let link = format!("{}&engine=1", result.link);
        writer.start_file("run.json", SimpleFileOptions::DEFAULT).unwrap();
        writer.write_all(manifest.replace(&result.link, &link).as_bytes()).unwrap();
        let files = [file, File::new("fit.unbraid", writer.finish().unwrap().into_inner())];
        assert_eq!(run_engine(&link, &files).unwrap().is_restored, is_restored);
    }
}

#[test]
fn methods_text_mentions_removed_values() {
    let write_padded = |fill_value| write_spikes(simulate_spikes(&make_shared_counts(4), 10.0, fill_value, 1), &[]);
    let write_session =
        |recorded_durations| simulate_session(make_trials([1.0, 1.0]), &make_trials(recorded_durations)).write_nwb();
    for (link, files, phrase, is_expected) in [
        (AXES_LINK, write_padded(0.0), "only padded the array", true),
        (AXES_LINK, write_padded(f32::NAN), "only padded the array", false),
        ("span=0,1.5", write_session([1.0, 1.0]), "Unobserved time", true),
        ("span=0,1.5", write_session([2.0, 2.0]), "Unobserved time", false),
    ] {
        let text = run_engine(&format!("method=pca&{link}"), &files).unwrap().format_methods_text();
        assert_eq!(text.contains(phrase), is_expected, "{text}");
    }
}

/// Checks that each of `edits` gives `dataset` another `hash`, and leaves its `sha` unchanged.
#[track_caller]
fn assert_only_hash_changes(dataset: &Dataset, edits: &[fn(&mut Dataset)]) {
    let compute_digests = |edit: &fn(&mut Dataset)| {
        let mut edited_dataset = dataset.clone();
        edit(&mut edited_dataset);
        edited_dataset.compute_sha_and_hash().into()
    };
    let (shas, hashes): (Vec<_>, Vec<_>) =
        edits.iter().map(compute_digests).chain([dataset.compute_sha_and_hash().into()]).unzip();
    assert!(shas.iter().all_equal());
    assert!(hashes.iter().all_unique(), "{hashes:?}");
}

#[test]
fn hash_covers_content_that_sha_omits() {
    assert_only_hash_changes(
        &read_files("matrix=X", &[open_fixture("layers.h5ad")]),
        &[
            |dataset| dataset.row_names.swap(0, 1),
            |dataset| dataset.feature_names.swap(0, 1),
            |dataset| dataset.columns[0].levels.push("unused".into()),
            |dataset| dataset.splicing_layers.as_mut().unwrap().swap(0, 1),
            |dataset| dataset.splicing_layers = None,
            |dataset| dataset.source.feature_columns.clear(),
            |dataset| dataset.source.row_columns.push(("age".into(), Column::Numbers(vec![1.0; 12]))),
            |dataset| dataset.source.row_columns.push(("age".into(), Column::Numbers(vec![2.0; 12]))),
            |dataset| dataset.embedding = Some(Array2::zeros([12, 2])),
            |dataset| dataset.embedding = Some(Array2::ones([12, 2])),
            |dataset| dataset.image_shape = Some([2, 2]),
        ],
    );
    assert_only_hash_changes(
        &read_files("", &[open_fixture("rates.npz")]),
        &[
            |dataset| dataset.recording.as_mut().unwrap().trial_mask.fill(true),
            |dataset| dataset.recording.as_mut().unwrap().bin_times[0] = -1.0,
            |dataset| dataset.recording.as_mut().unwrap().is_simultaneous = true,
            |dataset| dataset.recording = None,
        ],
    );
}

#[test]
fn hash_distinguishes_missing_values_and_padding_from_zeros() {
    let [blank_hash, zero_hash] = ["", "0"]
        .map(|field| try_read_csv(&format!(",a,b\nx,1.5,{field}\ny,2,3\n")).unwrap().compute_sha_and_hash()[1].clone());
    assert_ne!(blank_hash, zero_hash);
    let spikes = simulate_spikes(&make_shared_counts(4), 10.0, 0.0, 1);
    let full_counts = [("numOfTrials", make_shared_counts(4).mapv(|_| 12).into_dyn())];
    let [padded_dataset, unpadded_dataset] =
        [&[][..], &full_counts].map(|variables| read_files(AXES_LINK, &write_spikes(spikes.clone(), variables)));
    assert_eq!(padded_dataset.compute_sha(), unpadded_dataset.compute_sha());
    assert_ne!(padded_dataset.compute_sha_and_hash()[1], unpadded_dataset.compute_sha_and_hash()[1]);
}

#[test]
fn hash_is_independent_of_format_and_file_name() {
    let hashes = ["anndata-0.6.h5ad", "anndata-0.7.h5ad"]
        .map(|name| read_files("", &[open_fixture(name)]).compute_sha_and_hash()[1].clone());
    assert!(hashes.iter().all_equal());
}
