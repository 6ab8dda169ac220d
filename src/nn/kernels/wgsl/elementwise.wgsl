fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let end = min((workgroup_index + 1u) * params.block_length, params.value_count);
    for (var i = workgroup_index * params.block_length + thread; i < end; i += WORKGROUP_SIZE) {
        process_value(model, i / params.row_length, i % params.row_length, model * params.value_count + i);
    }
}
