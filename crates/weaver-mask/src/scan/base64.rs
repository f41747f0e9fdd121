//! Secrets that base64 keeps from the other detectors.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use super::{Page, settle, trigger::is_base64};
use crate::{Class, Kind, bytes::Bytes};

/// An encoded text up to this length is masked whole, and a longer one only where it must be.
const LONGEST_WHOLE: usize = 512;

/// The stretches of base64 that `value` gives at each of its three alignments, in both alphabets.
pub(crate) fn base64_forms(value: &[u8]) -> impl Iterator<Item = String> {
    (0..3).flat_map(move |offset| {
        let mut form = STANDARD_NO_PAD.encode([[0; 2].part(0..offset), value].concat());
        // The characters at either edge also hold bits of the neighbours.
        form.truncate((offset + value.len()) * 4 / 3);
        let form = form.split_off((offset * 4usize).div_ceil(3).min(form.len()));
        [form.replace('+', "-").replace('/', "_"), form]
    })
}

fn sextet(byte: u8) -> Option<u32> {
    Some(u32::from(match byte {
        b'A'..=b'Z' => byte - b'A',
        b'a'..=b'z' => byte - b'a' + 26,
        b'0'..=b'9' => byte - b'0' + 52,
        b'+' | b'-' => 62,
        b'/' | b'_' => 63,
        _ => return None,
    }))
}

/// Decodes for as long as the result is text. A library would decode an image to its end first.
fn decode_text(encoded: &[u8]) -> impl Iterator<Item = u8> {
    let (mut bits, mut held) = (0, 0);
    let bytes = encoded.iter().filter_map(|&byte| sextet(byte)).filter_map(move |sextet| {
        (bits, held) = (bits << 6 | sextet, held + 6);
        (held >= 8).then(|| {
            held -= 8;
            (bits >> held) as u8
        })
    });
    bytes.take_while(|&byte| byte >= b' ' || byte.is_ascii_whitespace())
}

impl Page<'_, '_> {
    /// Scans the text that the run in `range` encodes, with any lines that it wraps onto.
    pub(super) fn encoded_text(&mut self, mut range: Range<usize>) {
        let bytes = self.bytes;
        if decode_text(bytes.part(range.start..range.start + 12)).take_while(u8::is_ascii).count()
            < 9
        {
            return;
        }
        let mut line = range.len();
        while matches!(line, 60 | 64 | 76) && b"\r\n".contains(&bytes.at(range.end)) {
            let start = bytes.run_within(range.end, 34, |byte| byte.is_ascii_whitespace());
            let end = bytes.run(start, is_base64);
            if end == start || !b"=\r\n\0\"".contains(&bytes.at(end)) {
                break;
            }
            (line, range.end) = (end - start, end);
        }
        range.end = bytes.run_within(range.end, 2, |byte| byte == b'=');
        self.done.run = range.end;
        let decoded: Vec<u8> = decode_text(bytes.part(range.clone())).collect();
        let text = decoded.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let first = self.scanner.spans.len();
        self.scanner.layer(text);
        let mut found = self.scanner.spans.split_off(first);
        found.retain(|span| span.kind.class() != Class::Harmless);
        settle(&mut found);
        if range.len() <= LONGEST_WHOLE {
            let is_basic =
                bytes.part(range.start.saturating_sub(6)..range.start).is_any(&["basic "])
                    && text.contains(':');
            if is_basic {
                self.mask(range.clone(), Kind::Secret);
            }
            let kind = found.iter().map(|span| span.kind).min();
            return self.scanner.spans.extend(kind.map(|kind| super::Span::shaped(range, kind)));
        }
        let mut places = range.clone().filter(|&at| is_base64(bytes.at(at))).enumerate().peekable();
        let mut place = |index: usize| {
            while places.next_if(|&(passed, _)| passed < index).is_some() {}
            places.peek().map_or(range.end, |&(_, at)| at)
        };
        for span in found {
            let covering =
                place(span.range.start * 4 / 3)..place((span.range.end * 4).div_ceil(3) - 1) + 1;
            self.scanner
                .spans
                .push(super::Span::shaped(covering.start..covering.end.min(range.end), span.kind));
        }
    }
}
