//! The protocol of a worker that runs jobs of type `J`, one at a time, and reports events of type `E`.

use std::rc::Rc;

use futures::StreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use unbraid_core::{
    Error, Result,
    progress::{CallbackSink, JobUpdate},
};
use wasm_bindgen_futures::spawn_local;

use crate::{
    client::WorkerClient,
    scheduler::{set_paused, yield_now},
    server::serve_requests,
};

#[derive(Serialize, Deserialize)]
enum JobRequest<J> {
    Run(J),
    Pause(bool),
}

#[derive(Serialize, Deserialize)]
enum JobResponse<E> {
    Update(JobUpdate<E>),
    Finished(Result<()>),
}

pub fn serve_jobs<J: DeserializeOwned + 'static, E: Serialize>(
    run_job: impl AsyncFn(J, &CallbackSink<E>) -> Result<()> + 'static,
) {
    let run_job = Rc::new(run_job);
    serve_requests(move |request, responder| match request.expect("the client is of the same build").payload {
        JobRequest::Pause(is_paused) => set_paused(is_paused),
        JobRequest::Run(job) => {
            let run_job = run_job.clone();
            spawn_local(async move {
                let sink = CallbackSink::new(|update| responder.send_response(&JobResponse::Update(update)), yield_now);
                responder.send_response(&JobResponse::<E>::Finished(run_job(job, &sink).await));
            });
        }
    });
}

impl WorkerClient {
    /// Runs `job` in a worker that has called [`serve_jobs`].
    pub async fn run_job<E: DeserializeOwned>(&self, job: impl Serialize, sink: &CallbackSink<'_, E>) -> Result<()> {
        let mut responses = self.request_stream(&JobRequest::Run(job), vec![]);
        loop {
            match responses.next().await.ok_or(Error::Canceled)??.payload {
                JobResponse::Update(update) => sink.send_update(update),
                JobResponse::Finished(result) => return result,
            }
        }
    }

    pub fn set_jobs_paused(&self, is_paused: bool) {
        self.send_notification(&JobRequest::<()>::Pause(is_paused));
    }
}
