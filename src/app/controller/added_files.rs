//! Joins added files to the open ones, so that no file is lost and none is read twice.

use std::collections::HashMap;

use js_sys::Uint8Array;
use wasm_bindgen_futures::JsFuture;
use web_sys::Blob;

use crate::browser::files::Files;

const COMPARISON_BLOCK_SIZE: f64 = 4_194_304.0;

pub struct JoinedFiles {
    pub files: Files,
    /// Tells the user that files were renamed, or that none is new.
    pub warning: Option<String>,
}

/// Appends those of `added_files` that `open_files` lacks. If one has the name of an open file and other content, all
/// get one prefix, because the files of a sample belong together and may equal another sample's, as gene lists do.
pub async fn join_files(mut open_files: Files, mut added_files: Files) -> JoinedFiles {
    let open_blobs: HashMap<_, _> = open_files.iter().map(|file| (file.name.as_str(), &file.blob)).collect();
    let mut conflicting_name = None;
    for file in &added_files {
        if let Some(open_blob) = open_blobs.get(file.name.as_str())
            && !has_equal_content(open_blob, &file.blob).await
        {
            conflicting_name = Some(file.name.clone());
            break;
        }
    }
    let warning = if let Some(name) = conflicting_name {
        let is_unused = |prefix: &String| open_files.iter().all(|file| !file.name.starts_with(prefix));
        let prefix = (2..).map(|number| format!("added{number}_")).find(is_unused).unwrap_or_default();
        added_files.iter_mut().for_each(|file| file.name.insert_str(0, &prefix));
        Some(format!("Another file called \"{name}\" is open, so the added names now start with \"{prefix}\"."))
    } else {
        added_files.retain(|file| !open_blobs.contains_key(file.name.as_str()));
        added_files.is_empty().then(|| "Nothing was added: these files are already open.".into())
    };
    open_files.append(&mut added_files);
    JoinedFiles { files: open_files, warning }
}

/// A blob that cannot be read equals no other.
async fn has_equal_content(blob: &Blob, other_blob: &Blob) -> bool {
    let (mut offset, mut is_equal) = (0.0, blob.size() == other_blob.size());
    while is_equal && offset < blob.size() {
        let block = read_block(blob, offset).await;
        is_equal = block.is_some() && block == read_block(other_blob, offset).await;
        offset += COMPARISON_BLOCK_SIZE;
    }
    is_equal
}

async fn read_block(blob: &Blob, offset: f64) -> Option<Vec<u8>> {
    let block = blob.slice_with_f64_and_f64(offset, offset + COMPARISON_BLOCK_SIZE).ok()?;
    Some(Uint8Array::new(&JsFuture::from(block.array_buffer()).await.ok()?).to_vec())
}
