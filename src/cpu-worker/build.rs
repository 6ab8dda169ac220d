//! Keeps the relocations, from which `tools/bindgen` finds the code and the constants of each `wasm_split` module.

fn main() {
    println!("cargo::rustc-link-arg-bins=--emit-relocs");
    println!("cargo::rerun-if-changed=build.rs");
}
