//! The checksum of HDF5 metadata: `hashlittle` of Bob Jenkins' lookup3, with a seed of 0.

const MIX_ROTATIONS: [u32; 6] = [4, 6, 8, 16, 19, 4];
const FINAL_ROTATIONS: [u32; 7] = [14, 11, 25, 16, 4, 14, 24];

/// Returns `bytes`, which must not be empty, followed by their checksum.
pub fn append_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    for (block_index, block) in bytes.chunks(12).enumerate() {
        for (step, rotation) in MIX_ROTATIONS.into_iter().enumerate().filter(|_| block_index > 0) {
            let [first_index, second_index, third_index] = [0, 1, 2].map(|offset| (step + offset) % 3);
            state[first_index] =
                state[first_index].wrapping_sub(state[third_index]) ^ state[third_index].rotate_left(rotation);
            state[third_index] = state[third_index].wrapping_add(state[second_index]);
        }
        for (index, &byte) in block.iter().enumerate() {
            state[index / 4] = state[index / 4].wrapping_add(u32::from(byte) << (8 * (index % 4)));
        }
    }
    for (step, rotation) in FINAL_ROTATIONS.into_iter().enumerate() {
        let (source, target) = (state[(step + 1) % 3], (step + 2) % 3);
        state[target] = (state[target] ^ source).wrapping_sub(source.rotate_left(rotation));
    }
    bytes.extend(state[2].to_le_bytes());
    bytes
}
