//! A collapsible section.

use leptos::prelude::*;

/// A `<details>` element, initially closed, that stacks its `children` vertically.
#[component]
pub fn Disclosure(#[prop(into)] title: String, children: Children) -> impl IntoView {
    view! {
        <details>
            <summary>{title}</summary>
            <div class="stack">{children()}</div>
        </details>
    }
}
