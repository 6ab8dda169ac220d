//! The GPU worker, which runs training and Gram matrix jobs on WebGPU for the engine worker.

use futures::FutureExt;
use unbraid_gpu::Gpu;
use unbraid_nn::job::DeviceJob;
use unbraid_rpc::job_server::serve_jobs;

fn main() {
    let device = Gpu::request_device().shared();
    serve_jobs(async move |job: DeviceJob, sink| job.run_on_device(&device.clone().await?, sink).await);
}
