//! Exact order and sums of numbers that stay as they were written.

use std::borrow::Cow;
use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};

use crate::json;

/// Sums refuse numbers with more digits, or a larger exponent.
const MAX_DIGITS: usize = 1000;
/// A mean has this many more decimal places than its sum, at most.
const MEAN_PLACES: u32 = 15;

/// Whether a cell says that it has no value.
pub(crate) fn is_blank(text: &str) -> bool {
    ["", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\N"]
        .iter()
        .any(|blank| text.eq_ignore_ascii_case(blank))
}

/// A cell such as `1,234.5`, `1.234,5` or `.5` as a JSON number, given its decimal mark.
pub(crate) fn read(cell: &str, mark: char) -> Option<Cow<'_, str>> {
    if json::is_number(cell) && (mark == '.' || !cell.contains('.')) {
        return Some(cell.into());
    }
    let (sign, digits) = cell.strip_prefix(['-', '−']).map_or(("", cell), |digits| ("-", digits));
    let (whole, fraction) =
        digits.split_once(mark).map_or((digits, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut groups = whole.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']);
    let first = groups.next().filter(|first| first.bytes().all(|byte| byte.is_ascii_digit()))?;
    let mut text =
        format!("{sign}{}", if whole.is_empty() && fraction.is_some() { "0" } else { first });
    for group in groups {
        // Several points may as well be an address or a version.
        let is_group = group.len() == 3
            && (1..=3).contains(&first.len())
            && (fraction.is_some() || whole.matches('.').count() < 3);
        // Without a fraction, spaced digits may as well be a phone number.
        let is_group = is_group && (fraction.is_some() || !whole.contains(' '));
        text.push_str(
            is_group
                .then_some(group)
                .filter(|group| group.bytes().all(|byte| byte.is_ascii_digit()))?,
        );
    }
    text.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    json::is_number(&text).then(|| text.into())
}

/// Whether a text is an amount, perhaps with separators, a currency or a percent sign.
pub(crate) fn is_formatted(text: &str) -> bool {
    let bare = text.trim_matches(|c| "$€£¥₹%()-− \u{a0}".contains(c));
    let has_one_point = bare.matches('.').count() < 2 || bare.contains(',');
    has_one_point
        && ['.', ','].into_iter().any(|mark| read(&bare.replace(' ', "\u{a0}"), mark).is_some())
}

/// Orders two JSON numbers exactly.
pub(crate) fn compare(a: &str, b: &str) -> Ordering {
    match (a.parse(), b.parse()) {
        (Ok(a), Ok(b)) => weaver_predicate::compare_numbers(&a, &b),
        _ => a.cmp(b),
    }
}

/// `(small + large) / 10^scale`. The big integer is touched only when `small` would overflow.
#[derive(Default)]
pub(crate) struct Sum {
    small: i128,
    large: BigInt,
    scale: u32,
}

impl Sum {
    /// Adds a JSON number, or gives `None` if it is too long.
    pub(crate) fn add(&mut self, number: &str) -> Option<()> {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = i64::from(exponent.parse::<i16>().ok()?);
        if mantissa.len() > MAX_DIGITS || exponent.unsigned_abs() > MAX_DIGITS as u64 {
            return None;
        }
        let scale = fraction.len() as i64 - exponent;
        if let Ok(more @ 1..) = u32::try_from(scale - i64::from(self.scale)) {
            self.large = self.total() * power(more);
            self.small = 0;
            self.scale += more;
        }
        let shift = u32::try_from(i64::from(self.scale) - scale).ok()?;
        let digits = [whole, fraction].concat();
        let small = || {
            let value = digits.parse::<i128>().ok()?.checked_mul(10_i128.checked_pow(shift)?)?;
            value.checked_add(self.small)
        };
        match small() {
            Some(small) => self.small = small,
            None => self.large += digits.parse::<BigInt>().ok()? * power(shift),
        }
        Some(())
    }

    fn total(&self) -> BigInt {
        &self.large + self.small
    }

    pub(crate) fn text(&self) -> String {
        decimal(&self.total(), self.scale)
    }

    /// The mean of `count` numbers, rounded half away from zero.
    pub(crate) fn mean(&self, count: usize) -> String {
        let doubled: BigInt = self.total() * power(MEAN_PLACES) * 2 / count.max(1);
        let rounded = (&doubled + if doubled.sign() == Sign::Minus { -1 } else { 1 }) / 2;
        let text = decimal(&rounded, self.scale + MEAN_PLACES);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    }
}

fn power(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

fn decimal(value: &BigInt, scale: u32) -> String {
    let scale = scale as usize;
    let mut text = format!("{:0>1$}", value.magnitude().to_string(), scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if value.sign() == Sign::Minus { format!("-{text}") } else { text }
}

/// One spelling for all equal numbers, so that `1` and `1.0` fall in one group.
pub(crate) fn canonical(number: &str) -> String {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else { return number.to_owned() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let digits = all.trim_start_matches(['-', '0']);
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return "0".to_owned();
    }
    let zeros = (digits.len() - significant.len()) as i64;
    let sign = if whole.starts_with('-') { "-" } else { "" };
    format!("{sign}{significant}e{}", i64::from(exponent) + zeros - fraction.len() as i64)
}
