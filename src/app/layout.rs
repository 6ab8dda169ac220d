//! The page's regions and overlays.

use leptos::{ev, prelude::*, task::spawn_local};
use wasm_bindgen::JsCast;
use web_sys::{DragEvent, Element};

use crate::{
    benchmark_view::BenchmarkPage,
    browser::{assets::get_asset_url, files::collect_dropped_files},
    controller::{RunController, is_benchmark_link, use_controller},
    controls::Controls,
    lesson_view::LessonMenu,
    panels::Panels,
    state::{Tooltip, use_run_state, use_ui_state},
};

/// A tooltip opens to the left of a pointer that is beyond this fraction of the window's width.
const TOOLTIP_FLIP_FRACTION: f64 = 0.6;

#[component]
pub fn Layout() -> impl IntoView {
    let run_state = use_run_state();
    let is_benchmark_open = move || is_benchmark_link(&run_state.link.read());
    view! {
        <Show when=move || !run_state.is_hidden("header")><Header /></Show>
        <Show when=is_benchmark_open><BenchmarkPage /></Show>
        <div class="page" hidden=is_benchmark_open>
            <Show when=move || !run_state.is_hidden("controls")>
                <aside aria-label="Settings"><Controls /></aside>
            </Show>
            <main><Panels /></main>
        </div>
        <DropOverlay />
        <TooltipOverlay />
    }
}

#[component]
fn Header() -> impl IntoView {
    let toggle_theme = |_| _ = document().document_element().map(|root| root.toggle_attribute("data-inverted"));
    view! {
        <header>
            <h1><img src=get_asset_url("icon.svg") alt="" width="28" height="28" />"Unbraid"</h1>
            <p>"β-VAEs and demixed PCA, in this tab. Your data never leaves it."</p>
            <nav aria-label="Page">
                <LessonMenu />
                <a class="button quiet" href="#tab=benchmark">"Benchmark"</a>
                <button class="quiet" on:click=toggle_theme>"Theme"</button>
            </nav>
        </header>
    }
}

/// Whether the pointer is over the panel that applies the model to the dropped files.
fn is_over_apply_panel(event: &DragEvent) -> bool {
    let element = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    element.is_some_and(|element| matches!(element.closest(".panel.apply"), Ok(Some(_))))
}

/// Opens the files that are dropped anywhere in the window, except on the panel that applies the model to them.
#[component]
fn DropOverlay() -> impl IntoView {
    let (controller, ui_state, is_dragging) = (use_controller(), use_ui_state(), RwSignal::new(false));
    window_event_listener(ev::dragover, move |event| {
        event.prevent_default();
        is_dragging.set(!is_over_apply_panel(&event));
    });
    window_event_listener(ev::dragleave, move |_| is_dragging.set(false));
    window_event_listener(ev::drop, move |event| {
        event.prevent_default();
        is_dragging.set(false);
        if let Some(files) = event.data_transfer().as_ref().map(collect_dropped_files) {
            let use_files =
                if is_over_apply_panel(&event) { RunController::apply_to_files } else { RunController::open_files };
            spawn_local(async move {
                match files.await {
                    Ok(files) => use_files(controller, files),
                    Err(error) => ui_state.show_warning(error),
                }
            });
        }
    });
    view! {
        <div class="dropping" hidden=move || !is_dragging.get()>"Drop files or a folder. They stay on this computer."</div>
    }
}

#[component]
fn TooltipOverlay() -> impl IntoView {
    let tooltip = use_ui_state().tooltip;
    move || {
        let Tooltip { text, position: [x, y] } = tooltip.get()?;
        let is_tooltip_flipped = f64::from(x) > TOOLTIP_FLIP_FRACTION * window().inner_width().ok()?.as_f64()?;
        Some(view! {
            <div
                class="tip"
                class:left=is_tooltip_flipped
                role="tooltip"
                style:left=format!("{x}px")
                style:top=format!("{y}px")
            >
                {text}
            </div>
        })
    }
}
