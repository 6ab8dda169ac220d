//! Queries the browser's WebGPU adapter directly, so that the GPU worker is downloaded only when it will be used.

use js_sys::{Promise, Reflect};
use serde::Serialize;
use unbraid_api::device::Adapter;
use unbraid_rpc::server::get_worker_scope;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

// web-sys has WebGPU only among its unstable APIs.
#[wasm_bindgen]
extern "C" {
    type GpuNavigator;
    #[wasm_bindgen(method, getter)]
    fn gpu(this: &GpuNavigator) -> Option<Gpu>;

    type Gpu;
    #[wasm_bindgen(method, catch, js_name = requestAdapter)]
    fn request_adapter(this: &Gpu, options: &JsValue) -> Result<Promise, JsValue>;

    type GpuAdapter;
    #[wasm_bindgen(method, getter)]
    fn features(this: &GpuAdapter) -> js_sys::Set;
    #[wasm_bindgen(method, getter)]
    fn info(this: &GpuAdapter) -> Option<GpuAdapterInfo>;

    type GpuAdapterInfo;
    #[wasm_bindgen(method, getter, js_name = isFallbackAdapter)]
    fn is_fallback_adapter(this: &GpuAdapterInfo) -> Option<bool>;
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdapterOptions {
    power_preference: &'static str,
}

pub async fn request_adapter() -> Adapter {
    let options =
        serde_wasm_bindgen::to_value(&AdapterOptions { power_preference: "high-performance" }).unwrap_or_default();
    let gpu = get_worker_scope().navigator().unchecked_into::<GpuNavigator>().gpu();
    let Some(adapter_request) = gpu.and_then(|gpu| gpu.request_adapter(&options).ok()) else {
        return Adapter::Unavailable("this browser has no WebGPU".into());
    };
    let Some(adapter) = JsFuture::from(adapter_request).await.ok().filter(JsValue::is_truthy) else {
        return Adapter::Unavailable("this browser offers no WebGPU adapter".into());
    };
    let adapter: GpuAdapter = adapter.unchecked_into();
    if !adapter.features().has(&"timestamp-query".into()) {
        return Adapter::Unavailable("this WebGPU adapter lacks timestamp-query, which the GPU code needs".into());
    }
    // Browsers with the earlier specification have the flag on the adapter itself.
    let is_fallback = |info: GpuAdapterInfo| info.is_fallback_adapter() == Some(true);
    let name = adapter.info().as_ref().and_then(format_adapter_name).unwrap_or_else(|| "unnamed".into());
    if adapter.info().is_some_and(is_fallback) || is_fallback(adapter.unchecked_into()) {
        Adapter::Software(name)
    } else {
        Adapter::Hardware(name)
    }
}

/// Returns `None` if the browser discloses no field of the name.
fn format_adapter_name(info: &GpuAdapterInfo) -> Option<String> {
    let get_field = |key: &str| Reflect::get(info, &key.into()).ok()?.as_string().filter(|value| !value.is_empty());
    let fields: Vec<_> =
        ["vendor", "architecture", "device", "description"].into_iter().filter_map(get_field).collect();
    (!fields.is_empty()).then(|| fields.join(" "))
}
