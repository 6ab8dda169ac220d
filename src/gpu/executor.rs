//! Replays the captured programs of a graph, and downloads its matrices.

use std::collections::{BTreeMap, btree_map::Entry};

use burn_cubecl::cubecl::{
    client::{Client, Graph},
    server::Handle,
};
use futures::{FutureExt, TryFutureExt, future::LocalBoxFuture};
use itertools::Itertools;
use unbraid_core::Result;
use unbraid_nn::{
    device::Executor,
    graph::{Matrix, Program, Values},
};

use crate::{
    launch::{Launch, capture_launches, convert_error, count_runs_per_submit},
    layout::Location,
};

/// The most runs of a program in one graph.
const MAX_REPEAT_COUNT: usize = 64;

pub struct GpuExecutor {
    client: Client,
    programs: Vec<Vec<Launch>>,
    /// By program index and repeat count, which is a power of two. Each graph is one submit.
    graphs: BTreeMap<(usize, usize), Vec<Graph>>,
    buffers: Vec<Handle>,
    /// By matrix index.
    locations: Vec<Location>,
    model_count: usize,
}

impl GpuExecutor {
    /// Captures each program once, which compiles its shaders.
    pub fn new(
        client: Client,
        programs: Vec<Vec<Launch>>,
        buffers: Vec<Handle>,
        locations: Vec<Location>,
        model_count: usize,
    ) -> Result<Self> {
        let mut executor = Self { client, programs, graphs: BTreeMap::new(), buffers, locations, model_count };
        (0..executor.programs.len()).try_for_each(|index| executor.get_graphs(index, 1).map(drop))?;
        Ok(executor)
    }

    fn get_graphs(&mut self, program_index: usize, repeat_count: usize) -> Result<&[Graph]> {
        Ok(match self.graphs.entry((program_index, repeat_count)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(capture_launches(
                &self.client,
                &self.programs[program_index],
                repeat_count,
                &self.buffers,
            )?),
        })
    }
}

impl Drop for GpuExecutor {
    /// The runtime releases a dedicated buffer only at its next allocation, so this makes one.
    fn drop(&mut self) {
        self.graphs.clear();
        self.buffers.clear();
        drop(self.client.empty(size_of::<f32>()));
    }
}

impl Executor for GpuExecutor {
    fn run_program(&mut self, program: Program, mut repeat_count: usize) -> Result<()> {
        let max_count = count_runs_per_submit(&self.programs[program.index]).min(MAX_REPEAT_COUNT);
        let client = self.client.clone();
        while repeat_count > 0 {
            let captured_count = 1 << repeat_count.min(max_count).ilog2();
            for graph in self.get_graphs(program.index, captured_count)? {
                // SAFETY: `self` owns every buffer that the graph binds. A `dyn Executor` is not `Send`, so all uses are
                // on the thread, and so on the stream, that captured the graph.
                unsafe { graph.replay() }.and_then(|()| client.flush()).map_err(convert_error)?;
            }
            repeat_count -= captured_count;
        }
        Ok(())
    }

    fn download_matrices(&mut self, matrices: &[Matrix]) -> LocalBoxFuture<'static, Result<Vec<Values>>> {
        let requests = matrices.iter().map(|matrix| (self.locations[matrix.index], matrix.shape)).collect_vec();
        // One span of each buffer covers all its requested matrices.
        let mut spans: Vec<(usize, std::ops::Range<usize>)> = Vec::new();
        for &(Location { buffer_index, offset, length }, _) in &requests {
            match spans.iter_mut().find(|(index, _)| *index == buffer_index) {
                Some((_, span)) => *span = span.start.min(offset)..span.end.max(offset + length),
                None => spans.push((buffer_index, offset..offset + length)),
            }
        }
        let select_span = |(buffer_index, span): &(usize, std::ops::Range<usize>)| {
            let buffer = self.buffers[*buffer_index].clone();
            let trailing_size = buffer.size_in_used() - 4 * span.end as u64;
            buffer.offset_start(4 * span.start as u64).offset_end(trailing_size)
        };
        let (client, handles, model_count) =
            (self.client.clone(), spans.iter().map(select_span).collect(), self.model_count);
        let mut download = async move {
            let span_bytes = client.read_async(handles).await.map_err(convert_error)?;
            let extract_values = |(location, [row_count, column_count]): (Location, [usize; 2])| {
                let span_index = spans.iter().position(|(index, _)| *index == location.buffer_index);
                let span_index = span_index.expect("each requested buffer has a span");
                let bytes = &span_bytes[span_index][4 * (location.offset - spans[span_index].1.start)..];
                let values = bytemuck::pod_collect_to_vec(&bytes[..4 * location.length]);
                Values::from_shape_vec([model_count, row_count, column_count], values)
                    .expect("the length matches the shape")
            };
            Ok(requests.into_iter().map(extract_values).collect())
        }
        .boxed_local();
        // The first poll queues the copy, which must precede any later program.
        match (&mut download).now_or_never() {
            Some(result) => std::future::ready(result).boxed_local(),
            None => download,
        }
    }

    fn wait_for_programs(&mut self) -> LocalBoxFuture<'static, Result<()>> {
        self.client.sync().map_err(convert_error).boxed_local()
    }
}
