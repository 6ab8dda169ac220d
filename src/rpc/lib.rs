//! The transport between a worker and the thread that started it.

mod client;
mod envelope;
pub mod job_server;
pub mod scheduler;
pub mod server;

pub use client::{WorkerClient, WorkerRole};
pub use envelope::{Attachment, Message, create_blob};
