fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let start = u32(next_offset[model]);
    for (var i = thread; i < params.block_size; i += WORKGROUP_SIZE) {
        row_indices[model * params.block_size + i] = f32(rows[min(start + i, params.row_count - 1u)]);
    }
    storageBarrier();
    if thread == 0u {
        offset[model] = f32(start);
        next_offset[model] = select(0.0, f32(start + params.block_size), start + params.block_size < params.row_count);
    }
}
