//! The component that displays a plot: it fits the available width, shows tooltips, and exports SVG and PNG.

use gloo::timers::callback::Timeout;
use js_sys::Array;
use leptos::{html::Div, prelude::*, task::spawn_local};
use unbraid_rpc::create_blob;
use wasm_bindgen::prelude::*;
use web_sys::{Element, MouseEvent, ResizeObserver, ResizeObserverEntry};

use super::{style::KEY_SEPARATOR, svg::SvgCanvas};
use crate::{
    browser::{download::save_blob, rasterize::convert_svg_to_png},
    state::{Tooltip, use_run_state, use_ui_state},
};

/// The maximum distance between the pointer and a hit target, in pixels.
const HIT_RADIUS: f64 = 28.0;
const MIN_CANVAS_WIDTH: f64 = 240.0;

type DynDrawFn = dyn Fn(&mut SvgCanvas) -> Option<()> + Send + Sync;

/// A type-erased drawing function, so that the binary contains one copy of [`Figure`].
pub struct DrawFn(Box<DynDrawFn>);

impl<F: Fn(&mut SvgCanvas) -> Option<()> + Send + Sync + 'static> From<F> for DrawFn {
    fn from(draw: F) -> Self {
        Self(Box::new(draw))
    }
}

#[component]
pub fn Figure(
    title: &'static str,
    caption: &'static str,
    /// Reruns when the width or a signal that it reads changes. The figure is hidden while it returns `None`.
    #[prop(into)]
    draw: DrawFn,
    /// Receives the `item_index` of a clicked hit target.
    #[prop(optional, into)]
    on_select: Option<Callback<usize>>,
    /// Names the downloaded files if the figure belongs to another run than the current one.
    #[prop(optional, into)]
    run_name: Option<Signal<String>>,
) -> impl IntoView {
    let (run_state, ui_state) = (use_run_state(), use_ui_state());
    let container = NodeRef::<Div>::new();
    let width = RwSignal::new(0.0);
    container.on_load(move |element| observe_width(&element, width));
    let is_width_measured = move || width.get() > 0.0;
    let DrawFn(draw) = draw;
    let canvas = Memo::new_owning(move |_| {
        let mut canvas = SvgCanvas::new(f64::max(width.get(), MIN_CANVAS_WIDTH));
        // A hidden element has no width, so the figure must stay in the layout until it is measured.
        let is_figure_visible = !is_width_measured() || draw(&mut canvas).is_some();
        (is_figure_visible.then_some(canvas), true)
    });

    let find_hit_target = move |event: &MouseEvent| {
        let bounds = container.get_untracked()?.get_bounding_client_rect();
        let position = [f64::from(event.client_x()) - bounds.left(), f64::from(event.client_y()) - bounds.top()];
        canvas.read_untracked().as_ref()?.find_hit_target(position, HIT_RADIUS).cloned()
    };
    let show_tooltip = move |event: MouseEvent| {
        let target = find_hit_target(&event);
        highlight_marks(target.as_ref().map_or("", |target| &target.highlight_key));
        let position = [event.client_x(), event.client_y()];
        ui_state.tooltip.set(target.map(|target| Tooltip { text: target.tooltip, position }));
    };
    let hide_tooltip = move |_| {
        highlight_marks("");
        ui_state.tooltip.set(None);
    };
    let select_item = move |event: MouseEvent| {
        if let Some(on_select) = on_select
            && let Some(item_index) = find_hit_target(&event).and_then(|target| target.item_index)
        {
            on_select.run(item_index);
        }
    };

    let create_svg_blob = move || {
        let svg = canvas.read_untracked().as_ref()?.to_standalone_svg(title);
        Some(create_blob(svg.as_bytes(), "image/svg+xml"))
    };
    let save_svg = move |_| {
        if let Some(svg_blob) = create_svg_blob() {
            save_blob(&run_state.get_download_name(run_name), title, "svg", &svg_blob);
        }
    };
    let save_png = move |_| {
        let Some(svg_blob) = create_svg_blob() else { return };
        let run_name = run_state.get_download_name(run_name);
        spawn_local(async move {
            match convert_svg_to_png(&svg_blob).await {
                Ok(png_blob) => save_blob(&run_name, title, "png", &png_blob),
                Err(_) => ui_state.show_warning(format!(
                    "This browser could not convert \"{title}\" to PNG. Save it as SVG instead."
                )),
            }
        });
    };

    let render_svg = move || canvas.read().as_ref().map(|canvas| canvas.to_inline_svg(title)).unwrap_or_default();
    view! {
        <figure class:unmeasured=move || !is_width_measured() hidden=move || canvas.read().is_none()>
            <div class="caption">
                <h3>{title}</h3>
                <button class="quiet" aria-label=format!("Save {title} as SVG") on:click=save_svg>"SVG"</button>
                <button class="quiet" aria-label=format!("Save {title} as PNG") on:click=save_png>"PNG"</button>
            </div>
            <div
                class="drawing"
                node_ref=container
                inner_html=render_svg
                on:mousemove=show_tooltip
                on:mouseleave=hide_tooltip
                on:click=select_item
            ></div>
            <figcaption>{caption}</figcaption>
        </figure>
    }
}

/// Sets `width` to the content width of `element` whenever that changes to a positive value.
fn observe_width(element: &Element, width: RwSignal<f64>) {
    let handle_resize = Closure::<dyn Fn(_)>::new(move |entries: Array| {
        let new_width = entries.at(-1).unchecked_into::<ResizeObserverEntry>().content_rect().width().floor();
        if new_width > 0.0 && width.try_get_untracked().is_some_and(|old_width| old_width != new_width) {
            // A separate task for each figure keeps the page responsive. It also avoids a ResizeObserver loop error,
            // because redrawing changes the height of `element`.
            Timeout::new(0, move || _ = width.try_set(new_width)).forget();
        }
    });
    if let Ok(observer) = ResizeObserver::new(handle_resize.into_js_value().unchecked_ref()) {
        observer.observe(element);
    }
}

/// Dims the marks, in all figures, that have the group of `highlight_key` but another member. An empty
/// `highlight_key` restores all marks.
fn highlight_marks(highlight_key: &str) {
    let selector = if highlight_key.is_empty() { "svg .dim" } else { "svg [data-key]" };
    let Ok(nodes) = document().query_selector_all(selector) else { return };
    let highlighted_group = highlight_key.split(KEY_SEPARATOR).next();
    for mark_element in (0..nodes.length()).filter_map(|index| nodes.item(index)).map(JsCast::unchecked_into::<Element>)
    {
        let mark_key = mark_element.get_attribute("data-key").unwrap_or_default();
        let is_mark_dimmed = mark_key != highlight_key && mark_key.split(KEY_SEPARATOR).next() == highlighted_group;
        _ = mark_element.class_list().toggle_with_force("dim", is_mark_dimmed);
    }
}
