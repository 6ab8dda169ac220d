//! The output of Kilosort and phy: the sample number and the cluster of each spike, with the user's table of trials.

use std::collections::HashMap;

use indexmap::IndexSet;
use itertools::{Itertools, izip};
use npyz::NpyFile;
use unbraid_core::{
    Error, Result, bail, limits,
    text::{format_count, format_list, pluralize},
};
use unbraid_data::Dataset;

use crate::{
    arrays::Variable,
    context::ReadContext,
    file::File,
    numpy::read_variable,
    spec::FormatSpec,
    spikes::{Session, USUAL_RATES, build_recording, find_range, group_spikes, make_clock_fixes},
    table::take_session_trials,
};

pub const FORMAT: FormatSpec = FormatSpec { extensions: &["npy"], matches_content: is_kilosort, read: read_kilosort };

const SPIKE_FILE_NAME: &str = "spike_times.npy";
/// In each list, phy's manual curation precedes Kilosort's own result.
const CLUSTER_FILE_NAMES: [&str; 2] = ["spike_clusters.npy", "spike_templates.npy"];
const GROUP_FILE_NAMES: [&str; 2] = ["cluster_group.tsv", "cluster_KSLabel.tsv"];

fn is_kilosort(context: &ReadContext) -> Result<bool> {
    let has_vector_shape = || {
        NpyFile::new(context.file.open_reader())
            .is_ok_and(|file| file.shape().iter().filter(|&&size| size > 1).count() < 2)
    };
    Ok(context.file.name.ends_with(SPIKE_FILE_NAME)
        && (find_member(context, &CLUSTER_FILE_NAMES).is_some() || has_vector_shape()))
}

fn read_kilosort(context: &mut ReadContext) -> Result<Dataset> {
    let Some(cluster_file) = find_member(context, &CLUSTER_FILE_NAMES) else {
        bail!("The cluster of each spike is missing. Add spike_clusters.npy or spike_templates.npy.");
    };
    let (cluster_ids, unit_indices) =
        read_clusters(cluster_file).map_err(|error| error.with_file_name(&cluster_file.name))?;
    let spike_times = read_vector(context.file)?;
    if spike_times.len() != unit_indices.len() {
        bail!(
            "The file has {}, but \"{}\" has {} entries. Use the files of one sorting.",
            pluralize(spike_times.len(), "spike"),
            cluster_file.name,
            format_count(unit_indices.len())
        );
    }
    // Fractional times were already converted to seconds.
    let has_sample_numbers = spike_times.iter().all(|time| !time.is_finite() || time.fract() == 0.0);
    let declared_rate = if has_sample_numbers { read_sample_rate(context)? } else { Some(1.0) };
    let Some(clock_rate) = context.config.clock_rate.or(declared_rate) else {
        return Err(Error::Fixable {
            message: "The spike times are sample numbers, and the sampling rate is unknown. Add the params.py that \
                      declares sample_rate, or set clock to the sampling rate in Hz."
                .into(),
            fixes: make_clock_fixes(USUAL_RATES.into_iter().skip(1)),
        });
    };
    let trials = take_session_trials(context, find_range(spike_times.iter().map(|time| time / clock_rate)))?;

    let groups = read_groups(context)?;
    let units = group_spikes(cluster_ids.len(), &unit_indices, spike_times);
    let clusters = izip!(cluster_ids, units);
    let (noise_clusters, clusters): (Vec<_>, Vec<_>) = (clusters.sorted_by_key(|&(id, _)| id))
        .partition(|(id, _)| groups.get(id).is_some_and(|group| group.eq_ignore_ascii_case("noise")));
    drop(unit_indices);
    if clusters.is_empty() && !noise_clusters.is_empty() {
        bail!("Every cluster is marked as noise.");
    }
    let (unit_names, units) = clusters.into_iter().map(|(id, unit)| (format!("unit {id}"), unit)).unzip();
    let mut session = Session { clock_rate: declared_rate, ..Session::new(units, unit_names, trials) };
    if !noise_clusters.is_empty() {
        let count_text = pluralize(noise_clusters.len(), "cluster");
        let formatted_ids = format_list(noise_clusters.into_iter().map(|(id, _)| id));
        session.notes.push(format!("Left out for being marked as noise: {count_text} ({formatted_ids})."));
    }
    build_recording(session, context.config)
}

/// Returns the member with the first of `names` that exists, with the prefix of the spike file or without one.
fn find_member<'a>(context: &ReadContext<'a>, names: &[&str]) -> Option<&'a File> {
    let prefix = context.file.base_name().strip_suffix(SPIKE_FILE_NAME)?;
    let member_files = context.member_files;
    let mut full_names = names.iter().cartesian_product([prefix, ""]).map(|(name, prefix)| format!("{prefix}{name}"));
    full_names.find_map(|name| member_files.iter().find(|file| file.base_name() == name))
}

fn read_vector(file: &File) -> Result<Vec<f64>> {
    match read_variable(file.open_reader(), file.byte_count())? {
        Variable::Vector(values) => Ok(values),
        variable => bail!("The array must have one number per spike, but is {}.", variable.describe_type()),
    }
}

/// Returns the distinct cluster identifiers, and the index of each spike's cluster among them.
fn read_clusters(file: &File) -> Result<(Vec<i64>, Vec<u32>)> {
    let (mut ids, values) = (IndexSet::new(), read_vector(file)?);
    if let Some(value) = values.iter().find(|value| value.fract() != 0.0) {
        bail!("The cluster identifiers must be integers, but one is {value}.");
    }
    let mut indices = Vec::with_capacity(values.len());
    for value in values {
        indices.push(ids.insert_full(value as i64).0 as u32);
        limits::FEATURE_LIMIT.check_size([ids.len()])?;
    }
    Ok((ids.into_iter().collect(), indices))
}

/// Returns `sample_rate` of `params.py`, which may be written as `30000.`, `3e4` or `np.float64(30_000)`.
fn read_sample_rate(context: &ReadContext) -> Result<Option<f64>> {
    let Some(file) = find_member(context, &["params.py"]) else { return Ok(None) };
    let parse_line = |line: &str| {
        let (name, expression) = line.split('#').next()?.split_once('=')?;
        let number = expression.rsplit('(').next()?.trim_matches([')', ';', ' ', '\t']).replace('_', "");
        number.parse().ok().filter(|rate: &f64| name.trim() == "sample_rate" && rate.is_finite() && *rate > 0.0)
    };
    Ok(read_text(file)?.lines().rev().find_map(parse_line))
}

/// Returns the group of each cluster that has one, such as `good` or `noise`.
fn read_groups(context: &ReadContext) -> Result<HashMap<i64, String>> {
    let mut groups = HashMap::new();
    for file in GROUP_FILE_NAMES.into_iter().rev().filter_map(|name| find_member(context, &[name])) {
        let parse_line = |line: &str| -> Option<(i64, String)> {
            let (id, group) = line.split_whitespace().next_tuple()?;
            Some((id.parse().ok()?, group.to_string()))
        };
        groups.extend(read_text(file)?.lines().filter_map(parse_line));
    }
    Ok(groups)
}

/// The path in `params.py` is in the encoding of the user's system, so invalid UTF-8 is not an error.
fn read_text(file: &File) -> Result<String> {
    let bytes = file.read_bytes().map_err(|error| error.with_file_name(&file.name))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
