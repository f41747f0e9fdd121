//! Values beside a telling name, in configuration, source code, markup and logs.

use std::ops::Range;

use super::{
    Codec, Page,
    looks::{looks_random, looks_secret},
    name::{self, LONGEST_NAME, Name},
    unquoted::is_expression,
    value::Written,
};
use crate::bytes::{Bytes, is_identifier};

/// Words that continue a name across a space, as in "phone number".
#[rustfmt::skip]
const CONTINUATIONS: &[&str] = &[
    "number", "no", "id", "code", "codes", "phrase", "key", "token", "value", "access", "security", "insurance", "license",
    "licence", "account", "answer", "by", "hash", "me", "us",
];

pub(super) fn in_name(byte: u8) -> bool {
    is_identifier(byte) || byte == b'-' || byte == b'.'
}

pub(super) fn is_quote(byte: u8) -> bool {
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
        if bytes.part(start..end) == b"--password-stdin" {
            return self.piped_password(start);
        }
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
            // A value may itself begin with `=`.
            [b'=', b'=', next, ..]
                if mark == label.end && !b" =\"'".contains(next) && !self.is_source(mark) =>
            {
                mark + 1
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
            [b'(', ..] if mark == after => return self.call_arguments(name, word, mark + 1),
            _ if mark > after || bytes.at(mark) == b'#' => {
                return self.after_space(name, label, mark);
            }
            _ => return,
        };
        let is_bold = bytes.tail(value).starts_with(b"** ");
        self.assigned(name, label, mark, value + 2 * usize::from(is_bold));
    }

    pub(super) fn assigned(
        &mut self,
        mut name: Name,
        label: Range<usize>,
        mark: usize,
        value: usize,
    ) {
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
            || self.fallback(name, start)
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
        ) && (value.contains(&b'$') || !looks_random(value))
            || value.starts_with(b" +");
        let is_template = bytes.at(at) == b'f' && value.contains(&b'{');
        if !is_gap && !is_template && !self.repeats_name(at, value) {
            self.claim(name, content.clone(), codec, Written::Quoted);
        }

        Some(content.end + 1)
    }

    /// Whether `value` only spells the name before it, as in `ACCESS_TOKEN = "access_token"`.
    pub(super) fn repeats_name(&mut self, at: usize, value: &[u8]) -> bool {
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

    /// `lookup() || "x"`, with any language's word for "or else".
    fn fallback(&mut self, name: Name, mut at: usize) -> bool {
        for _ in 0..3 {
            let in_lookup = |byte| is_identifier(byte) || b".$?:()[]\"'".contains(&byte);
            let end = self.bytes.run_within(at, 96, in_lookup);
            let operator = self.skip_blanks(end);
            if end == at
                || !self.bytes.part(operator..operator + 3).is_any(&["|| ", "?? ", "?: ", "or "])
            {
                return false;
            }
            // `hunter2 or "x"` offers two values, and the first must not be passed over.
            if !is_expression(self.bytes.part(at..end)) && !self.is_source(at) {
                return false;
            }
            at = self.skip_blanks(operator + 3);
            if self.literal(name, at).is_some() {
                return true;
            }
        }
        false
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
                && !self.bytes.part(label.clone()).iter().any(u8::is_ascii_lowercase));
        let start = self.skip_blanks(at);
        let next = self
            .bytes
            .part(start + 1..self.bytes.run_within(start + 1, 64, |byte| !is_quote(byte)));
        let is_option =
            next.starts_with(b"-") && (self.bytes.at(label.start) == b'-' || !looks_secret(next));
        if !is_option && (is_sure || lead.ends_with(b"(")) {
            self.literal(if is_sure { name } else { name.weakened() }, start);
        }
    }

    /// `setPassword("x")` and `BasicAuth("user", "x")`, but not `getPassword("prompt")`.
    fn call_arguments(&mut self, name: Name, word: &[u8], at: usize) {
        let Some((content, _)) = self.quoted(at) else { return };
        let method = word.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        let is_setter = method.starts_with(b"set")
            || method.starts_with(b"with")
            || method.is_any(&["password"]);
        let takes_user = ["Auth", "auth", "Credential", "Credentials"]
            .iter()
            .any(|end| method.ends_with(end.as_bytes()));
        match self.bytes.at(content.end + 1) {
            b')' => self.literal(if is_setter { name } else { name.weakened().weakened() }, at),
            b',' if takes_user => self.literal(Name::Likely, self.skip_blanks(content.end + 2)),
            _ => None,
        };
    }
}
