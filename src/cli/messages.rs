//! The engine's errors, and the remarks on a finished run, worded for a command line.

use itertools::{Itertools, chain};
use unbraid_api::{
    ENGINE_VERSION,
    device::{Device, DeviceSelection},
    link::Link,
    share::{Comparison, MatchLevel, compare_with_link},
};
use unbraid_core::{Error, SuggestedFix};
use unbraid_engine::{RunResult, is_archive};
use unbraid_formats::File;

pub fn describe_error(error: &Error) -> String {
    match error {
        Error::FileRequired => "The link or the saved run does not hold its data. Pass the data file as FILE.".into(),
        Error::OriginalFileRequired => {
            "A saved run holds its data as it was imported. To change the import options, pass the original file."
                .into()
        }
        Error::AnnDataFileRequired(title) => {
            format!("A saved run does not hold the raw, layers, obsm and uns of \"{title}\". Pass that file as well.")
        }
        Error::WorkerCrashed(cause) => format!("The computation stopped unexpectedly: {cause}."),
        Error::Fixable { message, fixes } => chain([message.clone()], fixes.iter().map(describe_fix)).join("\n"),
        error => error.to_string(),
    }
}

/// Returns the edits of the link that the page would apply with a button.
fn describe_fix(SuggestedFix { label, edits }: &SuggestedFix) -> String {
    let describe_edit = |(key, value): &(String, Option<String>)| match value {
        Some(value) => format!("set {key}={value}"),
        None => format!("remove {key}"),
    };
    format!("  {label}: {} in the link.", edits.iter().map(describe_edit).join(" and "))
}

/// Returns the reason for a use of the GPU, a warning for each way in which `result` differs from the request, and the
/// verdict on the link's `expect`.
pub fn list_run_messages(link: &Link, files: &[File], result: &RunResult) -> impl Iterator<Item = String> + use<> {
    let DeviceSelection { device, reason } = &result.device_selection;
    let device_message = match device {
        Device::Webgpu => Some(format!("The run used WebGPU, {reason}.")),
        Device::Cpu if link.get("device") == Some("webgpu") => {
            Some(format!("warning: The run used the CPU, {reason}."))
        }
        Device::Cpu => None,
    };
    let is_fit_unused = files.iter().any(is_archive) && !result.is_restored;
    let is_lesson_unused = link.get("lesson").is_some() && link.get("data").is_none();
    let comparison = link.get("expect").and_then(|_| compare_with_link(link, &result.to_summary()));
    chain!(
        device_message,
        is_fit_unused.then(|| "warning: The saved fit has other settings or data, so a new one was computed.".into()),
        is_lesson_unused.then(|| "warning: Only the page opens a lesson's run, so \"lesson\" was ignored.".into()),
        comparison.map(|comparison| describe_comparison(link, result, comparison)),
    )
}

fn describe_comparison(
    link: &Link,
    result: &RunResult,
    Comparison { match_level, reason, scores }: Comparison,
) -> String {
    // The page infers a changed setting from this, but a native build rounds differently from a browser.
    let is_same_arithmetic = link.get("engine").is_none_or(|version| version == ENGINE_VERSION.to_string())
        && link.get("device") == Some("cpu")
        && result.device_selection.device == Device::Cpu;
    let reason = match match_level {
        MatchLevel::Close | MatchLevel::Different if is_same_arithmetic => {
            "A native build may round differently from the sender's, or a setting or the data has changed."
        }
        _ => &reason,
    };
    let scores = scores.iter().filter(|_| match_level != MatchLevel::Identical);
    let score_lines = scores.map(|(name, expected, actual)| format!("  {name}: {actual:.3}, expected {expected:.3}"));
    chain([format!("{} {reason}", match_level.get_heading())], score_lines).join("\n")
}
