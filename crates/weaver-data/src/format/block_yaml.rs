//! The plain lines that make up most YAML, read several times faster than the parser reads them.
//!
//! An entry with anything else in it goes to the parser by itself. `None` means that the parser
//! must read the whole text, as it must to follow an alias or to name a fault.

use super::yaml::Writer;
use crate::cut::{self, slice};

/// The parser gives up on a longer key.
const LONGEST_KEY: usize = 1000;

struct Reader<'a> {
    writer: &'a mut Writer,
    text: &'a str,
    /// Where the next line starts.
    next: usize,
    /// The column of each open collection, and whether it is a mapping.
    open: Vec<(usize, bool)>,
    /// Whether the last key or dash has no value yet.
    is_waiting: bool,
    /// Whether the document has had its collection.
    has_root: bool,
}

pub(super) fn write(text: &str, writer: &mut Writer) -> Option<()> {
    let bytes = text.as_bytes();
    if memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n')) {
        return None;
    }
    let mut reader =
        Reader { writer, text, next: 0, open: Vec::new(), is_waiting: false, has_root: false };
    while reader.next < text.len() {
        let start = reader.next;
        let line = reader.take_line();
        let content = line.trim_start_matches(' ');
        if line == "---" {
            reader.end_document()?;
        } else if content.starts_with('#') {
            is_ordinary(content).then_some(())?;
        } else if !content.is_empty() {
            reader.entry(start, line.len() - content.len(), content)?;
        }
    }
    reader.end_document()
}

impl<'a> Reader<'a> {
    /// The next line, without the spaces and the break at its end.
    fn take_line(&mut self) -> &'a str {
        let rest = slice(self.text, self.next..);
        let len = memchr::memchr(b'\n', rest.as_bytes()).map_or(rest.len(), |at| at + 1);
        self.next += len;
        let kept = rest.bytes().take(len).rposition(|byte| !matches!(byte, b' ' | b'\r' | b'\n'));
        slice(rest, ..kept.map_or(0, |last| last + 1))
    }

    fn end_document(&mut self) -> Option<()> {
        self.end_waiting()?;
        self.has_root = false;
        std::mem::take(&mut self.open).iter().try_for_each(|_| self.writer.close().ok())
    }

    fn end_waiting(&mut self) -> Option<()> {
        if std::mem::take(&mut self.is_waiting) {
            self.writer.scalar("", true, 0).ok()?;
        }
        Some(())
    }

    /// Opens and closes collections until the innermost is the one at `column`.
    fn move_to(&mut self, column: usize, is_mapping: bool) -> Option<()> {
        // A key's list may stand in the key's own column.
        let is_inside =
            |outer: &(usize, bool)| column > outer.0 || (*outer == (column, true) && !is_mapping);
        if !self.has_root || (self.is_waiting && self.open.last().is_some_and(is_inside)) {
            (self.has_root, self.is_waiting) = (true, false);
            self.open.push((column, is_mapping));
            return self.writer.open(is_mapping, 0).ok();
        }
        self.end_waiting()?;
        while *self.open.last()? != (column, is_mapping) {
            self.open.pop().filter(|&inner| inner.0 > column || inner == (column, false))?;
            self.writer.close().ok()?;
        }
        Some(())
    }

    /// Reads `content`, which stands at `column` of the line that begins at `line`.
    fn entry(&mut self, line: usize, mut column: usize, mut content: &str) -> Option<()> {
        while content == "-" || content.starts_with("- ") {
            self.move_to(column, false)?;
            let item = slice(content, 1..).trim_start_matches(' ');
            if !(item.starts_with("- ") || split_key(item).is_some()) {
                return self.value(line, column, None, item);
            }
            (column, content, self.is_waiting) = (column + content.len() - item.len(), item, true);
        }
        self.move_to(column, true)?;
        match split_key(content) {
            Some((key, value)) => self.value(line, column, Some(key), value),
            None if content.starts_with(['"', '\'']) => self.parse_entry(line, column),
            None => None,
        }
    }

    fn value(&mut self, line: usize, column: usize, key: Option<&str>, value: &str) -> Option<()> {
        let is_empty = matches!(value, "{}" | "[]");
        let scalar = if is_empty { Some(("", true)) } else { scalar(value) };
        let Some((text, is_plain)) = scalar.filter(|_| !self.continues(column, value)) else {
            return self.parse_entry(line, column);
        };
        key.into_iter().for_each(|key| self.writer.key(key, true));
        if is_empty {
            return self.writer.open(value == "{}", 0).and_then(|()| self.writer.close()).ok();
        }
        self.is_waiting = value.is_empty();
        if self.is_waiting { Some(()) } else { self.writer.scalar(text, is_plain, 0).ok() }
    }

    /// Whether the next line is more of `value`.
    fn continues(&self, column: usize, value: &str) -> bool {
        let mut next = slice(self.text, self.next..).bytes();
        !value.is_empty()
            && next.by_ref().take(column + 1).filter(|&byte| byte == b' ').count() > column
    }

    /// Gives the parser the entry at `column`, with the lines below it that are indented further.
    fn parse_entry(&mut self, line: usize, column: usize) -> Option<()> {
        let mut end = self.next;
        while end < self.text.len() {
            let next = self.take_line();
            let content = next.trim_start_matches(' ');
            if next.len() - content.len() <= column
                && !(content.is_empty() || content.starts_with('#'))
            {
                break;
            }
            end = self.next;
        }
        self.next = end;
        let entry = slice(self.text, line + column..end);
        // The parser reads a last block scalar differently, so a marker stands for what follows.
        let more = if end < self.text.len() { "...\n" } else { "" };
        self.writer.parse(&[&" ".repeat(column), entry, more].concat(), true).ok()
    }
}

/// Whether `text` is free of tabs and of the characters that YAML forbids or treats specially.
fn is_ordinary(text: &str) -> bool {
    !text.bytes().fold(false, |found, byte| found | matches!(byte, ..b' ' | 0x7f | 0xc2 | 0xef))
}

/// Where the plain scalar that `text` begins with ends: at a key's colon, or with the text.
fn plain_end(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let is_plain = match bytes {
        [b'-', b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z', ..] | [b'-', b'-', b'a'..=b'z', ..] => true,
        [b'[', ..] => cut::placeholder_len(bytes).is_some(),
        [b'.', b'.', ..] => false,
        [first, ..] => {
            first.is_ascii_alphanumeric() || b"_/.$(~<+".contains(first) || *first > 0x7f
        }
        [] => true,
    };
    is_plain.then_some(())?;
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b':' if matches!(bytes.get(at + 1), None | Some(b' ')) => return Some(at),
            b'#' if bytes.get(at - 1) == Some(&b' ') => return None,
            ..b' ' | 0x7f | 0xc2 | 0xef => return None,
            _ => {}
        }
    }
    Some(bytes.len())
}

fn split_key(content: &str) -> Option<(&str, &str)> {
    let (key, rest) = content.split_at_checked(plain_end(content)?)?;
    let value = rest.strip_prefix(':')?.trim_start_matches(' ');
    (key.len() <= LONGEST_KEY && !key.ends_with(' ')).then_some((key, value))
}

/// The text of a scalar that needs no decoding, and whether it is plain.
fn scalar(value: &str) -> Option<(&str, bool)> {
    match value.as_bytes() {
        [quote @ (b'"' | b'\''), inner @ .., last] if last == quote => {
            let text = slice(value, 1..value.len() - 1);
            (memchr::memchr2(*quote, b'\\', inner).is_none() && is_ordinary(text))
                .then_some((text, false))
        }
        _ => (plain_end(value)? == value.len()).then_some((value, true)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::{Writer, write};

    #[rustfmt::skip]
    const OPENINGS: &[&str] = &[
        "a: ", "b: ", "c d:  ", "e: ", "f: ", "g: ", "- ", "- ", "- h: ", "- - ", "-   i: ", "<<: ", "\"j\": ", "[[email:0123456789ab]]: ", "",
    ];
    #[rustfmt::skip]
    const VALUES: &[&str] = &[
        "", "", "", "", "", "", "x", "x y", "1", "-1.5", "~", "true", "\"1\"", "''", "{}", "[]", "é中\u{2028}", "a:b#c", "--flag", "|", "|", ">-", "|+",
        "[[email:0123456789ab]] x", "x # c", "# c", "[1, b]", "{k: v}", "'it''s'", "\"\\n\"", "&n x", "*n", "&n", "!!str 1", "\"open", "shut\"",
        "x: y", "x:", "-", "---", "...", "? k", "\tx", "x\t", "\u{85}", "\u{feff}", "\u{1}", "%x", "@", "a, [b]", "x\ry", "[", "]",
    ];

    /// The JSON by each way of reading. The first is `None` where it leaves the text to the second.
    fn read(text: &str) -> (Option<String>, Result<String, String>) {
        let (mut fast, mut whole) = (Writer::new(text), Writer::new(text));
        (
            write(text, &mut fast).map(|()| fast.finish()),
            whole.parse(text, false).map(|()| whole.finish()),
        )
    }

    #[test]
    fn it_reads_what_the_parser_reads() {
        let indent = select(&[0, 0, 0, 0, 0, 2, 2, 2, 4, 1][..]);
        let line = (
            indent,
            select(OPENINGS),
            select(VALUES),
            select(&["\n", "\n", "\n", "\r\n", " \n", "\n\n", ""][..]),
        )
            .prop_map(|(indent, opening, value, end)| {
                [&" ".repeat(indent), opening, value, end].concat()
            });
        let cases = std::env::var("PROPTEST_CASES").map_or(20_000, |cases| cases.parse().unwrap());
        let config = ProptestConfig {
            cases,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let taken = std::cell::Cell::new(0);
        let check = |lines: Vec<String>| {
            if let (Some(fast), whole) = read(&lines.concat()) {
                prop_assert_eq!(Ok(fast), whole);
                taken.set(taken.get() + 1);
            }
            Ok(())
        };
        TestRunner::new(config).run(&prop::collection::vec(line, 1..7), check).unwrap();
        assert!(taken.get() > cases / 10, "{taken:?}");
    }

    #[test]
    fn an_alias_never_finds_another_entrys_anchor() {
        assert_eq!(read("a: &x 1\nb: &y [*y]\n").0, None);
    }

    #[test]
    #[ignore = "needs WEAVER_CORPUS"]
    fn it_reads_a_real_manifest() {
        let path = std::env::var("WEAVER_CORPUS").unwrap() + "/outputs/k8s_daemonset_list.yaml";
        let (fast, whole) = read(&std::fs::read_to_string(path).unwrap());
        assert_eq!(fast, Some(whole.unwrap()));
    }
}
