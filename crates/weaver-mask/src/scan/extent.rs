//! Where a value without quotes ends.

use std::ops::Range;

use super::{command::is_command, name::Name, spelling::is_plain_word, word::inner_quote};
use crate::bytes::{Bytes, is_blank, is_identifier};

/// Whether another `key=` begins after the separator at `at`.
pub(super) fn starts_next_pair(line: &[u8], at: usize) -> bool {
    let key = line.run_within(at + 1, 32, |byte| {
        byte.is_ascii_alphabetic() || b"_.".contains(&byte) || (byte == b' ' && line.at(at) == b';')
    });
    key > at + 2
        && line.at(key) == b'='
        && line.part(at + 1..key).split(|&byte| byte == b'.').all(|part| part.len() > 1)
}

/// A header in a log line ends after its scheme and credentials, or after its last cookie.
pub(super) fn end_of_header(line: &[u8], start: usize, name: Name, is_in_quotes: bool) -> usize {
    let mut spaces_left = usize::from(name == Name::Authorization);
    let ends = |&at: &usize| match line.at(at) {
        b'\'' | b'`' => true,
        b'"' => is_in_quotes,
        b' ' if b";, ".contains(&line.before(at)) => false,
        b' ' => spaces_left.checked_sub(1).map(|left| spaces_left = left).is_none(),
        _ => false,
    };
    (start..line.len()).find(ends).unwrap_or(line.len())
}

/// Whether the shell operator at `at` ends a word. A password may hold the same characters, so
/// what follows must read as a command or a file.
pub(super) fn is_operator(line: &[u8], at: usize) -> bool {
    let next = match line.tail(at) {
        [b'&', b'&', ..] | [b'|', b'|', ..] | [b'>', b'>', ..] | [b'$', b'(', ..] => at + 2,
        [b';' | b'|' | b'&' | b'>' | b'<' | b'`', ..] => at + 1,
        _ => return false,
    };
    let start = line.run_within(next, 8, is_blank);
    let end = line.run_within(start, 128, |byte| is_identifier(byte) || b"-./~".contains(&byte));
    let word = line.part(start..end);
    let is_whole = line.at(end) <= b' ' || b";&|)`\"'".contains(&line.at(end));
    let has_arguments = line.at(end) == b' ' && line.at(end + 1) > b'#';
    let is_path = ["./", "../", "~/", "/"].iter().any(|root| word.starts_with(root.as_bytes()));
    let is_plain = word.len() >= 4 && word.split(|byte| b"-_./~".contains(byte)).all(is_plain_word);
    let is_lower_case = !word.iter().any(u8::is_ascii_uppercase);
    let is_doubled = next == at + 2;
    (start > next && is_doubled)
        || (is_whole && is_command(word) && (is_doubled || has_arguments || word.ends_with(b"sh")))
        || (is_whole && is_plain && is_lower_case && (is_path || word.ends_with(b".sh")))
        || (is_doubled && word.len() >= 2 && is_lower_case && has_arguments)
}

/// Whether the words from `start` on are a command that a variable is set for.
fn is_command_line(line: &[u8], start: usize) -> bool {
    let end = line.run_within(start, 64, |byte| byte > b' ');
    let rest = line.part(start..start + 128);
    let is_option = |pair: &[u8]| matches!(pair, [b' ', b'-', b'-' | b'a'..=b'z' | b'A'..=b'Z']);
    let word = line.part(start..end);
    (is_command(word) && (end < line.len() || word != b"cat"))
        || (word.contains(&b'/') && word.split(|byte| b"-_./".contains(byte)).all(is_plain_word))
        || rest.windows(3).any(is_option)
}

/// How many words a value that has its line to itself may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Words {
    One,
    /// Several, unless they are a command, as in `PGPASSWORD=x psql`.
    UpToCommand,
    Several,
}

/// A value that has its line to itself runs to the end, short of a comment or another setting.
pub(super) fn end_of_line_value(line: &[u8], start: usize, words: Words) -> usize {
    let ends = |&at: &usize| match line.at(at) {
        b' ' => {
            words == Words::One
                || b"#;/-&|\\.( ".contains(&line.at(at + 1))
                || line.tail(at).starts_with(b" => ")
                || starts_next_pair(line, at)
                || (words == Words::UpToCommand && is_command_line(line, at + 1))
        }
        b';' if at + 1 == line.len() || line.at(at + 1) == b' ' => true,
        b';' | b'&' if starts_next_pair(line, at) => true,
        b',' => at + 1 == line.len() || line.at(at + 1) == b' ',
        0 | b'\t' => true,
        b'<' if matches!(line.tail(at), [_, b'b', b'r', b'>' | b'/' | b' ', ..]) => true,
        _ => is_operator(line, at),
    };
    (start..line.len()).find(ends).unwrap_or(line.len())
}

pub(super) fn end_of_inline_value(line: &[u8], start: usize, before: u8) -> usize {
    if before == b';' && line.at(start) == b'{' {
        return (line.run_within(start, 256, |byte| byte != b'}') + 1).min(line.len());
    }
    let ends = |&at: &usize| match line.at(at) {
        b';' if before == b';' => true,
        _ if is_operator(line, at) => true,
        b';' | b'&' | b',' | b'|' => starts_next_pair(line, at),
        b'<' => line.at(at + 1) == b'/' || line.tail(at).starts_with(b"<br"),
        b'\\' => b"nr\"".contains(&line.at(at + 1)),
        byte @ (b'"' | b'\'' | b'`') => byte == before || !line.at(at + 1).is_ascii_alphanumeric(),
        byte => byte <= b' ',
    };
    let end_from = |from| (from..line.len()).find(ends).unwrap_or(line.len());
    let mut end = end_from(start);
    while let Some(length) = inner_quote(line.tail(end)) {
        end = end_from(end + length);
    }
    trim_punctuation(line, start..end).end
}

/// Leaves out the punctuation that closes a clause or an outer bracket.
pub(super) fn trim_punctuation(text: &[u8], mut range: Range<usize>) -> Range<usize> {
    for _ in 0..4 {
        let opens = |bracket| text.part(range.clone()).contains(&bracket);
        match text.part(range.clone()) {
            [.., b'.', b'.'] => break,
            [.., b',' | b';' | b'.' | b':'] => range.end -= 1,
            [.., b')'] if !opens(b'(') => range.end -= 1,
            [.., close @ (b']' | b'}' | b'>')] if !opens(close - 2) => range.end -= 1,
            _ => break,
        }
    }
    range
}
