//! The engine worker: it holds the data, runs the pipeline and responds to queries about the result.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures::{
    FutureExt,
    future::{AbortHandle, LocalBoxFuture, abortable},
    lock::Mutex,
};
use gloo_timers::future::TimeoutFuture;
use unbraid_api::{
    device::{Adapter, Device},
    protocol::{Request, RunEvent, RunId, RunRequest},
};
use unbraid_core::{
    Error, Result,
    progress::{CallbackSink, JobUpdate},
};
use unbraid_engine::{
    Engine, Host, RunInput, RunResult,
    benchmark::{Benchmark, run_benchmark},
    job::{Job, JobEvent},
};
use unbraid_formats::File;
use unbraid_rpc::{
    Attachment, Message, create_blob,
    scheduler::{count_pause_changes, yield_now},
    server::{Responder, get_worker_scope, serve_requests},
};
use wasm_bindgen_futures::spawn_local;
use wasm_split_helpers::wasm_split;

use crate::{
    adapter::request_adapter,
    blob_source::open_attachment,
    pool::{WorkerPool, count_parallel_jobs, get_core_count},
    queries::respond_to_query,
};

/// A finished run stays available during the next one, unless its data has more non-zero values than this.
const MAX_RETAINED_VALUE_COUNT: usize = 20_000_000;
const STOP_POLL_INTERVAL_MS: u32 = 100;

#[derive(Default)]
struct Server {
    engine: Mutex<Engine>,
    /// The run that the page shows, and any later one, since the page discards a run that finishes as it is replaced.
    finished_runs: RefCell<Vec<(RunId, Rc<RunResult>)>>,
    active_run: Cell<Option<AbortHandle>>,
    is_test_stop_requested: Cell<bool>,
    pool: WorkerPool,
}

impl Server {
    fn cancel_run(&self) {
        self.active_run.take().inspect(AbortHandle::abort);
        self.is_test_stop_requested.set(false);
        self.pool.set_paused(false);
    }
}

pub fn serve_engine() {
    let server = Rc::new(Server::default());
    serve_requests(move |request, responder| match request {
        Ok(request) => RequestContext { responder, server: server.clone() }.handle_request(request),
        Err(error) => responder.send_response(&RunEvent::Finished(Err(error))),
    });
}

struct RequestContext {
    responder: Responder,
    server: Rc<Server>,
}

fn attach_bytes(bytes: &[u8]) -> Vec<Attachment> {
    vec![Attachment { name: String::new(), blob: create_blob(bytes, "") }]
}

#[wasm_split(extras, fallible, return_wrapper(let future = _; { future.await } -> Result<()>))]
fn send_applied_rows<'a>(
    result: &'a RunResult,
    model_index: usize,
    files: &'a [File],
    responder: Responder,
) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let applied_rows = result.apply_model_async(model_index, files).await?;
        let outputs = [attach_bytes(&applied_rows.to_json()), attach_bytes(&applied_rows.to_csv())].concat();
        responder.send_with_attachments(&result.build_applied_view(model_index, &applied_rows), outputs);
        Ok(())
    })
}

#[wasm_split(extras, fallible, return_wrapper(let future = _; { future.await } -> Result<()>))]
fn send_benchmark<'a>(host: &'a dyn Host) -> LocalBoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let platform = get_worker_scope().navigator().user_agent().unwrap_or_default();
        let send_view =
            |benchmark: &Benchmark| host.send_event(RunEvent::BenchmarkUpdated(Box::new(benchmark.to_view(&platform))));
        send_view(&run_benchmark(host, &send_view).await);
        Ok(())
    })
}

impl RequestContext {
    fn handle_request(self, Message { payload, attachments }: Message<Request>) {
        match payload {
            Request::Run(run_id, request) => self.start_run(Some(run_id), request, attachments),
            Request::Inspect(request) => self.start_run(None, request, attachments),
            Request::Query(run_id, query) => self.respond_with_run(run_id, async move |result, responder| {
                respond_to_query(result, query, responder).await
            }),
            Request::Export(run_id, kind) => self.respond_with_run(run_id, async move |result, responder| {
                let attachments = attach_bytes(&result.export_file_async(kind).await?);
                responder.send_with_attachments(&Result::<()>::Ok(()), attachments);
                Ok(())
            }),
            Request::Apply(run_id, model_index) => self.respond_with_run(run_id, async move |result, responder| {
                let files: Vec<_> = attachments.into_iter().map(open_attachment).collect();
                send_applied_rows(result, model_index, &files, responder).await
            }),
            Request::Retain(run_id) => self.server.finished_runs.borrow_mut().retain(|(id, _)| *id == run_id),
            Request::Pause(is_paused) => self.server.pool.set_paused(is_paused),
            Request::Benchmark => spawn_local(async move {
                self.send_event(RunEvent::Finished(send_benchmark(&self).await.map(|()| None)));
            }),
            Request::Cancel => self.server.cancel_run(),
            Request::StopTest => {
                self.server.is_test_stop_requested.set(true);
                self.server.pool.set_paused(false);
            }
        }
    }

    /// Calls `respond` with the finished run `run_id`, and sends its error, or `Error::Canceled` without such a run.
    fn respond_with_run(self, run_id: RunId, respond: impl AsyncFnOnce(&RunResult, Responder) -> Result<()> + 'static) {
        let finished_runs = self.server.finished_runs.borrow();
        let result = finished_runs.iter().find(|(id, _)| *id == run_id).map(|(_, result)| result.clone());
        let responder = self.responder;
        // The task starts before the next message is handled, and waits only for a module that is being fetched.
        spawn_local(async move {
            let outcome = async { respond(&*result.ok_or(Error::Canceled)?, responder).await }.await;
            // The encoding of an `Err` does not depend on the type of `Ok`.
            if outcome.is_err() {
                responder.send_response(&outcome);
            }
        });
    }

    /// Without `run_id`, it only inspects the data.
    fn start_run(self, run_id: Option<RunId>, request: RunRequest, attachments: Vec<Attachment>) {
        let (server, responder) = (self.server.clone(), self.responder);
        server.cancel_run();
        let is_too_large = |result: &RunResult| result.loaded_data.summary.nonzero_count > MAX_RETAINED_VALUE_COUNT;
        server.finished_runs.borrow_mut().retain(|(_, result)| !is_too_large(result));
        let files = attachments.into_iter().map(open_attachment).collect();
        let (run, abort_handle) = abortable(self.execute_run(run_id, request, files));
        server.active_run.set(Some(abort_handle));
        spawn_local(async move {
            if let Err(error) = run.await.unwrap_or(Err(Error::Canceled)) {
                responder.send_response(&RunEvent::Finished(Err(error)));
            }
        });
    }

    async fn execute_run(self, run_id: Option<RunId>, request: RunRequest, mut files: Vec<File>) -> Result<()> {
        let fit_file = files.pop_if(|_| request.has_stored_fit);
        let mut engine = self.server.engine.lock().await;
        engine.import_timings(&request.timing_cache);
        let input = RunInput { link: &request.link, files: &files, file_set_id: request.file_set_id };
        let link =
            if request.is_method_offered { engine.add_offered_method(&self, input).await? } else { input.link.into() };
        let input = RunInput { link: &link, ..input };
        if let Some(run_id) = run_id {
            let result = engine.restore_or_run(&self, input, fit_file.as_ref()).await?;
            let summary = Box::new(result.to_summary());
            self.server.finished_runs.borrow_mut().push((run_id, Rc::new(result)));
            self.send_event(RunEvent::Finished(Ok(Some(summary))));
        } else {
            let json = engine.inspect(&self, input).await?;
            self.responder.send_with_attachments(&RunEvent::Finished(Ok(None)), attach_bytes(&json));
        }
        Ok(())
    }
}

impl Host for RequestContext {
    fn send_event(&self, event: RunEvent) {
        self.responder.send_response(&event);
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        yield_now()
    }

    fn wait_for_test_stop(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            while !self.server.is_test_stop_requested.take() {
                TimeoutFuture::new(STOP_POLL_INTERVAL_MS).await;
            }
        })
    }

    fn request_adapter(&self) -> LocalBoxFuture<'_, Adapter> {
        request_adapter().boxed_local()
    }

    fn core_count(&self) -> usize {
        get_core_count()
    }

    fn count_parallel_jobs(&self, value_count: usize) -> usize {
        count_parallel_jobs(value_count)
    }

    fn count_pause_changes(&self) -> usize {
        count_pause_changes()
    }

    fn wait_for_timeout(&self, duration: Duration) -> LocalBoxFuture<'_, ()> {
        gloo_timers::future::sleep(duration).boxed_local()
    }

    fn run_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        device: Device,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move { self.server.pool.run_jobs(jobs, device, &CallbackSink::new(on_update, yield_now)).await })
    }

    fn run_background_jobs<'a>(
        &'a self,
        jobs: Vec<Job>,
        on_update: &'a dyn Fn(JobUpdate<JobEvent>),
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.server.pool.run_on_workers(jobs, Device::Cpu, 1, &CallbackSink::new(on_update, yield_now)).await
        })
    }
}
