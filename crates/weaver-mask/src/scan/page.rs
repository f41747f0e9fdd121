//! Reading text that is not JSON, and calling each detector where the prefilter points.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3, memrchr};

use super::{
    Codec, Scanner, Span, Syntax,
    name::Name,
    reference::is_template,
    row::Block,
    syntax::Parts,
    trigger::{self, Triggers},
    value::Written,
    word::inner_quote,
};
use crate::{
    Kind,
    bytes::{Bytes, is_blank},
};

/// One decoded text.
pub(super) struct Page<'p, 'a> {
    pub(super) scanner: &'p mut Scanner<'a>,
    pub(super) text: &'p str,
    pub(super) bytes: &'p [u8],
    pub(super) done: Done,
    pub(super) parts: Parts,
    line: Range<usize>,
}

/// How far each detector has read. None goes back, which keeps the scan linear.
#[derive(Default)]
pub(super) struct Done {
    pub(super) address: usize,
    pub(super) block: usize,
    pub(super) digits: usize,
    /// From the header of the last HTML table to its last row.
    pub(super) html_rows: Range<usize>,
    pub(super) invisible: usize,
    pub(super) manifest: usize,
    pub(super) name: usize,
    pub(super) option: usize,
    /// How far commands' names have been sought, and which have been seen since the last command ended.
    pub(super) commands: (usize, u16),
    pub(super) personal: usize,
    /// The rows that were last followed up to their header.
    pub(super) rows: Option<Block>,
    pub(super) run: usize,
    /// Whether the rows of SQL statements have been read, which is done for the whole page at once.
    pub(super) sql: bool,
    pub(super) table: usize,
    pub(super) token: usize,
    pub(super) tuples: usize,
}

impl<'p, 'a> Page<'p, 'a> {
    pub(super) fn new(scanner: &'p mut Scanner<'a>, text: &'p str) -> Self {
        let parts = Parts::new(scanner.syntax);
        Self { scanner, text, bytes: text.as_bytes(), done: Done::default(), parts, line: 0..0 }
    }

    /// Reads a stretch in which quoted strings may hold backslash escapes.
    pub(super) fn read_with_escapes(&mut self, range: Range<usize>) {
        let bytes = self.bytes.part(0..range.end);
        if bytes.run(range.start, |byte| byte.is_ascii_whitespace()) >= range.end {
            return;
        }
        self.scanner.exact(self.text, range.clone());
        if self.scanner.rules.is_some() {
            self.private_keys(range.clone());
            self.foreign_passwords(range.clone());
        }
        let (mut read, mut from) = (range.start, range.start);
        while let Some(backslash) = memchr(b'\\', bytes.tail(from)).map(|at| at + from) {
            let line = self.line(backslash);
            let line = line.start.max(from)..line.end.min(range.end);
            let is_script = self.syntax(line.start) == Syntax::Shell;
            for string in escaped_strings(bytes.part(0..line.end), line.start, is_script) {
                self.read_unescaped(read..string.start);
                read = string.end;
                self.scanner.syntax = self.syntax(string.start);
                self.scanner.within(self.text, string, Codec::Backslash, Scanner::layer);
            }
            from = line.end.max(backslash + 1);
        }
        self.read_unescaped(read..range.end);
    }

    fn read_unescaped(&mut self, range: Range<usize>) {
        self.scanner.web_escapes(self.text, range.clone());
        if self.scanner.rules.is_some() {
            self.detect(range, trigger::DETECTORS | self.scanner.optional);
        }
    }

    pub(super) fn detect(&mut self, range: Range<usize>, wanted: u8) {
        let mut triggers = Triggers::default();
        for (offset, &byte) in self.bytes.part(range.clone()).iter().enumerate() {
            if let Some(fired) = triggers.step(byte, wanted) {
                self.dispatch(range.start + offset, fired);
            }
        }
    }

    #[inline(never)]
    fn dispatch(&mut self, at: usize, fired: u8) {
        if fired & trigger::DIGITS != 0 && at >= self.done.digits {
            self.number(at);
        }
        if fired & trigger::VENDOR != 0 && at >= self.done.token + 2 {
            self.vendor_token(at - 2);
        }
        if fired & trigger::NAME != 0 && at >= self.done.name + 2 {
            self.named_value(at - 2);
        }
        if fired & trigger::PERSONAL != 0 && at >= self.done.personal {
            self.personal_field(at);
        }
        if fired & trigger::RUN != 0 && at >= self.done.run {
            self.long_run(at + 1 - trigger::LONG_RUN);
        }
        if fired & trigger::OPTION != 0 && at >= self.done.option {
            match self.bytes.before(at) {
                b'-' => self.command_option(at - 1),
                _ => self.command_phrase(at),
            }
        }
        if fired & trigger::MARK != 0 {
            match self.bytes.at(at) {
                b'@' if at >= self.done.address => self.address(at),
                b'@' => {}
                b'~' => self.entra_secret(at),
                _ if at >= self.done.invisible => self.invisible(at),
                _ => {}
            }
        }
    }

    /// Masks a value that its own shape gives away.
    pub(super) fn mask(&mut self, range: Range<usize>, kind: Kind) {
        self.scanner.push(Span::shaped(range, kind));
    }

    /// Masks the value in `range` if it suits `name`, and says whether it did.
    pub(super) fn claim(
        &mut self,
        name: Name,
        range: Range<usize>,
        codec: Codec,
        written: Written,
    ) -> bool {
        let before = self.scanner.spans.len();
        self.scanner.syntax = self.syntax(range.start);
        let is_expanded =
            self.scanner.syntax == Syntax::Shell && self.bytes.before(range.start) != b'\'';
        if is_expanded && is_template(self.bytes.part(range.clone()), true) {
            return false;
        }
        if !range.is_empty() && self.scanner.spend(range.len()) {
            self.scanner.within(self.text, range, codec, |scanner, value| {
                scanner.claim(name, value, written)
            });
        }
        self.scanner.spans.len() > before
    }

    /// The line around `at`, without its ending.
    pub(super) fn line(&mut self, at: usize) -> Range<usize> {
        if !(self.line.start <= at && at < self.line.end) {
            let first = if at >= 3 && self.text.starts_with('\u{feff}') { 3 } else { 0 };
            let start = memrchr(b'\n', self.bytes.part(0..at)).map_or(first, |newline| newline + 1);
            let end =
                memchr(b'\n', self.bytes.tail(at)).map_or(self.bytes.len(), |length| at + length);
            self.line = start..end;
            self.scanner.spend(self.line.len());
        }
        let has_return = self.line.end > at && self.bytes.before(self.line.end) == b'\r';
        self.line.start..self.line.end - usize::from(has_return)
    }

    /// The line after the one that ends at `end`.
    pub(super) fn line_after(&mut self, end: usize) -> Option<Range<usize>> {
        let start = end + memchr(b'\n', self.bytes.part(end..end + 2))? + 1;
        (start < self.bytes.len()).then(|| self.line(start))
    }

    /// The line before the one that starts at `start`.
    pub(super) fn line_before(&mut self, start: usize) -> Option<Range<usize>> {
        (self.bytes.before(start) == b'\n').then_some(())?;
        let line = self.line(start - 1);
        Some(line.start..line.end - usize::from(self.bytes.part(line).ends_with(b"\r")))
    }

    /// Whether a word may begin at `at`. A literal `\n` ends the word before it.
    pub(super) fn starts_word(&self, at: usize) -> bool {
        let before = self.bytes.before(at);
        !before.is_ascii_alphanumeric()
            || (b"nrt".contains(&before) && self.bytes.before(at - 1) == b'\\')
    }

    pub(super) fn skip_blanks(&self, at: usize) -> usize {
        self.bytes.run_within(at, 256, is_blank)
    }

    /// The content of the string whose opening quote is at `at`, if it closes on the same line.
    pub(super) fn quoted(&mut self, at: usize) -> Option<(Range<usize>, Codec)> {
        let quote = self.bytes.at(at);
        b"\"'`".contains(&quote).then_some(())?;
        if self.bytes.tail(at).starts_with(&[quote; 3]) && quote != b'`' {
            let body = self.bytes.part(at + 3..at + (1 << 14));
            let length = body.windows(3).position(|window| window == [quote; 3])?;
            return Some((trim(self.bytes, at + 3..at + 3 + length), Codec::Plain));
        }
        let line = self.bytes.part(0..self.line(at).end);
        let (mut from, mut codec) = (at + 1, Codec::Plain);
        loop {
            let next = from + memchr2(quote, b'\\', line.tail(from))?;
            if line.at(next) == b'\\' {
                let is_last =
                    line.at(next + 1) == quote && !line.part(next + 2..next + 256).contains(&quote);
                if !is_last && (quote == b'"' || line.at(next + 1) == quote) {
                    codec = Codec::Backslash;
                }
                from = next + if is_last { 1 } else { 2 };
            } else if let Some(length) = inner_quote(line.tail(next)) {
                from = next + length;
            } else if line.at(next + 1) == quote && next > at + 1 {
                (from, codec) = (next + 2, Codec::Doubled(quote));
            } else {
                return Some((at + 1..next, codec));
            }
        }
    }
}

pub(super) fn trim(text: &[u8], range: Range<usize>) -> Range<usize> {
    let part = text.part(range.clone());
    let start = range.start + part.len() - part.trim_ascii_start().len();
    start..start + part.trim_ascii().len()
}

/// How many bytes of `line` are margin: indentation, a diff's sign, a line number or grep's prefix.
pub(super) fn margin(line: &[u8]) -> usize {
    let path = line.run_within(0, 200, |byte| byte > b' ' && !b":=\"".contains(&byte));
    let is_path =
        line.at(path) == b':' && line.at(path + 1) > b' ' && line.part(0..path).contains(&b'.');
    let start = if is_path { path + 1 } else { line.run_within(0, 8, is_blank) };
    let digits = line.run_within(start, 8, |byte| byte.is_ascii_digit());
    let number = match line.tail(digits) {
        _ if digits == start => start * usize::from(is_path),
        // `grep` does not indent its numbers, and eight digits and a dash begin a UUID.
        [b'-', ..] if (start > 0 && !is_path) || digits - start == 8 => 0,
        [b'\t' | b':' | b'|' | b'-' | b' ', ..] => {
            digits + 1 + usize::from(line.tail(digits).starts_with(b" |"))
        }
        [0xe2, 0x86, 0x92, ..] | [0xe2, 0x94, 0x82, ..] => digits + 3,
        _ => 0,
    };
    let is_signed = number == 0
        && matches!(line, [b'+', ..] | [b'-', b' ', b' ', ..] | [b'-', b'A'..=b'z', ..]);
    line.run(number + usize::from(is_signed), is_blank)
}

/// The quoted strings with backslashes in them, on the last line of `text`.
fn escaped_strings(
    text: &[u8],
    mut from: usize,
    is_script: bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut outside = from;
    std::iter::from_fn(move || {
        loop {
            let open = from + memchr3(b'"', b'\'', b'\\', text.tail(from))?;
            let mark = text.at(open);
            from = open + 1;
            // An escaped quote outside any string means that the string began before this text.
            let is_inside = mark == b'\\'
                && matches!(text.tail(open), [_, b'"', ..] | [_, b'u', b'0', b'0', ..]);
            // In a script, one in the middle of a word is only a character of that word.
            if is_inside
                && is_script
                && text.at(from) == b'"'
                && text.before(open).is_ascii_alphanumeric()
                && text.at(from + 1).is_ascii_alphanumeric()
            {
                from += 1;
                continue;
            }
            let is_apostrophe = mark == b'\''
                && text.before(open).is_ascii_alphanumeric()
                && text.before(open) != b'b';
            if is_apostrophe || (mark == b'\\' && !is_inside) {
                continue;
            }
            let (start, quote) = if is_inside { (outside, b'"') } else { (open + 1, mark) };
            let (mut at, mut is_escaped) = (open + usize::from(!is_inside), false);
            let end = loop {
                match memchr2(quote, b'\\', text.tail(at)).map(|next| at + next) {
                    Some(next) if text.at(next) == b'\\' => {
                        is_escaped |= Codec::Backslash.escape_at(text, next).is_some();
                        at = next + 2;
                    }
                    end => break end.unwrap_or(text.len()),
                }
            };
            (from, outside) = (end + 1, end + 1);
            if is_escaped {
                return Some(start..end);
            }
        }
    })
}
