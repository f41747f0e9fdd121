//! The text that stands in for a masked value, and finding it again.

use std::{fmt, ops::Range, str::FromStr};

use crate::{
    Kind,
    bytes::{Bytes, hex_pair, is_identifier, slice},
};

const ID_DIGITS: usize = 12;

/// Stands in for one value, as in `[[email:3f9a1c2b7d10]]`.
///
/// The id is a keyed hash of the decoded value. Its last byte also tells apart the spellings that
/// the surrounding text does not imply, such as an address in capitals or a card held as a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Placeholder {
    kind: Kind,
    id: [u8; 6],
}

impl Placeholder {
    /// Joins the parts that [`kind`](Self::kind) and [`id`](Self::id) give.
    pub const fn new(kind: Kind, id: [u8; 6]) -> Self {
        Self { kind, id }
    }

    /// What sort of value this stands for.
    pub const fn kind(self) -> Kind {
        self.kind
    }

    /// The keyed hash.
    pub const fn id(self) -> [u8; 6] {
        self.id
    }

    /// The placeholder of another spelling of the same value.
    pub(crate) const fn respelled(mut self, tag: u8) -> Self {
        self.id[5] ^= tag;
        self
    }

    pub(crate) const fn last_byte(self) -> u8 {
        self.id[5]
    }

    pub(crate) fn has_same_value(self, other: Self) -> bool {
        self.id[..5] == other.id[..5]
    }

    pub(crate) fn push_to(self, out: &mut String) {
        out.push_str("[[");
        out.push_str(self.kind.as_str());
        out.push(':');
        for byte in self.id {
            for nibble in [byte >> 4, byte & 15] {
                out.push(char::from(b"0123456789abcdef".at(nibble.into()) & 0x7f));
            }
        }
        out.push_str("]]");
    }

    /// The well-formed placeholder that begins at `start`, and its end.
    fn read(text: &[u8], start: usize) -> Option<(usize, Self)> {
        let rest = text.tail(start).strip_prefix(b"[[")?;
        let (kind, rest) = Kind::ALL.into_iter().find_map(|kind| {
            Some((kind, rest.strip_prefix(kind.as_str().as_bytes())?.strip_prefix(b":")?))
        })?;
        let (digits, rest) = rest.split_at_checked(ID_DIGITS)?;
        let rest = rest.strip_prefix(b"]]")?;
        if digits.iter().any(u8::is_ascii_uppercase) {
            return None;
        }
        let mut id = [0; 6];
        for (byte, [high, low]) in id.iter_mut().zip(digits.as_chunks().0) {
            *byte = hex_pair(*high, *low)?;
        }
        Some((text.len() - rest.len(), Self { kind, id }))
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(32);
        self.push_to(&mut text);
        f.pad(&text)
    }
}

/// Text that is not exactly one placeholder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not a placeholder: expected a kind, a colon and 12 hexadecimal digits in double brackets")]
pub struct NotAPlaceholder;

impl FromStr for Placeholder {
    type Err = NotAPlaceholder;

    fn from_str(text: &str) -> Result<Self, NotAPlaceholder> {
        let whole = Self::read(text.as_bytes(), 0).filter(|(end, _)| *end == text.len());
        whole.map(|(_, placeholder)| placeholder).ok_or(NotAPlaceholder)
    }
}

/// Every well-formed placeholder in `text`, in order.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, Placeholder)> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'[', bytes).filter_map(move |start| {
        Placeholder::read(bytes, start).map(|(end, placeholder)| (start..end, placeholder))
    })
}

/// Everything that is a placeholder, or (with `None`) a damaged copy of one.
pub(crate) fn lookalikes(text: &str) -> impl Iterator<Item = (Range<usize>, Option<Placeholder>)> {
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'[', bytes).filter_map(move |bracket| {
        let range = lookalike(bytes, bracket)?;
        let placeholder = Placeholder::read(bytes, range.start).map(|(_, placeholder)| placeholder);
        Some((range, placeholder))
    })
}

/// The placeholder, whole or damaged, whose innermost opening bracket is at `bracket`.
pub(crate) fn lookalike(text: &[u8], bracket: usize) -> Option<Range<usize>> {
    let spaces = |from| text.run_within(from, 2, |byte| byte == b' ');
    let word_start = spaces(bracket + 1);
    let word_end = text.run_within(word_start, 24, |byte| is_identifier(byte) || byte == b'-');
    let colon = spaces(word_end);
    if word_end == word_start || text.at(colon) != b':' {
        return None;
    }
    let id_start = spaces(colon + 1);
    let id_end = text.run_within(id_start, 32, |byte| byte.is_ascii_alphanumeric() || byte == b'.');
    let id = text.part(id_start..id_end);
    let strays = id.iter().filter(|&&byte| !byte.is_ascii_hexdigit() && byte != b'.').count();
    let closing = spaces(id_end);
    let end = text.run_within(closing, 2, |byte| byte == b']');

    let is_double = text.before(bracket) == b'[';
    let is_kind = Kind::named(text.part(word_start..word_end)).is_some();
    let is_full_id = id.len() == ID_DIGITS && strays == 0;
    let is_near_id = (id.len() >= 3 && strays == 0) || (id.len() >= 10 && strays <= 2);
    let is_cut_off = matches!(text.at(id_end), 0 | b' ' | b'\r' | b'\n' | b'"' | b'\'');
    let start = bracket - usize::from(is_double);
    if end > closing {
        let with_kind = is_kind && (is_full_id || (is_double && is_near_id));
        (with_kind || (is_double && is_full_id)).then_some(start..end)
    } else {
        // Markdown and regular expressions put a backslash before each bracket.
        let is_escaped = is_full_id && text.at(id_end) == b'\\';
        (is_kind && (is_escaped || (is_double && is_near_id && is_cut_off)))
            .then_some(start..id_end)
    }
}

/// The first placeholder whose brackets were percent-encoded for a URL.
pub(crate) fn percent_encoded(text: &str) -> Option<&str> {
    let bytes = text.as_bytes();
    let is_at = |at: usize, code: &[u8]| bytes.part(at..at + code.len()).eq_ignore_ascii_case(code);
    memchr::memchr_iter(b'%', bytes).filter(|&start| is_at(start, b"%5b%5b")).find_map(|start| {
        let word = start + 6..bytes.run_within(start + 6, 24, is_identifier);
        Kind::named(bytes.part(word.clone()))?;
        let id = word.end + [&b":"[..], b"%3a"].iter().find(|colon| is_at(word.end, colon))?.len();
        let end = bytes.run_within(id, ID_DIGITS, |byte| byte.is_ascii_hexdigit());
        (end - id == ID_DIGITS && is_at(end, b"%5d%5d")).then(|| slice(text, start..end + 6))
    })
}
