//! Converts SVG to PNG.

use gloo::file::ObjectUrl;
use leptos::prelude::document;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, CanvasRenderingContext2d, HtmlCanvasElement, HtmlImageElement};

use super::callback::wait_for_callback;

/// PNG pixels per CSS pixel.
const PNG_SCALE: f64 = 3.0;

pub async fn convert_svg_to_png(svg: &Blob) -> Result<Blob, JsValue> {
    let (image, url) = (HtmlImageElement::new()?, ObjectUrl::from(svg.clone()));
    image.set_src(&url);
    JsFuture::from(image.decode()).await?;
    let canvas: HtmlCanvasElement = document().create_element("canvas")?.unchecked_into();
    let [width, height] = [image.width(), image.height()].map(|size| PNG_SCALE * f64::from(size));
    canvas.set_width(width as u32);
    canvas.set_height(height as u32);
    let context: CanvasRenderingContext2d = canvas.get_context("2d")?.ok_or(JsValue::NULL)?.unchecked_into();
    context.draw_image_with_html_image_element_and_dw_and_dh(&image, 0.0, 0.0, width, height)?;
    wait_for_callback(|on_success, _| _ = canvas.to_blob(on_success)).await?.dyn_into()
}
