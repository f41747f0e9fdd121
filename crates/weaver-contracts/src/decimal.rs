//! Judges a number by its digits, since a float would round `1.0000000000000000001` to 1.

use serde_json::Number;

/// The value `0.digits × 10^point`, with no zero at either end of `digits`.
pub(crate) struct Decimal {
    pub(crate) is_negative: bool,
    digits: String,
    point: i64,
}

impl Decimal {
    pub(crate) fn of(number: &Number) -> Self {
        let text = number.as_str();
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let overflow = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let exponent = exponent.parse().unwrap_or(overflow);
        let fraction_len = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let all_digits = mantissa.replace(['-', '.'], "");
        let significant = all_digits.trim_start_matches('0');
        if significant.is_empty() {
            return Self { is_negative: false, digits: String::new(), point: 0 };
        }
        Self {
            is_negative: text.starts_with('-'),
            digits: significant.trim_end_matches('0').into(),
            point: exponent.saturating_add(significant.len() as i64 - fraction_len as i64),
        }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.point >= self.digits.len() as i64
    }

    /// Whether its magnitude is 1 or less.
    pub(crate) fn is_at_most_one(&self) -> bool {
        self.point <= 0 || (self.point == 1 && self.digits == "1")
    }
}
