//! Runs a command: it opens the inputs, calls the engine and delivers the results.

use std::{path::Path, slice};

use anyhow::{Result, bail, ensure};
use futures::executor::block_on;
use unbraid_api::link::Link;
use unbraid_core::{Error, text::pluralize};
use unbraid_engine::{Engine, RunInput, RunResult, benchmark::run_benchmark, is_archive, read_saved_link};
use unbraid_formats::File;

use crate::{
    arguments::{ApplyArguments, Arguments, Command, InputArguments, RunArguments},
    exports::{APPLY_OUTPUTS, RUN_OUTPUTS, export_applied_rows, export_run},
    host::{ThreadHost, count_allocated_cores},
    input::{add_example_file, open_files, parse_link},
    messages::list_run_messages,
    output_directory::OutputDirectory,
    terminal::Terminal,
};

pub fn run_command(Arguments { command, thread_count }: Arguments, terminal: &Terminal) -> Result<()> {
    let thread_count = thread_count.unwrap_or_else(count_allocated_cores);
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build_global()?;
    let host = ThreadHost { thread_count, terminal };
    match command {
        Command::Run(arguments) => run_link(&host, arguments),
        Command::Inspect(arguments) => inspect_data(&host, arguments),
        Command::Apply(arguments) => apply_saved_run(&host, arguments),
        Command::Benchmark => print_benchmark(&host),
    }
}

fn run_link(host: &ThreadHost<'_>, RunArguments { input, output_path, omits_h5ad }: RunArguments) -> Result<()> {
    let link = parse_link(&input.link)?;
    let output_directory = output_path.map(|path| OutputDirectory::open(&path, &RUN_OUTPUTS)).transpose()?;
    let files = add_example_file(&link, open_files(&input.paths, output_directory.as_ref())?)?;
    let result = run_engine(host, &link, &files)?;
    list_run_messages(&link, &files, &result).for_each(|message| host.terminal.print_message(message));
    match output_directory {
        Some(output_directory) => export_run(&result, &output_directory, omits_h5ad, host.terminal),
        None => host.terminal.print_output(&result.to_report_json()),
    }
}

fn inspect_data(host: &ThreadHost<'_>, arguments: InputArguments) -> Result<()> {
    let link = parse_link(&arguments.link)?;
    let files = add_example_file(&link, open_files(&arguments.paths, None)?)?;
    let input = RunInput { link: &link.to_string(), files: &files, file_set_id: 0 };
    host.terminal.print_output(&block_on(Engine::default().inspect(host, input))?)
}

fn print_benchmark(host: &ThreadHost<'_>) -> Result<()> {
    host.terminal.start_stage("Timing the devices");
    let platform = format!("The command line on {} {}", std::env::consts::OS, std::env::consts::ARCH);
    host.terminal.print_output(block_on(run_benchmark(host, &|_| {})).format_markdown(&platform).as_bytes())
}

fn apply_saved_run(host: &ThreadHost<'_>, arguments: ApplyArguments) -> Result<()> {
    let ApplyArguments { run_path, paths, output_path, model_number, training_paths } = arguments;
    let output_directory = output_path.map(|path| OutputDirectory::open(&path, &APPLY_OUTPUTS)).transpose()?;
    let files = open_files(&paths, output_directory.as_ref())?;
    let mut run_files = open_files(slice::from_ref(&run_path), output_directory.as_ref())?;
    run_files.extend(open_files(&training_paths, output_directory.as_ref())?);
    let result = restore_run(host, &run_path, &run_files)?;
    ensure!(
        model_number.get() <= result.models.len(),
        "--model is {model_number}, but \"{}\" has {}.",
        run_path.display(),
        pluralize(result.models.len(), "model")
    );
    host.terminal.start_stage("Encoding the rows");
    let applied_rows = result.apply_model(model_number.get() - 1, &files)?;
    match output_directory {
        Some(output_directory) => export_applied_rows(&applied_rows, &output_directory, host.terminal),
        None => host.terminal.print_output(&applied_rows.to_json()),
    }
}

/// `files` are the saved run at `run_path`, followed by its training data if that is separate.
fn restore_run(host: &ThreadHost<'_>, run_path: &Path, files: &[File]) -> Result<RunResult> {
    let run_name = run_path.display();
    ensure!(is_archive(&files[0]), "RUN is \"{run_name}\", but must be a saved run: a .unbraid file.");
    // With the saved link, separate data is read with the same options, and other data fails before any training.
    let link = if files.len() > 1 { block_on(read_saved_link(&files[0]))? } else { Link::default() };
    match run_engine(host, &link, files) {
        Ok(result) if result.is_restored => Ok(result),
        Ok(_) | Err(Error::Fixable { .. }) => {
            bail!("The fit in \"{run_name}\" does not match the training data, and cannot be restored.")
        }
        Err(Error::FileRequired) => bail!("\"{run_name}\" was saved without its data. Pass that with --training-data."),
        Err(error) => Err(error.into()),
    }
}

fn run_engine(host: &ThreadHost<'_>, link: &Link, files: &[File]) -> Result<RunResult, Error> {
    block_on(Engine::default().run(host, RunInput { link: &link.to_string(), files, file_set_id: 0 }))
}
