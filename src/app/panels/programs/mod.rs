//! The Programs panel: each latent as a list of genes, with the cells and the levels in which it is active.

mod details;
mod gene_search;
mod gene_sets;
mod headline;
mod overview;
mod panel;
mod selection;

pub use panel::{LEADING_PANEL, PANEL, is_panel_shown};
