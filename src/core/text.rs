//! Formats numbers and lists for messages.

use std::fmt::Display;

use itertools::Itertools;

/// Formats `14053` as `14,053`.
pub fn format_count(count: impl Display) -> String {
    let digits = count.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// Returns `1 cell` or `4,988 cells`.
pub fn pluralize(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", format_count(count), if count == 1 { "" } else { "s" })
}

/// Joins the first eight of `items`, and counts the remainder.
pub fn format_list(items: impl IntoIterator<Item = impl Display>) -> String {
    const MAX_ITEM_COUNT: usize = 8;
    let mut items = items.into_iter();
    let joined_items = items.by_ref().take(MAX_ITEM_COUNT).join(", ");
    match items.count() {
        0 => joined_items,
        omitted_count => format!("{joined_items} and {} more", format_count(omitted_count)),
    }
}

/// Joins all `items` as `a, b and c`.
pub fn format_series(items: impl IntoIterator<Item = impl Display>) -> String {
    match items.into_iter().collect_vec().as_slice() {
        [leading_items @ .., last_item] if !leading_items.is_empty() => {
            format!("{} and {last_item}", leading_items.iter().join(", "))
        }
        items => items.iter().join(""),
    }
}

/// Returns the range of `counts` as `6 to 16 trials`, or as `6 trials` if they are equal.
pub fn format_count_range(counts: impl IntoIterator<Item = usize>, noun: &str) -> String {
    let (min_count, max_count) = counts.into_iter().minmax().into_option().unwrap_or_default();
    let prefix = if min_count < max_count { format_count(min_count) + " to " } else { String::new() };
    prefix + &pluralize(max_count, noun)
}

/// Formats `value` with three significant digits and no trailing zeros.
pub fn format_number(value: f64) -> String {
    let rounded_value: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    if rounded_value != 0.0 && !(1e-3..1e7).contains(&rounded_value.abs()) {
        format!("{rounded_value:e}")
    } else {
        (rounded_value + 0.0).to_string()
    }
}

/// Formats `seconds` as `1.5 s`, `40 s`, `3 min` or `2.5 h`.
pub fn format_duration(seconds: f64) -> String {
    match seconds {
        ..10.0 if seconds.fract() > 0.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// Returns the `f64` with the same decimal digits as `value`: `0.1`, and not `0.10000000149`.
pub fn widen_f32(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(f64::NAN)
}

pub fn format_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).join("")
}
