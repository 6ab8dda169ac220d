//! The status bar: the buttons that control a run, its stage, progress and device, and its share link.

use std::sync::Arc;

use itertools::Itertools;
use leptos::{prelude::*, task::spawn_local};
use unbraid_api::{
    device::{Device, DeviceSelection},
    link::Link,
    protocol::SIGNIFICANCE_TEST_STAGE,
    share::create_share_link,
};
use unbraid_core::{Error, text::format_duration};

use crate::{
    browser::{clipboard::copy_text, location::format_url},
    components::Notice,
    controller::{RunController, use_controller},
    state::{Progress, Run, RunState, RunStatus, use_run_state},
};

/// The link keys whose values are names from the user's file.
const NAME_KEYS: [&str; 7] = ["factor", "matrix", "names", "axis", "sample", "event", "group"];

#[component]
pub fn StatusBar() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let is_done = move || state.is_done();
    let get_phase = move || match *state.status.read() {
        RunStatus::Running(_) => "working",
        RunStatus::Done => "done",
        _ => "stopped",
    };

    // `None` hides the share notice. Otherwise, the value is whether the clipboard accepted the link.
    let copy_result = RwSignal::new(None);
    Effect::watch(move || state.status.track(), move |(), _, _| copy_result.set(None), false);
    let copy_link = move |_| {
        if let Some(run) = state.finished_run.get_untracked() {
            let url = format_share_url(controller, &run);
            spawn_local(async move { _ = copy_result.try_set(Some(copy_text(&url).await)) });
        }
    };
    let render_share_notice = move || {
        let (run, is_copied) = (state.finished_run.get()?, copy_result.get()?);
        Some(view! { <ShareNotice run is_copied on_close=move |()| copy_result.set(None) /> })
    };

    view! {
        <section class="status" aria-label="Run" data-phase=get_phase>
            <RunButtons />
            <div class="doing">
                <strong>
                    <span role="status">{move || format_status(state)}</span>
                    {move || state.progress.get().filter(|_| state.is_running()).map(format_progress)}
                </strong>
                <span>{move || state.device_selection.get().map(format_device)}</span>
            </div>
            <button disabled=move || !is_done() on:click=copy_link>"Copy link"</button>
            <ProgressBar />
        </section>
        {render_share_notice}
    }
}

#[component]
fn RunButtons() -> impl IntoView {
    let (state, controller) = (use_run_state(), use_controller());
    let get_primary_label = move || match (state.is_running(), state.is_paused.get()) {
        (true, false) => "Pause",
        (true, true) => "Resume",
        (false, _) => "Start",
    };
    let toggle_run = move |_| {
        if untrack(|| state.is_running()) {
            controller.set_paused(!state.is_paused.get_untracked());
        } else {
            controller.restart_run();
        }
    };
    let is_test_running =
        move || matches!(&*state.status.read(), RunStatus::Running(stage) if stage == SIGNIFICANCE_TEST_STAGE);
    view! {
        <button class="primary" on:click=toggle_run>{get_primary_label}</button>
        <button on:click=move |_| controller.reset_run()>"Reset"</button>
        <Show when=is_test_running>
            <button on:click=move |_| controller.stop_test()>"Stop test"</button>
        </Show>
        <Show when=move || !state.is_hidden("controls")>
            <button class="to-settings" on:click=|_| scroll_to_settings()>"Settings"</button>
        </Show>
    }
}

/// Is indeterminate during a stage that reports no progress, and hidden if such a stage is paused.
#[component]
fn ProgressBar() -> impl IntoView {
    let state = use_run_state();
    let get_fraction =
        move || if state.is_running() { state.progress.get().map(|progress| progress.fraction) } else { Some(0.0) };
    let is_progress_hidden = move || !state.is_running() || state.is_paused.get() && state.progress.read().is_none();
    view! { <progress aria-label="Progress" value=get_fraction hidden=is_progress_hidden></progress> }
}

/// The share link of `run`, and the information that it discloses about a local file.
#[component]
fn ShareNotice(run: Arc<Run>, is_copied: bool, #[prop(into)] on_close: Callback<()>) -> impl IntoView {
    let url = format_share_url(use_controller(), &run);
    let privacy_note = (run.link.get_or_default("data") == "file").then(|| format_privacy_note(&run.link));
    view! {
        <Notice on_close>
            <p>
                <strong>{if is_copied { "Link copied. " } else { "Copy this link. " }}</strong>
                "It repeats this run, and says whether the result is the same."
            </p>
            <input
                type="text"
                readonly
                aria-label="Link to this run"
                value=url
                on:focus:target=|event| event.target().select()
            />
            {privacy_note.map(|note| view! { <p>{note}</p> })}
        </Notice>
    }
}

/// Scrolls to the sidebar, which is below the results on a narrow screen.
fn scroll_to_settings() {
    if let Ok(Some(sidebar)) = document().query_selector("aside") {
        sidebar.scroll_into_view();
    }
}

fn format_status(state: RunState) -> String {
    match state.status.get() {
        RunStatus::Running(stage) if state.is_paused.get() => format!("{stage}: paused"),
        RunStatus::Running(stage) => stage,
        RunStatus::Done => match state.finished_run.get() {
            Some(run) if !run.summary.is_restored => {
                let timings = run.summary.timings;
                let total_seconds =
                    timings.load_seconds + timings.preprocess_seconds + timings.fit_seconds + timings.evaluate_seconds;
                format!("Done in {}", format_duration(total_seconds))
            }
            _ => "Opened without training".into(),
        },
        RunStatus::Idle => "Ready".into(),
        RunStatus::AwaitingConfirmation(_) | RunStatus::Failed(Error::FileRequired | Error::OriginalFileRequired) => {
            "Waiting for the data".into()
        }
        RunStatus::Failed(Error::Fixable { .. }) if state.has_read_failed.get() => "Waiting for your answer".into(),
        RunStatus::Failed(_) | RunStatus::DownloadFailed(..) => "Stopped".into(),
    }
}

fn format_progress(Progress { fraction, remaining_seconds }: Progress) -> String {
    let time_estimate = remaining_seconds.map(|seconds| format!(", {} left", format_duration(seconds.ceil())));
    format!(" {:.0} %{}", 100.0 * fraction, time_estimate.unwrap_or_default())
}

fn format_device(DeviceSelection { device, reason }: DeviceSelection) -> String {
    format!("On {} {reason}.", if device == Device::Cpu { "the CPU" } else { "WebGPU" })
}

fn format_share_url(controller: RunController, run: &Run) -> String {
    format_url(&controller.add_view_keys(create_share_link(&run.summary)))
}

fn format_privacy_note(link: &Link) -> String {
    let mut names = link.pairs().filter_map(|(key, value)| match key.split_once('.') {
        Some((_, factor_name)) => Some(format!("{factor_name} = {value}")),
        None => (NAME_KEYS.contains(&key) && !value.is_empty()).then(|| value.into()),
    });
    let formatted_names = names.join(", ");
    let disclosed_names_text =
        if formatted_names.is_empty() { "no names".into() } else { format!("these names from it: {formatted_names}") };
    format!(
        "It holds a hash of your file, none of its values, and {disclosed_names_text}. Whoever opens it is \
         asked for the file."
    )
}
