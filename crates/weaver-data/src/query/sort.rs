//! Sorting that keeps only as many records as are asked for.

use std::cmp::Ordering;

use super::field::Field;
use super::order::{Key, Scale};
use super::reader::Reader;
use crate::error::Result;

type Entry = (Box<[Option<Key>]>, Box<str>);

struct Criterion {
    field: Field,
    descends: bool,
    scale: Scale,
}

pub(crate) struct Sorter {
    criteria: Vec<Criterion>,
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
    /// Takes each field, and whether it descends.
    pub(crate) fn new(keys: Vec<(Field, bool)>, keep: usize) -> Self {
        let criterion = |(field, descends)| Criterion { field, descends, scale: Scale::default() };
        let criteria = keys.into_iter().map(criterion).collect();
        Self { criteria, entries: Vec::new(), keep: keep.max(1), trimmed: false, bytes: 0 }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.criteria.iter().map(|criterion| &criterion.field)
    }

    pub(crate) fn push(
        &mut self,
        record: &str,
        reader: &Reader<'_>,
        show: impl FnOnce() -> String,
    ) -> Result<()> {
        let keys = self.criteria.iter_mut().map(|Criterion { field, scale, .. }| {
            let key = Key::new(&field.or_null(record), field, reader)?;
            key.iter().try_for_each(|key| scale.admit(key, field, reader))?;
            Ok(key)
        });
        let keys: Box<[_]> = keys.collect::<Result<_>>()?;
        let is_settled = self.criteria.iter().all(|criterion| criterion.scale.is_settled());
        self.trimmed &= is_settled;
        let worst = self.entries.get(self.keep - 1).filter(|_| self.trimmed);
        if worst.is_some_and(|(worst, _)| compare(&self.criteria, &keys, worst).is_ge()) {
            return Ok(());
        }
        let entry = (keys, show().into());
        self.bytes += size(&entry);
        self.entries.push(entry);
        if is_settled && self.entries.len() > self.keep.saturating_add(self.keep / 4 + 16) {
            self.trim();
        }
        Ok(())
    }

    fn trim(&mut self) {
        self.entries.sort_by(|(a, _), (b, _)| compare(&self.criteria, a, b));
        self.entries.truncate(self.keep);
        self.bytes = self.entries.iter().map(size).sum();
        self.trimmed = true;
    }

    pub(crate) fn finish(&mut self) -> Result<impl Iterator<Item = String> + use<>> {
        self.trim();
        self.criteria.iter().try_for_each(|it| it.scale.check(&it.field))?;
        Ok(std::mem::take(&mut self.entries).into_iter().map(|(_, text)| text.into()))
    }
}

fn size((keys, text): &Entry) -> usize {
    48 + text.len() + keys.iter().map(|key| 48 + key.as_ref().map_or(0, Key::size)).sum::<usize>()
}

/// Nulls come last in both directions: `N/A` is not the largest price.
fn compare(criteria: &[Criterion], a: &[Option<Key>], b: &[Option<Key>]) -> Ordering {
    let mut orders = criteria.iter().zip(a.iter().zip(b)).map(|(criterion, pair)| match pair {
        (Some(a), Some(b)) if criterion.descends => criterion.scale.compare(b, a),
        (Some(a), Some(b)) => criterion.scale.compare(a, b),
        (a, b) => b.is_some().cmp(&a.is_some()),
    });
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
