//! Reads the names in WGSL source.

/// Splits `source` into words and single other characters, without its comments.
pub fn split_tokens(source: &str) -> Vec<&str> {
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let lines = source.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    lines
        .flat_map(|line| line.as_bytes().chunk_by(|a, b| is_word_byte(a) && is_word_byte(b)).chain([&b"\n"[..]]))
        .map(|token| str::from_utf8(token).expect("WGSL code outside of comments is ASCII"))
        .collect()
}

/// Returns the names that `source` uses as `name[…]`.
pub fn find_indexed_names(source: &str) -> Vec<&str> {
    split_tokens(source).array_windows().filter_map(|&[name, next]| (next == "[").then_some(name)).collect()
}
