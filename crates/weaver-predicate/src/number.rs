//! Exact arithmetic-free operations on decimal numbers of any size.

use std::cmp::Ordering;

use serde_json::Number;

/// Orders two numbers by their exact decimal values: `1` equals `1.0` and `10e-1`, and long
/// integers are never rounded.
pub fn compare_numbers(a: &Number, b: &Number) -> Ordering {
    compare_digits(a.as_str(), b.as_str())
}

/// Both texts must be JSON numbers.
pub(crate) fn compare_digits(a: &str, b: &str) -> Ordering {
    let is_natural = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if is_natural(a) && is_natural(b) {
        return a.len().cmp(&b.len()).then_with(|| a.cmp(b));
    }
    let (a, b) = (Decimal::new(a), Decimal::new(b));
    if a.sign != b.sign || a.sign == 0 {
        return a.sign.cmp(&b.sign);
    }
    let size = a.magnitude.cmp(&b.magnitude).then_with(|| a.digits().cmp(b.digits()));
    if a.sign < 0 { size.reverse() } else { size }
}

/// One spelling for all equal JSON numbers, so that `1` and `1.0` fall in one group.
pub fn canonical_number(number: &str) -> String {
    let decimal = Decimal::new(number);
    if decimal.sign == 0 {
        return "0".to_owned();
    }
    let sign = if decimal.sign < 0 { "-" } else { "" };
    format!("{sign}0.{}e{}", decimal.significant.replace('.', ""), decimal.magnitude)
}

pub(crate) fn negated(digits: &str) -> String {
    match digits.strip_prefix('-') {
        Some(positive) => positive.to_owned(),
        None if digits == "0" => digits.to_owned(),
        None => format!("-{digits}"),
    }
}

/// `sign × 0.significant × 10^magnitude`
struct Decimal<'a> {
    sign: i8,
    magnitude: i128,
    /// Has no zeros at either end, and may hold the decimal point.
    significant: &'a str,
}

impl<'a> Decimal<'a> {
    fn new(text: &'a str) -> Self {
        let unsigned = text.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let overflow = if exponent.starts_with('-') { i128::MIN } else { i128::MAX };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let shift = match whole.trim_start_matches('0').len() {
            0 => -((fraction.len() - fraction.trim_start_matches('0').len()) as i128),
            length => length as i128,
        };
        let significant = mantissa.trim_matches(['0', '.']);
        let sign = if text.starts_with('-') { -1 } else { 1 };
        Self {
            sign: if significant.is_empty() { 0 } else { sign },
            magnitude: exponent.parse().unwrap_or(overflow).saturating_add(shift),
            significant,
        }
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.significant.bytes().filter(u8::is_ascii_digit)
    }
}
