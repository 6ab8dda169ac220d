//! The fused kernels on the CPU, against burn's standard operations and autodiff. `on_gpu.rs` checks the GPU against
//! the CPU.

mod cases;
mod comparison;
mod fused;
mod matmul;
mod reference;

use futures::executor::block_on;
use unbraid_nn::cpu::Cpu;

#[test]
fn fused_kernels_match_reference_implementations() {
    let mut comparison = comparison::Comparison::default();
    for case in cases::list_cases() {
        let (actual, expected) = (block_on(fused::run_case(&case, &Cpu)), reference::run_case(&case));
        comparison.compare_arrays(&case.name, &actual, &expected, case.min_error_scale);
    }
    assert_eq!(comparison.array_count, 306);
    assert!(comparison.failures.is_empty(), "{:#?}", comparison.failures);
}
