//! Undoing one layer of escaping, and finding the way back.

use std::{borrow::Cow, ops::Range};

use memchr::memchr2;

use super::{Span, invisible::harmless_escape, settle};
use crate::{
    Kind,
    bytes::{Bytes, hex_pair, slice},
};

/// Past this many strings around a number, the quotes that it would need grow too long.
const DEEPEST_QUOTED_NUMBER: u8 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    Plain,
    /// The content of a JSON string.
    Json,
    /// Backslash escapes in source code, logs or broken JSON.
    Backslash,
    /// Percent escapes and character entities.
    Web,
    /// Terminal colours, which are dropped.
    Colour,
    /// UTF-16 that was read as UTF-8. The zero bytes are dropped.
    Wide,
    /// A quote written twice, as in SQL, CSV and YAML.
    Doubled(u8),
}

impl Codec {
    /// The length of the escape at `at`, and the character that it stands for.
    pub(super) fn escape_at(self, text: &[u8], at: usize) -> Option<(usize, Option<char>)> {
        let (length, character) = match self {
            Self::Plain => return None,
            Self::Colour => return Some((harmless_escape(text.tail(at))?, None)),
            Self::Wide => return Some((1, None)),
            Self::Json | Self::Backslash => backslash(text.tail(at))?,
            Self::Web if text.at(at) == b'%' => percent(text.tail(at))?,
            Self::Web => entity(text.tail(at))?,
            Self::Doubled(quote) => (text.at(at + 1) == quote).then_some((2, quote.into()))?,
        };
        Some((length, Some(character)))
    }

    fn escapes(self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, Option<char>)> {
        let (first, second) = match self {
            Self::Plain | Self::Json | Self::Backslash => (b'\\', b'\\'),
            Self::Web => (b'%', b'&'),
            Self::Colour => (0x1b, 0x1b),
            Self::Wide => (0, 0),
            Self::Doubled(quote) => (quote, quote),
        };
        let mut from = 0;
        std::iter::from_fn(move || {
            loop {
                let at = from + memchr2(first, second, text.tail(from))?;
                from = at + 1;
                if let Some((length, character)) = self.escape_at(text, at) {
                    from = at + length;
                    return Some((at..from, character));
                }
            }
        })
    }

    #[inline]
    pub(super) fn decode(self, raw: &str) -> Cow<'_, str> {
        if self == Self::Plain {
            return Cow::Borrowed(raw);
        }
        let (mut out, mut copied) = (String::new(), 0);
        for (range, character) in self.escapes(raw.as_bytes()) {
            if copied == 0 {
                out.reserve_exact(raw.len());
            }
            out.push_str(slice(raw, copied..range.start));
            out.extend(character);
            copied = range.end;
        }
        if copied == 0 { raw.into() } else { (out + slice(raw, copied..raw.len())).into() }
    }

    /// Turns spans of `decoded` into spans of `raw`. Reading the escapes again saves keeping a map.
    pub(super) fn map_back(self, raw: &str, decoded: &str, spans: &mut Vec<Span>) {
        settle(spans);
        let mut escapes = self.escapes(raw.as_bytes()).peekable();
        let mut shrunk = 0;
        // A dropped escape on the edge of a span stays outside it.
        let mut locate = |position: usize, is_start: bool| {
            while let Some((range, character)) = escapes.next_if(|(range, character)| {
                range.start - shrunk < position + usize::from(is_start && character.is_none())
            }) {
                shrunk += range.len() - character.map_or(0, char::len_utf8);
            }
            position + shrunk
        };
        spans.retain_mut(|span| {
            let range = locate(span.range.start, true)..locate(span.range.end, false);
            let was_escaped = range.len() != span.range.len();
            if was_escaped && span.decoded.is_none() {
                span.decoded = Some(slice(decoded, span.range.clone()).into());
            }
            span.range = range;
            span.number_depth = match (self, span.number_depth) {
                (Self::Json | Self::Backslash, depth @ 1..DEEPEST_QUOTED_NUMBER) => depth + 1,
                (Self::Colour, depth) => depth,
                _ => 0,
            };
            // Source code that spells out `\u200b` hides nothing.
            !(self == Self::Backslash && was_escaped && span.kind == Kind::Hidden)
        });
    }
}

/// Whether letters alternate with zero bytes somewhere, as in a file that Windows saved as UTF-16.
pub(super) fn has_wide_text(text: &[u8]) -> bool {
    memchr::memchr_iter(0, text)
        .any(|at| matches!(text.tail(at), [0, b'!'..=b'~', 0, b'!'..=b'~', 0, b'!'..=b'~', 0, ..]))
}

fn backslash(text: &[u8]) -> Option<(usize, char)> {
    let unit = |at: usize| {
        let pair = |at: usize| hex_pair(text.at(at), text.at(at + 1));
        text.tail(at).starts_with(b"\\u").then_some(())?;
        Some(u16::from_be_bytes([pair(at + 2)?, pair(at + 4)?]))
    };
    Some(match text.at(1) {
        byte @ (b'"' | b'\\' | b'/' | b'\'') => (2, byte.into()),
        b'n' => (2, '\n'),
        b'r' => (2, '\r'),
        b't' => (2, '\t'),
        b'b' => (2, '\u{8}'),
        b'f' => (2, '\u{c}'),
        b'x' => (4, hex_pair(text.at(2), text.at(3)).filter(u8::is_ascii)?.into()),
        _ => match char::decode_utf16([unit(0)?, unit(6).unwrap_or(0)]).next()? {
            Ok(character) => (6 * character.len_utf16(), character),
            Err(_) => (6, char::REPLACEMENT_CHARACTER),
        },
    })
}

fn percent(text: &[u8]) -> Option<(usize, char)> {
    let mut bytes = [0; 4];
    for (index, &[mark, high, low]) in text.as_chunks().0.iter().take(4).enumerate() {
        *bytes.get_mut(index)? = hex_pair(high, low).filter(|_| mark == b'%')?;
        if let Ok(character) = str::from_utf8(bytes.part(0..index + 1)) {
            // `%02x` and `%1b` are far more often format strings than control characters.
            let is_text = |c: &char| *c >= ' ' || c.is_ascii_whitespace();
            return Some((3 * (index + 1), character.chars().next().filter(is_text)?));
        }
    }
    None
}

fn entity(text: &[u8]) -> Option<(usize, char)> {
    let end = text.run_within(1, 9, |byte| byte.is_ascii_alphanumeric() || byte == b'#');
    let number = |digits, radix| {
        char::from_u32(u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()?)
    };
    let character = match text.get(1..end).filter(|_| text.at(end) == b';')? {
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        b"commat" => '@',
        b"nbsp" => ' ',
        [b'#', b'x' | b'X', digits @ ..] => number(digits, 16)?,
        [b'#', digits @ ..] => number(digits, 10)?,
        _ => return None,
    };
    character.is_ascii().then_some((end + 1, character))
}
