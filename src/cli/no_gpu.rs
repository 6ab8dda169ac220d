//! The functions of `gpu.rs` in a build without the feature `gpu`.

use unbraid_api::device::Adapter;
use unbraid_core::{Error, Result, progress::JobUpdate};
use unbraid_engine::job::{Job, JobEvent};

const REASON: &str = "this command line was built without the cargo feature gpu";

pub fn request_adapter() -> Adapter {
    Adapter::Unavailable(REASON.into())
}

pub async fn run_gpu_jobs(_: Vec<Job>, _: &dyn Fn(JobUpdate<JobEvent>)) -> Result<()> {
    Err(Error::Device(REASON.into()))
}
