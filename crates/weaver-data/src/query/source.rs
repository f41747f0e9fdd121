//! A text as a source of records and as the root of a path.

use std::borrow::Cow;

use weaver_predicate::Masks;

use super::path::{self, Sink, Step, Walker};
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

/// The records that start at `byte`.
pub(crate) fn resume(text: &str, layout: usize, byte: usize) -> Option<Records<'_>> {
    let rest = text.get(byte..)?;
    let layouts = [Layout::List, Layout::Keyed, Layout::Stream, Layout::Table, Layout::Metrics];
    Some(match layouts.into_iter().find(|&known| known as usize == layout)? {
        // A cursor is not trusted to point at JSON.
        layout @ (Layout::List | Layout::Keyed) => Box::new(
            json::members_from(rest, 0, layout == Layout::Keyed)
                .take_while(|(_, value)| format::check::is_value(value))
                .map(member_record),
        ),
        Layout::Stream => stream_records(&Stream::resumed(rest)),
        Layout::Table => table_records(Table::detect(format::without_bom(text))?.resumed(rest)),
        Layout::Metrics => metric_records(rest),
    })
}

fn member_record<'a>((key, value): (&'a str, &'a str)) -> (&'a str, Cow<'a, str>) {
    (if key.is_empty() { value } else { key }, format::keyed_record(key, value))
}

pub(crate) fn member_records(list: &str) -> (Option<Layout>, Records<'_>) {
    let layout = if list.starts_with('{') { Layout::Keyed } else { Layout::List };
    (Some(layout), Box::new(json::members(list).map(member_record)))
}

pub(crate) fn stream_records<'a>(stream: &Stream<'a>) -> Records<'a> {
    Box::new(stream.values().map(|value| match value {
        Ok(value) => (value, value.into()),
        Err(line) => (line, format!("{{\"_text\":{}}}", json::quote(line)).into()),
    }))
}

fn table_records(table: Table<'_>) -> Records<'_> {
    Box::new(table.rows().map(move |row| (row, table.to_json(row).into())))
}

fn metric_records(text: &str) -> Records<'_> {
    Box::new(
        cut::lines(text)
            .filter_map(|(_, line)| Some((line, metrics::Sample::parse(line)?.to_json().into()))),
    )
}

/// Lines as records, numbered from `first`.
pub(crate) fn line_records(text: &str, first: usize) -> Records<'_> {
    Box::new(cut::lines(text).map(move |(number, line)| {
        (line, format!("{{\"line\":{},\"text\":{}}}", number + first - 1, json::quote(line)).into())
    }))
}

/// The records of a format that is a list by nature.
pub(crate) fn rows<'a>(format: &Format<'a>) -> Option<(Option<Layout>, Records<'a>)> {
    match format {
        Format::JsonLines(stream) => Some((Some(Layout::Stream), stream_records(stream))),
        Format::Table(table) => Some((Some(Layout::Table), table_records(table.clone()))),
        Format::Metrics(text) => Some((Some(Layout::Metrics), metric_records(text))),
        Format::Json(_) | Format::Text(_) => None,
    }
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
    pub(crate) fn walk(&self, steps: &[Step], sink: &mut Sink<'_>) -> Result<()> {
        let items = || {
            Box::new(rows(&self.format).into_iter().flat_map(|(_, rows)| rows).map(|(_, row)| row))
                as Box<dyn Iterator<Item = _>>
        };
        let walker = Walker::new(self.text.len(), self.masks);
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
