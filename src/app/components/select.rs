//! Labeled drop-down lists.

use leptos::prelude::*;

#[derive(Clone, PartialEq)]
pub struct SelectOption {
    value: String,
    label: String,
}

impl SelectOption {
    pub fn new(value: impl Into<String>, label: impl Into<String>) -> Self {
        Self { value: value.into(), label: label.into() }
    }

    /// Returns an option whose label is its `value`.
    pub fn from_value(value: impl AsRef<str>) -> Self {
        Self::new(value.as_ref(), value.as_ref())
    }
}

/// Selects one of `options` by its value.
#[component]
pub fn Select(
    #[prop(into)] label: String,
    #[prop(into)] options: Signal<Vec<SelectOption>>,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] on_change: Callback<String>,
) -> impl IntoView {
    let options = Memo::new(move |_| options.get());
    let render_option = move |SelectOption { value: option_value, label }| {
        view! { <option value=option_value.clone() prop:selected=move || value.get() == option_value>{label}</option> }
    };
    let aria_label = label.clone();
    view! {
        <label class="field">
            <span>{label}</span>
            <select aria-label=aria_label on:change:target=move |event| on_change.run(event.target().value())>
                {move || options.get().into_iter().map(render_option).collect_view()}
            </select>
        </label>
    }
}

/// Selects one of the labels in `options` by its index. An `index` out of range selects the first, and the view that it
/// controls must do the same.
#[component]
pub fn IndexSelect(
    label: &'static str,
    #[prop(into)] options: Signal<Vec<String>>,
    #[prop(into)] index: Signal<usize>,
    #[prop(into)] on_change: Callback<usize>,
) -> impl IntoView {
    let list_options = move || -> Vec<SelectOption> {
        options
            .get()
            .into_iter()
            .enumerate()
            .map(|(index, label)| SelectOption::new(index.to_string(), label))
            .collect()
    };
    view! {
        <Select
            label
            options=list_options
            value=move || Some(index.get()).filter(|&index| index < options.read().len()).unwrap_or(0).to_string()
            on_change=move |value: String| on_change.run(value.parse().unwrap_or_default())
        />
    }
}
