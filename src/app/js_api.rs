//! `window.unbraid`, the JavaScript API.

use js_sys::{Array, Object, Promise, Reflect};
use leptos::prelude::window;
use unbraid_api::link::Link;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::{Blob, File, Response};

use crate::{
    browser::files::{Files, to_attachment},
    controller::{RunController, RunOptions, RunOutput},
    lessons,
};

/// Defines `unbraid.run(link, files)`, `unbraid.inspect(link, files)` and `unbraid.apply(files)`.
pub fn install_api(controller: RunController) {
    let api = Object::new();
    for (name, output) in [("run", RunOutput::Report), ("inspect", RunOutput::Inspection)] {
        let function = Closure::<dyn Fn(JsValue, JsValue) -> Promise>::new(move |link, files| {
            future_to_promise(handle_call(controller, link, files, output))
        });
        _ = Reflect::set(&api, &name.into(), &function.into_js_value());
    }
    let apply =
        Closure::<dyn Fn(JsValue) -> Promise>::new(move |files| future_to_promise(handle_apply(controller, files)));
    _ = Reflect::set(&api, &"apply".into(), &apply.into_js_value());
    _ = Reflect::set(&window(), &"unbraid".into(), &api);
}

async fn handle_call(
    controller: RunController,
    link: JsValue,
    files: JsValue,
    output: RunOutput,
) -> Result<JsValue, JsValue> {
    let link = controller.add_view_keys(lessons::expand_link(parse_link(&link)?));
    let options = RunOptions { files: parse_files(&files)?, is_download_allowed: true, ..Default::default() };
    let json = controller.open_and_execute(link, options, output).await.map_err(JsError::from)?;
    parse_json(json.as_ref()).await
}

async fn handle_apply(controller: RunController, files: JsValue) -> Result<JsValue, JsValue> {
    let json = controller.apply_model(parse_files(&files)?).await.map_err(JsError::from)?;
    parse_json(Some(&json)).await
}

/// `Response` parses `json` without copying it into this module's memory.
async fn parse_json(json: Option<&Blob>) -> Result<JsValue, JsValue> {
    JsFuture::from(Response::new_with_opt_blob(json)?.json()?).await
}

/// A falsy `value` is the empty link.
fn parse_link(value: &JsValue) -> Result<Link, JsError> {
    match value.as_string() {
        Some(fragment) => Ok(Link::parse(&fragment)),
        None if value.is_falsy() => Ok(Link::default()),
        None => Err(JsError::new("The link must be a string, such as \"data=immune\".")),
    }
}

/// `value` is a `File`, an iterable or array-like object of them, or a primitive for no files.
fn parse_files(value: &JsValue) -> Result<Files, JsError> {
    let items = if value.is_instance_of::<File>() {
        Array::of1(value)
    } else if value.is_object() {
        Array::from(value)
    } else {
        Array::new()
    };
    let files: Result<_, _> = items.iter().map(|item| item.dyn_into().map(to_attachment)).collect();
    files.map_err(|_| JsError::new("The files must be a list of File objects."))
}
