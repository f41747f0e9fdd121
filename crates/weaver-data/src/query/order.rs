//! The order of values, and sorting that keeps only as many records as are asked for.

use std::cmp::Ordering;

use weaver_predicate::Masks;

use super::field::{self, Field};
use crate::error::{QueryError, Result};
use crate::{cut, json, number};

/// A value as it sorts: numbers, and text that spells one, before other text.
pub(crate) struct Key {
    number: Option<f64>,
    text: Box<str>,
}

impl Key {
    /// `None` for null, which has no place in the order.
    pub(crate) fn new(raw: &str, field: &Field, masks: &dyn Masks) -> Result<Option<Self>> {
        let text = json::unquote(raw);
        if raw == "null" {
            Ok(None)
        } else if json::is_container(raw) {
            Err(QueryError::new(format!(
                "cannot order `{}`: it holds lists or objects; name a value inside them",
                field.text
            )))
        } else if masks.is_masked(&text) {
            Err(field::masked("order", field))
        } else if is_local_date(&text) {
            Err(local_date(raw, field))
        } else if !json::is_number(&text) && text.len() < 40 && number::is_formatted(&text) {
            Err(QueryError::new(format!(
                "cannot order `{}`: {raw} is an amount written as text, which would not sort by its value; leave such records out with `where`",
                field.text
            )))
        } else {
            let number = json::is_number(&text).then(|| text.parse().ok()).flatten();
            Ok(Some(Self { number, text: text.into() }))
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        self.number.is_some()
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        match (self.number, other.number) {
            (Some(_), Some(_)) if self.text == other.text => Ordering::Equal,
            // Numbers that round to the same float may still differ.
            (Some(a), Some(b)) => a
                .partial_cmp(&b)
                .filter(|order| order.is_ne())
                .unwrap_or_else(|| number::compare(&self.text, &other.text)),
            (None, None) => self.text.cmp(&other.text),
            (a, b) => b.is_some().cmp(&a.is_some()),
        }
    }
}

/// Whether a text starts as `31/1/2024`, `31 Jan 2024` or `Jan 31, 2024` does, and so sorts out of time order.
pub(crate) fn is_local_date(text: &str) -> bool {
    const MONTHS: &str = "jan feb mar apr may jun jul aug sep oct nov dec";
    let digits =
        |part: &str, len| part.len() <= len && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_month = |part: &str| {
        part.len() < 10
            && part.get(..3).is_some_and(|start| {
                MONTHS.split(' ').any(|month| month.eq_ignore_ascii_case(start))
            })
    };
    let mut parts =
        cut::head(text, 30).split(['/', '.', '-', ' ', ',']).filter(|part| !part.is_empty());
    let (Some(a), Some(b), Some(year)) = (parts.next(), parts.next(), parts.next()) else {
        return false;
    };
    let is_year = digits(year, 4)
        && (year.len() == 4 && year.starts_with(['1', '2'])
            || year.len() == 2 && text.contains('/'));
    is_year
        && text.len() < 32
        && (digits(a, 2) && (digits(b, 2) || is_month(b)) || is_month(a) && digits(b, 2))
}

pub(crate) fn local_date(raw: &str, field: &Field) -> QueryError {
    QueryError::new(format!(
        "cannot order `{}`: {raw} is a date that does not start with its year; test it with `==` or `contains`, or group by it",
        field.text
    ))
}

type Entry = (Box<[Option<Key>]>, Box<str>);

pub(crate) struct Sorter {
    /// Each field, and whether it descends.
    keys: Vec<(Field, bool)>,
    entries: Vec<Entry>,
    keep: usize,
    /// Whether `entries[..keep]` is sorted, so that its last entry is the one to beat.
    trimmed: bool,
    pub(crate) bytes: usize,
}

/// Reads `-size`, `size desc` or `size:desc`.
pub(crate) fn direction(text: &str) -> (&str, bool) {
    let text = text.trim();
    match text.rsplit_once([' ', ':']).map(|(name, order)| (name.trim(), order.to_lowercase())) {
        Some((name, order)) if order == "desc" || order == "descending" => (name, true),
        Some((name, order)) if order == "asc" || order == "ascending" => (name, false),
        _ => (text.strip_prefix(['-', '+']).unwrap_or(text), text.starts_with('-')),
    }
}

impl Sorter {
    pub(crate) fn new(keys: Vec<(Field, bool)>, keep: usize) -> Self {
        Self { keys, entries: Vec::new(), keep: keep.max(1), trimmed: false, bytes: 0 }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.keys.iter().map(|(field, _)| field)
    }

    pub(crate) fn push(
        &mut self,
        record: &str,
        masks: &dyn Masks,
        show: impl FnOnce() -> String,
    ) -> Result<()> {
        let keys = self.fields().map(|field| Key::new(&field.or_null(record), field, masks));
        let keys: Box<[_]> = keys.collect::<Result<_>>()?;
        let worst = self.entries.get(self.keep - 1).filter(|_| self.trimmed);
        if worst.is_some_and(|(worst, _)| compare(&self.keys, &keys, worst).is_ge()) {
            return Ok(());
        }
        let entry = (keys, show().into());
        self.bytes += size(&entry);
        self.entries.push(entry);
        if self.entries.len() > self.keep.saturating_add(self.keep / 4 + 16) {
            self.trim();
        }
        Ok(())
    }

    fn trim(&mut self) {
        self.entries.sort_by(|(a, _), (b, _)| compare(&self.keys, a, b));
        self.entries.truncate(self.keep);
        self.bytes = self.entries.iter().map(size).sum();
        self.trimmed = true;
    }

    pub(crate) fn finish(&mut self) -> impl Iterator<Item = String> + use<> {
        self.trim();
        std::mem::take(&mut self.entries).into_iter().map(|(_, text)| text.into())
    }
}

fn size((keys, text): &Entry) -> usize {
    48 + text.len()
        + keys.iter().map(|key| 48 + key.as_ref().map_or(0, |key| key.text.len())).sum::<usize>()
}

/// Nulls come last, and text after numbers, in both directions: `N/A` is not the largest price.
fn compare(keys: &[(Field, bool)], a: &[Option<Key>], b: &[Option<Key>]) -> Ordering {
    let mut orders = keys.iter().zip(a.iter().zip(b)).map(|((_, descends), pair)| match pair {
        (Some(a), Some(b)) if *descends && a.is_number() == b.is_number() => b.compare(a),
        (Some(a), Some(b)) => a.compare(b),
        (a, b) => b.is_some().cmp(&a.is_some()),
    });
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
