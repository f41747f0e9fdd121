//! A cursor spells out its query and position, so nothing is stored between pages.
//!
//! `1~i20~n340~Wsize > 3` is version 1, item 20 of 340, and a `where`. Text costs a model fewer
//! tokens than base64 does.

use std::fmt::Write;

use serde_json::Value;

use super::Query;
use crate::error::{QueryError, Result};

const VERSION: &str = "1";
const ARGUMENTS: [(char, &str); 10] = [
    ('P', "path"),
    ('L', "lines"),
    ('G', "grep"),
    ('C', "context"),
    ('W', "where"),
    ('B', "group_by"),
    ('A', "aggregate"),
    ('S', "sort"),
    ('N', "limit"),
    ('F', "fields"),
];

/// Where a page starts. All zeros is the start of the result.
#[derive(Clone, Debug, Default)]
pub(crate) struct Position {
    /// How many items come before.
    pub(crate) index: usize,
    /// How many bytes of this item were already shown.
    pub(crate) within: usize,
    /// How many items the first page counted.
    pub(crate) total: usize,
    /// Where reading resumes, and the number of the line there.
    pub(crate) byte: usize,
    pub(crate) line: usize,
    /// Where a line range ends.
    pub(crate) end: usize,
    /// How the text at `byte` is read: see `source::resume`.
    pub(crate) layout: usize,
    /// The placeholders that `grep` stands for.
    pub(crate) aliases: Vec<String>,
}

impl Position {
    fn numbers(&mut self) -> [(char, &mut usize); 7] {
        [
            ('i', &mut self.index),
            ('w', &mut self.within),
            ('n', &mut self.total),
            ('b', &mut self.byte),
            ('l', &mut self.line),
            ('e', &mut self.end),
            ('k', &mut self.layout),
        ]
    }
}

pub(crate) fn encode(query: &Query, mut position: Position) -> String {
    let mut out = VERSION.to_owned();
    for (tag, number) in position.numbers().into_iter().filter(|(_, number)| **number > 0) {
        push(&mut out, tag, &number.to_string());
    }
    position.aliases.iter().for_each(|alias| push(&mut out, 'm', alias));
    let arguments = serde_json::to_value(query).unwrap_or_default();
    for (tag, name) in ARGUMENTS {
        let Some(value) = arguments.get(name) else { continue };
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            push(&mut out, tag, &item.as_str().map_or_else(|| item.to_string(), str::to_owned));
        }
    }
    out
}

/// Escapes what JSON would, and brackets, so that nothing takes a part of a cursor for a placeholder.
fn push(out: &mut String, tag: char, text: &str) {
    out.extend(['~', tag]);
    for c in text.chars() {
        if c.is_ascii_control() || "~%\"\\[".contains(c) {
            let _ = write!(out, "%{:02x}", c as u8);
        } else {
            out.push(c);
        }
    }
}

fn unescape(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut out = parts.next()?.to_owned();
    for part in parts {
        let (hex, rest) = part.split_at_checked(2)?;
        out.push(char::from(u8::from_str_radix(hex, 16).ok()?));
        out.push_str(rest);
    }
    Some(out)
}

pub(crate) fn invalid() -> QueryError {
    QueryError::new(
        "the cursor is not one of this handle's; copy it exactly, or leave it out to start again",
    )
}

/// The query to run and where to start. Beside a cursor, only `limit` may change.
pub(crate) fn resolve(given: &Query) -> Result<(Query, Option<Position>)> {
    let Some(cursor) = &given.cursor else { return Ok((given.clone(), None)) };
    let (mut query, position) = decode(cursor).ok_or_else(invalid)?;
    query.limit = given.limit.or(query.limit);
    let [asked, stored] =
        [given, &query].map(|query| serde_json::to_value(query).unwrap_or_default());
    let differs =
        |name: &&str| asked.get(name).is_some_and(|value| stored.get(name) != Some(value));
    match ARGUMENTS.into_iter().map(|(_, name)| name).find(differs) {
        Some(name) => Err(QueryError::new(format!(
            "the cursor continues a query with another `{name}`; leave out one of the two"
        ))),
        None => Ok((query, Some(position))),
    }
}

fn decode(cursor: &str) -> Option<(Query, Position)> {
    let mut parts = cursor.split('~');
    parts.next().filter(|&version| version == VERSION)?;
    let parts = parts.map(|part| Some((part.chars().next()?, unescape(part.get(1..)?)?)));
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    let tagged =
        |tag| parts.iter().filter(move |(other, _)| *other == tag).map(|(_, text)| text.clone());
    let (mut query, mut position) = (Query::default(), Position::default());
    position.aliases = tagged('m').collect();
    let mut understood = position.aliases.len();
    for (tag, number) in position.numbers() {
        if let Some(text) = tagged(tag).next() {
            *number = text.parse().ok().filter(|&number| number <= usize::MAX / 4)?;
            understood += 1;
        }
    }
    for (tag, name) in ARGUMENTS {
        let is_list = "BASF".contains(tag);
        let value: Value = if is_list { tagged(tag).collect() } else { tagged(tag).next().into() };
        query.set(name, &value).ok()?;
        understood += tagged(tag).count();
    }
    (understood == parts.len()).then_some((query, position))
}
