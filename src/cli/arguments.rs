//! The commands and their arguments.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Parser, Subcommand, builder::RangedU64ValueParser};

use crate::link_help::format_link_keys;

const MAX_THREAD_COUNT: u64 = 1_024;

#[derive(Parser)]
#[command(version, about = "β-VAEs and demixed PCA, from the links of the web page", after_help = format_link_keys())]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The number of threads [default: the cores that are allocated to the process]
    #[arg(long = "threads", value_name = "N", global = true)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREAD_COUNT))]
    pub thread_count: Option<usize>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a link, and print its report as JSON or write all results to a directory
    #[command(after_help = format_link_keys())]
    Run(RunArguments),
    /// Read the data, and print the report's `data` entry as JSON
    #[command(after_help = format_link_keys())]
    Inspect(InputArguments),
    /// Encode the cells of other files with the model of a saved run, and print the result as JSON
    Apply(ApplyArguments),
    /// Time a training step on the CPU and on the GPU, and print a Markdown table
    Benchmark,
}

#[derive(Args)]
pub struct InputArguments {
    /// A link's settings, such as 'data=immune&beta=4', or its whole URL. '' selects the defaults
    pub link: String,
    /// The data file with any label tables, a directory of such files, or a saved run
    #[arg(value_name = "FILE")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub input: InputArguments,
    /// Write report.json, run.unbraid, the tables, the weights and the .h5ad file to this directory
    #[arg(short, long = "output", value_name = "DIR")]
    pub output_path: Option<PathBuf>,
    /// Write no .h5ad file. Each model otherwise gets a copy of the data
    #[arg(long = "no-h5ad", requires = "output_path")]
    pub omits_h5ad: bool,
}

#[derive(Args)]
pub struct ApplyArguments {
    /// A saved run, such as results/run.unbraid
    #[arg(value_name = "RUN")]
    pub run_path: PathBuf,
    /// The data file to encode with any label tables, or a directory of such files
    #[arg(value_name = "FILE", required = true)]
    pub paths: Vec<PathBuf>,
    /// Write applied.json and applied.csv to this directory
    #[arg(short, long = "output", value_name = "DIR")]
    pub output_path: Option<PathBuf>,
    /// The model of a sweep, counted from 1
    #[arg(long = "model", value_name = "N", default_value = "1")]
    pub model_number: NonZeroUsize,
    /// The file that the run was fitted to, if RUN was saved without its data. Repeat it for label tables
    #[arg(long = "training-data", value_name = "FILE")]
    pub training_paths: Vec<PathBuf>,
}
