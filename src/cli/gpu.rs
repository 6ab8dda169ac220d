//! The machine's GPU, through wgpu and with the page's shaders.

use std::{future::ready, sync::LazyLock};

use futures::{FutureExt, executor::block_on};
use unbraid_api::device::Adapter;
use unbraid_core::{
    Error, Result,
    progress::{CallbackSink, JobUpdate},
};
use unbraid_engine::job::{Job, JobEvent};
use unbraid_gpu::Gpu;

/// It is opened on its own thread, because the caller is already inside an executor.
static GPU: LazyLock<Result<Gpu>> = LazyLock::new(|| {
    let thread = std::thread::spawn(|| block_on(Gpu::request_device()));
    thread.join().unwrap_or_else(|_| Err(Error::Device("opening the adapter panicked".into())))
});

pub fn request_adapter() -> Adapter {
    match &*GPU {
        Ok(gpu) if gpu.is_software => Adapter::Software(gpu.adapter_name.clone()),
        Ok(gpu) => Adapter::Hardware(gpu.adapter_name.clone()),
        Err(Error::Device(cause)) => Adapter::Unavailable(format!("wgpu could not open an adapter ({cause})")),
        Err(error) => Adapter::Unavailable(error.to_string()),
    }
}

pub async fn run_gpu_jobs(jobs: Vec<Job>, on_update: &dyn Fn(JobUpdate<JobEvent>)) -> Result<()> {
    let (gpu, sink) = (GPU.as_ref().map_err(Clone::clone)?, CallbackSink::new(on_update, || ready(()).boxed_local()));
    for job in jobs {
        job.run_with_gpu(async |job, sink| job.run_on_device(gpu, sink).await, &sink).await?;
    }
    Ok(())
}
