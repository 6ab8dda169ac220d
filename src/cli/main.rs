//! The command line, which runs a link natively. `docs/command-line.md` is its manual.

mod arguments;
mod checksums;
mod commands;
mod disk_source;
mod exports;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
mod gpu;
mod host;
mod input;
mod input_names;
mod job_threads;
mod link_help;
mod messages;
mod output_directory;
mod staging;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use self::{arguments::Arguments, commands::run_command, messages::describe_error, terminal::Terminal};

fn main() -> ExitCode {
    let (arguments, terminal) = (Arguments::parse(), Terminal::new());
    let result = run_command(arguments, &terminal);
    terminal.clear_progress();
    let Err(error) = result else { return ExitCode::SUCCESS };
    let message = error.downcast_ref().map_or_else(|| format!("{error:#}"), describe_error);
    terminal.print_message(format!("error: {message}"));
    ExitCode::FAILURE
}
