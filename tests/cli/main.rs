//! Tests the `unbraid` binary, which each test runs in its own temporary directory.

#[path = "../../src/cli/no_gpu.rs"]
mod gpu;
#[allow(dead_code, reason = "the tests call only a part of the module")]
#[path = "../../src/cli/host.rs"]
mod host;
#[path = "../../src/cli/job_threads.rs"]
mod job_threads;
#[allow(dead_code, reason = "the tests call only a part of the module")]
#[path = "../../src/cli/messages.rs"]
mod messages;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the tests call only a part of the module")]
#[path = "../../src/cli/terminal.rs"]
mod terminal;

mod apply;
mod devices;
mod inputs;
mod output_directory;
mod outputs;
mod streams;
mod threads;
mod workspace;
