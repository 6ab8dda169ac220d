//! Converts the arguments LINK and FILE to the engine's input.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures::executor::block_on;
use itertools::Itertools;
use unbraid_api::link::Link;
use unbraid_core::limits::FILE_LIMIT;
use unbraid_formats::{File, append_inferred_extension, is_hidden_name};
use walkdir::WalkDir;

use crate::{
    disk_source::DiskSource, exports::list_output_paths, input_names::name_paths, output_directory::OutputDirectory,
};

/// The only example that is not simulated.
const PBMC_BYTES: &[u8] = include_bytes!("../../www/pbmc.h5ad");

/// Parses a URL or its fragment.
pub fn parse_link(text: &str) -> Result<Link> {
    ensure!(
        text.contains('=') || !Path::new(text).exists(),
        "LINK is \"{text}\", which is a path. Pass the settings before the files, or '' for the defaults."
    );
    let has_scheme = text.starts_with("http://") || text.starts_with("https://");
    // In a bare fragment, the = of the first key precedes any # or query.
    let is_url = |prefix: &str| has_scheme || !prefix.split('?').next().is_some_and(|path| path.contains('='));
    let fragment = match text.split_once('#') {
        Some((prefix, fragment)) if is_url(prefix) => fragment,
        None if has_scheme => "",
        _ => text,
    };
    Ok(Link::parse(fragment))
}

/// Returns `files`, or if there are none, the file that the page would download for `link`.
pub fn add_example_file(link: &Link, files: Vec<File>) -> Result<Vec<File>> {
    if !files.is_empty() {
        return Ok(files);
    }
    let data_source = link.get_or_default("data");
    ensure!(
        !data_source.starts_with("https://"),
        "The link's data is {data_source}, and the command line downloads nothing. Download it, and pass it as FILE."
    );
    Ok(Vec::from_iter((data_source == "pbmc").then(|| File::new("pbmc.h5ad", PBMC_BYTES.to_vec()))))
}

/// Returns at least one file for each of `paths`. Fails if `output_directory` would replace one of them.
pub fn open_files(paths: &[PathBuf], output_directory: Option<&OutputDirectory>) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for (path, name) in paths.iter().zip(name_paths(paths)) {
        let opened_files =
            if path.is_dir() { open_directory(path, &name) } else { open_file(path, name).map(|file| vec![file]) };
        for (path, file) in opened_files.with_context(|| format!("\"{}\" cannot be read", path.display()))? {
            output_directory.map(|directory| directory.check_input(&path)).transpose()?;
            files.push(file);
        }
    }
    Ok(files)
}

fn open_file(path: &Path, name: String) -> Result<(PathBuf, File)> {
    let mut file = File::new(name, DiskSource::open(path.into())?);
    // A pipe such as `/dev/fd/63` has no extension, and unlike a README among several files it is always data.
    if !path.is_file() {
        block_on(append_inferred_extension(&mut file, true))?;
    }
    Ok((path.into(), file))
}

/// Names each file by its path from `directory_name`, as a browser does. Omits hidden files and earlier outputs.
fn open_directory(path: &Path, directory_name: &str) -> Result<Vec<(PathBuf, File)>> {
    let entries = WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    let (mut files, mut output_paths_by_directory) = (Vec::new(), HashMap::new());
    for entry in entries.filter_entry(|entry| !has_hidden_name(entry.path())) {
        let entry = match entry {
            // A symbolic link is resolved before the filter applies, and an editor's lock file is a dangling one.
            Err(error) if error.depth() > 0 && error.path().is_some_and(has_hidden_name) => continue,
            entry => entry?,
        };
        let parent_path = entry.path().parent().unwrap_or(path);
        let output_paths = output_paths_by_directory
            .entry(parent_path.to_path_buf())
            .or_insert_with(|| list_output_paths(parent_path));
        if !entry.file_type().is_file() || output_paths.contains(entry.path()) {
            continue;
        }
        FILE_LIMIT.check_size([files.len() + 1])?;
        let name = format!("{directory_name}/{}", entry.relative_path().iter().map(|part| part.display()).join("/"));
        files.push((entry.path().into(), File::new(name, DiskSource::open_lazily(entry.into_path())?)));
    }
    ensure!(!files.is_empty(), "the directory has no input files, other than hidden files and earlier outputs");
    Ok(files)
}

fn has_hidden_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_hidden_name(&name.to_string_lossy()))
}
