//! The five lessons, each a text beside a live run. `tests/browser/lessons.spec.js` verifies their claims.

use std::{collections::BTreeSet, sync::LazyLock};

use serde::Deserialize;
use unbraid_api::{link::Link, settings::Stage};

/// The settings that the engine resolves from the data. A canonical link does not tell whether the user chose them.
const RESOLVED_KEYS: [&str; 7] = ["values", "factor", "recorded", "smooth", "min-level-trials", "sample", "noise"];

#[derive(Deserialize)]
pub struct Lesson {
    pub key: String,
    pub title: String,
    /// The link of the lesson's run.
    link: String,
    /// The keys of the panels that would separate the lesson's text from the figures that it describes.
    hidden_panels: Vec<String>,
    pub steps: Vec<String>,
    /// The label of the button that starts the lesson's exercise.
    pub exercise_label: String,
    /// The settings that the exercise changes, as a link fragment.
    pub exercise_settings: String,
    pub expected_result: String,
}

pub static LESSONS: LazyLock<Vec<Lesson>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("lessons.json")).expect("lessons.json is an array of `Lesson` objects")
});

impl Lesson {
    /// Returns whether `link` is that of the lesson's run or of its exercise, which are what its text describes.
    pub fn describes_run(&self, link: &Link) -> bool {
        let start_link = Link::parse(&self.link);
        let exercise_link = start_link.clone().with_overrides(&Link::parse(&self.exercise_settings));
        [start_link, exercise_link].iter().any(|lesson_link| extract_settings(lesson_link) == extract_settings(link))
    }
}

/// Returns the data source and the settings of `link` that the engine does not resolve, in any order.
fn extract_settings(link: &Link) -> BTreeSet<(String, String)> {
    let mut settings = link.canonicalize().filter_stages(|stage| stage != Stage::View);
    settings.remove_keys(&RESOLVED_KEYS);
    settings.remove_keys(&["sha", "hash", "device", "engine"]);
    settings.pairs().map(|(key, value)| (key.into(), value.into())).collect()
}

/// Returns the index in [`LESSONS`] of `value`, which is a lesson's key or a number from 1.
pub fn find_lesson_index(value: &str) -> Option<usize> {
    LESSONS.iter().enumerate().position(|(index, lesson)| lesson.key == value || (index + 1).to_string() == value)
}

fn find_lesson(link: &Link) -> Option<&'static Lesson> {
    LESSONS.get(find_lesson_index(link.get("lesson")?)?)
}

/// Removes the lesson from `link` if it is about another dataset.
pub fn close_if_other_data(link: &mut Link) {
    if find_lesson(link)
        .is_some_and(|lesson| Link::parse(&lesson.link).get("data") != Some(link.get_or_default("data")))
    {
        link.remove_keys(&["lesson"]);
    }
}

/// Removes the lesson from `link`, an edit of `previous_link`, if [`Lesson::describes_run`] cannot detect the edit.
pub fn close_if_resolved_setting_changed(link: &mut Link, previous_link: &Link) {
    if RESOLVED_KEYS.iter().any(|key| link.get(key).is_some() && link.get_values(key) != previous_link.get_values(key))
    {
        link.remove_keys(&["lesson"]);
    }
}

/// Adds the settings of the lesson's run to a `link` that has a `lesson` and no `data`.
pub fn expand_link(link: Link) -> Link {
    match find_lesson(&link) {
        Some(lesson) if link.get("data").is_none() => Link::parse(&lesson.link).with_overrides(&link),
        _ => link,
    }
}

/// Returns whether the lesson of `link` hides the panel with this `key`.
pub fn is_hidden(link: &Link, key: &str) -> bool {
    find_lesson(link).is_some_and(|lesson| lesson.hidden_panels.iter().any(|panel_key| panel_key == key))
}
