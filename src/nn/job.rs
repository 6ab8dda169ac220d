//! The jobs that a GPU runs.

use ndarray::Array3;
use serde::{Deserialize, Serialize};
use unbraid_core::{
    Result,
    progress::{CallbackSink, ProgressSink},
};
use unbraid_math::gram::GramAxis;

use crate::{
    device::Device,
    graph::Graph,
    kernels::compute_gram_matrix,
    vae::{TrainEvent, TrainJob},
};

#[derive(Serialize, Deserialize)]
pub enum DeviceJob {
    Train(TrainJob),
    /// `matrices` has shape [matrix_count, row_count, column_count].
    Gram {
        axis: GramAxis,
        matrices: Array3<f32>,
    },
}

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "events are handled one at a time and never stored")]
pub enum DeviceEvent {
    Train(TrainEvent),
    Gram(Array3<f32>),
}

impl DeviceJob {
    pub async fn run_on_device(self, device: &dyn Device, sink: &CallbackSink<'_, DeviceEvent>) -> Result<()> {
        match self {
            Self::Train(job) => job.train_models(device, &sink.map_events(DeviceEvent::Train)).await,
            Self::Gram { axis, matrices } => {
                let mut graph = Graph::new(matrices.dim().0);
                let x = graph.add_values(matrices);
                let gram = compute_gram_matrix(&mut graph, axis, x);
                let program = graph.finish_program();
                let mut executor = device.load_graph(graph)?;
                executor.run_program(program, 1)?;
                sink.send_event(DeviceEvent::Gram(executor.download_matrices(&[gram]).await?.remove(0).into_owned()));
                Ok(())
            }
        }
    }
}
