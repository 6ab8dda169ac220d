//! Decides whether a link requests the data or the fit of a saved run.

use unbraid_api::{link::Link, settings::Stage};

/// Returns whether `link` names the user's data, and not an example.
pub fn has_user_data(link: &Link) -> bool {
    link.get("data").is_some_and(|source| source == "file" || source.starts_with("https://"))
}

/// Returns whether the links have the same digest under `key`. A missing or empty one matches nothing.
pub fn has_same_digest(link: &Link, saved_link: &Link, key: &str) -> bool {
    matches!((link.get(key), saved_link.get(key)), (Some(digest), Some(saved_digest))
        if !digest.is_empty() && digest.eq_ignore_ascii_case(saved_digest))
}

/// Returns whether `link` requests the data of `saved_link`. Different datasets can have the same `sha`, so it decides
/// only if `link` has no `hash`.
pub fn matches_data(link: &Link, saved_link: &Link) -> bool {
    let read_options = link.filter_stages(|stage| stage == Stage::Load);
    let has_hash = link.get("hash").is_some_and(|hash| !hash.is_empty());
    has_same_digest(link, saved_link, if has_hash { "hash" } else { "sha" })
        && read_options.pairs().all(|(key, _)| link.get_values(key) == saved_link.get_values(key))
}

/// Returns whether `link` requests the fit of `saved_link`. A fit of an older engine matches only that engine's links.
pub fn matches_fit(link: &Link, saved_link: &Link) -> bool {
    let is_same_data = if has_user_data(saved_link) {
        matches_data(link, saved_link)
    } else {
        Some(link.get_or_default("data")) == saved_link.get("data")
    };
    is_same_data
        && [Some("auto"), saved_link.get("device")].contains(&Some(link.get_or_default("device")))
        && link.matches_fit_settings(saved_link)
}
