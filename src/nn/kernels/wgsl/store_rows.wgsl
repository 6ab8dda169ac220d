fn process_value(model: u32, row: u32, column: u32, index: u32) {
    let destination_row = u32(offset[model]) + row;
    if destination_row < params.destination_row_count {
        let global_row = model * params.destination_row_count + destination_row;
        destination[global_row * params.row_length + column] = block[index];
    }
}
