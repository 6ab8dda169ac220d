//! Cooperative scheduling in a worker.

use std::cell::Cell;

use futures::future::LocalBoxFuture;
use gloo_timers::future::TimeoutFuture;
use js_sys::Promise;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;
use web_sys::MessageChannel;

const PAUSE_POLL_INTERVAL_MS: u32 = 50;

thread_local! {
    static IS_PAUSED: Cell<bool> = const { Cell::new(false) };
    static PAUSE_CHANGE_COUNT: Cell<usize> = const { Cell::new(0) };
    static YIELD_CHANNEL: MessageChannel = MessageChannel::new().expect("every worker supports MessageChannel");
}

pub fn is_paused() -> bool {
    IS_PAUSED.get()
}

pub fn set_paused(is_paused: bool) {
    if IS_PAUSED.replace(is_paused) != is_paused {
        PAUSE_CHANGE_COUNT.set(PAUSE_CHANGE_COUNT.get() + 1);
    }
}

/// Returns how often this worker has been paused or resumed.
pub fn count_pause_changes() -> usize {
    PAUSE_CHANGE_COUNT.get()
}

/// Returns to the event loop, and waits while the worker is paused. It posts a message to itself, because browsers
/// throttle timers in a hidden tab.
pub fn yield_now() -> LocalBoxFuture<'static, ()> {
    Box::pin(async {
        let message_promise = Promise::new(&mut |resolve, _| {
            YIELD_CHANNEL.with(|channel| {
                channel.port1().set_onmessage(Some(&resolve));
                _ = channel.port2().post_message(&JsValue::NULL);
            });
        });
        _ = JsFuture::from(message_promise).await;
        while is_paused() {
            TimeoutFuture::new(PAUSE_POLL_INTERVAL_MS).await;
        }
    })
}
