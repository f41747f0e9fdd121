//! Lengths of time and sizes, as people write them.

use std::time::Duration;

const SECOND: u64 = 1000;
const DAY: u64 = 86_400 * SECOND;
/// Short enough to add to any clock without overflow.
const LONGEST: u64 = 36_500 * DAY;

/// Text that is not a length of time, or not a size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum UnitError {
    /// Not a length of time.
    #[error("write a time above zero and under 100 years, such as 500ms, 90s, 5m, 1h30m or 30d")]
    Duration,
    /// Not a size.
    #[error("write a size above zero, such as 512KB, 256MB or 2GB")]
    Size,
}

/// Reads `90s`, `1h30m`, `1.5 hours` or `30d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, UnitError> {
    let milliseconds = |unit: &str| match unit {
        "ms" | "msec" | "millisecond" | "milliseconds" => Some(1),
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(SECOND),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60 * SECOND),
        "h" | "hr" | "hrs" | "hour" | "hours" => Some(3600 * SECOND),
        "d" | "day" | "days" => Some(DAY),
        "w" | "week" | "weeks" => Some(7 * DAY),
        "y" | "year" | "years" => Some(365 * DAY),
        _ => None,
    };
    let total = sum(text, milliseconds).filter(|total| *total <= LONGEST);
    total.map(Duration::from_millis).ok_or(UnitError::Duration)
}

/// Reads `256MB` or `2GiB` as bytes. Both spellings are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, UnitError> {
    let bytes = |unit: &str| match unit {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        "t" | "tb" | "tib" => Some(1 << 40),
        _ => None,
    };
    sum(text, bytes).filter(|total| *total < 1 << 60).ok_or(UnitError::Size)
}

/// Adds up pairs of a number and a unit. Only a number that stands alone may lack its unit.
fn sum(text: &str, scale: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (mut rest, mut total) = (text.as_str(), 0_u64);
    while !rest.is_empty() {
        let (number, after) = take(rest, |c| c.is_ascii_digit() || c == '.')?;
        let (unit, after) = take(after, |c| c.is_ascii_alphabetic())?;
        if unit.is_empty() && number != text {
            return None;
        }
        let amount = number.parse::<f64>().ok()? * scale(unit)? as f64;
        total = total.checked_add(amount.round() as u64)?;
        rest = after;
    }
    Some(total).filter(|total| *total > 0)
}

fn take(text: &str, wanted: impl Fn(char) -> bool) -> Option<(&str, &str)> {
    let (taken, rest) = text.split_at_checked(text.find(|c| !wanted(c)).unwrap_or(text.len()))?;
    Some((taken, rest.trim_start()))
}
