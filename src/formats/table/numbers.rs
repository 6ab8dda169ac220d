//! Parses numbers with a decimal point or comma. A separator that could also group thousands is an error.

use unbraid_core::{Result, bail};

const MISSING_VALUE_TOKENS: [&str; 10] = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"];

pub fn is_missing(text: &str) -> bool {
    MISSING_VALUE_TOKENS.contains(&text)
}

pub fn is_number(text: &str) -> bool {
    !is_missing(text.trim()) && NumberParser::default().parse(text).is_some()
}

/// Parses the numbers of one table, and records how they use commas and points.
#[derive(Default)]
pub struct NumberParser {
    comma_separator: Separator,
    point_separator: Separator,
}

#[derive(Default)]
struct Separator {
    /// Whether it occurred in a number in which it cannot group thousands.
    is_decimal: bool,
    /// The first number in which it could group thousands.
    ambiguous_number: Option<String>,
}

impl Separator {
    /// Records how the number `text` uses `symbol`, if it contains it.
    fn record_usage(&mut self, text: &str, symbol: char) {
        if self.is_decimal {
            return;
        }
        let Some((integer_part, fraction_part)) = text.split_once(symbol) else { return };
        let integer_part = integer_part.trim_start_matches(['-', '+']);
        if fraction_part.len() == 3
            && fraction_part.bytes().all(|byte| byte.is_ascii_digit())
            && (1..=3).contains(&integer_part.len())
            && !integer_part.starts_with('0')
        {
            self.ambiguous_number.get_or_insert_with(|| text.into());
        } else {
            self.is_decimal = true;
        }
    }

    fn get_unresolved_number(&self) -> Option<&str> {
        self.ambiguous_number.as_deref().filter(|_| !self.is_decimal)
    }
}

impl NumberParser {
    /// Returns NaN if `text` is a missing value, and `None` if it is not a number.
    #[inline]
    pub fn parse(&mut self, text: &str) -> Option<f64> {
        // Most fields of a count matrix are single digits.
        match *text.as_bytes() {
            [digit @ b'0'..=b'9'] => Some(f64::from(digit - b'0')),
            [digit @ b'0'..=b'9', b'.', b'0'] if self.point_separator.is_decimal => Some(f64::from(digit - b'0')),
            [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => Some(f64::from(10 * (tens - b'0') + (ones - b'0'))),
            _ => self.parse_text(text),
        }
    }

    fn parse_text(&mut self, text: &str) -> Option<f64> {
        let text = text.trim();
        if let Ok(number) = text.parse() {
            self.point_separator.record_usage(text, '.');
            return Some(number);
        }
        if is_missing(text) {
            return Some(f64::NAN);
        }
        if !text.contains([',', '−']) {
            return None;
        }
        let number = text.replacen(',', ".", 1).replace('−', "-").parse().ok()?;
        self.comma_separator.record_usage(text, ',');
        Some(number)
    }

    /// Fails if a separator is still ambiguous after all numbers of a table with `delimiter` were parsed.
    pub fn check_separators(self, delimiter: u8) -> Result<()> {
        let is_comma_locale = delimiter == b';' || self.comma_separator.is_decimal;
        let point_number = self.point_separator.get_unresolved_number().filter(|_| is_comma_locale);
        if let Some(text) = self.comma_separator.get_unresolved_number().or(point_number) {
            bail!(
                "\"{text}\" is ambiguous: it may have a decimal or a thousands separator. Save the table with decimal points, commas between columns, and no thousands separators."
            );
        }
        Ok(())
    }
}
