//! The link of a saved run, without restoring that run.

use unbraid_api::link::Link;
use unbraid_core::Result;
use unbraid_formats::File;

use super::container::read_archive;

/// Returns the link that restores the fit in the archive `file`, including the options with which its data was read.
pub async fn read_saved_link(file: &File) -> Result<Link> {
    let (_, saved_fit) = read_archive(std::slice::from_ref(file)).await?;
    Ok(saved_fit.complete_link(Link::default()))
}
