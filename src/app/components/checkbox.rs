//! A labeled checkbox.

use gloo::timers::callback::Timeout;
use leptos::prelude::*;
use web_sys::HtmlInputElement;

/// A controlled checkbox: it displays `checked`, and `on_change` may reject a change by leaving `checked` as it is.
#[component]
pub fn Checkbox(
    #[prop(into)] label: String,
    #[prop(into)] checked: Signal<bool>,
    #[prop(into)] on_change: Callback<bool>,
) -> impl IntoView {
    let handle_change = move |input: HtmlInputElement| {
        on_change.run(input.checked());
        // A rejected change does not notify `checked`, so the element must be reset explicitly.
        Timeout::new(0, move || {
            if let Some(is_checked) = checked.try_get_untracked() {
                input.set_checked(is_checked);
            }
        })
        .forget();
    };
    view! {
        <label class="check">
            <input type="checkbox" prop:checked=checked on:change:target=move |event| handle_change(event.target()) />
            <span>{label}</span>
        </label>
    }
}
