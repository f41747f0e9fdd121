//! Line ranges.

use super::Query;
use super::cursor::Position;
use crate::cut;
use crate::error::{QueryError, Result};

/// The bytes that `lines` chooses, less `skip` lines at the start, and the text's line count.
pub(crate) fn span(text: &str, query: &Query, skip: usize) -> Result<Position> {
    let total = cut::count_lines(text);
    let (first, last) = match &query.lines {
        Some(range) => parse(range, total)?,
        None => (1, total),
    };
    let line = first.saturating_add(skip).min(last + 1);
    let start_of = |line: usize| match line.checked_sub(2) {
        None => 0,
        Some(_) if line > total => text.len(),
        Some(breaks) => {
            memchr::memchr_iter(b'\n', text.as_bytes()).nth(breaks).map_or(text.len(), |at| at + 1)
        }
    };
    Ok(Position {
        byte: start_of(line),
        end: start_of(last + 1),
        line,
        total,
        ..Position::default()
    })
}

fn parse(range: &str, total: usize) -> Result<(usize, usize)> {
    let plain =
        range.replace("..", "-").replace([':', ',', '–'], "-").replace([' ', 'L', '[', ']'], "");
    let number = |text: &str| text.parse::<usize>().ok();
    let bounds = match plain.split_once('-').unwrap_or((&plain, &plain)) {
        ("", count) if range.trim_start().starts_with('-') => {
            number(count).map(|count| (total.saturating_sub(count) + 1, total))
        }
        ("", last) => number(last).map(|last| (1, last)),
        (first, "" | "end" | "$") => number(first).map(|first| (first, first.max(total))),
        (first, last) => number(first).zip(number(last)),
    };
    match bounds.filter(|(first, last)| first <= last) {
        Some((first, _)) if first > total.max(1) => {
            Err(QueryError::new(format!("`lines` starts past the end: there are {total}")))
        }
        Some((first, last)) => Ok((first.max(1), last.min(total))),
        None => Err(QueryError::new(
            "`lines` must be like \"10-40\", \"10-\", or \"-20\" for the last twenty",
        )),
    }
}
