//! The summary figure of the dPCA paper, and the diagnostics of the fit.

mod conditions;
mod decoding;
mod diagnostics;
mod groups;
mod inspector;
mod panel;
mod projections;
mod variance;

pub use panel::PANEL;
