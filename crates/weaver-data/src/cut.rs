//! Places where a text may be cut: never inside a character or a placeholder.

use std::borrow::Cow;
use std::ops::Range;
use std::slice::SliceIndex;

use weaver_predicate::masked::LONGEST_PLACEHOLDER;
pub(crate) use weaver_predicate::masked::placeholder_len;

/// The placeholder that a cut at `at` would split.
fn placeholder_around(text: &str, at: usize) -> Option<Range<usize>> {
    let from = at.saturating_sub(LONGEST_PLACEHOLDER);
    memchr::memrchr_iter(b'[', text.as_bytes().get(from..at)?).find_map(|offset| {
        let start = from + offset;
        let end = start + placeholder_len(text.as_bytes().get(start..)?)?;
        (end > at).then_some(start..end)
    })
}

/// The last safe cut at or before `at`.
pub(crate) fn floor(text: &str, at: usize) -> usize {
    let at = text.floor_char_boundary(at);
    placeholder_around(text, at).map_or(at, |span| span.start)
}

/// At most the first `len` bytes.
pub(crate) fn head(text: &str, len: usize) -> &str {
    text.get(..floor(text, len)).unwrap_or_default()
}

/// The first safe cut after `at`.
pub(crate) fn next(text: &str, at: usize) -> usize {
    let at = text.ceil_char_boundary(at + 1);
    placeholder_around(text, at).map_or(at, |span| span.end)
}

/// The bytes in `range`, whose ends the caller found by scanning `text`.
pub(crate) fn slice(text: &str, range: impl SliceIndex<str, Output = str>) -> &str {
    text.get(range).unwrap_or_default()
}

/// At most `len` bytes, and an ellipsis if there were more.
pub(crate) fn clip(text: &str, len: usize) -> Cow<'_, str> {
    if text.len() <= len { text.into() } else { format!("{}…", head(text, len)).into() }
}

/// Both ends of a long text, since paths and log lines differ at the end.
pub(crate) fn clip_middle(text: &str, len: usize) -> Cow<'_, str> {
    if text.len() <= len + 8 {
        return text.into();
    }
    let tail = slice(text, next(text, text.len() - len / 2)..);
    format!("{}…{tail}", head(text, len / 2)).into()
}

/// Where each placeholder is.
pub(crate) fn placeholders(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'[', text.as_bytes())
        .filter_map(|start| Some(start..start + placeholder_len(text.as_bytes().get(start..)?)?))
}

/// Each line with its line break.
pub(crate) fn raw_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1).chain([text.len()]);
    ends.map(move |end| slice(text, std::mem::replace(&mut start, end)..end))
        .filter(|line| !line.is_empty())
}

/// Each line's number, from 1, and its text without the line break.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(raw_lines(text).map(|line| line.trim_end_matches(['\n', '\r'])))
}

pub(crate) fn count_breaks(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

pub(crate) fn count_lines(text: &str) -> usize {
    count_breaks(text) + usize::from(!text.is_empty() && !text.ends_with('\n'))
}
