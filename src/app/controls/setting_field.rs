//! The control of one setting, generated from its `SettingSpec`.

use leptos::prelude::*;
use unbraid_api::settings::SettingSpec;
use unbraid_core::Error;

use crate::{
    components::{Select, SelectOption},
    controller::use_controller,
    state::use_run_state,
};

const BETA_SLIDER_VALUES: &[f64] =
    &[0.0, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 15.0, 20.0, 30.0, 50.0, 100.0];
const CAPACITY_SLIDER_VALUES: &[f64] =
    &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 12.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0];

pub fn get_setting(key: &str) -> &'static SettingSpec {
    SettingSpec::find(key).expect("the key of a control must be in SETTINGS")
}

/// Returns the link's value for `key`, or else the setting's default.
pub fn use_setting_value(key: impl Into<String>) -> Memo<String> {
    let (state, key) = (use_run_state(), key.into());
    Memo::new(move |_| state.link.read().get_or_default(&key).into())
}

fn find_slider_values(key: &str) -> Option<&'static [f64]> {
    match key {
        "beta" => Some(BETA_SLIDER_VALUES),
        "capacity" => Some(CAPACITY_SLIDER_VALUES),
        _ => None,
    }
}

/// Renders `children` and the help text while setting `key` applies to the link's method and is not hidden.
#[component]
pub fn SettingContainer(key: &'static str, children: ChildrenFn) -> impl IntoView {
    let (state, setting) = (use_run_state(), get_setting(key));
    view! {
        <Show when=move || state.link.read().is_applicable(setting) && !state.is_hidden(key.trim_end_matches('.'))>
            <div class="setting">{children()} <p class="help">{setting.help}</p></div>
        </Show>
    }
}

/// A drop-down list if setting `key` has fixed choices, and otherwise a text input.
#[component]
pub fn SettingField(key: &'static str) -> impl IntoView {
    let setting = get_setting(key);
    let Some(choices) = setting.kind.list_choices() else {
        return view! { <SettingContainer key><SettingInput setting /></SettingContainer> }.into_any();
    };
    let current_value = use_setting_value(key);
    let list_options = move || -> Vec<SelectOption> {
        let placeholder = current_value.read().is_empty().then_some(&("", "From the data"));
        placeholder.into_iter().chain(&choices).map(|&(value, label)| SelectOption::new(value, label)).collect()
    };
    view! { <SettingSelect key options=list_options /> }.into_any()
}

#[component]
pub fn SettingFields(keys: &'static [&'static str]) -> impl IntoView {
    keys.iter().map(|&key| view! { <SettingField key /> }).collect_view()
}

/// A drop-down list that sets setting `key` to one of `options`.
#[component]
pub fn SettingSelect(key: &'static str, #[prop(into)] options: Signal<Vec<SelectOption>>) -> impl IntoView {
    let (controller, value) = (use_controller(), use_setting_value(key));
    view! {
        <SettingContainer key>
            <Select
                label=get_setting(key).label
                options
                value
                on_change=move |new_value| controller.set_setting(key, new_value)
            />
        </SettingContainer>
    }
}

/// A text input that validates its value before it edits the link.
#[component]
fn SettingInput(setting: &'static SettingSpec) -> impl IntoView {
    let (controller, link_value) = (use_controller(), use_setting_value(setting.key));
    let draft_value = RwSignal::new(String::new());
    let error_message = RwSignal::new(None);
    Effect::new(move || {
        draft_value.set(link_value.get());
        error_message.set(None);
    });
    let commit_value = move |text: String| match setting.validate_value(setting.key, text.trim()) {
        Err(Error::Link { message, .. }) if !text.trim().is_empty() => {
            error_message.set(Some(format!("{} {message}.", setting.label)));
        }
        _ => {
            error_message.set(None);
            controller.set_setting(setting.key, text.trim().into());
        }
    };
    let slider_values = find_slider_values(setting.key);
    let slider =
        slider_values.map(|values| view! { <Slider label=setting.label values draft_value on_commit=commit_value /> });
    view! {
        <div class="field" class:sliding=slider_values.is_some()>
            <label for=setting.key>{setting.label}</label>
            {slider}
            <input
                id=setting.key
                type="text"
                autocomplete="off"
                prop:value=draft_value
                on:change:target=move |event| commit_value(event.target().value())
            />
        </div>
        {move || error_message.get().map(|message| view! { <p class="problem" role="alert">{message}</p> })}
    }
}

/// A slider over the ascending `values`. Dragging it updates `draft_value`, and releasing it calls `on_commit`.
#[component]
fn Slider(
    label: &'static str,
    values: &'static [f64],
    draft_value: RwSignal<String>,
    #[prop(into)] on_commit: Callback<String>,
) -> impl IntoView {
    let find_index = move || {
        let current_value: f64 = draft_value.read().parse().unwrap_or_default();
        values.partition_point(|&value| value < current_value)
    };
    view! {
        <input
            type="range"
            max=values.len() - 1
            aria-label=format!("{label} slider")
            aria-valuetext=draft_value
            prop:value=find_index
            on:input:target=move |event| draft_value.set(values[event.target().value_as_number() as usize].to_string())
            on:change=move |_| on_commit.run(draft_value.get_untracked())
        />
    }
}
