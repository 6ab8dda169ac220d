//! The interface of the devices that run a [`Graph`].

use futures::future::LocalBoxFuture;
use unbraid_core::Result;

use crate::graph::{Graph, Matrix, Program, Values};

pub trait Device {
    /// Allocates the matrices of `graph` on the device, and compiles its programs.
    fn load_graph(&self, graph: Graph) -> Result<Box<dyn Executor>>;

    /// Whether the device has its own memory and queue, so that each download is a round trip.
    fn is_remote(&self) -> bool;
}

/// A loaded graph. Its methods take effect in the order of the calls, whenever their futures are awaited.
pub trait Executor {
    fn run_program(&mut self, program: Program, repeat_count: usize) -> Result<()>;

    /// Returns the values of `matrices`. Those that were added consecutively, all with or all without initial values,
    /// take one transfer.
    fn download_matrices(&mut self, matrices: &[Matrix]) -> LocalBoxFuture<'static, Result<Vec<Values>>>;

    /// Resolves when the programs that have been started so far are complete.
    fn wait_for_programs(&mut self) -> LocalBoxFuture<'static, Result<()>>;
}
