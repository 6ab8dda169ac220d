//! The names of downloaded files, such as `kang-beta-vae-3fa9c2d1-latents.csv`.

use itertools::Itertools;

/// In characters.
const MAX_DATA_NAME_LENGTH: usize = 40;
/// File systems allow 255 bytes in a name, which also has a title and an extension.
const MAX_RUN_NAME_BYTES: usize = 200;
const FINGERPRINT_PREFIX_LENGTH: usize = 8;

/// Returns the words that identify a run: its data, its method and its fingerprint, which is empty until it finishes.
pub fn format_download_prefix(dataset_title: &str, method: &str, fingerprint: &str) -> String {
    let file_name = remove_extension(dataset_title, |extension| extension.eq_ignore_ascii_case("gz"));
    let data_name = remove_extension(file_name, |extension| {
        extension.chars().all(char::is_alphanumeric) && extension.chars().any(char::is_alphabetic)
    });
    let run_id = fingerprint.get(..FINGERPRINT_PREFIX_LENGTH).unwrap_or("unfinished");
    format!("{data_name:.MAX_DATA_NAME_LENGTH$} {method} {run_id}")
}

fn remove_extension(name: &str, predicate: impl Fn(&str) -> bool) -> &str {
    name.rsplit_once('.').filter(|(_, extension)| predicate(extension)).map_or(name, |(stem, _)| stem)
}

/// Returns the lowercase words of `run_name` and `title`, joined by hyphens, with `extension`.
pub fn format_file_name(run_name: &str, title: &str, extension: &str) -> String {
    let run_name = &run_name[..run_name.floor_char_boundary(MAX_RUN_NAME_BYTES)];
    let words =
        [run_name, title].into_iter().flat_map(|text| text.split(|character: char| !character.is_alphanumeric()));
    format!("{}.{extension}", words.filter(|word| !word.is_empty()).join("-").to_lowercase())
}
