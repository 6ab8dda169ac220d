//! Code that a browser fetches on first use.
//!
//! `#[wasm_split(MODULE, fallible)]` makes a function `async`, and moves it, with the code and the constants that only
//! it reaches, from the CPU worker into `split_MODULE.wasm`. All modules share the worker's memory, so a call copies
//! nothing. In a native build, the function is called directly.

use wasm_split_helpers::SplitLoaderError;

use crate::error::Error;

/// The failure is not cached, so the next call fetches the module again.
impl From<SplitLoaderError> for Error {
    fn from(_: SplitLoaderError) -> Self {
        Self::LoadFailed
    }
}

/// Returns the output of `future`, which must await nothing but `wasm_split` functions.
#[cfg(not(target_family = "wasm"))]
pub fn run_synchronously<T>(future: impl Future<Output = T>) -> T {
    futures::FutureExt::now_or_never(future).expect("a native build fetches no module")
}
