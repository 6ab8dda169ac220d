//! Tests, for every setting and method, that the link of a run determines its fingerprint.

use std::collections::BTreeSet;

use itertools::{Itertools, iproduct};
use unbraid_api::{
    link::Link,
    methods::METHODS,
    settings::{SETTINGS, SettingSpec, Stage},
};
use unbraid_formats::File;

use crate::support::{get_fixture_path, open_file, run_engine};

const FAST_SETTINGS: &str = "steps=3&hidden=4&batch=8&latents=2&components=2&lambda=0.001&splits=1";
/// These settings change only names, or have one possible value in a native run.
const NEUTRAL_KEYS: [&str; 2] = ["names", "device"];

fn create_table(gene_count: usize) -> File {
    create_table_with_genes(&(0..gene_count).map(|gene| format!("gene{gene}")).collect_vec())
}

/// Returns a table of 60 cells. The last `cell_type` has fewer cells than the others.
fn create_table_with_genes(gene_names: &[impl std::fmt::Display]) -> File {
    let (gene_count, gene_names) = (gene_names.len(), gene_names.iter().join(","));
    let rows = (0..60).map(|row| {
        let counts = (0..gene_count).map(|gene| ((row + 3) * (gene + 2) * 7_919 + row * row * (gene + 1)) % 149 % 11);
        let (cell_type, condition) = (row / 2 % 5 / 2, ["ctrl", "stim"][row % 2]);
        format!("cell{row},type{cell_type},{condition},donor{},{}\n", row / 20, counts.format(","))
    });
    File::new("cells.csv", format!("cell,cell_type,condition,donor,{gene_names}\n{}", rows.format("")).into_bytes())
}

/// Returns a table of numbers alone, whose cells can be its rows or its columns.
fn create_square_table() -> File {
    let rows = (0..16).map(|row| format!("r{row},{}\n", (0..16).map(|column| row * column % 7 + row % 3).format(",")));
    let column_names = (0..16).map(|column| format!("c{column}")).join(",");
    File::new("square.csv", format!("name,{column_names}\n{}", rows.format("")).into_bytes())
}

/// Returns one rate in each row. It can also be read as a matrix.
fn create_long_table() -> File {
    let rows = iproduct!(0..12, 0..4, 0..3).map(|(trial, neuron, time)| {
        let rate = ((trial + 3) * (neuron + 2) * (time + 5)) % 11;
        format!("t{trial},n{neuron},{},{time},{rate}\n", ["left", "right"][trial % 2])
    });
    File::new("rates.csv", format!("trial,neuron,side,time,rate\n{}", rows.format("")).into_bytes())
}

/// Returns each input file with its base settings, and the edits to apply to them one at a time.
#[rustfmt::skip]
fn list_cases() -> Vec<(File, &'static str, &'static [&'static str])> {
    let open_fixture = |relative_path| open_file(get_fixture_path(relative_path));
    vec![
        (create_table(6), "", &[
            "values=scaled", "factor=cell_type", "keep.cell_type=type0&keep.cell_type=type1", "subset=50", "preset=paper",
            "beta=2", "capacity=30", "gamma=7", "seed=2", "latents=3", "steps=4", "hidden=5", "batch=9", "rate=0.02",
            "components=3", "lambda=0.1", "noise=none", "sample=", "min-level-trials=7", "device=cpu",
            "genes=4", "exclude=gene1", "covariate=donor", "restarts=2", "role.gene2=ignored", "role.donor=label", "features=neurons",
            "rename.cell_type=type2,type1", "order.cell_type=type2",
        ]),
        // `pcs` can affect PCA only if there are more features than the 50 components that are computed by default.
        (create_table(56), "factor=condition", &["pcs=55"]),
        (create_table(6), "factor=state&derive.state=condition&derive.state=donor", &["derive.state=condition&derive.state=cell_type"]),
        (create_table(6), "capacity=30&steps=10", &["ramp=0.01"]),
        (create_table(6), "shuffles=20&sample=donor&factor=cell_type", &["splits=2"]),
        (create_table(6), "hold.cell_type=type0&from.cell_type=type1", &["hold.cell_type=type2", "from.cell_type=type2"]),
        (create_table(6), "hold.condition=stim&from.condition=ctrl", &["cross-validate=cell_type"]),
        (create_table_with_genes(&["MT-CO1", "A", "B", "C", "D", "E"]), "", &["exclude-family=mitochondrial"]),
        (create_square_table(), "cells=rows", &["cells=columns"]),
        (create_long_table(), "layout=long", &["layout=wide"]),
        (open_fixture("formats/layers.h5ad"), "matrix=X&values=scaled", &["matrix=layers/unspliced", "names=id"]),
        (open_fixture("dpca/simultaneous.mat"), "axis=neuron&axis=stimulus&axis=decision&axis=time&axis=trial&window=0,1", &[
            "smooth=1", "window=1,2", "cut=1", "recorded=together", "recorded=separately", "noise=full", "shuffles=20",
            "group=stimulus,stimulus:time,decision,decision:time", "axis=neuron&axis=time&axis=decision&axis=stimulus&axis=trial",
        ]),
        (open_fixture("dpca/sequential.mat"), "axis=neuron&axis=stimulus&axis=decision&axis=time&axis=trial&window=0,0", &["min-trials=4"]),
        (open_fixture("formats/units.nwb"), "event=start_time&span=0,5&bin=0.5", &["event=go_cue", "span=0,2", "bin=1", "clock=1.25"]),
    ]
}

/// Returns the link and the fingerprint of a run, or `None` if the method cannot analyze this data.
fn try_run_link(link: &str, file: &File) -> Option<(String, String)> {
    run_engine(link, std::slice::from_ref(file)).ok().map(|result| (result.link, result.fingerprint))
}

#[test]
fn changed_fingerprint_implies_changed_link() {
    let mut effective_keys = BTreeSet::from(["method"]);
    for ((file, base_settings, edits), method) in list_cases().into_iter().cartesian_product(METHODS) {
        let base_link = Link::parse(&format!("{FAST_SETTINGS}&{base_settings}&method={}", method.key));
        let Some((initial_link, initial_fingerprint)) = try_run_link(&base_link.to_string(), &file) else { continue };
        for edit in edits.iter().copied().map(Link::parse) {
            let edited_link = base_link.clone().with_overrides(&edit).to_string();
            let Some((link, fingerprint)) = try_run_link(&edited_link, &file) else { continue };
            if fingerprint != initial_fingerprint {
                assert_ne!(link, initial_link, "{edit} changes the fingerprint of {base_link}, but not its link");
                assert_eq!(
                    try_run_link(&link, &file),
                    Some((link.clone(), fingerprint)),
                    "{link} repeats {edited_link}"
                );
                effective_keys.extend(edit.pairs().map(|(key, _)| SettingSpec::find(key).unwrap().key));
            }
        }
    }
    // Every setting must have changed a fingerprint, so that none passes because its edit fails or has no effect.
    let settings = SETTINGS.iter().filter(|setting| !matches!(setting.stage, Stage::Source | Stage::View));
    let untested_keys = settings.map(|setting| setting.key).filter(|key| !effective_keys.contains(key));
    assert_eq!(untested_keys.collect_vec(), NEUTRAL_KEYS);
}
