//! Values beside a telling name, in configuration, source code, markup and logs.

use std::ops::Range;

use super::{
    Codec, Page, Syntax,
    name::{self, LONGEST_NAME, Name, is_name_field, is_value_field},
    page::{margin, trim},
    value::{Written, is_gibberish, is_wordy, looks_random, looks_secret},
};
use crate::bytes::{Bytes, is_blank, is_identifier};

/// A refused value longer than this is not searched for more names.
const LONGEST_REREAD: usize = 256;

/// Words that continue a name across a space, as in "phone number".
#[rustfmt::skip]
const CONTINUATIONS: &[&str] = &[
    "number", "no", "id", "code", "codes", "phrase", "key", "token", "value", "access", "security", "insurance", "license",
    "licence", "account", "answer", "by", "hash", "me", "us",
];

fn in_name(byte: u8) -> bool {
    is_identifier(byte) || byte == b'-' || byte == b'.'
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

impl Page<'_, '_> {
    /// Looks at the name that the trigram at `at` is part of.
    pub(super) fn named_value(&mut self, at: usize) {
        let bytes = self.bytes;
        if !name::has_head_at(bytes, at) {
            return;
        }
        let mut start = bytes.run_back(at, LONGEST_NAME, in_name);
        start += usize::from(
            bytes.before(start) == b'\\' && start < at && b"nrt".contains(&bytes.at(start)),
        );
        let mut end = bytes.run_within(at, LONGEST_NAME, in_name);
        self.done.name = end;
        if !matches!(
            bytes.at(end),
            b' ' | b'\t'
                | b'\r'
                | b'\n'
                | b':'
                | b'='
                | b'"'
                | b'\''
                | b'`'
                | b'>'
                | b'<'
                | b','
                | b';'
                | b'|'
                | b'('
                | b')'
                | b'['
                | b']'
                | b'*'
                | b'?'
                | b'#'
                | 0xef
        ) {
            return;
        }
        let is_one_word = bytes.part(start..end).iter().all(u8::is_ascii_alphabetic);
        let mut phrase = start;
        if is_one_word {
            while bytes.at(end) == b' ' && end < at + 40 {
                let next = bytes.run_within(end + 1, 12, in_name);
                let word = bytes.part(end + 1..next);
                if !word.strip_suffix(b".").unwrap_or(word).is_any(CONTINUATIONS) {
                    break;
                }
                end = next;
            }
            if bytes.before(start) == b' ' && bytes.before(start - 1).is_ascii_alphabetic() {
                phrase = bytes.run_back(start - 1, 16, |byte| byte.is_ascii_alphabetic());
            }
        }
        if let Some(name) = Name::of(bytes.part(phrase..end)) {
            self.done.name = end;
            self.value_of(name, start..end);
        }
    }

    /// Seeks the word for "password" in the scripts that the prefilter cannot spell.
    pub(super) fn foreign_passwords(&mut self, range: Range<usize>) {
        let part = self.bytes.part(range.clone());
        if part.is_ascii() {
            return;
        }
        for word in name::FOREIGN_PASSWORDS {
            let done = std::mem::take(&mut self.done);
            for start in memchr::memmem::find_iter(part, word).map(|at| at + range.start) {
                if start >= self.done.name {
                    self.value_of(Name::Password, start..start + word.len());
                }
            }
            self.done = done;
        }
    }

    /// Finds what joins a name to its value.
    pub(super) fn value_of(&mut self, name: Name, label: Range<usize>) {
        let bytes = self.bytes;
        let word = bytes.part(label.clone());
        if word == b"Secret" && bytes.part(0..label.start).trim_ascii_end().ends_with(b"kind:") {
            return self.secret_manifest(label.start);
        }
        if self.table(name, label.clone()) || self.paired_value(name, label.clone()) {
            return;
        }
        let is_quoted = is_quote(bytes.at(label.end))
            && bytes
                .part(label.start.saturating_sub(40)..label.start)
                .contains(&bytes.at(label.end));
        let after =
            bytes.run_within(label.end + usize::from(is_quoted), 3, |byte| b"[]*?".contains(&byte));
        let mark = self.skip_blanks(after);
        let value = match bytes.tail(mark) {
            _ if bytes.before(
                bytes.run_back(label.start, 16, |byte| is_identifier(byte) || byte == b':'),
            ) == b'<'
                && bytes.at(mark) != b':' =>
            {
                return self.element(name, label);
            }
            [b':', b':', ..] | [b':', b'/', b'/', ..] => return,
            // One field of an ARN or the like.
            [b':', b'!'..=b'~', ..] if bytes.before(label.start) == b':' && word == b"secret" => {
                return;
            }
            [b'=', b'=', ..] | [b'!', b'=', ..] => {
                self.literal(
                    name.weakened(),
                    self.skip_blanks(bytes.run_within(mark + 1, 2, |byte| byte == b'=')),
                );
                return;
            }
            [b':' | b'?', b'=', ..] | [b'=', b'>', ..] | [b'<' | b':', b'-', ..]
                if bytes.at(mark + 1) != b'-'
                    || mark > after
                    || bytes.before(label.start) == b'{' =>
            {
                mark + 2
            }
            [b'=' | b':', ..] => mark + 1,
            [0xef, 0xbc, 0x9a, ..] => mark + 3,
            [b',', ..] if is_quoted => return self.second_argument(name, label, mark + 1),
            [b'|', b'|', ..] | [b'?', b'?', ..] => {
                self.literal(name, self.skip_blanks(mark + 2));
                return;
            }
            [b'(', ..] if mark == after => return self.only_argument(name, word, mark + 1),
            _ if mark > after || bytes.at(mark) == b'#' => {
                return self.after_space(name, label, mark);
            }
            _ => return,
        };
        let is_bold = bytes.tail(value).starts_with(b"** ");
        self.assigned(name, label, mark, value + 2 * usize::from(is_bold));
    }

    fn assigned(&mut self, mut name: Name, label: Range<usize>, mark: usize, value: usize) {
        let bytes = self.bytes;
        let start = self.skip_blanks(value);
        let line = self.line(mark);
        let word = bytes.part(label.clone());
        // In `ok ? password : "none"` the colon joins nothing.
        if mark > label.end
            && bytes.at(mark) == b':'
            && bytes.part(label.start.saturating_sub(24)..label.start).contains(&b'?')
        {
            return;
        }
        // A test runner's "PASS: name".
        if word.is_any(&["pass"]) && bytes.at(mark) == b':' && word != b"pass" {
            name = Name::Random;
        }
        if self.literal(name, start).is_some()
            || self.wrapped(name, start)
            || (bytes.at(mark) == b':' && start > value && self.after_type(name, start))
        {
            return;
        }
        match bytes.part(start..line.end) {
            [] | [b'#', b' ', ..] => return self.nested_values(name, label),
            [b'|' | b'>', rest @ ..]
                if rest.iter().take(3).all(|byte| b"-+123456789 #".contains(byte)) =>
            {
                return self.block_scalar(name, label);
            }
            [b'[' | b'(', ..] if self.list(name, start) => return,
            [b'<', b'/', ..] => return self.element(name, start..start),
            [b'&', b'a'..=b'z', ..] | [b'!', b'!', ..]
                if bytes.at(mark) == b':' && !self.is_source(start) =>
            {
                let tag = bytes.run_within(start, 40, |byte| byte > b' ');
                if bytes.at(tag) == b' ' {
                    return self.unquoted_or_literal(name, label, mark, tag + 1);
                }
            }
            _ => {}
        }
        self.unquoted(name, label, mark, start);
    }

    fn unquoted_or_literal(&mut self, name: Name, label: Range<usize>, mark: usize, start: usize) {
        if self.literal(name, start).is_none() {
            self.unquoted(name, label, mark, start);
        }
    }

    /// Claims the string literal at `at`. `None` means that there is none.
    pub(super) fn literal(&mut self, name: Name, at: usize) -> Option<usize> {
        let bytes = self.bytes;
        let prefix = bytes.run_within(at, 2, |byte| b"bruUBRLNEf@#".contains(&byte));
        let (content, codec) = self.quoted(prefix)?;
        let value = bytes.part(content.clone());
        // In `"password=" + x + "&y"` the quote closes a string.
        let is_gap = matches!(
            value.trim_ascii(),
            [b'+' | b'.' | b',', .., b'+' | b'.' | b',' | b'(']
                | [b')' | b',' | b';', b' ' | b';' | b',', ..]
        ) || value.starts_with(b" +");
        let is_template = bytes.at(at) == b'f' && value.contains(&b'{');
        if !is_gap && !is_template && !self.repeats_name(at, value) {
            self.claim(name, content.clone(), codec, Written::Quoted);
        }
        if value.len() > LONGEST_REREAD && !is_gap && looks_random(value) {
            self.done.name = self.done.name.max(content.end);
        }
        Some(content.end + 1)
    }

    /// Whether `value` only spells the name before it, as in `ACCESS_TOKEN = "access_token"`.
    fn repeats_name(&mut self, at: usize, value: &[u8]) -> bool {
        let letters = |text: &[u8]| -> Vec<u8> {
            text.iter()
                .filter(|byte| byte.is_ascii_alphanumeric())
                .map(u8::to_ascii_lowercase)
                .collect()
        };
        if value.len() > 48
            || !value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-.".contains(&byte))
            || Name::of(value).is_none()
        {
            return false;
        }
        self.is_source(at)
            || letters(self.bytes.part(at.saturating_sub(64)..at)).ends_with(&letters(value))
                && value.len() > "password".len()
    }

    /// `password: str = "x"`.
    pub(super) fn after_type(&mut self, name: Name, start: usize) -> bool {
        let end = self
            .bytes
            .run_within(start, 48, |byte| is_identifier(byte) || b" &'[]<>|?.:".contains(&byte));
        self.bytes.at(end) == b'=' && self.bytes.before(end) == b' ' && {
            let value = self.skip_blanks(end + 1);
            self.literal(name, value).is_some()
                || self.wrapped(name, value)
                || self.bytes.at(end + 1) == b' '
        }
    }

    /// `String::from("x")` and other calls that only change a literal's type.
    fn wrapped(&mut self, name: Name, start: usize) -> bool {
        const WRAPPERS: &[&str] = &[
            "Some(",
            "String::from(",
            "SecretStr(",
            "Secret::new(",
            "[]byte(",
            "new String(",
            "aws.String(",
            "Buffer.from(",
        ];
        let wrapper =
            WRAPPERS.iter().find(|wrapper| self.bytes.tail(start).starts_with(wrapper.as_bytes()));
        wrapper.is_some_and(|wrapper| self.literal(name, start + wrapper.len()).is_some())
    }

    fn list(&mut self, name: Name, open: usize) -> bool {
        let mut at = open;
        while at == open || self.bytes.at(at) == b',' {
            let start = self.bytes.run_within(at + 1, 256, |byte| byte.is_ascii_whitespace());
            let end = self.literal(name.in_list(), start).or_else(|| {
                let end = self
                    .bytes
                    .run_within(start, 256, |byte| in_name(byte) || b"+/=".contains(&byte));
                (b",]".contains(&self.bytes.at(end))
                    && self.bytes.at(open) == b'['
                    && !self.is_source(open)
                    && self.claim(name.weakened(), start..end, Codec::Plain, Written::Bare))
                .then_some(end)
            });
            let Some(end) = end else { break };
            at = self.skip_blanks(end);
            self.done.name = self.done.name.max(end);
        }
        at > open
    }

    /// `define("DB_PASSWORD", "x")` and `["--password", "x"]`.
    fn second_argument(&mut self, name: Name, label: Range<usize>, at: usize) {
        let lead = self.bytes.part(0..label.start.saturating_sub(1));
        let is_sure = self.bytes.at(label.start) == b'-'
            || (lead.ends_with(b"(")
                && lead.before(lead.len() - 1).is_ascii_alphabetic()
                && !self.bytes.part(label).iter().any(u8::is_ascii_lowercase));
        let start = self.skip_blanks(at);
        if self.bytes.at(start + 1) != b'-' && (is_sure || lead.ends_with(b"(")) {
            self.literal(if is_sure { name } else { name.weakened() }, start);
        }
    }

    /// `setPassword("x")`, but not `getPassword("prompt")`.
    fn only_argument(&mut self, name: Name, word: &[u8], at: usize) {
        let method = word.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        let is_setter = method.starts_with(b"set")
            || method.starts_with(b"with")
            || method.is_any(&["password"]);
        if self.quoted(at).is_some_and(|(content, _)| self.bytes.at(content.end + 1) == b')') {
            self.literal(if is_setter { name } else { name.weakened().weakened() }, at);
        }
    }

    /// The text of the element whose opening tag, or whose label's closing tag, holds `label`.
    fn element(&mut self, name: Name, label: Range<usize>) {
        let bytes = self.bytes;
        let (mut at, mut tags) = (label.end, 0);
        loop {
            let close = bytes.run_within(at, 200, |byte| byte != b'>' && byte != b'\n');
            if bytes.at(close) != b'>' || bytes.before(close) == b'/' || tags == 4 {
                return;
            }
            (at, tags) =
                (bytes.run_within(close + 1, 200, |byte| byte.is_ascii_whitespace()), tags + 1);
            if bytes.tail(at).starts_with(b"<![CDATA[") {
                let length = bytes.part(at + 9..at + 4096).windows(3).position(|end| end == b"]]>");
                self.claim(
                    name,
                    at + 9..at + 9 + length.unwrap_or(0),
                    Codec::Plain,
                    Written::Quoted,
                );
                return;
            }
            if bytes.at(at) != b'<' || !label.is_empty() {
                break;
            }
        }
        let end = bytes.run_within(at, 1 << 14, |byte| byte != b'<');
        if bytes.tail(end).starts_with(b"</") {
            let codec = if bytes.part(at..end).contains(&b'&') { Codec::Web } else { Codec::Plain };
            self.claim(name, trim(bytes, at..end), codec, Written::Quoted);
        }
    }

    /// Pairs such as `name: DB_PASSWORD` then `value: x`, in YAML, XML attributes or elements.
    fn paired_value(&mut self, name: Name, label: Range<usize>) -> bool {
        let bytes = self.bytes;
        if bytes.before(label.start) == b'>' && bytes.tail(label.end).starts_with(b"</") {
            let tag = bytes.part(label.end + 2..bytes.run_within(label.end + 2, 16, in_name));
            self.element(
                if is_name_field(tag) { name } else { name.weakened().weakened() },
                label.end..label.end,
            );
            return true;
        }
        let joint = bytes.run_back(label.start, 6, |byte| is_quote(byte) || b" :=".contains(&byte));
        let field = bytes.part(bytes.run_back(joint, 16, is_identifier)..joint);
        let is_joined = bytes.part(joint..label.start).iter().any(|byte| b":=".contains(byte));
        if !is_joined
            || !(is_name_field(field) || field == b"type")
            || b":=".contains(&bytes.at(label.end))
        {
            return false;
        }
        let mut at = label.end + usize::from(is_quote(bytes.at(label.end)));
        if bytes.at(at) == b'>' && field != b"id" {
            let is_wrapped = bytes.part(at + 1..at + 64).trim_ascii_start().starts_with(b"<value");
            self.element(name, if is_wrapped { at..at } else { label });
            return true;
        }
        // Other members, such as a type or a description, may stand between the two.
        for _ in 0..3 {
            at = bytes.run_within(at, 8, |byte| is_blank(byte) || b",\r".contains(&byte));
            if bytes.at(at) == b'\n' {
                at += 1 + margin(bytes.part(at + 1..at + 256));
            }
            let start = at + usize::from(is_quote(bytes.at(at)));
            let end = bytes.run_within(start, 24, is_identifier);
            let mark = self.skip_blanks(end + usize::from(start > at));
            let key = bytes.part(start..end);
            if !b":=".contains(&bytes.at(mark)) || key.is_empty() || key == field {
                break;
            }
            if is_value_field(key) || key == b"content" {
                self.assigned(name, start..end, mark, mark + 1);
                return true;
            }
            at = match self.quoted(self.skip_blanks(mark + 1)) {
                Some((content, _)) => content.end + 1,
                None => bytes.run_within(mark, 200, |byte| byte != b'\n'),
            };
        }
        false
    }

    fn unquoted(&mut self, name: Name, label: Range<usize>, mark: usize, mut start: usize) {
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
            Name::Authorization | Name::Cookie => rest
                .run(start, |byte| !b"'`".contains(&byte) && !(byte == b'"' && is_quote(before))),
            Name::Phone | Name::NationalId | Name::Card | Name::Account => {
                return self.labelled_number(name, start);
            }
            _ if in_url => rest.run(start, |byte| byte > b' ' && !b"&#\"'<>)`\\".contains(&byte)),
            _ if opens_line && !is_quote(before) => end_of_line_value(rest, start, name),
            _ => end_of_inline_value(rest, start, before),
        };
        let mut value = trim(bytes, start..end);
        let is_variable = is_tight && !bytes.part(label.clone()).iter().any(u8::is_ascii_lowercase);
        let is_literal = in_url
            || (is_tight && before == b';')
            || matches!(name, Name::Authorization | Name::Cookie);
        let content = bytes.part(value.clone());
        let mut name = if in_url && name == Name::Doubtful { Name::Random } else { name };
        let is_refused = if is_literal {
            !in_url && is_expression(content)
        } else if self.is_source(mark) && !(is_variable && self.scanner.syntax != Syntax::Source) {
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
            let is_logged = self.scanner.syntax != Syntax::Source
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
                && self.scanner.syntax != Syntax::Config;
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
        if (is_claimed && !matches!(name, Name::Authorization | Name::Cookie))
            || end - start > LONGEST_REREAD
        {
            self.done.name = self.done.name.max(value.end);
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
        || parts().any(|part| {
            is_gibberish(part)
                || (looks_secret(part)
                    && part.iter().filter(|byte| byte.is_ascii_digit()).count() > 1)
        })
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
