//! Filling a page up to its budget, with a note on what remains.

use super::cursor::{self, Position};
use super::{ExpandOptions, Page, Query};
use crate::cut::{self, slice};
use crate::error::{QueryError, Result};
use crate::{json, tokens};

/// Room for whatever the caller puts between the text and the note.
const JOINT: usize = 3;

/// One record or match, and where reading would resume to find it again.
pub(crate) struct Item {
    pub(crate) text: String,
    pub(crate) byte: usize,
    pub(crate) line: usize,
}

/// The items from some position on: enough for a page, and one more if there is one.
pub(crate) struct Found {
    pub(crate) items: Vec<Item>,
    pub(crate) start: Position,
    /// What the items are, as in `records at $.items`.
    pub(crate) noun: String,
    pub(crate) remark: String,
}

/// Which items are worth keeping.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) skip: usize,
    pub(crate) take: usize,
    pub(crate) bytes: usize,
}

impl Window {
    pub(crate) fn of_page(query: &Query, start: &Position, budget: usize) -> Self {
        let take = query.limit.unwrap_or(usize::MAX).min(budget / 2 + 1) + 1;
        Self {
            skip: start.index,
            take,
            bytes: budget.saturating_mul(6).saturating_add(start.within),
        }
    }

    pub(crate) fn is_full(&self, items: usize, bytes: usize) -> bool {
        items >= self.take || items > 1 && bytes > self.bytes
    }
}

pub(crate) struct Pager<'a> {
    pub(crate) query: &'a Query,
    pub(crate) options: &'a ExpandOptions<'a>,
}

impl Pager<'_> {
    fn page(&self, text: &str, about: &str, next: Option<Position>, terse: bool) -> Page {
        let cursor = next.map(|position| cursor::encode(self.query, position));
        let call = cursor.as_ref().map(|cursor| {
            let handle = json::quote(self.options.handle);
            format!("Next: expand {{\"handle\":{handle},\"cursor\":\"{cursor}\"}}")
        });
        let parts = [(!terse && !about.is_empty()).then_some(about), call.as_deref()];
        let note = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
        Page { text: text.to_owned(), note: (!note.is_empty()).then_some(note), cursor }
    }

    /// Gives `make` less and less room for text until its page fits, at last with a bare note.
    fn fit(&self, make: impl Fn(usize, bool) -> Option<Page>) -> Result<Page> {
        let budget = self.options.budget;
        for terse in [false, true] {
            let mut room = budget;
            while let Some(page) = make(room, terse) {
                let note = page.note.as_ref().map_or(0, |note| tokens::count(note) + JOINT);
                let left = budget.checked_sub(note);
                if left.is_some_and(|left| tokens::fits(&page.text, left)) {
                    return Ok(page);
                }
                if room == 0 {
                    break;
                }
                room = left.unwrap_or(0).min(room - 1 - room / 64);
            }
        }
        Err(QueryError::new(format!(
            "a budget of {budget} tokens cannot hold a page; raise it or shorten the query"
        )))
    }

    /// A page of `text[start.byte..start.end]`, byte for byte.
    pub(crate) fn text(&self, text: &str, start: &Position, ranged: bool) -> Result<Page> {
        let rest = text.get(start.byte..start.end).ok_or_else(cursor::invalid)?;
        let lines =
            self.query.limit.map(|limit| cut::raw_lines(rest).take(limit).map(str::len).sum());
        let wanted = slice(rest, ..lines.unwrap_or(rest.len()));
        self.fit(|room, terse| {
            let mut shown = tokens::prefix(wanted, room);
            let last_break =
                shown.rfind('\n').filter(|&at| at >= shown.len() / 2 && shown.len() < wanted.len());
            shown = last_break.map_or(shown, |at| slice(shown, ..=at));
            if shown.is_empty() && !wanted.is_empty() {
                return None;
            }
            let (byte, more) = (start.byte + shown.len(), shown.len() < rest.len());
            let last = (start.line + cut::count_lines(shown)).saturating_sub(1);
            let about = match start.total {
                _ if !more && !ranged => String::new(),
                total if shown.is_empty() => format!("No lines here; the text has {total}."),
                0 | 1 => format!("Bytes {}-{byte} of {}.", start.byte, text.len()),
                total if more && !shown.ends_with('\n') => {
                    format!("Lines {}-{last} of {total}, the last in part.", start.line)
                }
                total => format!("Lines {}-{last} of {total}.", start.line),
            };
            let end = if start.end == text.len() { 0 } else { start.end };
            let line = start.line + cut::count_breaks(shown);
            // A cursor from an empty page would lead to the same page for ever.
            let next = more && !shown.is_empty();
            let next = next.then(|| Position { byte, line, end, ..start.clone() });
            Some(self.page(shown, &about, next, terse))
        })
    }

    /// A page of items, one a line. An item that is too long for any page is continued on the next.
    pub(crate) fn items(&self, found: &Found) -> Result<Page> {
        let Found { items, start, noun, remark } = found;
        let limit = self.query.limit.unwrap_or(usize::MAX);
        // The last item of a window that is not the last only marks where the next page starts.
        let usable = items.len()
            - usize::from(start.index.saturating_add(items.len()) < start.total && items.len() > 1);
        let at = |shown: usize, within: usize| {
            let item = items.get(shown)?;
            Some(Position {
                index: start.index + shown,
                within,
                byte: item.byte,
                line: item.line,
                ..start.clone()
            })
        };
        if items.first().is_some_and(|first| !first.text.is_char_boundary(start.within)) {
            return Err(cursor::invalid());
        }
        self.fit(|room, terse| {
            let (mut text, mut left, mut shown) = (String::new(), room, 0);
            for item in items.iter().take(usable.min(limit)) {
                let rest = slice(&item.text, if shown == 0 { start.within } else { 0 }..);
                let Some(cost) =
                    left.checked_sub(1).and_then(|left| tokens::count_up_to(rest, left))
                else {
                    break;
                };
                text.extend([rest, "\n"]);
                (left, shown) = (left - cost - 1, shown + 1);
            }
            let (first, total) = (start.index.saturating_add(1), start.total);
            if let Some(item) = items.first().filter(|_| shown == 0 && limit > 0) {
                let part =
                    tokens::prefix(slice(&item.text, start.within..), room.saturating_sub(1));
                let about = format!("Part of item {first} of {total} {noun}.{remark}");
                return (!part.is_empty())
                    .then(|| self.page(part, &about, at(0, start.within + part.len()), terse));
            }
            let about = match shown {
                1 if total == 1 => format!("1 {}.{remark}", singular(noun)),
                _ if shown == total => format!("{total} {noun}.{remark}"),
                0 => format!("None shown of {total} {noun}.{remark}"),
                _ => format!("{first}-{} of {total} {noun}.{remark}", start.index + shown),
            };
            Some(self.page(&text, &about, at(shown, 0).filter(|_| limit > 0), terse))
        })
    }
}

fn singular(noun: &str) -> String {
    let forms = [
        ("records", "record"),
        ("matches", "match"),
        ("matching lines", "matching line"),
        ("groups", "group"),
        ("lines", "line"),
    ];
    let swapped = forms
        .into_iter()
        .find_map(|(many, one)| Some(format!("{one}{}", noun.strip_prefix(many)?)));
    swapped.unwrap_or_else(|| noun.to_owned())
}
