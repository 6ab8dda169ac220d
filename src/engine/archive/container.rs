//! Reads and writes the zip entries of a saved run.

use std::io::{Cursor, Read, Write};

use itertools::Itertools;
use serde::{Deserialize, de::DeserializeOwned};
use unbraid_core::{Result, bail, limits::DECOMPRESSED_BYTE_LIMIT};
use unbraid_data::Dataset;
use unbraid_formats::{
    File, is_saved_run, make_corruption_error,
    tensors::{read_tensors, write_tensors},
};
use wasm_split_helpers::wasm_split;
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use super::{
    saved_data::DataManifest,
    saved_fit::{FORMAT_VERSION, SavedFit},
};

const RUN_JSON: &str = "run.json";
const MODEL_TENSORS: &str = "model.safetensors";
const DATA_JSON: &str = "data.json";
const DATA_TENSORS: &str = "data.safetensors";

pub fn is_archive(file: &File) -> bool {
    is_saved_run(file)
}

/// Reads the archives among `files`, of which there must be at least one. The data set is `None` if only the fit was
/// saved.
#[wasm_split(extras, fallible)]
pub fn read_archive(files: &[File]) -> Result<(Option<Dataset>, SavedFit)> {
    let archives = files.iter().filter(|file| is_archive(file)).collect_vec();
    read_parts(&archives).map_err(|error| error.with_file_name(&archives[0].name))
}

fn read_parts(archives: &[&File]) -> Result<(Option<Dataset>, SavedFit)> {
    #[derive(Deserialize)]
    struct VersionHeader {
        version: u32,
    }
    let run_json = read_entry(archives, RUN_JSON)?;
    if parse_json::<VersionHeader>(&run_json)?.version > FORMAT_VERSION {
        bail!("A newer Unbraid saved this run. Update Unbraid to open it: in a browser, reload the page.");
    }
    let saved_fit =
        SavedFit { tensors: read_tensors(&read_entry(archives, MODEL_TENSORS)?)?, manifest: parse_json(&run_json)? };
    let has_data_part = |file: &&File| {
        ZipArchive::new(file.open_reader()).is_ok_and(|zip| zip.len() != 2 || zip.index_for_name(DATA_JSON).is_some())
    };
    if !archives.iter().any(has_data_part) {
        return Ok((None, saved_fit));
    }
    let manifest: DataManifest = parse_json(&read_entry(archives, DATA_JSON)?)?;
    let dataset = manifest.into_dataset(read_tensors(&read_entry(archives, DATA_TENSORS)?)?);
    Ok((Some(dataset.ok_or_else(|| make_corruption_error("its parts do not fit together"))?), saved_fit))
}

fn read_entry(archives: &[&File], entry_name: &str) -> Result<Vec<u8>> {
    for file in archives {
        if let Ok(entry) = ZipArchive::new(file.open_reader()).map_err(make_corruption_error)?.by_name(entry_name) {
            DECOMPRESSED_BYTE_LIMIT.check_size([entry.size()])?;
            let mut bytes = Vec::with_capacity(entry.size() as usize);
            entry.take(DECOMPRESSED_BYTE_LIMIT.max).read_to_end(&mut bytes).map_err(make_corruption_error)?;
            return Ok(bytes);
        }
    }
    Err(make_corruption_error(format!("{entry_name} is missing")))
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(make_corruption_error)
}

/// An archive with both parts is compressed. One with a single part is for the browser's store, where speed matters
/// more.
pub fn write_archive(saved_fit: Option<SavedFit>, dataset: Option<&Dataset>) -> Result<Vec<u8>> {
    let options = if saved_fit.is_some() && dataset.is_some() {
        SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Deflated).compression_level(Some(2))
    } else {
        SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored)
    };
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let mut write_entry = |entry_name: &str, bytes: Vec<u8>| {
        writer.start_file(entry_name, options).map_err(make_corruption_error)?;
        writer.write_all(&bytes).map_err(make_corruption_error)
    };
    if let Some(SavedFit { manifest, tensors }) = saved_fit {
        write_entry(RUN_JSON, serde_json::to_vec(&manifest).expect("every map key is a string"))?;
        write_entry(MODEL_TENSORS, write_tensors(&tensors))?;
    }
    if let Some(dataset) = dataset {
        let (manifest, tensors) = DataManifest::from_dataset(dataset)?;
        write_entry(DATA_JSON, serde_json::to_vec(&manifest).expect("every map key is a string"))?;
        let tensor_bytes = write_tensors(&tensors);
        // Frees one copy of the data before the archive grows by another.
        drop(tensors);
        write_entry(DATA_TENSORS, tensor_bytes)?;
    }
    Ok(writer.finish().map_err(make_corruption_error)?.into_inner())
}
