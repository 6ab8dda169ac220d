// A workgroup computes tiles of 16 × 64 values over one part of the inner dimension. Each thread has 4 × 4 of a tile's
// values, in every 4th row and every 16th column, so that neighboring threads access neighboring addresses.

fn load_left_block(model: u32, start_row: u32, start_k: u32, thread: u32) {
    for (var round = 0u; round < 2u; round++) {
        let i = round * WORKGROUP_SIZE + thread;
        let block_k = select(i / 4u, i % BLOCK_DEPTH, params.is_left_depth_contiguous);
        let group = select(i % 4u, i / BLOCK_DEPTH, params.is_left_depth_contiguous);
        let k = min(start_k + block_k, params.depth - 1u);
        var values = vec4f();
        for (var lane = 0u; lane < 4u; lane++) {
            values[lane] = load_left(model, min(start_row + group + 4u * lane, params.product_row_count - 1u), k);
        }
        left_block[block_k][group] = select(vec4f(), values, start_k + block_k < params.depth);
    }
}

fn load_right_block(model: u32, start_column: u32, start_k: u32, thread: u32) {
    for (var round = 0u; round < 8u; round++) {
        let i = round * WORKGROUP_SIZE + thread;
        let block_k = select(i / 16u, i % BLOCK_DEPTH, params.is_right_depth_contiguous);
        let group = select(i % 16u, i / BLOCK_DEPTH, params.is_right_depth_contiguous);
        let k = min(start_k + block_k, params.depth - 1u);
        var values = vec4f();
        for (var lane = 0u; lane < 4u; lane++) {
            let column = min(start_column + group + 16u * lane, params.product_column_count - 1u);
            values[lane] = load_right(model, k, column);
        }
        right_block[block_k][group] = values;
    }
}

fn multiply_tile(model: u32, split: u32, start_row: u32, start_column: u32, thread: u32) {
    var sums = mat4x4f();
    let end_k = min((split + 1u) * params.split_depth, params.depth);
    for (var start_k = split * params.split_depth; start_k < end_k; start_k += BLOCK_DEPTH) {
        load_left_block(model, start_row, start_k, thread);
        load_right_block(model, start_column, start_k, thread);
        workgroupBarrier();
        for (var k = 0u; k < min(BLOCK_DEPTH, params.depth); k++) {
            let a = left_block[k][thread / 16u];
            let b = right_block[k][thread % 16u];
            sums += mat4x4f(a.x * b, a.y * b, a.z * b, a.w * b);
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < 4u; i++) {
        for (var j = 0u; j < 4u; j++) {
            let row = start_row + thread / 16u + 4u * i;
            let column = start_column + thread % 16u + 16u * j;
            if row < params.product_row_count && column < params.product_column_count {
                store_sum(model, split, row, column, sums[i][j]);
            }
        }
    }
}

fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let start_row = workgroup_index % params.row_tile_count * TILE_ROW_COUNT;
    let column_group = workgroup_index / params.row_tile_count % params.column_group_count;
    let split = workgroup_index / (params.row_tile_count * params.column_group_count);
    for (var tile = 0u; tile < params.tiles_per_workgroup; tile++) {
        multiply_tile(model, split, start_row, (column_group + tile) * TILE_COLUMN_COUNT, thread);
    }
}
