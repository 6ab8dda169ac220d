//! The standard streams: results on stdout, and messages and a progress bar on stderr.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};

/// For a stage that reports no progress.
const SPINNER_TEMPLATE: &str = "{spinner} {msg} {elapsed}";
const BAR_TEMPLATE: &str = "{spinner} {msg} {wide_bar} {percent:>3} % {elapsed}, {eta} left";
const BAR_LENGTH: u64 = 10_000;
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

pub struct Terminal {
    /// indicatif hides it unless stderr is a terminal.
    progress_bar: ProgressBar,
}

impl Terminal {
    pub fn new() -> Self {
        Self { progress_bar: ProgressBar::new(BAR_LENGTH).with_style(parse_style(SPINNER_TEMPLATE)) }
    }

    pub fn start_stage(&self, stage_name: impl Into<String>) {
        self.progress_bar.set_style(parse_style(SPINNER_TEMPLATE));
        self.rename_stage(stage_name);
        self.progress_bar.reset();
        if !self.progress_bar.is_hidden() {
            self.progress_bar.enable_steady_tick(REDRAW_INTERVAL);
        }
    }

    pub fn rename_stage(&self, stage_name: impl Into<String>) {
        self.progress_bar.set_message(stage_name.into());
    }

    pub fn set_progress(&self, fraction: f64) {
        if self.progress_bar.position() == 0 {
            self.progress_bar.set_style(parse_style(BAR_TEMPLATE));
        }
        self.progress_bar.set_position((fraction * BAR_LENGTH as f64) as u64);
    }

    pub fn clear_progress(&self) {
        self.progress_bar.finish_and_clear();
    }

    /// Writes a line to stderr. Unlike `eprintln!`, it does not panic if stderr is closed.
    pub fn print_message(&self, message: impl Display) {
        self.progress_bar.suspend(|| _ = writeln!(io::stderr(), "{message}"));
    }

    /// Writes the command's result to stdout. A reader that closes the pipe early, as `head` does, is not an error.
    pub fn print_output(&self, bytes: &[u8]) -> Result<()> {
        self.clear_progress();
        match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            result => result.context("The standard output cannot be written"),
        }
    }
}

fn parse_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}
