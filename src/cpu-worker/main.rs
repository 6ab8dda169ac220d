//! The CPU worker, which is either the engine that the page talks to or one of the engine's job workers.

mod adapter;
mod blob_source;
mod pool;
mod queries;
mod server;

use unbraid_engine::job::Job;
use unbraid_rpc::{WorkerRole, job_server::serve_jobs, server::get_worker_scope};

fn main() {
    if get_worker_scope().name() == WorkerRole::Engine.as_str() {
        server::serve_engine();
    } else {
        serve_jobs(async |job: Job, sink| job.run_on_cpu(sink).await);
    }
}
