//! Deferred rendering, which splits the construction and layout of the page into short main-thread tasks.

use gloo::timers::callback::Timeout;
use leptos::prelude::*;

const STEP_DELAY_MS: u32 = 40;

/// Renders `children` after `delay_steps` × 40 ms, or immediately if `delay_steps` is 0.
#[component]
pub fn Deferred(delay_steps: u32, children: ChildrenFn) -> impl IntoView {
    let is_delay_elapsed = RwSignal::new(delay_steps == 0);
    if delay_steps > 0 {
        Timeout::new(STEP_DELAY_MS * delay_steps, move || _ = is_delay_elapsed.try_set(true)).forget();
    }
    move || is_delay_elapsed.get().then(|| untrack(&*children))
}
