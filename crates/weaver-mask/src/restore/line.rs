//! How a line opens and ends: as an assignment, a member of a mapping, or a comment.

use crate::bytes::{Bytes, is_blank, is_identifier};

/// How much of a line is read to judge it, which keeps the time linear on long lines.
pub(super) const WINDOW: usize = 256;
const DECLARATIONS: &[&str] = &["export ", "readonly ", "local ", "declare -x ", "declare "];

/// What a line begins with, and where the value after that starts.
#[derive(Clone, Copy)]
pub(super) enum Opening {
    /// `name=`. A variable's name is in capitals, or follows a word such as `export`.
    Assignment {
        value: usize,
        is_variable: bool,
    },
    /// `key: ` or `- `. It is sure unless a sentence or a list in prose could begin that way.
    Member {
        value: usize,
        is_sure: bool,
    },
    Other,
}

/// The start of the content of the line at `start`, past a diff's sign, a number and a search's path.
fn past_margin(text: &[u8], start: usize) -> usize {
    let blanks = |from| text.run_within(from, WINDOW, is_blank);
    let digits = |from| text.run_within(from, 10, |byte| byte.is_ascii_digit());
    let mut at = start + if text.tail(start).starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let path = text.run_within(at, WINDOW, |byte| is_identifier(byte) || b"./-".contains(&byte));
    if text.at(path) == b':' && digits(path + 1) > path + 1 && text.at(digits(path + 1)) == b':' {
        at = path + 1;
    }
    let number = blanks(at)..digits(blanks(at));
    at = match text.tail(number.end) {
        [b'\t' | b':', ..] if !number.is_empty() => number.end + 1,
        // An arrow.
        [0xe2, 0x86, 0x92, ..] if !number.is_empty() => number.end + 3,
        _ => at,
    };
    let has_sign = match text.tail(at) {
        [b'-', b' ' | b'-', ..] => false,
        rest => matches!(rest, [b'+' | b'-', ..]),
    };
    blanks(at + usize::from(has_sign))
}

/// Where the text of a comment begins, if the line at `start` is one.
pub(super) fn comment(text: &[u8], start: usize) -> Option<usize> {
    let at = past_margin(text, start);
    let is_comment = matches!(
        text.tail(at),
        [b'#', ..] | [b';', ..] | [b'/', b'/', b' ', ..] | [b'-', b'-', b' ', ..]
    );
    is_comment.then(|| text.run_within(at, WINDOW, |byte| byte == text.at(at)))
}

impl Opening {
    pub(super) fn of(text: &[u8], start: usize) -> Self {
        let content = past_margin(text, start);
        let declaration =
            DECLARATIONS.iter().find(|it| text.tail(content).starts_with(it.as_bytes()));
        let name = content + declaration.map_or(0, |word| word.len());
        let end = text.run_within(name, WINDOW, |byte| is_identifier(byte) || byte == b'.');
        if end > name && text.at(end) == b'=' {
            let is_variable = declaration.is_some() || is_in_capitals(text.part(name..end));
            return Self::Assignment { value: end + 1, is_variable };
        }

        let blanks = |from| text.run_within(from, WINDOW, is_blank);
        let is_item = text.tail(content).starts_with(b"- ");
        let key = if is_item { blanks(content + 1) } else { content };
        let end =
            text.run_within(key, WINDOW, |byte| is_identifier(byte) || b".-/\"'".contains(&byte));
        if end > key && text.at(end) == b':' && is_blank(text.at(end + 1)) {
            let key = text.part(key..end);
            let is_sure = key.at(0).is_ascii_lowercase() || key.contains(&b'_');
            return Self::Member { value: past_anchor(text, blanks(end + 1)), is_sure };
        }
        if is_item { Self::Member { value: key, is_sure: content > start } } else { Self::Other }
    }
}

/// Skips YAML's `&anchor ` or `!!tag `.
fn past_anchor(text: &[u8], at: usize) -> usize {
    let end = text.run_within(at + 1, 64, |byte| is_identifier(byte) || b"-!".contains(&byte));
    if b"&!".contains(&text.at(at)) && text.at(end) == b' ' { end + 1 } else { at }
}

pub(super) fn is_in_capitals(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(u8::is_ascii_lowercase)
}

/// Whether only blanks or a comment follow `at` on its line, which may be inside a JSON string.
pub(super) fn ends_at(text: &[u8], at: usize) -> bool {
    let next = text.run_within(at, WINDOW, is_blank);
    match text.tail(next) {
        [] | [b'\r' | b'\n', ..] | [b'\\', b'n' | b'r', ..] => true,
        [first, ..] => *first == b'#' && next > at,
    }
}

/// Whether the line above the one at `start` opens a literal block of YAML.
pub(super) fn follows_block_header(text: &[u8], start: usize) -> bool {
    let end = text.run_back(start, 8, |byte| b"\r\n +-".contains(&byte));
    let above = text.part(0..end);
    above.ends_with(b": |") || above.ends_with(b"- |")
}
