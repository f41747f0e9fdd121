//! Reading text that is not JSON, and calling each detector where the prefilter points.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3, memrchr};

use super::{
    Codec, Scanner, Span, Syntax,
    looks::looks_secret,
    name::Name,
    trigger::{self, Triggers},
    value::Written,
};
use crate::{
    Kind,
    bytes::{Bytes, is_blank, slice},
};

/// How far around a name to look for signs of source code.
const NEIGHBOURHOOD: usize = 512;

/// One decoded text.
pub(super) struct Page<'p, 'a> {
    pub(super) scanner: &'p mut Scanner<'a>,
    pub(super) text: &'p str,
    pub(super) bytes: &'p [u8],
    pub(super) done: Done,
    line: Range<usize>,
    neighbourhood: Option<(usize, bool)>,
    /// Where each file of a diff begins. They are sought on first use.
    files: Option<Vec<(usize, Syntax)>>,
}

/// How far each detector has read. None goes back, which keeps the scan linear.
#[derive(Default)]
pub(super) struct Done {
    pub(super) address: usize,
    pub(super) block: usize,
    pub(super) digits: usize,
    pub(super) invisible: usize,
    pub(super) manifest: usize,
    pub(super) name: usize,
    pub(super) option: usize,
    /// How far commands' names have been sought, and which have been seen since the last command ended.
    pub(super) commands: (usize, u16),
    pub(super) run: usize,
    pub(super) table: usize,
    pub(super) token: usize,
}

impl<'p, 'a> Page<'p, 'a> {
    pub(super) fn new(scanner: &'p mut Scanner<'a>, text: &'p str) -> Self {
        let (bytes, done) = (text.as_bytes(), Done::default());
        Self { scanner, text, bytes, done, line: 0..0, neighbourhood: None, files: None }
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
            for string in escaped_strings(bytes.part(0..line.end), line.start) {
                self.read_unescaped(read..string.start);
                read = string.end;
                self.scanner.within(self.text, string, Codec::Backslash, Scanner::layer);
            }
            from = line.end.max(backslash + 1);
        }
        self.read_unescaped(read..range.end);
    }

    fn read_unescaped(&mut self, range: Range<usize>) {
        self.scanner.web_escapes(self.text, range.clone());
        if self.scanner.rules.is_some() {
            self.detect(range, trigger::DETECTORS);
        }
    }

    pub(super) fn detect(&mut self, range: Range<usize>, wanted: u8) {
        let mut triggers = Triggers::default();
        for (offset, &byte) in self.bytes.part(range.clone()).iter().enumerate() {
            let fired = triggers.step(byte) & wanted;
            if fired != 0 {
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
        if fired & trigger::RUN != 0 && at >= self.done.run {
            self.long_run(at + 1 - trigger::LONG_RUN);
        }
        if fired & trigger::OPTION != 0 && at >= self.done.option {
            self.command_option(at - 1);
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
        let (start, is_word) = (range.start, !looks_secret(self.bytes.part(range.clone())));
        if !range.is_empty() && self.scanner.spend(range.len()) {
            self.scanner.within(self.text, range, codec, |scanner, value| {
                scanner.claim(name, value, written)
            });
        }
        let is_claimed = self.scanner.spans.len() > before;
        // Elsewhere in source code, the same word is a name.
        if is_claimed && is_word && self.is_source(start) {
            self.scanner.spans.iter_mut().skip(before).for_each(|span| span.is_contextual = false);
        }
        is_claimed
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
            } else if line.at(next + 1) == quote && next > at + 1 {
                (from, codec) = (next + 2, Codec::Doubled(quote));
            } else {
                return Some((at + 1..next, codec));
            }
        }
    }

    /// The syntax of the file that `at` is in: the whole text's, or in a diff the one named above.
    pub(super) fn syntax(&mut self, at: usize) -> Syntax {
        if self.scanner.syntax != Syntax::Unknown {
            return self.scanner.syntax;
        }
        let files = self.files.get_or_insert_with(|| diffed_files(self.text));
        let above = files.partition_point(|(start, _)| *start <= at).checked_sub(1);
        above.and_then(|index| files.get(index)).map_or(Syntax::Unknown, |(_, syntax)| *syntax)
    }

    /// Whether the text around `at` is source code, by the file's name or else by its looks.
    pub(super) fn is_source(&mut self, at: usize) -> bool {
        let block = at / NEIGHBOURHOOD;
        match (self.syntax(at), self.neighbourhood) {
            (Syntax::Source, _) => true,
            (Syntax::Config, _) => false,
            (_, Some((judged, is_source))) if judged == block => is_source,
            _ => {
                let start = self.text.floor_char_boundary(block.saturating_sub(1) * NEIGHBOURHOOD);
                let end = self.text.floor_char_boundary((block + 2) * NEIGHBOURHOOD);
                let lines = slice(self.text, start..end).trim_start_matches('\u{feff}').lines();
                let (all, code) = lines
                    .fold((0, 0), |(all, code), line| (all + 1, code + usize::from(is_code(line))));
                self.neighbourhood.insert((block, code * 10 > all)).1
            }
        }
    }
}

/// Where each file's hunks begin and end in a unified diff, with the syntax from there on.
fn diffed_files(text: &str) -> Vec<(usize, Syntax)> {
    let mut files: Vec<(usize, Syntax)> = Vec::new();
    if !text.contains("\n+++ ") {
        return files;
    }
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let is_in_file = files.last().is_some_and(|(_, syntax)| *syntax != Syntax::Unknown);
        if let Some(path) = line.strip_prefix("+++ ") {
            files.push((start, Syntax::of_file(path.split('\t').next().unwrap_or(path).trim())));
        } else if is_in_file && !line.starts_with(['+', '-', ' ', '@', '\\', '\r', '\n']) {
            files.push((start, Syntax::Unknown));
        }
        start += line.len();
    }
    files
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

#[rustfmt::skip]
fn is_code(line: &str) -> bool {
    const OPENINGS: &[&str] = &[
        "import ", "def ", "fn ", "pub ", "func ", "function ", "const ", "let ", "var ", "class ", "return ", "self.",
        "this.", "#include", "package ", "use ", "public ", "private ", "async ", "await ", "elif ", "else:", "try:",
        "raise ", "if (", "/**", "* @", "///", ">>> ", "interface ", "// ", "//!", "** ", "\"\"\"", "#define ", "export const ", "export declare ",
    ];
    let line = line.as_bytes().tail(margin(line.as_bytes())).trim_ascii_end();
    let call = line.iter().position(|&byte| byte == b'(').filter(|&at| line.before(at).is_ascii_alphanumeric());
    OPENINGS.iter().any(|opening| line.starts_with(opening.as_bytes()))
        || matches!(line, [.., b')', b';' | b':' | b','] | [.., b')', b' ', b'{'] | [.., b'('] | [b')'])
        || (line.starts_with(b"from ") && line.windows(8).any(|word| word == b" import "))
        || (line.ends_with(b";") && line.contains(&b' '))
        || matches!(line, [b'@', b'A'..=b'z', ..])
        || (call.is_some() && line.ends_with(b")"))
}

/// The quoted strings with backslashes in them, on the last line of `text`.
fn escaped_strings(text: &[u8], mut from: usize) -> impl Iterator<Item = Range<usize>> {
    let mut outside = from;
    std::iter::from_fn(move || {
        loop {
            let open = from + memchr3(b'"', b'\'', b'\\', text.tail(from))?;
            let mark = text.at(open);
            from = open + 1;
            // An escaped quote outside any string means that the string began before this text.
            let is_inside = mark == b'\\'
                && matches!(text.tail(open), [_, b'"', ..] | [_, b'u', b'0', b'0', ..]);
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
