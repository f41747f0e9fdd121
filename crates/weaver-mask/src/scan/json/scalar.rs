//! One string, number or keyword of JSON.

use std::ops::Range;

use memchr::memchr3;

use crate::{
    bytes::{Bytes, slice},
    scan::{Codec, Scanner, name::Name, trigger},
};

#[derive(Clone, Default)]
pub(super) struct Scalar {
    /// Without the quotes.
    pub(super) range: Range<usize>,
    pub(super) is_string: bool,
    pub(super) is_escaped: bool,
    pub(super) fired: u8,
}

impl Scalar {
    #[inline]
    pub(super) fn string(text: &[u8], quote: usize) -> Option<Self> {
        let (length, mut fired) = trigger::survey(text.tail(quote + 1));
        let (mut end, mut is_escaped) = (quote + 1 + length, false);
        while text.at(end) != b'"' {
            if text.get(end)? == &b'\n' {
                return None;
            }
            is_escaped |= text.at(end) == b'\\';
            end += 1 + usize::from(text.at(end) == b'\\');
            end += memchr3(b'"', b'\\', b'\n', text.tail(end))?;
            fired = u8::MAX;
        }
        Some(Self { range: quote + 1..end, is_string: true, is_escaped, fired })
    }

    pub(super) fn read(text: &[u8], at: usize) -> Option<Self> {
        let end = match text.tail(at) {
            [b'"', ..] => return Self::string(text, at),
            [b'-' | b'0'..=b'9', ..] => {
                text.run(at, |byte| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E'))
            }
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => at + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => at + 5,
            _ => return None,
        };
        Some(Self { range: at..end, ..Self::default() })
    }

    pub(super) fn end(&self) -> usize {
        self.range.end + usize::from(self.is_string)
    }

    pub(super) fn codec(&self) -> Codec {
        if self.is_escaped { Codec::Json } else { Codec::Plain }
    }

    #[inline]
    pub(super) fn name(&self, text: &str, scanner: &Scanner<'_>) -> Option<Name> {
        (self.fired & (trigger::NAME | scanner.optional) != 0).then_some(())?;
        (self.range.len() <= 600).then_some(())?;
        scanner.name(self.codec().decode(slice(text, self.range.clone())).as_bytes())
    }
}
