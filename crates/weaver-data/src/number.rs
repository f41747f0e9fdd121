//! Exact order and sums of numbers that stay as they were written.

use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};

/// Sums refuse numbers with more digits, or a larger exponent.
const MAX_DIGITS: usize = 1000;
/// A mean has this many more decimal places than its sum, at most.
const MEAN_PLACES: u32 = 15;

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
