//! The plotting layer under every figure. A figure is plain SVG, and the same markup is displayed and exported.

mod axes;
mod axis;
pub mod color;
mod dot_plot;
mod figure;
mod geometry;
mod grid;
mod heatmap;
mod image;
mod legend;
mod overlay;
mod scatter;
mod style;
mod svg;
mod text;

pub use axes::Axes;
pub use axis::Axis;
pub use dot_plot::DotPlot;
pub use figure::Figure;
pub use geometry::{Point, Rect, compute_jitter, get_point};
pub use heatmap::Heatmap;
pub use overlay::Overlay;
pub use scatter::{ColorBy, ScatterPlot};
pub use style::Style;
pub use svg::{SvgCanvas, TextAnchor, TextStyle};
