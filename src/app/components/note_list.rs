//! A list of notes in small print.

use leptos::prelude::*;

/// Renders nothing while `notes` is empty.
#[component]
pub fn NoteList(#[prop(into)] notes: Signal<Vec<String>>) -> impl IntoView {
    move || {
        let notes = notes.get();
        (!notes.is_empty()).then(|| {
            view! { <ul class="notes">{notes.into_iter().map(|note| view! { <li>{note}</li> }).collect_view()}</ul> }
        })
    }
}
