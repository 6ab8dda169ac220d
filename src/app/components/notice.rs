//! A message box that screen readers announce.

use leptos::prelude::*;

#[derive(Clone, Copy, Default)]
pub enum Severity {
    #[default]
    Info,
    Success,
    Warning,
    Error,
}

/// Has a Close button if `on_close` is set.
#[component]
pub fn Notice(
    #[prop(optional)] severity: Severity,
    #[prop(optional, into)] on_close: Option<Callback<()>>,
    children: Children,
) -> impl IntoView {
    let (class, role) = match severity {
        Severity::Info => ("notice", "status"),
        Severity::Success => ("notice good", "status"),
        Severity::Warning => ("notice warning", "status"),
        Severity::Error => ("notice error", "alert"),
    };
    let close_button = on_close
        .map(|on_close| view! { <button class="quiet close" on:click=move |_| on_close.run(())>"Close"</button> });
    view! { <div class=class role=role>{children()} {close_button}</div> }
}
