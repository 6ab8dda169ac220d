//! The `nmf` reference, and its computation on another thread.

use std::{cell::Cell, future::ready};

use futures::{FutureExt, executor::block_on, future::LocalBoxFuture};
use unbraid_api::{
    device::{Adapter, Device},
    protocol::RunEvent,
};
use unbraid_core::{Error, Result, progress::JobUpdate};
use unbraid_engine::{
    Engine, Host, LocalHost, RunInput,
    job::{Job, JobEvent},
};

use crate::support::{self, get_field, get_number};

const LINK: &str = "data=immune&subset=600&latents=8";

/// A host with two cores that counts its calls of `run_background_jobs`.
#[derive(Default)]
struct BackgroundHost {
    is_worker_failing: bool,
    call_count: Cell<usize>,
}

impl Host for BackgroundHost {
    fn send_event(&self, _: RunEvent) {}

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.yield_now()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        LocalHost.wait_for_test_stop()
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        LocalHost.request_adapter()
    }

    fn core_count(&self) -> usize {
        2
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        LocalHost.run_jobs(jobs, device, on_update)
    }

    fn run_background_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        self.call_count.update(|count| count + 1);
        if self.is_worker_failing {
            return ready(Err(Error::LoadFailed)).boxed_local();
        }
        self.run_jobs(jobs, Device::Cpu, on_update)
    }
}

#[test]
fn reference_is_cached_and_independent_of_the_thread_that_computes_it() {
    let expected_references = support::run_engine(&format!("{LINK}&method=pca&seed=2"), &[]).unwrap().references;
    assert!(expected_references.contains_key("nmf"));
    for is_worker_failing in [false, true] {
        let (host, mut engine) = (BackgroundHost { is_worker_failing, ..Default::default() }, Engine::default());
        let [_, references] = [1, 2].map(|seed| {
            let input = RunInput { link: &format!("{LINK}&method=pca&seed={seed}"), files: &[], file_set_id: 0 };
            block_on(engine.run(&host, input)).unwrap().references
        });
        assert_eq!(references, expected_references);
        assert_eq!(host.call_count.get(), 1);
    }
}

#[test]
fn smoothing_improves_the_matching_of_nmf() {
    let report = support::run_link(&format!("{LINK}&method=nmf"), &[]).unwrap();
    let scores @ [smoothed_score, score] =
        ["/references/nmf/matching", "/models/0/scores/matching"].map(|pointer| get_number(&report, pointer));
    assert!(smoothed_score > score, "scores are {scores:?}");
}

#[test]
fn reference_is_omitted_for_dpca_and_for_pictures() {
    for link in [&format!("{LINK}&method=dpca&shuffles=0"), "data=discs&subset=200&method=pca"] {
        let report = support::run_link(link, &[]).unwrap();
        let references = get_field(&report, "/references");
        assert!(references.get("pca").is_some() && references.get("nmf").is_none(), "{link}");
    }
}

/// The expected scores are those of scikit-learn's `NMF(32, init="nndsvda")`, smoothed in the same way. Local minima of
/// equal error differ by about 0.03 in this score.
#[test]
#[ignore = "requires UNBRAID_DATA"]
fn reference_matches_levels_as_well_as_scikit_learn() {
    for (name, factors, expected_score) in
        [("kang", "&factor=condition", 0.674), ("pancreas", "", 0.721), ("kang-small", "&factor=condition", 0.672)]
    {
        let file = support::open_file(support::get_data_path(&format!("data/cells/{name}.h5ad")));
        let report = support::run_link(&format!("method=pca&latents=32&factor=cell_type{factors}"), &[file]).unwrap();
        let score = get_number(&report, "/references/nmf/matching");
        assert!(score > expected_score - 0.03, "{name}: expected about {expected_score}, but got {score}");
    }
}
