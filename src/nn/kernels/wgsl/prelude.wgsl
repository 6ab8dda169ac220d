// The definitions that all kernels share. A "global row" is `model * row_count + row`.
const WORKGROUP_SIZE = 64u;
const TILE_ROW_COUNT = 16u;
const TILE_COLUMN_COUNT = 64u;
const BLOCK_DEPTH = 32u;

// The blocks of a product's operands. The last vector of each row is padding, which avoids bank conflicts.
var<workgroup> left_block: array<array<vec4f, 5>, BLOCK_DEPTH>;
var<workgroup> right_block: array<array<vec4f, 17>, BLOCK_DEPTH>;
var<workgroup> thread_values: array<f32, WORKGROUP_SIZE>;

// Returns the derivative of a LeakyReLU at its input or output `value`.
fn get_slope(value: f32, negative_slope: f32) -> f32 {
    return select(negative_slope, 1.0, value > 0.0);
}

fn share_value(thread: u32, value: f32) {
    workgroupBarrier();
    thread_values[thread] = value;
    workgroupBarrier();
}

// Returns the sum of every thread's `value`, in a deterministic order. All threads must call it.
fn sum_over_workgroup(thread: u32, value: f32) -> f32 {
    share_value(thread, value);
    var group_sum = 0.0;
    for (var i = 0u; i < 8u; i++) {
        group_sum += thread_values[thread % 8u + 8u * i];
    }
    share_value(thread, group_sum);
    var total = 0.0;
    for (var i = 0u; i < 8u; i++) {
        total += thread_values[i];
    }
    return total;
}

// Returns the maximum of every thread's `value`. All threads must call it.
fn find_workgroup_maximum(thread: u32, value: f32) -> f32 {
    share_value(thread, value);
    var maximum = value;
    for (var i = 0u; i < WORKGROUP_SIZE; i++) {
        maximum = max(maximum, thread_values[i]);
    }
    return maximum;
}
