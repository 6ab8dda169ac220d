//! Opens the GPU, and loads graphs onto it.

use burn_cubecl::cubecl::{client::Client, server::Handle, wgpu::try_init_setup_async};
use burn_wgpu::{MemoryConfiguration, RuntimeOptions, WgpuDevice, graphics::AutoGraphicsApi};
use unbraid_core::{Error, Result};
use unbraid_nn::{
    device::{Device, Executor},
    graph::Graph,
};

use crate::{
    executor::GpuExecutor,
    fusion::fuse_operations,
    launch::{DISPATCH_COST, MAX_SUBMIT_COST, convert_error, list_launches},
    layout::{Buffer, Layout},
};

/// Buffers up to this size come from the runtime's pool, so that a series of short jobs reuses them.
const MAX_POOLED_SIZE: u64 = 32 << 20;
/// The runtime submits after this many dispatches, which no captured graph reaches.
const MAX_TASK_COUNT: usize = 2 * (MAX_SUBMIT_COST / DISPATCH_COST) as usize;

#[derive(Clone)]
pub struct Gpu {
    client: Client,
    max_buffer_size: u64,
    pub adapter_name: String,
    /// Whether the adapter is an emulation on the CPU. A browser does not tell.
    pub is_software: bool,
}

impl Gpu {
    /// Opens the default adapter. A process can do that once.
    pub async fn request_device() -> Result<Self> {
        let options = RuntimeOptions { tasks_max: MAX_TASK_COUNT, memory_config: MemoryConfiguration::default() };
        let device = WgpuDevice::default();
        let setup = try_init_setup_async::<AutoGraphicsApi>(&device, options).await.map_err(convert_error)?;
        let (limits, info) = (setup.device.limits(), setup.adapter.get_info());
        Ok(Self {
            client: burn_cubecl::cubecl::Device::Wgpu(device).client(),
            max_buffer_size: limits.max_buffer_size.min(limits.max_storage_buffer_binding_size),
            adapter_name: info.name,
            is_software: info.device_type == wgpu::DeviceType::Cpu,
        })
    }

    fn check_buffer_sizes(&self, buffers: &[Buffer]) -> Result<()> {
        let (size, max_size) = (buffers.iter().map(Buffer::byte_count).max().unwrap_or(0), self.max_buffer_size);
        if size > max_size {
            return Err(Error::Device(format!("a buffer needs {size} bytes, but the adapter's limit is {max_size}")));
        }
        Ok(())
    }

    fn create_buffer(&self, buffer: &Buffer) -> Handle {
        let (bytes, size) = (buffer.to_bytes(), buffer.byte_count());
        let allocate = |()| match bytes {
            Some(bytes) => self.client.create_from_slice(&bytes),
            None => self.client.empty(size as usize),
        };
        if size <= MAX_POOLED_SIZE { allocate(()) } else { self.client.memory_dedicated_allocation((), allocate) }
    }
}

impl Device for Gpu {
    fn load_graph(&self, graph: Graph) -> Result<Box<dyn Executor>> {
        let (mut layout, model_count) = (Layout::new(&graph), graph.model_count);
        let mut programs = Vec::new();
        for operations in &graph.programs {
            let dispatches = fuse_operations(operations, model_count, &mut layout);
            let launches = dispatches.iter().flat_map(|dispatch| list_launches(dispatch, model_count, &layout));
            programs.push(Vec::from_iter(launches));
        }
        self.check_buffer_sizes(&layout.buffers)?;
        let buffers = Vec::from_iter(layout.buffers.iter().map(|buffer| self.create_buffer(buffer)));
        Ok(Box::new(GpuExecutor::new(self.client.clone(), programs, buffers, layout.matrix_locations, model_count)?))
    }

    fn is_remote(&self) -> bool {
        true
    }
}
