//! Formats the results of the benchmark.

use itertools::Itertools;
use unbraid_api::{benchmark::BenchmarkView, device::Adapter};
use unbraid_core::text::{format_count, format_number};

use super::{
    cases::{DENSITY, LATENT_COUNT},
    measure::{Benchmark, BenchmarkRow, StepTime},
};

const HEADER: [&str; 7] =
    ["Network", "CPU, ms per step", "WebGPU, ms per step", "CPU ÷ WebGPU", "Inputs", "Hidden units", "Batch"];

impl Benchmark {
    /// `platform` names the browser or the operating system.
    pub fn to_view(&self, platform: &str) -> BenchmarkView {
        BenchmarkView {
            header: HEADER.map(String::from).into(),
            rows: self.rows.iter().map(|row| row.format_cells().into()).collect(),
            notes: self.list_notes(platform),
            markdown: self.format_markdown(platform),
        }
    }

    /// Returns the table and a list of its notes. `platform` names the browser or the operating system.
    pub fn format_markdown(&self, platform: &str) -> String {
        let mut markdown = format!("| {} |\n|---|{}\n", HEADER.join(" | "), "---:|".repeat(HEADER.len() - 1));
        markdown.extend(self.rows.iter().map(|row| format!("| {} |\n", row.format_cells().join(" | "))));
        markdown.push('\n');
        markdown.extend(self.list_notes(platform).iter().map(|note| format!("- {note}\n")));
        markdown
    }

    fn list_notes(&self, platform: &str) -> Vec<String> {
        let adapter_note = match &self.adapter {
            Adapter::Hardware(name) => format!("Adapter: {name} (hardware)"),
            Adapter::Software(name) => {
                format!("Adapter: {name} (software: it runs on the CPU, so its times say nothing about a GPU)")
            }
            Adapter::Unavailable(reason) => format!("Adapter: none, because {reason}. Only the CPU is timed."),
        };
        let mut notes = vec![
            adapter_note,
            format!("Platform: {platform}"),
            format!("CPU cores in use: {}", self.core_count),
            format!("Version: Unbraid {}", env!("CARGO_PKG_VERSION")),
            format!(
                "Each network is a β-VAE with {LATENT_COUNT} latents, on simulated inputs. Those of genes and paper are \
                 sparse, with {:.0} % non-zero values.",
                100.0 * DENSITY
            ),
            "A step of several models is one step of each. WebGPU trains them together. The CPU is timed with one \
             model on each core, and that time is multiplied by the number of rounds."
                .into(),
        ];
        let describe_missing_time = |step_time: &StepTime| match step_time {
            StepTime::Skipped => Some("A skipped timing would take too long on this software adapter.".into()),
            StepTime::Failed(message) => Some(format!("A timing failed. {}", message.split_whitespace().join(" "))),
            StepTime::Pending | StepTime::Milliseconds(_) | StepTime::Unavailable => None,
        };
        for note in self.rows.iter().flat_map(|row| [&row.cpu_time, &row.gpu_time]).filter_map(describe_missing_time) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes
    }
}

impl BenchmarkRow {
    fn format_cells(&self) -> [String; HEADER.len()] {
        let Self { case, cpu_time, gpu_time } = self;
        let ratio = cpu_time.get_ms().zip(gpu_time.get_ms()).map(|(cpu_ms, gpu_ms)| cpu_ms / gpu_ms);
        [
            case.name.into(),
            cpu_time.format_cell(),
            gpu_time.format_cell(),
            ratio.map_or("–".into(), format_number),
            format_count(case.input_count),
            format_count(case.hidden_width),
            format_count(case.batch_size),
        ]
    }
}

impl StepTime {
    fn format_cell(&self) -> String {
        match self {
            Self::Milliseconds(step_ms) => format_number(*step_ms),
            Self::Pending | Self::Unavailable => "–".into(),
            Self::Skipped => "skipped".into(),
            Self::Failed(_) => "failed".into(),
        }
    }
}
