//! The styles of dPCA's groups (marginalizations).

use unbraid_api::report::DpcaResult;

use crate::plot::{
    Style,
    color::{GRAY, get_categorical_color},
};

/// Groups skip this many colors of the palette, which the levels of the first factor use.
const PALETTE_OFFSET: usize = 6;

pub fn get_group_style(result: &DpcaResult, group: &str) -> Style {
    let group_index = result.group_variance.get_index_of(group).unwrap_or_default();
    let color = if group == "time" { GRAY } else { get_categorical_color(group_index + PALETTE_OFFSET) };
    Style::new(color).with_highlight_key("group", group)
}
