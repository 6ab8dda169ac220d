// Each thread computes the gradients of one unit's scale and shift.
fn run_workgroup(model: u32, workgroup_index: u32, thread: u32) {
    let unit = workgroup_index * WORKGROUP_SIZE + thread;
    if unit < params.unit_count {
        let pair_indices = get_pair_indices(model, unit);
        var sums = vec2f();
        for (var row = 0u; row < params.row_count; row++) {
            let index = get_value_index(model, row, unit);
            sums += compute_activation_gradient(index) * vec2f(normalize_value(index, pair_indices), 1.0);
        }
        d_affine[pair_indices[0]] = sums[0];
        d_affine[pair_indices[1]] = sums[1];
    }
}
