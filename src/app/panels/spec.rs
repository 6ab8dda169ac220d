//! The declaration of a result panel.

use leptos::prelude::AnyView;

use crate::state::RunState;

pub struct PanelSpec {
    /// The CSS class of the panel, and the value of `hide=` that hides it.
    pub key: &'static str,
    /// The heading, and the ARIA name of the region.
    pub title: &'static str,
    /// Whether the panel is dimmed during a run, because it displays only the previous run's results.
    pub is_dimmed_during_run: bool,
    /// The `delay_steps` of the [`Deferred`](crate::components::Deferred) that builds the content. 0 is no delay.
    pub delay_steps: u32,
    /// Reactive: the panel is built when this becomes true, and disposed when it becomes false.
    pub is_available: fn(RunState) -> bool,
    pub view: fn() -> AnyView,
}
