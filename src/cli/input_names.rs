//! Names the FILE arguments. The names of samples come from these, so they must be distinct.

use std::{
    collections::HashMap,
    fs,
    path::{self, Component, Path, PathBuf},
};

use itertools::Itertools;

/// Returns the base name of each of `paths`, preceded by as many directories as distinguish it from the others.
///
/// The arguments in one directory keep the same prefix, so that a matrix stays beside its lists.
pub fn name_paths(paths: &[PathBuf]) -> Vec<String> {
    let paths = paths.iter().map(|path| list_components(path)).collect_vec();
    let mut lengths_by_directory = HashMap::new();
    for namesakes in paths.iter().unique().into_group_map_by(|path| path.last()).into_values() {
        let is_distinct = |&length: &usize| namesakes.iter().map(|path| get_suffix(path, length)).all_unique();
        let length = (1..).find(is_distinct).expect("the complete paths are distinct");
        for path in &namesakes {
            let directory_length = lengths_by_directory.entry(get_directory(path)).or_insert(1);
            *directory_length = length.max(*directory_length);
        }
    }
    paths.iter().map(|path| get_suffix(path, lengths_by_directory[get_directory(path)]).join("/")).collect()
}

/// A symbolic link to a file keeps its own name. A path that cannot be resolved fails when it is opened.
fn list_components(path: &Path) -> Vec<String> {
    let resolved_path = if path.is_dir() { fs::canonicalize(path) } else { path::absolute(path) };
    let mut names = Vec::new();
    for component in resolved_path.as_deref().unwrap_or(path).components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy().into_owned()),
            Component::ParentDir => _ = names.pop(),
            _ => {}
        }
    }
    names
}

fn get_directory(components: &[String]) -> &[String] {
    &components[..components.len().saturating_sub(1)]
}

fn get_suffix(components: &[String], max_length: usize) -> &[String] {
    &components[components.len().saturating_sub(max_length)..]
}
