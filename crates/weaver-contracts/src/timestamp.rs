use std::{fmt, str::FromStr, sync::Arc};

use jiff::civil::{DateTime, date};
use serde::{Deserialize, Serialize, Serializer};

use crate::Invalid;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const MICROS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// An RFC 3339 date-time, kept as written. This crate has no clock: callers supply the time.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Timestamp {
    text: Arc<str>,
    unix_micros: i64,
}

impl Timestamp {
    /// The instant in UTC, held between 1970 and the year 9999.
    pub fn from_unix_micros(micros: i64) -> Self {
        let instant =
            jiff::Timestamp::from_microsecond(micros.max(0)).unwrap_or(jiff::Timestamp::MAX);
        Self { text: format!("{instant:.6}").into(), unix_micros: instant.as_microsecond() }
    }

    /// Microseconds since 1970, for comparing instants.
    pub fn unix_micros(&self) -> i64 {
        self.unix_micros
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// jiff's own parser takes all of ISO 8601 and refuses the last day of 9999, so the narrower
/// RFC 3339 shape is read here and jiff checks the calendar.
fn unix_micros(text: &str) -> Option<i64> {
    let (day, rest) = text.split_once(['T', 't'])?;
    let (clock, rest) = rest.split_at_checked(8)?;
    let (fraction, zone) = rest.split_at_checked(rest.find(['Z', 'z', '+', '-'])?)?;

    let [year, month, day] = numbers(day, '-', [4, 2, 2])?;
    let [hour, minute, second] = numbers(clock, ':', [2, 2, 2])?;
    let narrow = |value: i16| i8::try_from(value).ok();
    let civil =
        DateTime::new(year, narrow(month)?, narrow(day)?, narrow(hour)?, narrow(minute)?, 0, 0);
    let minute_start = civil.ok()?.duration_since(EPOCH).as_secs() - offset_seconds(zone)?;

    let is_leap_second = second == 60 && (minute_start + 60) % SECONDS_PER_DAY == 0;
    (second < 60 || is_leap_second).then_some(())?;
    Some((minute_start + i64::from(second)) * MICROS_PER_SECOND + fraction_micros(fraction)?)
}

fn numbers<const N: usize>(text: &str, separator: char, widths: [usize; N]) -> Option<[i16; N]> {
    let mut parts = text.split(separator);
    let mut values = [0; N];
    for (value, width) in values.iter_mut().zip(widths) {
        *value =
            parts.next().filter(|part| part.len() == width && is_digits(part))?.parse().ok()?;
    }
    parts.next().is_none().then_some(values)
}

fn offset_seconds(zone: &str) -> Option<i64> {
    let (sign, offset) = match zone.split_at_checked(1)? {
        ("Z" | "z", "") => return Some(0),
        ("+", offset) => (1, offset),
        ("-", offset) => (-1, offset),
        _ => return None,
    };
    let [hours, minutes] = numbers(offset, ':', [2, 2])?.map(i64::from);
    (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60))
}

fn fraction_micros(fraction: &str) -> Option<i64> {
    if fraction.is_empty() {
        return Some(0);
    }
    let digits = fraction.strip_prefix('.').filter(|digits| is_digits(digits))?;
    format!("{digits:0<6.6}").parse().ok()
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl FromStr for Timestamp {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let unix_micros = unix_micros(text).ok_or_else(|| {
            Invalid("must be an RFC 3339 date-time such as 2026-03-08T06:00:00Z".into())
        })?;
        Ok(Self { text: text.into(), unix_micros })
    }
}

impl TryFrom<String> for Timestamp {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(formatter)
    }
}

inline_schema!(Timestamp, {"type": "string", "format": "date-time"});
