//! `bindgen MODULE.wasm OUTPUT_DIRECTORY` does what `wasm-bindgen --target web` does. It first moves any `wasm_split`
//! functions into their own modules: see `src/core/code_splitting.rs`.
//!
//! The library compiles several times as fast as the full command-line tool, and `Cargo.lock` keeps its version equal
//! to that of the `wasm-bindgen` crate.

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
};

use wasm_bindgen_cli_support::Bindgen;

/// The module from which a `wasm_split` function is imported until the split.
const SPLIT_PLACEHOLDER: &[u8] = b"__wasm_split_placeholder__";
const STREAMING_CALL: &str = "WebAssembly.instantiateStreaming(src, imports)";
/// Unlike `STREAMING_CALL`, it works on a host that does not send the MIME type `application/wasm`.
const BUFFERED_CALL: &str = "WebAssembly.instantiate(await (await src).arrayBuffer(), imports)";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args_os().map(PathBuf::from));
    let [_, module_path, output_directory] = arguments.as_slice() else {
        return Err("Usage: bindgen MODULE.wasm OUTPUT_DIRECTORY".into());
    };
    let module_name = module_path.file_stem().ok_or("MODULE.wasm has no file name")?.to_string_lossy();
    let (mut bytes, mut bindgen) = (fs::read(module_path)?, Bindgen::new());
    if bytes.windows(SPLIT_PLACEHOLDER.len()).any(|window| window == SPLIT_PLACEHOLDER) {
        bytes = split_module(&bytes, &module_name, output_directory)?;
        // The other modules import the main module's function table and stack pointer.
        bindgen.keep_lld_exports(true);
    }
    bindgen.input_bytes(&module_name, bytes).web(true)?.omit_default_module_path(false);
    Ok(bindgen.generate(output_directory)?)
}

/// Writes the modules that are fetched on first use and the script that loads them, and returns the main module.
fn split_module(bytes: &[u8], module_name: &str, output_directory: &Path) -> Result<Vec<u8>, Box<dyn Error>> {
    let (main_path, bindings_name) = (output_directory.join("main.wasm"), format!("./{module_name}.js"));
    let loader_name = format!("./{module_name}_loader.js");
    let mut options = wasm_split_cli_support::Options::new(bytes);
    (options.output_dir, options.main_out_path) = (output_directory, &main_path);
    (options.main_module, options.link_name) = (&bindings_name, &loader_name);
    wasm_split_cli_support::transform(options)?;

    let loader_path = output_directory.join(&loader_name);
    fs::write(&loader_path, fs::read_to_string(&loader_path)?.replace(STREAMING_CALL, BUFFERED_CALL))?;
    let main_bytes = fs::read(&main_path)?;
    fs::remove_file(main_path)?;
    Ok(main_bytes)
}
