//! Values without quotes: where they end, and whether they are values at all.

use std::ops::Range;

use super::{
    Codec, Page, Syntax,
    assignment::{in_name, is_quote},
    looks::{is_gibberish, is_wordy, looks_secret},
    name::Name,
    number::count_digits,
    page::{margin, trim},
    value::Written,
};
use crate::bytes::{Bytes, is_identifier};

const LONGEST_REREAD: usize = 4096;

impl Page<'_, '_> {
    pub(super) fn unquoted(
        &mut self,
        name: Name,
        label: Range<usize>,
        mark: usize,
        mut start: usize,
    ) {
        let bytes = self.bytes;
        let line = self.line(mark);
        if start >= line.end {
            return;
        }
        let lead = bytes.part(line.start..label.start);
        let opens_line = lead.len() < 256 && {
            let lead = lead.tail(margin(lead)).trim_ascii();
            lead.iter().all(|byte| b"-*#;/>\"'  ".contains(byte))
                || lead.is_any(&["export", "set", "env", "arg"])
        };
        let is_tight = bytes.at(mark) == b'=' && mark == label.end && start == mark + 1;
        let before = bytes.before(label.start);
        let in_url = is_tight && b"?&#".contains(&before) && !(opens_line && before == b'#');
        // A quote that never closes was cut off, or closes on a later line.
        let is_cut_off = is_quote(bytes.at(start));
        start += usize::from(is_cut_off);
        let rest = bytes.part(0..line.end);
        let end = match name {
            Name::Authorization | Name::Cookie => {
                end_of_header(rest, start, name, is_quote(before))
            }
            Name::Phone | Name::NationalId | Name::Card | Name::Account => {
                return self.labelled_number(name, start);
            }
            _ if in_url => rest.run(start, |byte| byte > b' ' && !b"&#\"'<>)`\\".contains(&byte)),
            _ if opens_line && !is_quote(before) => end_of_line_value(rest, start, name),
            _ => end_of_inline_value(rest, start, before),
        };
        let mut value = trim(bytes, start..end);
        let is_variable = is_tight && !bytes.part(label.clone()).iter().any(u8::is_ascii_lowercase);
        // Configuration is often quoted between pieces of code.
        let is_yaml = opens_line
            && bytes.at(mark) == b':'
            && value.end == line.end
            && bytes.part(value.clone()).iter().all(u8::is_ascii_lowercase);
        let is_setting = is_variable || (is_yaml && name == Name::Password && value.len() >= 6);
        let is_literal = in_url
            || (is_tight && before == b';')
            || matches!(name, Name::Authorization | Name::Cookie);
        let content = bytes.part(value.clone());
        let mut name = if in_url && name == Name::Doubtful { Name::Random } else { name };
        let is_refused = if is_literal {
            !in_url && is_expression(content)
        } else if self.is_source(mark) && !(is_setting && self.syntax(mark) != Syntax::Source) {
            // Only a number, or text inside a string or a comment, is a literal here.
            let lead = lead.tail(lead.len().saturating_sub(256));
            let is_text = b"\"'`"
                .iter()
                .any(|&quote| lead.iter().filter(|&&byte| byte == quote).count() % 2 == 1)
                || lead.contains(&b'#')
                || lead.windows(2).any(|pair| pair == b"//");
            value.end = bytes.run_back(value.end, value.len(), |byte| b",;".contains(&byte));
            let content = bytes.part(value.clone());
            let word = content.part(0..content.run(0, |byte| byte > b' '));
            let is_number = content.len() >= if name == Name::Pin { 4 } else { 6 }
                && content.iter().all(u8::is_ascii_digit)
                && matches!(name, Name::Password | Name::Pin);
            name = if is_number { name } else { name.weakened() };
            let is_made_up = looks_secret(word)
                && word.iter().any(u8::is_ascii_digit)
                && !word.iter().any(|byte| b"([{<".contains(byte));
            // A log line can look like code, and its values are not names.
            let is_logged = self.syntax(mark) != Syntax::Source
                && word.len() == content.len()
                && !is_name(word);
            !is_number && (is_expression(content) || !(is_made_up && (is_text || is_logged)))
        } else {
            // After a colon in running text comes a sentence more often than a value.
            if is_cut_off
                || (!opens_line
                    && !is_tight
                    && (start == mark + 1
                        || rest.run(value.end, |byte| !byte.is_ascii_alphabetic()) < line.end
                            && bytes.at(value.end) == b' '))
            {
                name = name.weakened();
            }
            // A word and a comma end a line in a list of arguments or fields.
            let is_argument = bytes.part(value.end..line.end) == b","
                && !looks_secret(content)
                && self.syntax(mark) != Syntax::Config;
            is_argument || is_expression(content) || self.repeats_name(start, content)
        };
        let is_claimed = !is_refused
            && (self.claim(
                name,
                value.clone(),
                if in_url { Codec::Web } else { Codec::Plain },
                Written::Bare,
            ) || {
                let first =
                    value.start..bytes.part(0..value.end).run(value.start, |byte| byte > b' ');
                first.end < value.end
                    && !matches!(name, Name::Authorization | Name::Cookie)
                    && self.claim(name.weakened(), first, Codec::Plain, Written::Bare)
            });
        if is_claimed && is_cut_off && opens_line {
            self.rest_of_string(start, line.end);
        }
        // A refused value may hold other names, unless it is one long word.
        let is_long_word =
            value.len() > LONGEST_REREAD && !bytes.part(value.clone()).contains(&b' ');
        if is_long_word || (is_claimed && !matches!(name, Name::Authorization | Name::Cookie)) {
            self.done.name = self.done.name.max(value.end);
        }
    }

    /// Masks all of the string whose content begins at `start`, if it ends a later line.
    fn rest_of_string(&mut self, start: usize, line_end: usize) {
        let later = self.bytes.part(line_end..line_end + LONGEST_REREAD);
        let close = memchr::memchr(self.bytes.before(start), later).map(|at| line_end + at);
        let ends_value = |&close: &usize| {
            !b"=: ".contains(&self.bytes.before(close))
                && b"\0\r\n".contains(&self.bytes.at(close + 1))
        };
        if let Some(close) = close.filter(ends_value) {
            self.claim(Name::Opaque, trim(self.bytes, start..close), Codec::Plain, Written::Quoted);
        }
    }
}

/// Whether another `key=` begins after the separator at `at`.
fn starts_next_pair(line: &[u8], at: usize) -> bool {
    let key = line.run_within(at + 1, 32, |byte| {
        byte.is_ascii_alphabetic() || byte == b'_' || (byte == b' ' && line.at(at) == b';')
    });
    key > at + 2 && line.at(key) == b'='
}

/// A header in a log line ends after its scheme and credentials, or after its last cookie.
fn end_of_header(line: &[u8], start: usize, name: Name, is_in_quotes: bool) -> usize {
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

/// A value that has its line to itself runs to the end, short of a comment or another setting.
fn end_of_line_value(line: &[u8], start: usize, name: Name) -> usize {
    let ends = |&at: &usize| match line.at(at) {
        b' ' | b'\t' => {
            name != Name::Password
                || b"#;/-&|\\.".contains(&line.at(at + 1))
                || starts_next_pair(line, at)
        }
        b';' | b'&' => starts_next_pair(line, at) || (at + 1 == line.len() && line.at(at) == b';'),
        b',' => at + 1 == line.len() || line.at(at + 1) == b' ',
        0 => true,
        _ => false,
    };
    (start..line.len()).find(ends).unwrap_or(line.len())
}

fn end_of_inline_value(line: &[u8], start: usize, before: u8) -> usize {
    if before == b';' && line.at(start) == b'{' {
        return (line.run_within(start, 256, |byte| byte != b'}') + 1).min(line.len());
    }
    let ends = |&at: &usize| match line.at(at) {
        b';' if before == b';' => true,
        b';' | b'&' | b',' | b'|' => starts_next_pair(line, at),
        b'<' => line.at(at + 1) == b'/',
        b'\\' => b"nr\"".contains(&line.at(at + 1)),
        byte @ (b'"' | b'\'' | b'`') => byte == before || !line.at(at + 1).is_ascii_alphanumeric(),
        byte => byte <= b' ',
    };
    let end = (start..line.len()).find(ends).unwrap_or(line.len());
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

/// `get_password()`, `config.db.password`, `env["X"]`, `Option<String>`, `*alias` or `!Ref x`.
pub(super) fn is_expression(value: &[u8]) -> bool {
    let start = value.run_within(0, 2, |byte| b"&*!@:$".contains(&byte));
    let end = value.run_within(start, 256, |byte| is_identifier(byte) || b".:?".contains(&byte));
    let (path, rest) = (value.part(start..end), value.tail(end));
    let parts = || path.split(|byte| b".:?_".contains(byte));
    if path.is_empty() {
        return matches!(value, [b'{' | b'[' | b'(', ..])
            && (value.len() < 4 || value.contains(&b' ') || value.contains(&b'"'));
    }
    let is_qualified = path.windows(2).any(|pair| pair == b"::")
        || (path.contains(&b'.') && rest.is_empty() && Name::of(path).is_some());
    if is_qualified
        || value.starts_with(b"*const ")
        || value.starts_with(b"*mut ")
        || (rest.starts_with(b"![") && is_wordy(value))
    {
        return true;
    }
    let is_scrambled = !value.iter().any(|byte| b" \"'".contains(byte))
        && (value.tail(start).iter().any(|byte| b"#%^~@$".contains(byte))
            || (is_gibberish(value) && value.iter().any(u8::is_ascii_digit)));
    if is_scrambled
        || path.at(0).is_ascii_digit()
        || parts().any(|part| is_gibberish(part) || (looks_secret(part) && count_digits(part) > 1))
    {
        return false;
    }
    match rest {
        [b'(' | b'[' | b'<' | b'{', inner @ ..] => {
            inner.is_empty()
                || inner.iter().any(|byte| b")]>}\"' ".contains(byte))
                    && !inner.last().is_some_and(|last| {
                        last.is_ascii_alphanumeric()
                            && !inner.contains(&b'.')
                            && !inner.contains(&b' ')
                    })
                || (path.len() > 3
                    && !inner.iter().any(u8::is_ascii_digit)
                    && inner.iter().all(|&byte| in_name(byte)))
        }
        [b'-', b'>', ..] => true,
        [b' ', ..] if value.at(0) == b'!' => true,
        [] => {
            (start > 0 && !looks_secret(path))
                || (path.iter().any(|byte| b".:".contains(byte))
                    && (Name::of(path).is_some()
                        || parts().next().is_some_and(|root| {
                            root.is_any(&[
                                "self", "this", "var", "local", "process", "os", "env", "config",
                                "settings", "args", "options", "data", "module",
                            ])
                        })))
        }
        _ => false,
    }
}

/// Whether a word with digits in it is still more like a variable than a password.
fn is_name(word: &[u8]) -> bool {
    let is_path = word.iter().all(|&byte| is_identifier(byte) || b".:".contains(&byte));
    is_path
        && !is_gibberish(word)
        && (Name::of(word).is_some()
            || word.iter().any(|byte| b"_.:".contains(byte))
            || (is_wordy(word) && !word.before(word.len()).is_ascii_digit()))
}
