fn process_value(model: u32, row: u32, column: u32, index: u32) {
    var total = 0.0;
    for (var split = 0u; split < params.split_count; split++) {
        let part = model * params.split_count + split;
        total += partial_sums[part * params.value_count + row * params.row_length + column];
    }
    store_result(model, row, column, total);
}
