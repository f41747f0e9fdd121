//! How much the way that a number is written suggests a phone number.

use super::{checksum::value, dialling, number::has_shape};
use crate::bytes::Bytes;

/// No phone number is written in more groups.
const MOST_GROUPS: usize = 8;

/// The less that a number's form tells, the more the words around it must.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Digits alone, or in thousands, as any quantity is written.
    Plain,
    /// In groups, or with a leading zero, as codes of many kinds are written.
    Grouped,
    /// With a prefix for trunk or international calls, or an area code in brackets.
    Dialled,
    /// With a trunk prefix in brackets, which nothing else has.
    Unmistakable,
}

/// The groups of digits in a number.
struct Groups<'a> {
    text: &'a [u8],
    parts: [&'a [u8]; MOST_GROUPS],
    count: usize,
}

impl<'a> Groups<'a> {
    fn of(text: &'a [u8]) -> Option<Self> {
        let mut groups = Self { text, parts: [&[]; _], count: 0 };
        for part in text.split(|byte| !byte.is_ascii_digit()).filter(|part| !part.is_empty()) {
            *groups.parts.get_mut(groups.count)? = part;
            groups.count += 1;
        }
        Some(groups)
    }

    fn all(&self) -> &[&'a [u8]] {
        self.parts.get(..self.count).unwrap_or(&[])
    }

    fn is_parted_only_by(&self, mark: u8) -> bool {
        self.text.iter().all(|&byte| byte.is_ascii_digit() || byte == mark)
    }

    /// A date in any order, with or without a time, or a span of years.
    fn is_date(&self) -> bool {
        let is_day = |part: &[u8]| part.len() <= 2 && (1..=31).contains(&value(part));
        let are_month_and_day = |a, b| is_day(a) && is_day(b) && value(a).min(value(b)) <= 12;
        match *self.all() {
            [year, a, b, ..] if is_year(year) && are_month_and_day(a, b) => true,
            [a, b, year, ..] if is_year(year) && are_month_and_day(a, b) => true,
            [a, b, year, ..] if year.len() == 2 && are_month_and_day(a, b) => {
                // A short date has one mark twice, and then a blank before the time.
                let mark = self.text.at(a.len());
                mark != b' ' && self.text.at(a.len() + b.len() + 4) == b' '
            }
            // A citation gives a year in brackets, and then pages.
            [year, ..] if is_year(year) && self.text.at(5) == b')' => true,
            [from, to] if is_year(from) && is_year(to) => true,
            [stamp, ..] => {
                matches!(stamp.len(), 8 | 12 | 14)
                    && is_year(stamp.part(0..4))
                    && are_month_and_day(stamp.part(4..6), stamp.part(6..8))
            }
            [] => false,
        }
    }

    /// A decimal, a version, an IP address or a pair of coordinates.
    fn is_dotted_value(&self) -> bool {
        let dots = self.text.iter().filter(|&&byte| byte == b'.').count();
        match self.all() {
            _ if dots == 0 => false,
            // Registrars write `+44.2079460958`.
            [_, _] => self.text.at(0) != b'+' || self.text.len() < 12,
            [_, _, _, _] if self.all().iter().all(|part| value(part) < 256) => true,
            [_, rest @ ..] if self.is_parted_only_by(b'.') => {
                rest.iter().any(|part| part.len() < 2)
            }
            _ => dots * 2 <= self.count && self.text.at(0).is_ascii_digit(),
        }
    }

    /// A round number, a limit such as 2³¹ - 1, a Unix time, a fraction, or a range such as `1000-2000`.
    fn is_quantity(&self) -> bool {
        match self.all() {
            [[b'0', ..], ..] => false,
            [[b'1', b'0'..=b'7', rest @ ..]] if matches!(rest.len(), 8 | 11) => true,
            [number] => {
                let limit = value(number).saturating_add(value(number) % 2);
                number.ends_with(b"00000") || limit.is_power_of_two()
            }
            [_, _] if self.is_parted_only_by(b'/') && self.text.len() < 10 => true,
            [from, to] => from.ends_with(b"00") && to.ends_with(b"00"),
            [first, rest @ ..] => {
                first.len() <= 3
                    && rest.iter().all(|part| part.len() == 3)
                    && rest.last().is_some_and(|last| last == b"000")
            }
            [] => false,
        }
    }

    /// An ISBN or a part's number ends in a check digit by itself.
    fn ends_in_one_digit(&self) -> bool {
        self.all().last().is_some_and(|last| last.len() == 1)
    }
}

fn is_year(part: &[u8]) -> bool {
    part.len() == 4 && (1900..2100).contains(&value(part))
}

/// The digits of `text`, of which the first 20 are kept.
pub(super) fn digits_of<'b>(text: &[u8], buffer: &'b mut [u8; 20]) -> &'b [u8] {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let length = buffer.iter_mut().zip(digits).map(|(to, from)| *to = *from).count();
    buffer.part(0..length)
}

/// `(999) 999-9999` and `000-000-0000` show a format, and are no one's number.
pub(super) fn is_pattern(text: &[u8]) -> bool {
    // The first digit may be a country's code.
    let digits = || text.iter().filter(|byte| byte.is_ascii_digit()).skip(1);
    digits().all(|&digit| digit == b'0') || digits().all(|&digit| digit == b'9')
}

/// The form of the digits and separators in `text`, unless they are plainly something else.
pub(super) fn form(text: &[u8]) -> Option<Form> {
    let mut buffer = [0; _];
    let digits = digits_of(text, &mut buffer);
    if !(6..=16).contains(&digits.len()) {
        return None;
    }
    // Small countries have six digits. Written any other way, six are a time, a date or a count.
    if digits.len() == 6 {
        return (has_shape(text, "99 99 99") || has_shape(text, "99 9999")).then_some(Form::Plain);
    }
    let groups = Groups::of(text)?;
    let brackets = |bracket| text.iter().filter(|&&byte| byte == bracket).count();
    if groups.is_date()
        || groups.is_dotted_value()
        || groups.is_quantity()
        || is_pattern(text)
        || brackets(b'(') != brackets(b')')
    {
        return None;
    }
    let is_abroad = match digits {
        [b'0', b'0', rest @ ..] => dialling::lengths(rest).is_some() && rest.len() >= 10,
        _ => text.part(0..2).contains(&b'+') && dialling::lengths(digits).is_some(),
    };
    let has_trunk = matches!(digits, [b'0', b'1'..=b'9', ..]) && (9..=12).contains(&digits.len());
    let has_area = brackets(b'(') == 1 && digits.len() >= 8;
    let is_postcode = matches!(groups.all(), [first, last] if first.len() == 5 && last.len() == 4);
    Some(match groups.count {
        _ if groups.ends_in_one_digit() || is_postcode => Form::Plain,
        1 if is_abroad || has_trunk => Form::Grouped,
        1 if digits.len() > 13 => return None,
        1 => Form::Plain,
        _ if has_trunk && text.starts_with(b"(0") => Form::Unmistakable,
        _ if is_abroad || has_trunk || has_area => Form::Dialled,
        _ => Form::Grouped,
    })
}
