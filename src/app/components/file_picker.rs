//! A button that opens the browser's file dialog.

use leptos::{html::Input, prelude::*};
use web_sys::HtmlInputElement;

use crate::browser::files::{Files, collect_files};

/// Selects several files, or all files of one directory if `is_directory_picker` is set.
#[component]
pub fn FilePicker(
    label: &'static str,
    #[prop(optional)] is_directory_picker: bool,
    #[prop(into)] on_select: UnsyncCallback<Files>,
) -> impl IntoView {
    let input_ref = NodeRef::<Input>::new();
    input_ref.on_load(move |input| input.set_webkitdirectory(is_directory_picker));
    let handle_change = move |input: HtmlInputElement| {
        on_select.run(collect_files(input.files()));
        // The input fires `change` for the same selection again only after its value is cleared.
        input.set_value("");
    };
    view! {
        <label class="button">
            {label}
            <input
                class="unseen"
                type="file"
                multiple
                node_ref=input_ref
                on:change:target=move |event| handle_change(event.target())
            />
        </label>
    }
}
