//! The page. It holds no dataset and computes no result: it displays what the engine worker sends.
//!
//! Each layer imports only from those to its right:
//! `layout` → `panels`, `controls` → `components`, `plot` → `controller` → `state` → `client`, `storage` → `browser`.

mod benchmark_view;
mod browser;
mod client;
mod components;
mod controller;
mod controls;
mod file_registry;
mod js_api;
mod layout;
mod lesson_view;
mod lessons;
mod panels;
mod plot;
mod state;
mod storage;

use leptos::{ev, prelude::*, task::spawn_local};

use crate::{
    client::EngineClient,
    controller::RunController,
    layout::Layout,
    state::{RunState, RunStatus, SavedRuns, UiState},
};

fn main() {
    std::panic::set_hook(Box::new(|panic_info| {
        gloo::console::error!(panic_info.to_string());
        document().get_element_by_id("fault").map(|notice| notice.remove_attribute("hidden"));
    }));
    document().get_element_by_id("loading").inspect(|notice| notice.remove());
    mount_to_body(App);
}

/// Provides the context, and starts the run in the URL.
#[component]
fn App() -> impl IntoView {
    let (run_state, ui_state, client) = (RunState::new(), UiState::default(), EngineClient::new());
    let saved_runs = SavedRuns::new(client, ui_state);
    let controller = RunController::new(run_state, ui_state, saved_runs, client);
    provide_context(run_state);
    provide_context(ui_state);
    provide_context(client);
    provide_context(saved_runs);
    provide_context(controller);

    // `www/main.js` waits for this event before it caches the site for offline use.
    Effect::new(move || {
        if !matches!(*run_state.status.read(), RunStatus::Idle | RunStatus::Running(_)) {
            _ = web_sys::Event::new("unbraid-idle").and_then(|event| window().dispatch_event(&event));
        }
    });
    // Unlike `hashchange`, this event is synchronous, so the previous run cannot overwrite the new URL before it.
    window_event_listener(ev::popstate, move |_| controller.apply_location());
    spawn_local(async move {
        controller.apply_location();
        // Tasks start in order, so this one follows the run's own read of the store.
        spawn_local(saved_runs.load_initial_entries());
        js_api::install_api(controller);
    });
    view! { <Layout /> }
}
