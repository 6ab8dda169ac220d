//! Escaping, measurement and truncation of text in SVG.

/// Escapes `text` for use as XML content or as a double-quoted attribute value. It replaces the characters that
/// XML 1.0 forbids even as references: controls, U+FFFE and U+FFFF.
pub fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace(char::is_control, " ")
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Estimates the width of `text` in pixels. It assumes a wide font, because an exported figure can be rendered in any.
pub fn measure_width(text: &str) -> f64 {
    let get_character_width = |character: char| match character {
        ' ' | '.' | ',' | ':' | '(' | ')' | '-' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' | 'I' => 4.4,
        'm' | 'w' | 'M' | 'W' | '%' | '…' | '\u{2e80}'.. => 11.5,
        'A'..='Z' | '+' | '=' => 8.5,
        _ => 7.4,
    };
    text.chars().map(get_character_width).sum()
}

/// Returns the maximum width of `labels` in pixels, or 0 if there are none.
pub fn measure_max_width<'a>(labels: impl IntoIterator<Item = &'a String>) -> f64 {
    labels.into_iter().map(|label| measure_width(label)).fold(0.0, f64::max)
}

/// Truncates `text` to `max_width` pixels. The ellipsis is in the middle, because long names usually differ in their
/// prefix or suffix.
pub fn truncate_middle(text: &str, max_width: f64) -> String {
    if measure_width(text) <= max_width + 0.5 {
        return text.into();
    }
    let characters: Vec<char> = text.chars().collect();
    let truncate_text = |character_count: usize| {
        let suffix_length = character_count / 3;
        let prefix = &characters[..character_count - suffix_length];
        let suffix = &characters[characters.len() - suffix_length..];
        prefix.iter().chain(&['…']).chain(suffix).collect::<String>()
    };
    (1..characters.len().min(200))
        .rev()
        .map(truncate_text)
        .find(|candidate| measure_width(candidate) <= max_width)
        .unwrap_or_else(|| "…".into())
}
