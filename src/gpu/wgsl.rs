//! Writes the WGSL module of a dispatch.

use itertools::Itertools;
use unbraid_nn::shader::PRELUDE;

use crate::{
    fusion::{BoundPass, Dispatch},
    layout::Layout,
    tokens::split_tokens,
};

/// Returns the source of `bound` with literals for its parameters, buffer accesses for its arrays, and `suffix` on the
/// name of each declaration.
fn instantiate_pass(bound: &BoundPass, suffix: &str, buffer_indices: &[usize]) -> String {
    let source = bound.pass.sources.concat();
    let tokens = split_tokens(&source);
    let get_declared_name = |&[keyword, _, name]: &[_; 3]| matches!(keyword, "fn" | "const" | "struct").then_some(name);
    let declared_names = tokens.array_windows().filter_map(get_declared_name).collect_vec();
    let find_binding = |name| bound.bindings.iter().find(|binding| binding.name == name);
    let (mut output, mut remaining_tokens) = (String::new(), tokens.as_slice());
    loop {
        let (text, rest) = match remaining_tokens {
            ["params", ".", name, rest @ ..] => {
                let param = bound.params.iter().find(|(param_name, _)| param_name == name);
                (param.unwrap_or_else(|| panic!("the shader has no parameter `{name}`")).1.clone(), rest)
            }
            [name, "[", rest @ ..] if let Some(binding) = find_binding(*name) => {
                let slot = buffer_indices.iter().position(|&index| index == binding.location.buffer_index);
                (
                    format!("buffer_{}[{}u + ", slot.expect("the dispatch binds the buffer"), binding.location.offset),
                    rest,
                )
            }
            [name, rest @ ..] if declared_names.contains(name) => (format!("{name}{suffix}"), rest),
            [token, rest @ ..] => ((*token).to_owned(), rest),
            [] => return output,
        };
        output += &text;
        remaining_tokens = rest;
    }
}

/// Returns a module whose entry point runs the workgroups from `start.x` on, which are counted over all models.
pub fn write_module(dispatch: &Dispatch, layout: &Layout) -> String {
    let buffer_indices = dispatch.list_buffers();
    let declarations = buffer_indices.iter().enumerate().format_with("", |(slot, &index), write| {
        let element_type = layout.buffers[index].element_type;
        write(&format_args!(
            "@group(0) @binding({slot}) var<storage, read_write> buffer_{slot}: array<{element_type}>;\n"
        ))
    });
    // WebGPU derives the bind group layout from the source, so the entry point must reference every buffer.
    let references = (0..buffer_indices.len()).map(|slot| format!("_ = &buffer_{slot};")).join(" ");
    let (mut functions, mut branches, mut start) = (String::new(), Vec::new(), 0);
    for (chain_index, chain) in dispatch.chains.iter().enumerate() {
        let mut calls = Vec::new();
        for (pass_index, bound) in chain.iter().enumerate() {
            let suffix = format!("_{chain_index}_{pass_index}");
            functions += &instantiate_pass(bound, &suffix, &buffer_indices);
            calls.push(format!("run_workgroup{suffix}(model, index - {start}u, thread);"));
        }
        start += chain[0].pass.workgroup_count;
        branches.push(format!("if index < {start}u {{\n{}\n}}", calls.join("\nstorageBarrier();\n")));
    }
    format!(
        "{declarations}@group(0) @binding({start_slot}) var<uniform> start: vec4u;
{PRELUDE}{functions}
@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
    @builtin(workgroup_id) workgroup_id: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {{
{references}
let model = (start.x + workgroup_id.x) / {start}u;
let index = (start.x + workgroup_id.x) % {start}u;
{branches}
}}
",
        start_slot = buffer_indices.len(),
        branches = branches.join(" else "),
    )
}
