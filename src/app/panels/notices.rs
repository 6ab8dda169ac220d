//! Errors with their suggested fixes, prompts for data, warnings, and the comparison with a shared link's result.

use leptos::prelude::*;
use unbraid_api::{
    link::Link,
    share::{Comparison, MatchLevel},
};
use unbraid_core::{Error, SuggestedFix, text::format_number};

use crate::{
    components::{DataTable, FilePicker, Notice, Severity, TableData, TableRow},
    controller::{list_view_key_warnings, use_controller},
    controls::HOLD_OUT_KEYS,
    state::{RunStatus, use_run_state, use_ui_state},
};

#[component]
pub fn Notices() -> impl IntoView {
    let (state, warning) = (use_run_state(), use_ui_state().warning);
    let render_status = move || match state.status.get() {
        RunStatus::AwaitingConfirmation(url) => Some(view! { <DownloadPrompt url /> }.into_any()),
        RunStatus::DownloadFailed(url, error) => Some(view! { <DownloadError url error /> }.into_any()),
        RunStatus::Failed(error @ (Error::FileRequired | Error::OriginalFileRequired)) => {
            Some(view! { <FilePrompt error /> }.into_any())
        }
        RunStatus::Failed(error) => Some(view! { <RunError error /> }.into_any()),
        RunStatus::Idle | RunStatus::Running(_) | RunStatus::Done => None,
    };
    let render_warning = move || {
        let message = warning.get()?;
        Some(
            view! { <Notice severity=Severity::Warning on_close=move |()| warning.set(None)><p>{message}</p></Notice> },
        )
    };
    view! {
        {render_status}
        {render_warning}
        <ViewKeyNotice />
        {move || state.get_comparison().map(|comparison| view! { <ComparisonNotice comparison /> })}
    }
}

/// The invalid values of the link's `lesson` and `hide`. After Close, it stays hidden until they change.
#[component]
fn ViewKeyNotice() -> impl IntoView {
    let link = use_run_state().link;
    let warnings = Memo::new(move |_| list_view_key_warnings(&link.read()));
    let dismissed_warnings = RwSignal::new(Vec::<String>::new());
    move || {
        let messages = warnings.get();
        if messages.is_empty() || messages == dismissed_warnings.get() {
            return None;
        }
        Some(view! {
            <Notice severity=Severity::Warning on_close=move |()| dismissed_warnings.set(warnings.get_untracked())>
                {messages.into_iter().map(|message| view! { <p>{message}</p> }).collect_view()}
            </Notice>
        })
    }
}

#[component]
fn DataFilePicker() -> impl IntoView {
    let controller = use_controller();
    view! { <FilePicker label="Choose the file…" on_select=move |files| controller.open_files(files) /> }
}

#[component]
fn DownloadPrompt(url: String) -> impl IntoView {
    let controller = use_controller();
    view! {
        <Notice>
            <p>"This run's data is at the URL below. Its server will see that you fetched it, and nothing else."</p>
            <p class="address">{url}</p>
            <div class="row">
                <button class="primary" on:click=move |_| controller.confirm_download()>"Download"</button>
                <DataFilePicker />
            </div>
        </Notice>
    }
}

#[component]
fn DownloadError(url: String, error: Error) -> impl IntoView {
    view! {
        <Notice severity=Severity::Error>
            <p>{error.to_string()}</p>
            <p>"Download it yourself, and drop it on this page."</p>
            <div class="row">
                <a class="button primary" href=url target="_blank" rel="noreferrer">"Download it"</a>
                <DataFilePicker />
            </div>
        </Notice>
    }
}

#[component]
fn FilePrompt(error: Error) -> impl IntoView {
    view! {
        <Notice>
            <p>{error.to_string()}</p>
            <div class="row"><DataFilePicker /></div>
        </Notice>
    }
}

#[component]
fn RunError(error: Error) -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let message = error.to_string();
    let fixes = suggest_fixes(error, &state.link.read_untracked());
    let render_fix = move |fix: SuggestedFix| {
        let label = fix.label.clone();
        view! { <button on:click=move |_| controller.apply_fix(&fix)>{label}</button> }
    };
    view! {
        <Notice severity=Severity::Error>
            <p>{message}</p>
            <div class="row">{fixes.into_iter().map(render_fix).collect_view()}</div>
        </Notice>
    }
}

/// Returns the edits of `link` that may resolve `error`.
fn suggest_fixes(error: Error, link: &Link) -> Vec<SuggestedFix> {
    match error {
        Error::Fixable { fixes, .. } => fixes,
        // If only the invalid key were removed, the remaining keys would define a different prediction task.
        Error::Link { key, .. }
            if HOLD_OUT_KEYS.iter().any(|prefix| prefix.ends_with('.') && key.starts_with(prefix)) =>
        {
            vec![SuggestedFix::remove_keys("Clear hold-out", HOLD_OUT_KEYS)]
        }
        Error::Link { key, .. } if link.get(&key).is_some() => {
            vec![SuggestedFix::remove_keys(format!("Run without \"{key}\""), &[&key])]
        }
        Error::Diverged { .. } => {
            let current_rate = link.get_or_default("rate").parse::<f64>();
            let lower_rate = format_number(current_rate.map_or(0.001, |rate| (rate / 10.0).min(0.003)));
            vec![SuggestedFix::set_key(format!("Lower the rate to {lower_rate}"), "rate", lower_rate)]
        }
        _ => Vec::new(),
    }
}

#[component]
fn ComparisonNotice(comparison: Comparison) -> impl IntoView {
    let severity = match comparison.match_level {
        MatchLevel::Identical => Severity::Success,
        MatchLevel::Close => Severity::Info,
        MatchLevel::Different | MatchLevel::Unknown => Severity::Warning,
    };
    let heading_text = comparison.match_level.get_heading();
    let should_show_score_table = comparison.match_level != MatchLevel::Identical && !comparison.scores.is_empty();
    let table = should_show_score_table.then(|| build_comparison_table(&comparison));
    view! {
        <Notice severity>
            <p><strong>{heading_text}</strong> " " {comparison.reason}</p>
            <DataTable title="Headline scores" data=Signal::stored(table) />
        </Notice>
    }
}

fn build_comparison_table(comparison: &Comparison) -> TableData {
    let rows = comparison.scores.iter().map(|(name, expected, actual)| {
        TableRow::new([
            name.clone(),
            format!("{expected:.3}"),
            format!("{actual:.3}"),
            format!("{:+.3}", actual - expected),
        ])
    });
    TableData {
        header: ["Score", "Sender", "Here", "Difference"].map(String::from).into(),
        rows: rows.collect(),
        caption: String::new(),
    }
}
