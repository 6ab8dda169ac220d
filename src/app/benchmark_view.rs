//! The Benchmark page. It has its own engine worker, so it does not affect the open run.

use futures::StreamExt;
use leptos::{prelude::*, task::spawn_local};
use unbraid_api::{
    benchmark::BenchmarkView,
    protocol::{Request, RunEvent},
};
use unbraid_core::{Error, Result};
use unbraid_rpc::{WorkerClient, WorkerRole};

use crate::{
    browser::{assets::get_asset_url, clipboard::copy_text},
    components::{DataTable, NoteList, TableData, TableRow},
    controller::use_controller,
    state::use_run_state,
};

#[derive(Clone, Copy)]
struct BenchmarkState {
    /// Dropping the client terminates the worker, which cancels the benchmark.
    worker: StoredValue<Option<WorkerClient>, LocalStorage>,
    status: RwSignal<String>,
    /// The completed fraction, while the benchmark runs.
    progress: RwSignal<Option<f64>>,
    results: RwSignal<BenchmarkView>,
}

impl BenchmarkState {
    fn toggle_benchmark(self) {
        if self.progress.get_untracked().is_some() {
            return self.stop_benchmark("Canceled".into());
        }
        self.results.set(BenchmarkView::default());
        self.status.set("Starting".into());
        self.progress.set(Some(0.0));
        spawn_local(async move {
            match self.run_benchmark().await {
                Ok(()) => self.stop_benchmark("Done".into()),
                Err(Error::Canceled) => {}
                Err(error) => self.stop_benchmark(error.to_string()),
            }
        });
    }

    async fn run_benchmark(self) -> Result<()> {
        let worker = WorkerClient::spawn(&get_asset_url("worker.js"), WorkerRole::Engine)?;
        let mut events = worker.request_stream(&Request::Benchmark, vec![]);
        self.worker.set_value(Some(worker));
        loop {
            match events.next().await.ok_or(Error::Canceled)??.payload {
                RunEvent::StageStarted(stage) => self.status.set(stage),
                RunEvent::Progress(fraction) => self.progress.set(Some(fraction)),
                RunEvent::BenchmarkUpdated(results) => self.results.set(*results),
                RunEvent::Finished(result) => return result.map(drop),
                _ => {}
            }
        }
    }

    fn stop_benchmark(self, status: String) {
        self.worker.set_value(None);
        self.progress.set(None);
        self.status.set(status);
    }
}

#[component]
pub fn BenchmarkPage() -> impl IntoView {
    let (controller, run_state) = (use_controller(), use_run_state());
    let state = BenchmarkState {
        worker: StoredValue::new_local(None),
        status: RwSignal::default(),
        progress: RwSignal::default(),
        results: RwSignal::default(),
    };
    let BenchmarkState { status, progress, results, .. } = state;
    let is_running = move || progress.get().is_some();
    let has_results = move || !results.read().rows.is_empty();
    let get_table = move || {
        let BenchmarkView { header, rows, .. } = results.get();
        let caption = "A ratio above 1 means that WebGPU is faster.".into();
        has_results().then(|| TableData { header, rows: rows.into_iter().map(TableRow::new).collect(), caption })
    };
    let copy_markdown = move |_| {
        let markdown = results.get_untracked().markdown;
        spawn_local(async move {
            let is_copied = copy_text(&markdown).await;
            status.try_set(if is_copied { "Copied" } else { "The browser denied access to the clipboard." }.into());
        });
    };
    view! {
        <main class="benchmark">
            <section class="panel stack" aria-label="Benchmark">
                <h2>"Benchmark"</h2>
                <p>
                    "This times a training step on this computer's CPU and GPU, on simulated data. It takes up to a \
                     minute, and sends nothing anywhere. Other busy programs and tabs make the times longer."
                </p>
                <p class="problem" hidden=move || !run_state.is_running() || run_state.is_paused.get()>
                    "A run is in progress, and competes for the same cores. For accurate times, pause it or let it end."
                </p>
                <div class="row">
                    <button class="primary" on:click=move |_| state.toggle_benchmark()>
                        {move || if is_running() { "Cancel" } else { "Start the benchmark" }}
                    </button>
                    <button disabled=move || is_running() || !has_results() on:click=copy_markdown>
                        "Copy as Markdown"
                    </button>
                    <button on:click=move |_| controller.remove_view_key("tab")>"Back to the analysis"</button>
                    <span role="status">{move || status.get()}</span>
                </div>
                <progress aria-label="Benchmark progress" value=move || progress.get() hidden=move || !is_running()></progress>
                <DataTable title="Time of a training step" data=get_table run_name=Signal::stored("Benchmark".to_string()) />
                <NoteList notes=move || results.get().notes />
            </section>
        </main>
    }
}
