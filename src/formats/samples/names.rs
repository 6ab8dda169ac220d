//! Derives the name of each sample from the path of its file.

use itertools::Itertools;

use super::tokens::count_common_items;

/// Path components, and ends of file names, that a pipeline gives to every sample. Longer ones come first.
const GENERIC_NAMES: [&str; 6] = [
    "filtered_feature_bc_matrix",
    "filtered_gene_bc_matrices",
    "raw_feature_bc_matrix",
    "count_matrix",
    "matrix",
    "outs",
];
const CONTAINER_EXTENSIONS: [&str; 7] = [".gz", ".tar", ".tgz", ".zip", ".xlsx", ".zarr", ".rds"];

/// Returns a distinct name for each of `paths`: its stem, without the directories and the ending that all share.
pub fn derive_sample_names(paths: &[&str]) -> Vec<String> {
    let components = paths.iter().map(|path| split_path(path)).collect_vec();
    let min_length = components.iter().map(Vec::len).min().unwrap_or(0);
    let directory_count = count_common_items(components.iter().map(|parts| parts.iter())).min(min_length.max(1) - 1);
    let stems = components.iter().map(|parts| parts[directory_count..].join("/")).collect_vec();
    let words = stems.iter().map(|stem| split_before_separators(stem)).collect_vec();
    let suffix_length = count_common_items(words.iter().map(|words| words.iter().rev()));
    let names = words.iter().map(|words| words[..words.len() - suffix_length].concat()).collect_vec();
    if names.iter().all_unique() && !names.iter().any(String::is_empty) {
        names
    } else if paths.iter().all_unique() {
        paths.iter().map(ToString::to_string).collect()
    } else {
        (1..).zip(paths).map(|(number, path)| format!("{path} ({number})")).collect()
    }
}

/// Returns the components of `path` that may identify a sample, without extensions.
fn split_path(path: &str) -> Vec<&str> {
    let path = path.trim_end_matches(".gz");
    let stem = path.rsplit_once('.').filter(|(_, extension)| !extension.contains('/')).map_or(path, |(stem, _)| stem);
    let components = stem.split('/').map(|component| {
        let name = CONTAINER_EXTENSIONS.iter().fold(component, |name, extension| name.trim_end_matches(extension));
        let prefix = GENERIC_NAMES.iter().find_map(|generic_name| name.strip_suffix(generic_name));
        prefix
            .filter(|prefix| !prefix.ends_with(char::is_alphanumeric))
            .map_or(name, |prefix| prefix.trim_end_matches(['_', '-', '.']))
    });
    // An archive usually contains a directory of its own name.
    components.filter(|component| !component.is_empty()).dedup().collect()
}

/// Splits `a_b/c` into `a`, `_b` and `/c`.
fn split_before_separators(name: &str) -> Vec<&str> {
    let separators = name.match_indices(|character: char| !character.is_alphanumeric()).map(|(index, _)| index);
    [0].into_iter()
        .chain(separators)
        .chain([name.len()])
        .tuple_windows()
        .map(|(start, end)| &name[start..end])
        .collect()
}
