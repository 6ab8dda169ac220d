//! The search field for a gene or another feature.

use leptos::prelude::*;
use unbraid_api::queries::SearchFeatures;

use crate::state::{use_query, use_run_state};

/// A text input that suggests feature names, and writes the submitted name to `feature_name`.
#[component]
pub fn FeatureSearch(
    /// The label's words before the noun for a feature.
    label_prefix: &'static str,
    /// The element ID of the suggestions, which must be unique in the page.
    list_id: &'static str,
    feature_name: RwSignal<String>,
) -> impl IntoView {
    let run_state = use_run_state();
    let search_text = RwSignal::new(String::new());
    let suggestions = use_query(move |_| {
        let text = search_text.get();
        (!text.is_empty()).then_some(SearchFeatures { text })
    });
    let format_label = move || {
        let run = run_state.finished_run.get();
        let feature_noun = run.as_ref().map_or("gene", |run| {
            let [_, feature_noun] = &run.dataset.nouns;
            feature_noun
        });
        format!("{label_prefix} {feature_noun}")
    };
    let render_options = move || {
        let names = suggestions.get().map(|result| result.response.clone()).unwrap_or_default();
        names.into_iter().map(|name| view! { <option value=name></option> }).collect_view()
    };
    view! {
        <label class="field">
            <span>{format_label}</span>
            <input
                type="search"
                list=list_id
                placeholder="search"
                prop:value=feature_name
                on:input:target=move |event| search_text.set(event.target().value())
                on:change:target=move |event| feature_name.set(event.target().value().trim().into())
            />
        </label>
        <datalist id=list_id>{render_options}</datalist>
    }
}
