//! A titled region of the page.

use leptos::prelude::*;

use crate::state::use_run_state;

/// Renders `children` while `is_available` is true and the link does not hide `key`, which is also a CSS class.
#[component]
pub fn Panel(
    key: &'static str,
    title: &'static str,
    #[prop(into, default = Signal::stored(true))] is_available: Signal<bool>,
    children: ChildrenFn,
) -> impl IntoView {
    let state = use_run_state();
    view! {
        <Show when=move || is_available.get() && !state.is_hidden(key)>
            <section class=format!("panel {key}") aria-label=title>
                <h2>{title}</h2>
                {children()}
            </section>
        </Show>
    }
}
