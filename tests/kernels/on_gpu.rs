//! Checks the GPU against the CPU, on every kernel case and on whole training steps. `tests/browser` runs it as a
//! WebAssembly module, and `cargo run --package unbraid-gpu-worker --example kernel_cases` on a native GPU.

mod cases;
mod comparison;
mod fused;
mod training_cases;

use comparison::Comparison;
use unbraid_gpu::Gpu;
use unbraid_nn::cpu::Cpu;

async fn compare_devices() -> Comparison {
    let (gpu, mut comparison) = (Gpu::request_device().await.unwrap(), Comparison::default());
    for case in cases::list_cases() {
        let (actual, expected) = (fused::run_case(&case, &gpu).await, fused::run_case(&case, &Cpu).await);
        comparison.compare_arrays(&case.name, &actual, &expected, case.min_error_scale);
    }
    for job in training_cases::list_draw_jobs() {
        let actual = training_cases::draw_batches(&job, &gpu).await;
        let expected = training_cases::draw_batches(&job, &Cpu).await;
        comparison.compare_arrays(&format!("draws for {:?}", job.architecture), &actual, &expected, 0.0);
    }
    for job in training_cases::list_training_jobs() {
        let actual = training_cases::train_models(&job, &gpu).await;
        let expected = training_cases::train_models(&job, &Cpu).await;
        comparison.compare_arrays(&format!("{:?} with {:?}", job.objective, job.architecture), &actual, &expected, 0.0);
    }
    comparison
}

#[cfg(not(target_family = "wasm"))]
fn main() {
    let Comparison { array_count, failures } = futures::executor::block_on(compare_devices());
    assert!(failures.is_empty(), "{failures:#?}");
    println!("All {array_count} arrays agree.");
}

#[cfg(target_family = "wasm")]
fn main() {
    unsafe extern "C" {
        fn __wasm_call_ctors();
    }
    // SAFETY: this is the first call in the module, so the static constructors have not run yet.
    unsafe { __wasm_call_ctors() };
    std::panic::set_hook(Box::new(|panic_info| browser::log_error(&panic_info.to_string())));
}

#[cfg(target_family = "wasm")]
mod browser {
    use wasm_bindgen::prelude::*;

    #[wasm_bindgen]
    extern "C" {
        #[wasm_bindgen(js_namespace = console, js_name = error)]
        pub fn log_error(message: &str);
    }

    /// Returns `[arrayCount, failures]`, with a message for each array that differs.
    #[wasm_bindgen]
    pub async fn check_kernels() -> Vec<JsValue> {
        let comparison = super::compare_devices().await;
        vec![comparison.array_count.into(), comparison.failures.into()]
    }
}
