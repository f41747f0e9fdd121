//! A text as a source of records and as the root of a path.

use std::borrow::Cow;
use std::ops::Range;

use weaver_predicate::Masks;

use super::Query;
use super::field::Field;
use super::filter::Filter;
use super::path::{self, Sink, Step, Walker};
use super::reader::Reader;
use crate::cut::{self, slice};
use crate::error::{QueryError, Result};
use crate::format::table::Table;
use crate::format::{self, Format, Stream, metrics};
use crate::json;

/// Each record as JSON, after the part of the text at which it starts.
pub(crate) type Records<'a> = Box<dyn Iterator<Item = (&'a str, Cow<'a, str>)> + 'a>;

/// How records lie in a text. A cursor names this, so that the next page need not detect it again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    List = 1,
    Keyed,
    Stream,
    Table,
    Metrics,
}

impl Layout {
    pub(crate) fn from_cursor(number: usize) -> Option<Self> {
        let layouts = [Self::List, Self::Keyed, Self::Stream, Self::Table, Self::Metrics];
        layouts.into_iter().find(|&layout| layout as usize == number)
    }
}

/// Records that can be read as often as is needed.
pub(crate) enum Source<'a> {
    /// The members of a list or an object.
    Members(&'a str),
    /// A list, and where its items are.
    Placed(&'a str, &'a [Range<usize>]),
    /// Members from some member on, which have keys or not.
    Rest(&'a str, Layout),
    Stream(Stream<'a>),
    Table(Table<'a>),
    Metrics(&'a str),
    /// Lines, numbered from the given one.
    Lines(&'a str, usize),
    One(&'a str),
}

impl<'a> Source<'a> {
    /// The records of a format that is a list by nature.
    pub(crate) fn of(format: &Format<'a>) -> Option<Self> {
        match format {
            Format::JsonLines(stream) => Some(Self::Stream(stream.clone())),
            Format::Table(table) => Some(Self::Table(table.clone())),
            Format::Metrics(text) => Some(Self::Metrics(text)),
            Format::Json(_) | Format::Text(_) => None,
        }
    }

    pub(crate) fn layout(&self) -> Option<Layout> {
        match self {
            Self::Members(list) if list.starts_with('{') => Some(Layout::Keyed),
            Self::Members(_) | Self::Placed(..) => Some(Layout::List),
            Self::Rest(_, layout) => Some(*layout),
            Self::Stream(_) => Some(Layout::Stream),
            Self::Table(_) => Some(Layout::Table),
            Self::Metrics(_) => Some(Layout::Metrics),
            Self::Lines(..) | Self::One(_) => None,
        }
    }

    pub(crate) fn table(&self) -> Option<&Table<'a>> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }

    pub(crate) fn records(&self) -> Records<'_> {
        match self {
            Self::Members(list) => Box::new(json::members(list).map(member_record)),
            Self::Placed(list, places) => {
                let rows = places.iter().map(|place| slice(list, place.clone()));
                Box::new(rows.map(|row| (row, row.into())))
            }
            // A cursor is not trusted to point at JSON.
            Self::Rest(rest, layout) => Box::new(
                json::members_from(rest, 0, *layout == Layout::Keyed)
                    .take_while(|(_, value)| format::check::is_value(value))
                    .map(member_record),
            ),
            Self::Stream(stream) => stream_records(stream),
            Self::Table(table) => {
                Box::new(table.rows().map(|row| (row, table.to_json(row).into())))
            }
            Self::Metrics(text) => metric_records(text),
            Self::Lines(text, first) => line_records(text, *first),
            Self::One(record) => Box::new([(*record, Cow::from(*record))].into_iter()),
        }
    }

    pub(crate) fn feed(&self, sink: &mut Sink<'_>) -> Result<()> {
        self.records().try_for_each(|(_, record)| sink(&record))
    }
}

/// Refuses to read fields of a table that has a row with too many cells, unless one of the
/// fields is the extra cell, which shows that the caller knows.
pub(crate) fn check_rows<'f>(
    table: &Table<'_>,
    fields: impl Iterator<Item = &'f Field>,
) -> Result<()> {
    let Some((row, index)) = &table.types.long_row else { return Ok(()) };
    let extra = table.name(*index);
    let names: Vec<_> = fields.map(|field| field.text.as_str()).collect();
    if names.is_empty() || names.contains(&&*extra) {
        return Ok(());
    }
    Err(QueryError::new(format!(
        "the row `{row}` has more cells than the header, as after a stray quote or separator, so \
         its values may be in the wrong columns; add `{extra} is null` to `where` to leave such \
         rows out, or `{extra} is not null` to see them"
    )))
}

/// Refuses to aggregate a row that may be a total of others, unless `where` speaks of its label.
pub(crate) fn check_totals(query: &Query, reader: &Reader<'_>) -> Result<()> {
    let is_summary = query.aggregate.is_some() || query.group_by.is_some();
    let Some(table) = reader.table.filter(|table| is_summary && table.types.has_total_label) else {
        return Ok(());
    };
    let condition = query.r#where.as_deref();
    let filter = condition.map(Filter::parse).transpose()?;
    let says_total = condition.is_some_and(|text| text.to_lowercase().contains("total"));
    for (row, index, label) in table.doubtful_totals() {
        let name = table.name(index);
        let is_named = filter
            .iter()
            .flat_map(Filter::fields)
            .any(|field| field.text.trim_matches('`') == name);
        if says_total && is_named || query.group_by.iter().flatten().any(|key| *key == name) {
            continue;
        }
        if filter.as_ref().map_or(Ok(true), |filter| filter.test(&table.to_json(row), reader))? {
            let label = json::quote(&cut::clip(&label, 80));
            return Err(QueryError::new(format!(
                "the row `{}` may be a record or a total of other rows; to leave it out, add \
                 (`{name}` != {label}) to `where`; to keep it, add (`{name}` != {label} or \
                 `{name}` == {label})",
                cut::clip(row, 80)
            )));
        }
    }
    Ok(())
}

fn member_record<'a>((key, value): (&'a str, &'a str)) -> (&'a str, Cow<'a, str>) {
    (if key.is_empty() { value } else { key }, format::keyed_record(key, value))
}

pub(crate) fn stream_records<'a>(stream: &Stream<'a>) -> Records<'a> {
    Box::new(stream.values().map(|value| match value {
        Ok(value) => (value, value.into()),
        Err(line) => (line, format!("{{\"_text\":{}}}", json::quote(line)).into()),
    }))
}

fn metric_records(text: &str) -> Records<'_> {
    Box::new(
        cut::lines(text)
            .filter_map(|(_, line)| Some((line, metrics::Sample::parse(line)?.to_json().into()))),
    )
}

fn line_records(text: &str, first: usize) -> Records<'_> {
    Box::new(cut::lines(text).map(move |(number, line)| {
        (line, format!("{{\"line\":{},\"text\":{}}}", number + first - 1, json::quote(line)).into())
    }))
}

/// Where `part` starts, if it is a slice of `text`.
pub(crate) fn offset_in(text: &str, part: &str) -> Option<usize> {
    part.as_ptr()
        .addr()
        .checked_sub(text.as_ptr().addr())
        .filter(|&at| at + part.len() <= text.len())
}

/// A text, ready to be walked.
pub(crate) struct Root<'a> {
    pub(crate) text: &'a str,
    pub(crate) format: Format<'a>,
    pub(crate) masks: &'a dyn Masks,
}

impl<'a> Root<'a> {
    pub(crate) fn table(&self) -> Option<&Table<'a>> {
        if let Format::Table(table) = &self.format { Some(table) } else { None }
    }

    pub(crate) fn walk(&self, steps: &[Step], sink: &mut Sink<'_>) -> Result<()> {
        let source = Source::of(&self.format);
        let items = || {
            Box::new(source.iter().flat_map(Source::records).map(|(_, row)| row))
                as Box<dyn Iterator<Item = _>>
        };
        if let (Some(table), Some(Step::Filter(filter))) = (self.table(), steps.first()) {
            check_rows(table, filter.fields())?;
        }
        let walker = Walker::new(self, steps);
        match (&self.format, steps.split_first()) {
            (Format::Json(document), _) => walker.value(&document.text, steps, sink),
            (Format::Text(why), _) => Err(QueryError::new(format!(
                "`path` needs JSON, YAML or a table, and {}; use `grep` or `lines`",
                why.as_deref().unwrap_or("this is plain text")
            ))),
            (_, Some((step, rest))) => walker.list(&items, step, rest, sink),
            (_, None) => {
                let mut list = String::from("[");
                for item in items() {
                    json::push_comma(&mut list);
                    list.push_str(&item);
                }
                sink(&(list + "]"))
            }
        }
    }

    /// The one value that a singular path names.
    pub(crate) fn single(&self, steps: &[Step], path: &str) -> Result<Cow<'a, str>> {
        let mut found = None;
        self.walk(steps, &mut |raw| {
            let span = offset_in(self.text, raw).map(|at| slice(self.text, at..at + raw.len()));
            found = Some(span.map_or_else(|| raw.to_owned().into(), Cow::from));
            Ok(())
        })?;
        found.ok_or_else(|| self.no_match(steps, path))
    }

    /// Says where a path that matches nothing goes wrong.
    pub(crate) fn no_match(&self, steps: &[Step], path: &str) -> QueryError {
        let mut cause = "it starts from a list of records; begin with `$[*]` or `$[0]`".to_owned();
        let first = usize::from(!matches!(self.format, Format::Json(_)));
        for (at, step) in steps.iter().enumerate().skip(first).take(12) {
            // Failing on purpose stops the walk at its first match.
            match self.walk(steps.get(..at).unwrap_or_default(), &mut |raw| {
                Err(QueryError::new(path::explain_miss(raw, step)))
            }) {
                Err(explained) => cause = explained.to_string(),
                Ok(()) => break,
            }
        }
        QueryError::new(format!("nothing is at `{}`: {cause}", cut::clip(path, 200)))
    }
}
