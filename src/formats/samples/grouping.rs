//! Groups the files of an input into samples and tables, by their names alone.

use std::{
    collections::{HashMap, HashSet},
    io::Read,
};

use itertools::Itertools;

use super::tokens::{count_common_items, find_best_matches, split_tokens};
use crate::{
    file::File,
    groups::{TABLE_EXTENSIONS, find_group},
};

const ZARR_GROUP_NAMES: [&str; 2] = ["zarr.json", ".zgroup"];
const KILOSORT_FILE_NAME: &str = "spike_times.npy";
/// The Single Cell Expression Atlas's extensions for the lists of a matrix.
const LIST_EXTENSIONS: [&str; 2] = ["mtx_rows", "mtx_cols"];
const TRIPLET_STEMS: [&str; 4] = ["matrix.", "barcodes.", "features.", "genes."];
/// Cell Ranger writes these HDF5 files beside its matrices.
const AUXILIARY_FILE_SUFFIXES: [&str; 2] = ["molecule_info.h5", "probe_bc_matrix.h5"];
/// The number of leading bytes that order files of the same name and size.
const COMPARED_BYTE_COUNT: u64 = 1 << 16;

/// The files of one matrix or recording.
#[derive(Clone)]
pub struct SampleFiles {
    /// The path of `file`, or of the directory of a Zarr store.
    pub name: String,
    /// Selects the group of formats.
    pub extension: String,
    pub file: File,
    pub member_files: Vec<File>,
}

impl SampleFiles {
    pub fn new(file: File, member_files: Vec<File>) -> Self {
        Self { name: file.name.clone(), extension: file.extension(), file, member_files }
    }
}

/// The files that a reader supports, in an order that does not depend on the order of the input.
pub struct InputFiles {
    pub samples: Vec<SampleFiles>,
    /// Only their content shows which of them are samples.
    pub tables: Vec<File>,
    pub notes: Vec<String>,
}

impl InputFiles {
    pub fn new(mut files: Vec<File>) -> Self {
        sort_files(&mut files);
        let mut samples = take_zarr_stores(&mut files);
        files.retain(|file| !file.base_name().starts_with('.'));
        samples.extend(take_kilosort_outputs(&mut files));
        samples.extend(take_matrix_market_sets(&mut files));
        let tables = files.extract_if(.., |file| is_table(file)).collect();
        let other_files = files.extract_if(.., |file| find_group(&file.extension()).is_none()).collect_vec();
        // Unlike the files of a directory, these were chosen one by one.
        let chosen_files = other_files
            .iter()
            .filter(|file| !file.name.contains('/') && !LIST_EXTENSIONS.contains(&file.extension().as_str()));
        let notes =
            chosen_files.map(|file| format!("Not used, for lack of a supported extension: {}.", file.name)).collect();
        samples.extend(files.into_iter().map(|file| SampleFiles::new(file, vec![])));
        samples.sort_by(|left, right| left.name.cmp(&right.name));
        let mut input = Self { samples, tables, notes };
        input.remove_unfiltered_samples();
        input
    }

    /// Removes what a pipeline writes beside its filtered matrix: the matrix of all droplets, and auxiliary files.
    fn remove_unfiltered_samples(&mut self) {
        let names: HashSet<_> = self.samples.iter().map(|sample| split_tokens(&sample.name)).collect();
        let is_redundant = |sample: &mut SampleFiles| {
            let tokens = split_tokens(&sample.name);
            let replace_token = |token: &String| match token.as_str() {
                "raw" | "unfiltered" => "filtered".into(),
                // STARsolo counts the same cells with and without introns.
                "genefull" => "gene".into(),
                _ => token.clone(),
            };
            let filtered_tokens = tokens.iter().map(replace_token).collect_vec();
            filtered_tokens != tokens && names.contains(&filtered_tokens)
                || names.len() > 1 && AUXILIARY_FILE_SUFFIXES.iter().any(|suffix| sample.name.ends_with(suffix))
        };
        let removed_samples = self.samples.extract_if(.., is_redundant).collect_vec();
        let list_member_names = |samples: &[SampleFiles]| -> HashSet<String> {
            samples.iter().flat_map(|sample| &sample.member_files).map(|file| file.name.clone()).collect()
        };
        let (removed_names, kept_names) = (list_member_names(&removed_samples), list_member_names(&self.samples));
        self.tables.retain(|table| !removed_names.contains(&table.name) || kept_names.contains(&table.name));
        let describe_sample = |sample: &SampleFiles| format!("Not used, beside a filtered matrix: {}.", sample.name);
        self.notes.extend(removed_samples.iter().map(describe_sample));
    }
}

/// Returns the part of `path` up to and including its last `/`.
pub fn get_directory(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |index| index + 1)]
}

fn is_table(file: &File) -> bool {
    TABLE_EXTENSIONS.contains(&file.extension().as_str())
}

fn sort_files(files: &mut [File]) {
    files.sort_by(|left, right| (&left.name, left.byte_count()).cmp(&(&right.name, right.byte_count())));
    for namesakes in files.chunk_by_mut(|left, right| left.name == right.name).filter(|files| files.len() > 1) {
        namesakes.sort_by_cached_key(|file| {
            let bytes = file.open_reader().take(COMPARED_BYTE_COUNT).bytes().map_while(Result::ok).collect_vec();
            (file.byte_count(), bytes)
        });
    }
}

/// Removes each outermost Zarr group from the sorted `files`, with all files below it.
fn take_zarr_stores(files: &mut Vec<File>) -> Vec<SampleFiles> {
    let group_files = files.iter().filter(|file| ZARR_GROUP_NAMES.contains(&file.base_name())).cloned();
    let mut samples: Vec<SampleFiles> = Vec::new();
    for file in group_files.sorted_by(|left, right| get_directory(&left.name).cmp(get_directory(&right.name))) {
        let directory = get_directory(&file.name);
        if samples.last().is_some_and(|sample| directory.starts_with(get_directory(&sample.file.name))) {
            continue;
        }
        let start_index = files.partition_point(|member| member.name.as_str() < directory);
        let member_count = files[start_index..].partition_point(|member| member.name.starts_with(directory));
        let member_files = files.drain(start_index..start_index + member_count).collect();
        let name = if directory.is_empty() { &file.name } else { directory.trim_end_matches('/') }.into();
        samples.push(SampleFiles { name, extension: "zarr".into(), file, member_files });
    }
    samples
}

/// Removes each `spike_times.npy` from `files`, with the sorter's other outputs in its directory.
fn take_kilosort_outputs(files: &mut Vec<File>) -> Vec<SampleFiles> {
    let spike_files = files.extract_if(.., |file| file.name.ends_with(KILOSORT_FILE_NAME)).collect_vec();
    let build_sample = |spike_file: File| {
        let is_member = |file: &mut File| {
            get_directory(&file.name) == get_directory(&spike_file.name)
                && (matches!(file.extension().as_str(), "npy" | "py" | "mat")
                    || is_table(file) && file.base_name().starts_with("cluster_")
                    || file.extension() == "txt" && file.base_name().contains("log"))
        };
        let member_files = files.extract_if(.., is_member).collect();
        SampleFiles::new(spike_file, member_files)
    };
    spike_files.into_iter().map(build_sample).collect()
}

/// Removes the `.mtx` files from `files`. The tables remain, since only the reader can tell a list from labels.
fn take_matrix_market_sets(files: &mut Vec<File>) -> Vec<SampleFiles> {
    let matrix_files = files.extract_if(.., |file| file.extension() == "mtx").collect_vec();
    let is_list = |file: &&File| is_table(file) || LIST_EXTENSIONS.contains(&file.extension().as_str());
    let lists_by_directory: HashMap<_, _> =
        files.iter().filter(is_list).into_group_map_by(|file| get_directory(&file.name));
    let mut samples = Vec::new();
    for (directory, matrices) in matrix_files.iter().into_group_map_by(|file| get_directory(&file.name)) {
        samples.extend(assign_lists(&matrices, lists_by_directory.get(directory).map_or(&[], Vec::as_slice)));
    }
    samples
}

/// Gives each of `lists` to the one of `matrices` that its name identifies, or else to all. The matrices that have no
/// list of their own describe the same cells, and become one sample.
fn assign_lists(matrices: &[&File], lists: &[&File]) -> Vec<SampleFiles> {
    let signatures = compute_signatures(matrices);
    let (mut own_lists, mut shared_lists) = (vec![Vec::new(); matrices.len()], Vec::new());
    for &list in lists {
        let matrix_indices = find_best_matches(&signatures, &split_file_name(list));
        if matrix_indices.is_empty() {
            shared_lists.push(list.clone());
        }
        matrix_indices.into_iter().for_each(|index| own_lists[index].push(list.clone()));
    }
    let (mut samples, mut layer_files) = (Vec::new(), Vec::new());
    for (&matrix, lists) in matrices.iter().zip(own_lists) {
        if lists.is_empty() {
            layer_files.push(matrix.clone());
        } else {
            samples.push(SampleFiles::new(matrix.clone(), [lists, shared_lists.clone()].concat()));
        }
    }
    if let Some((file, other_files)) = layer_files.split_first() {
        samples.push(SampleFiles::new(file.clone(), [other_files, &shared_lists].concat()));
    }
    samples
}

/// Returns the tokens of the name of `file`, also if no separator follows its sample, as in `WTbarcodes.tsv`.
fn split_file_name(file: &File) -> Vec<String> {
    let name = file.base_name().trim_end_matches(".gz").to_string();
    split_tokens(&TRIPLET_STEMS.iter().fold(name, |name, stem| name.replace(stem, &format!("_{stem}"))))
}

/// Returns the tokens that distinguish the name of each of `matrices`, such as `["gsm1", "ctrl"]`.
fn compute_signatures(matrices: &[&File]) -> Vec<Vec<String>> {
    let names = matrices.iter().map(|file| split_file_name(file)).collect_vec();
    let min_length = names.iter().map(Vec::len).min().unwrap_or(0);
    let suffix_length = count_common_items(names.iter().map(|tokens| tokens.iter().rev()));
    // `ctrl` must remain a signature beside `ctrl_2`.
    let prefix_length = count_common_items(names.iter().map(|tokens| tokens.iter()))
        .min((min_length - suffix_length).saturating_sub(1));
    names.iter().map(|tokens| tokens[prefix_length..tokens.len() - suffix_length].to_vec()).collect()
}
