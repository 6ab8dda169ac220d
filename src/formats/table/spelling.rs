//! Tells quantities from labels that only look like numbers, such as `01`, `1.10` and `2e3`.

use itertools::Itertools;
use unbraid_core::limits::MAX_LEVEL_COUNT;
use unbraid_data::Labels;

use super::numbers::{NumberParser, is_number};

/// An `f64` holds every integer with this many digits.
const MAX_EXACT_DIGIT_COUNT: usize = 15;
/// A column with more distinct values than this, most of which occur once, is a measurement.
const MAX_DISCRETE_LEVEL_COUNT: usize = 12;

/// Returns whether each of `labels` is a number whose spelling carries no information.
pub fn are_quantities(labels: &Labels) -> bool {
    let texts = || labels.dictionary.iter().map(String::as_str);
    if !texts().all(|text| is_number(text) && !is_code(text)) {
        return false;
    }
    let level_count = labels.dictionary.len();
    if level_count > MAX_LEVEL_COUNT {
        return true;
    }
    let parse_number = |text| NumberParser::default().parse(text).unwrap_or(f64::NAN);
    // Programs write an integer as `1` or `1.0`, and zero with either sign.
    let fractional_texts = texts().filter(|text| parse_number(text).fract() != 0.0);
    if !fractional_texts.map(|text| parse_number(text).to_bits()).all_unique() {
        return false;
    }
    let is_measurement = level_count > MAX_DISCRETE_LEVEL_COUNT && 2 * level_count > labels.codes.len();
    is_measurement
        || texts().all(|text| parse_number(text).is_finite() && !has_bare_exponent(text))
            && !has_significant_zeros(texts())
}

/// Returns whether `text` has a leading zero, or is an integer that an `f64` would round.
fn is_code(text: &str) -> bool {
    let is_long_integer = text.len() > MAX_EXACT_DIGIT_COUNT && text.bytes().all(|byte| byte.is_ascii_digit());
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
        || is_long_integer && text.parse::<f64>().is_ok_and(|number| number.to_string() != text)
}

/// Programs write an exponent with a sign, as in `1e+05`. `2E10` is the name of a well or a clone.
fn has_bare_exponent(text: &str) -> bool {
    text.split_once(['e', 'E'])
        .is_some_and(|parts| [parts.0, parts.1].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit())))
}

/// Returns whether a fraction such as that of `1.10` ends in a zero that no fixed number of decimals explains.
fn has_significant_zeros<'a>(texts: impl Iterator<Item = &'a str>) -> bool {
    let fractions = texts.filter_map(|text| Some(text.split_once(['.', ','])?.1));
    let fractions = fractions.filter(|fraction| fraction.bytes().all(|byte| byte.is_ascii_digit())).collect_vec();
    fractions.iter().any(|fraction| fraction.ends_with('0') && !fraction.trim_matches('0').is_empty())
        && !fractions.iter().map(|fraction| fraction.len()).all_equal()
}
