//! A stretch of text to mask.

use std::ops::Range;

use crate::{Kind, bytes::slice};

#[derive(Clone)]
pub(crate) struct Span {
    pub(crate) range: Range<usize>,
    pub(crate) kind: Kind,
    /// The value, where it differs from the text in `range`.
    pub(crate) decoded: Option<Box<str>>,
    /// For a JSON number, one more than the count of strings around it. Otherwise zero.
    pub(crate) number_depth: u8,
    /// Recognised by its surroundings, so the same value might stand elsewhere unrecognised.
    pub(crate) is_contextual: bool,
    /// May be a line of a private key, or of something public.
    pub(super) is_suspect: bool,
}

impl Span {
    /// A value that its own shape gives away.
    pub(super) fn shaped(range: Range<usize>, kind: Kind) -> Self {
        Self {
            range,
            kind,
            decoded: None,
            number_depth: 0,
            is_contextual: false,
            is_suspect: false,
        }
    }

    /// A value that its surroundings give away.
    pub(super) fn contextual(range: Range<usize>, kind: Kind) -> Self {
        Self { is_contextual: true, ..Self::shaped(range, kind) }
    }

    pub(super) fn suspect(range: Range<usize>) -> Self {
        Self { is_suspect: true, ..Self::shaped(range, Kind::Secret) }
    }

    pub(crate) fn value<'a>(&'a self, text: &'a str) -> &'a str {
        self.decoded.as_deref().unwrap_or_else(|| slice(text, self.range.clone()))
    }

    /// The quote that turns a masked JSON number into a string.
    pub(crate) fn added_quote(&self) -> Option<String> {
        let strings_around = self.number_depth.checked_sub(1)?;
        Some("\\".repeat((1 << strings_around) - 1) + "\"")
    }
}

/// Sorts spans and merges those that overlap, so that no claimed byte is left out.
pub(crate) fn settle(spans: &mut Vec<Span>) {
    spans.sort_by_key(|span| (span.range.start, std::cmp::Reverse(span.range.end)));
    spans.dedup_by(|next, kept| {
        if next.range.start >= kept.range.end {
            return false;
        }
        if next.range.end > kept.range.end {
            (kept.range.end, kept.decoded, kept.number_depth) = (next.range.end, None, 0);
        } else if next.range == kept.range {
            // The least decoded reading is the value: a password may well contain `%41`.
            let both = kept.decoded.take().zip(next.decoded.take());
            kept.decoded = both.map(|(a, b)| if a.len() >= b.len() { a } else { b });
            kept.number_depth = kept.number_depth.max(next.number_depth);
        }
        kept.kind = kept.kind.min(next.kind);
        kept.is_contextual |= next.is_contextual;
        kept.is_suspect &= next.is_suspect;
        true
    });
}
