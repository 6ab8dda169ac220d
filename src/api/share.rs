//! A shared link records the sender's result, so that the recipient can compare theirs with it.

use itertools::Itertools;

use crate::{config::format_choice, link::Link, views::RunSummary};

/// The revision of the arithmetic. Increment it with any change that alters the fingerprint of a CPU run.
pub const ENGINE_VERSION: u32 = 3;

/// Headline scores are between 0 and 1. Devices round differently, which training amplifies to about this difference.
const SCORE_TOLERANCE: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MatchLevel {
    Identical,
    Close,
    Different,
    /// The link's `expect` is truncated.
    Unknown,
}

impl MatchLevel {
    pub fn get_heading(self) -> &'static str {
        match self {
            Self::Identical => "Identical to the sender's run.",
            Self::Close => "Close to the sender's run.",
            Self::Different => "Different from the sender's run.",
            Self::Unknown => "Not compared with the sender's run.",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub match_level: MatchLevel,
    pub reason: String,
    /// The name, the expected value and the actual value of each headline score.
    pub scores: Vec<(String, f64, f64)>,
}

/// Returns the run's link, with its fingerprint and headline scores under `expect`.
pub fn create_share_link(summary: &RunSummary) -> Link {
    let mut link = Link::parse(&summary.link);
    let scores = summary.headline_scores.values().map(|score| format!("{score:.3}"));
    link.set("expect", [summary.fingerprint.clone()].into_iter().chain(scores).join(","));
    link
}

/// Compares `summary` with the `expect` key of the `link` that started the run.
pub fn compare_with_link(link: &Link, summary: &RunSummary) -> Option<Comparison> {
    let expect_value = link.get("expect")?;
    let (expected_fingerprint, scores_text) = expect_value.split_once(',').unwrap_or((expect_value, ""));
    let expected_scores = parse_scores(scores_text);
    let score_pairs = summary.headline_scores.iter().zip(&expected_scores);
    let scores = score_pairs.map(|((name, &actual), &expected)| (name.clone(), expected, actual)).collect_vec();
    let (expected_count, actual_count) = (expected_scores.len(), summary.headline_scores.len());
    let are_scores_close = expected_count <= actual_count
        && scores.iter().all(|(_, expected, actual)| (expected - actual).abs() <= SCORE_TOLERANCE);
    let report_truncation = |actual: usize, expected: usize, noun: &str| {
        let reason = format!(
            "The link's \"expect\" is incomplete: it has {actual} of {expected} {noun}. \
             The link was probably truncated when it was copied, so ask the sender for the whole link."
        );
        (MatchLevel::Unknown, reason)
    };
    let (match_level, reason) = if expected_fingerprint == summary.fingerprint {
        (MatchLevel::Identical, "Every number has the same bits.".into())
    } else if expected_fingerprint.len() < summary.fingerprint.len() && expected_count == 0 {
        report_truncation(expected_fingerprint.len(), summary.fingerprint.len(), "characters of the fingerprint")
    } else if are_scores_close && expected_count < actual_count {
        report_truncation(expected_count, actual_count, "scores")
    } else {
        (if are_scores_close { MatchLevel::Close } else { MatchLevel::Different }, explain_difference(link, summary))
    };
    Some(Comparison { match_level, reason, scores })
}

/// Parses comma-separated scores. A last score with fewer than two decimals is truncated, and is omitted.
fn parse_scores(scores_text: &str) -> Vec<f64> {
    let mut fields = scores_text.split(',').collect_vec();
    fields.pop_if(|field| field.split_once('.').is_none_or(|(_, decimals)| decimals.len() < 2));
    fields.into_iter().map_while(|field| field.parse().ok()).collect()
}

fn explain_difference(link: &Link, summary: &RunSummary) -> String {
    let (sender_device, local_device) = (link.get_or_default("device"), format_choice(summary.device_selection.device));
    match link.get("engine").filter(|version| *version != ENGINE_VERSION.to_string()) {
        Some(version) => format!(
            "The link was made with revision {version} of the arithmetic, and this is revision {ENGINE_VERSION}."
        ),
        None if sender_device != local_device => {
            format!("The sender's device was {sender_device} and this one is {local_device}: they round differently.")
        }
        None if local_device == "webgpu" => "Both ran on WebGPU, and GPUs round differently from one another.".into(),
        None => {
            "The device and the arithmetic are the same, so a setting or the data has changed since the link was made."
                .into()
        }
    }
}
