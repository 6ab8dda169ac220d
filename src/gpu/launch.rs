//! Divides dispatches into launches of bounded work, and captures them.

use std::{fmt::Display, sync::Arc};

use burn_cubecl::cubecl::{
    CubeCount, CubeDim, CubeKernel, PrecompiledSource,
    client::{Client, Graph},
    ir::{UIntKind, metadata::Info},
    prelude::{AddressType, ElemType, ExecutionMode, KernelDefinition, KernelId, KernelSettings, Scope},
    server::{Handle, KernelArguments, MetadataBindingInfo},
};
use burn_wgpu::KernelMetadata;
use unbraid_core::{Error, Result};
use unbraid_nn::shader::WORKGROUP_SIZE;

use crate::{fusion::Dispatch, layout::Layout, wgsl::write_module};

/// The arithmetic operations in one submit. An integrated GPU at 50 GFLOP/s takes 0.2 s for them, and an operating
/// system resets a GPU after 2 s.
pub const MAX_SUBMIT_COST: u64 = 10_000_000_000;
/// The dispatch size that WebGPU guarantees for one axis.
const MAX_WORKGROUP_COUNT: u64 = 65_535;
/// The latency of a dispatch, in the operations that a GPU could perform meanwhile.
pub const DISPATCH_COST: u64 = 10_000_000;

/// A dispatch of consecutive workgroups of a shader.
pub struct Launch {
    shader: Shader,
    buffer_indices: Vec<usize>,
    start_workgroup: u64,
    workgroup_count: u64,
    cost: u64,
}

pub fn convert_error(error: impl Display) -> Error {
    Error::Device(error.to_string())
}

/// Divides the workgroups of `dispatch` into launches that each fit in one submit.
pub fn list_launches(dispatch: &Dispatch, model_count: usize, layout: &Layout) -> Vec<Launch> {
    let shader = Shader(write_module(dispatch, layout).into());
    let total_count = dispatch.count_workgroups() as u64 * model_count as u64;
    let [model_cost, max_workgroup_cost] = dispatch.estimate_costs();
    let total_cost = model_cost * model_count as u64;
    let max_count = if total_cost <= MAX_SUBMIT_COST { total_count } else { MAX_SUBMIT_COST / max_workgroup_cost };
    let max_count = max_count.clamp(1, MAX_WORKGROUP_COUNT);
    let create_launch = |start_workgroup| {
        let workgroup_count = max_count.min(total_count - start_workgroup);
        let cost = DISPATCH_COST + total_cost.min(workgroup_count * max_workgroup_cost);
        Launch {
            shader: shader.clone(),
            buffer_indices: dispatch.list_buffers(),
            start_workgroup,
            workgroup_count,
            cost,
        }
    };
    (0..total_count).step_by(max_count as usize).map(create_launch).collect()
}

/// Returns how many runs of the program of `launches` fit in one submit. It is at least 1.
pub fn count_runs_per_submit(launches: &[Launch]) -> usize {
    (MAX_SUBMIT_COST / launches.iter().map(|launch| launch.cost).sum::<u64>().max(1)).max(1) as usize
}

/// Records `repeat_count` runs of `launches` without running them, as graphs that each fit in one submit.
pub fn capture_launches(
    client: &Client,
    launches: &[Launch],
    repeat_count: usize,
    buffers: &[Handle],
) -> Result<Vec<Graph>> {
    let (mut graphs, mut remaining_launches) = (Vec::new(), (0..repeat_count).flat_map(|_| launches).peekable());
    while remaining_launches.peek().is_some() {
        client.graph_prepare().and_then(|()| client.start_capture()).map_err(convert_error)?;
        let mut cost = 0;
        while let Some(launch) = remaining_launches.next_if(|launch| cost == 0 || cost + launch.cost <= MAX_SUBMIT_COST)
        {
            cost += launch.cost;
            let arguments = KernelArguments::new()
                .with_buffers(launch.buffer_indices.iter().map(|&index| buffers[index].clone().binding()).collect())
                .with_info(MetadataBindingInfo::custom(vec![launch.start_workgroup, 0]));
            client.launch(
                Box::new(launch.shader.clone()),
                CubeCount::Static(launch.workgroup_count as u32, 1, 1),
                arguments,
            );
        }
        graphs.push(client.stop_capture().map_err(convert_error)?);
    }
    Ok(graphs)
}

/// A WGSL module. The runtime caches its pipeline by the source.
#[derive(Clone)]
struct Shader(Arc<str>);

impl KernelMetadata for Shader {
    fn id(&self) -> KernelId {
        KernelId::new::<Self>().info(self.0.clone())
    }

    fn address_type(&self) -> ElemType {
        UIntKind::U32.into()
    }
}

impl CubeKernel for Shader {
    fn define(&self) -> KernelDefinition {
        // The checked mode of burn's `SourceKernel` adds a counter to each loop, which prevents unrolling.
        let size = CubeDim::new_1d(WORKGROUP_SIZE as u32);
        let settings = KernelSettings::new(size.0, ExecutionMode::Unchecked, AddressType::U32);
        KernelDefinition { body: Scope::root(settings.clone()), settings, info: Info::default() }
    }

    fn source(&self) -> Option<PrecompiledSource> {
        Some(PrecompiledSource { source: self.0.to_string(), entrypoint_name: "main".into(), lang: "wgsl" })
    }
}
