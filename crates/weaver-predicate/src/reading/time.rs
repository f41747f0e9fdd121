//! Dates, with or without a time of day and a zone.

use jiff::{
    SignedDuration,
    civil::{Date, DateTime},
    fmt::{strtime, temporal::Pieces},
};

use super::{DateOrder, Kind, Notation, amount, is_natural};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Zone {
    Unknown,
    /// Seconds ahead of UTC.
    Offset(i32),
    /// A name such as `CST`, which several zones share.
    Named(String),
}

#[derive(Debug, Clone)]
pub(crate) struct Time {
    pub(crate) wall: DateTime,
    pub(crate) zone: Zone,
    pub(crate) has_clock: bool,
    /// False for `9 Nov`, and for a month's name in another language.
    pub(crate) is_placed: bool,
    pub(crate) has_short_year: bool,
}

impl Time {
    pub(crate) fn read(text: &str, notation: Notation) -> Option<Self> {
        Self::iso(text).or_else(|| Self::local(text, notation)).or_else(|| Self::foreign(text))
    }

    /// Reads ISO 8601, which means the same in every notation.
    pub(crate) fn iso(text: &str) -> Option<Self> {
        if !matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]) {
            return None;
        }
        let pieces = Pieces::parse(text).ok()?;
        let zone = match pieces.to_numeric_offset() {
            Some(offset) => Zone::Offset(offset.seconds()),
            None => text.find('[').and_then(|at| text.get(at..)).map_or(Zone::Unknown, named),
        };
        Some(Self {
            wall: pieces.date().to_datetime(pieces.time().unwrap_or(jiff::civil::Time::MIN)),
            zone,
            has_clock: pieces.time().is_some(),
            is_placed: true,
            has_short_year: false,
        })
    }

    fn local(text: &str, notation: Notation) -> Option<Self> {
        if !text.starts_with(|c: char| c.is_ascii_digit() || c == 'Q') && !starts_as_name(text) {
            return None;
        }
        let (day, clock, after) = split_at_clock(text);
        let is_separator = |c: char| c.is_whitespace() || ",/.-".contains(c);
        let mut parts: Vec<&str> = Vec::new();
        for word in day.split(is_separator).filter(|word| !word.is_empty() && !is_filler(word)) {
            if !word.starts_with(|c: char| c.is_ascii_digit()) && month(word).is_none() {
                return None;
            }
            parts.push(word);
        }
        let mut zone = Zone::Unknown;
        for word in after.split_whitespace() {
            if word.len() == 4 && is_natural(word) {
                parts.push(word);
            } else if !matches!(zone, Zone::Offset(_)) {
                zone = read_zone(word)?;
            }
        }
        // Times of day in different zones are compared as if on one day.
        let is_zoned_clock = parts.is_empty() && zone != Zone::Unknown;
        let parts = if is_zoned_clock { vec!["2000", "1", "1"] } else { parts };
        let [year, month, day_of_month] = arrange(&parts, day, notation)?;
        let date = Date::new(
            full_year(year, notation.first_year)?,
            self::month(month).or_else(|| month.parse().ok())?,
            day_of_month.trim_end_matches(char::is_alphabetic).parse().ok()?,
        );
        let nanoseconds = if clock.is_empty() { 0 } else { amount::clock(clock, false)? };
        let since_midnight = SignedDuration::from_nanos(i64::try_from(nanoseconds).ok()?);
        Some(Self {
            wall: DateTime::from(date.ok()?).checked_add(since_midnight).ok()?,
            zone,
            has_clock: !clock.is_empty(),
            is_placed: !year.is_empty(),
            has_short_year: year.len() == 2,
        })
    }

    /// A date such as `3 März 2024`, which must not be ordered as text.
    fn foreign(text: &str) -> Option<Self> {
        let (day, rest) = text.split_once(' ')?;
        let (month, year) = rest.rsplit_once(' ')?;
        let is_day = day.trim_end_matches('.').parse::<u8>().is_ok_and(|day| day <= 31);
        let is_month = month.chars().all(|c| c.is_alphabetic() || ". ".contains(c));
        (is_day && is_month && is_year(year)).then_some(Self {
            wall: DateTime::MIN,
            zone: Zone::Unknown,
            has_clock: false,
            is_placed: false,
            has_short_year: false,
        })
    }

    /// Time since the earliest date. A time with no offset counts as UTC.
    pub(crate) fn in_utc(&self) -> SignedDuration {
        let offset = if let Zone::Offset(seconds) = self.zone { seconds } else { 0 };
        self.wall.duration_since(DateTime::MIN) - SignedDuration::from_secs(offset.into())
    }

    pub(crate) fn shares_scale(&self, other: &Self) -> bool {
        let have_offsets = matches!((&self.zone, &other.zone), (Zone::Offset(_), Zone::Offset(_)));
        self.is_placed && other.is_placed && (have_offsets || self.zone == other.zone)
    }
}

fn named(name: &str) -> Zone {
    Zone::Named(name.to_owned())
}

/// The date, the time of day with its `AM` or `PM`, and what follows.
fn split_at_clock(text: &str) -> (&str, &str, &str) {
    let Some((before, _)) = text.split_once(':') else { return (text, "", "") };
    let day = before.trim_end_matches(|c: char| c.is_ascii_digit());
    // Web servers' logs put a colon between the year and the hour.
    let (day, start) = match before.len() - day.len() {
        4 => (before, before.len() + 1),
        _ => (day.strip_suffix('T').unwrap_or(day), day.len()),
    };
    let rest = text.get(start..).unwrap_or("");
    let after = rest.trim_start_matches(|c: char| c.is_ascii_digit() || ":.,".contains(c));
    let is_meridiem =
        |word: &str| word.eq_ignore_ascii_case("am") || word.eq_ignore_ascii_case("pm");
    let after = match after.trim_start().split_at_checked(2) {
        Some((word, after)) if is_meridiem(word) => after,
        _ => after,
    };
    (day, rest.strip_suffix(after).unwrap_or(rest), after)
}

/// The year, month and day among a date's parts. The year is empty in `9 Nov`.
fn arrange<'a>(parts: &[&'a str], text: &str, notation: Notation) -> Option<[&'a str; 3]> {
    let is_month = |part: &str| month(part).is_some();
    let is_dotted = text.contains('.');
    Some(match *parts {
        [year, month, day] if year.len() == 4 && is_natural(year) => [year, month, day],
        [month, day, year] if is_month(month) => [year, month, day],
        [day, month, year] if is_month(month) => [year, month, day],
        // `1.2.10` is a version.
        [a, b, year] if is_dotted && year.len() == 2 && a.len() + b.len() < 4 => return None,
        [day, month, year] if is_dotted && year.len() == 4 => [year, month, day],
        [a, b, c] => match notation.date_order {
            DateOrder::MonthDayYear => [c, a, b],
            DateOrder::DayMonthYear => [c, b, a],
            DateOrder::YearMonthDay if c.len() == 2 && b.len() == 2 => [a, b, c],
            DateOrder::YearMonthDay => return None,
        },
        [year, month] | [month, year] if is_year(year) && !is_dotted && !year.eq(month) => {
            [year, month, "1"]
        }
        [month, day] | [day, month] if is_month(month) && starts_as_name(month) => ["", month, day],
        [year] if is_year(year) && notation.kind == Kind::Time => [year, "1", "1"],
        _ => return None,
    })
}

fn is_year(part: &str) -> bool {
    part.len() == 4 && is_natural(part) && part.starts_with(['1', '2'])
}

fn full_year(year: &str, first_year: i16) -> Option<i16> {
    match year.len() {
        // A leap year has every day that a date without a year can name.
        0 => Some(2000),
        2 => Some(first_year + (year.parse::<i16>().ok()? - first_year).rem_euclid(100)),
        4 => year.parse().ok(),
        _ => None,
    }
}

/// Whether a text starts as a month or a weekday does. Most words do not, and a parser's errors
/// are slow to make.
fn starts_as_name(text: &str) -> bool {
    const STARTS: &[u8] = b"janfebmaraprmayjunjulaugsepoctnovdecmontuewedthufrisatsun";
    let start =
        text.as_bytes().first_chunk::<3>().map(|start| start.map(|b| b.to_ascii_lowercase()));
    start.is_some_and(|start| STARTS.as_chunks().0.contains(&start))
}

/// The number of a month's name, or of a quarter's first month.
fn month(word: &str) -> Option<i8> {
    if let [b'Q', quarter @ b'1'..=b'4'] = word.as_bytes() {
        return i8::try_from((quarter - b'1') * 3 + 1).ok();
    }
    if !starts_as_name(word) {
        return None;
    }
    let word = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
    strtime::parse(if word.len() == 3 { "%b" } else { "%B" }, word).ok()?.month()
}

/// Whether a word adds nothing to a date, as its weekday does.
fn is_filler(word: &str) -> bool {
    let format = if word.len() == 3 { "%a" } else { "%A" };
    word == "at" || starts_as_name(word) && strtime::parse(format, word).is_ok()
}

fn read_zone(word: &str) -> Option<Zone> {
    let offset = ["UTC", "GMT", "Z"].iter().find_map(|name| word.strip_prefix(name));
    if offset == Some("") {
        return Some(Zone::Offset(0));
    }
    let offset = offset.unwrap_or(word);
    if !offset.starts_with(['+', '-']) {
        let is_name = word.contains('/') || word.bytes().all(|byte| byte.is_ascii_uppercase());
        return is_name.then(|| named(word));
    }
    let of_hours = || offset.parse::<i8>().ok().map(|hours| i32::from(hours) * 3600);
    let in_format = |format| Some(strtime::parse(format, offset).ok()?.offset()?.seconds());
    let seconds = in_format("%z").or_else(|| in_format("%:z")).or_else(of_hours)?;
    Some(Zone::Offset(seconds))
}
