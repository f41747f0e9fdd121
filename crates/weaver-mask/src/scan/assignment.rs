//! Values beside a telling name, in configuration, source code, markup and logs.

use std::ops::Range;

use super::{
    Codec, Page,
    expression::is_expression,
    looks::looks_random,
    name::{self, LONGEST_NAME, Name},
    value::Written,
};
use crate::bytes::{Bytes, is_identifier};

/// Words that continue a name across a space, as in "phone number".
#[rustfmt::skip]
const CONTINUATIONS: &[&str] = &[
    "number", "no", "id", "code", "codes", "phrase", "key", "token", "value", "access", "security", "insurance", "license",
    "licence", "account", "answer", "by", "hash", "me", "us", "content",
];

pub(super) fn in_name(byte: u8) -> bool {
    is_identifier(byte) || byte == b'-' || byte == b'.'
}

pub(super) fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

/// Whether `value` closes an outer string to add something to it, as in `'KEY="' . $key . '"'`.
fn is_splice(value: &[u8], quote: u8) -> bool {
    matches!(value, [first, b' ', b'.' | b'+', b' ', ..] if is_quote(*first) && *first != quote)
}

/// Whether `value` is what Kubernetes calls a Secret or one of its entries: `secret: db-credentials`
/// or `secretKey: password`. The name and its colon end `lead`.
fn names_stored_secret(lead: &[u8], value: &[u8]) -> bool {
    const ENDINGS: &[&str] = &[
        "secret",
        "secrets",
        "token",
        "auth",
        "tls",
        "cert",
        "certs",
        "creds",
        "credentials",
        "key",
        "id",
        "config",
    ];
    let lead = lead.trim_ascii_end();
    let is_entry = lead.ends_with(b"ecretKey:");
    let is_words =
        value.len() <= 64 && value.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'-');
    let is_telling = || match value.iter().rposition(|&byte| byte == b'-') {
        Some(dash) => {
            let last = value.tail(dash + 1);
            last.is_any(ENDINGS)
                || name::is_metadata(last)
                || (is_entry && Name::of(value).is_some())
        }
        None => is_entry && (value.is_any(&["password", "token"]) || name::is_metadata(value)),
    };
    (is_entry || lead.ends_with(b"ecret:")) && is_words && is_telling()
}

/// Leaves out the `pass:` with which OpenSSL is told that the password follows.
pub(super) fn without_source(text: &[u8], value: Range<usize>) -> Range<usize> {
    let has_source = text.part(value.clone()).starts_with(b"pass:");
    value.start + if has_source { "pass:".len() } else { 0 }..value.end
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
        match bytes.part(start..end) {
            b"--password-stdin" | b"chpasswd" => return self.piped_password(start),
            b"IDENTIFIED" | b"identified" => return self.identified(start),
            word if self.positional_password(start..end) || self.connection(word, end) => return,
            _ if !b" \t\r\n:=\"'`><,;|()[]*?#\xef\xe2".contains(&bytes.at(end)) => return,
            _ => {}
        }
        let is_one_word = bytes.part(start..end).iter().all(u8::is_ascii_alphabetic);
        let mut phrase = start;
        if is_one_word {
            while bytes.at(end) == b' ' && end < at + 40 {
                let next = bytes.run_within(end + 1, 12, in_name);
                let word = bytes.part(end + 1..next);
                // "Unseal Key 1:" is one of several.
                let is_ordinal =
                    word.len() == 1 && word.at(0).is_ascii_digit() && bytes.at(next) == b':';
                if !is_ordinal && !word.strip_suffix(b".").unwrap_or(word).is_any(CONTINUATIONS) {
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
        self.sql_rows();
        // A placeholder's kind is no name, and a URL's user ends where its password does.
        let lead = bytes.part(0..label.start);
        if bytes.at(label.end) == b':'
            && (lead.ends_with(b"[[") || lead.ends_with(b"://"))
            && bytes.at(label.end + 1) > b' '
        {
            return;
        }
        if self.is_file_name(label.clone())
            || self.input_box(name, label.clone())
            || self.dumped(name, label.clone())
            || self.table(name, label.clone())
            || self.next_element(name, label.clone())
            || self.paired_value(name, label.clone())
        {
            return;
        }
        let is_quoted = is_quote(bytes.at(label.end))
            && bytes
                .part(label.start.saturating_sub(40)..label.start)
                .contains(&bytes.at(label.end));
        if is_quoted
            && b",)]".contains(&bytes.at(label.end + 1))
            && self.titled_tuples(label.clone())
        {
            return;
        }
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
            // LDIF writes a value in base64 after two colons.
            [b':', b':', b' ', ..] if mark == label.end => mark + 2,
            [b':', b':', ..] | [b':', b'/', b'/', ..] | [b'=', b'~', b' ', ..] => return,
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
            [b'<', b'-', b'-' | b'>', ..] => return,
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
            // Erlang's `{password, "x"}`.
            [b',', ..] if bytes.before(label.start) == b'{' => {
                self.literal(name, bytes.run_within(mark + 1, 4, |byte| b" <".contains(&byte)));
                return;
            }
            [b',', b' ', ..] if word.starts_with(b"--") && self.is_in_flow_list(label.start) => {
                return self.argument(name, mark + 2);
            }
            [b'|', b'|', ..] | [b'?', b'?', ..] => {
                self.literal(name, self.skip_blanks(mark + 2));
                return;
            }
            [b'(', ..] if mark == after => return self.call_arguments(name, word, mark + 1),
            // A script's `"$token" "x"` and a manual's `` `--token` option `` give no value.
            _ if is_quoted
                && (bytes.before(label.start) == b'$'
                    || (bytes.at(label.end) == b'`' && word.starts_with(b"-"))) =>
            {
                return;
            }
            _ if mark > after || (bytes.at(mark) == b'#' && name.is_number()) => {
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
        // OpenSSL's `-passin pass:x`.
        let option = bytes.part(label.start.saturating_sub(10)..label.start);
        if word == b"pass" && option.windows(5).any(|start| start == b"-pass") {
            return self.argument(Name::Password, label.start);
        }
        // A test runner's "PASS: name".
        if word.is_any(&["pass"]) && bytes.at(mark) == b':' && word != b"pass" {
            name = Name::Random;
        }
        if let Some(end) = self.literal(name, start) {
            return self.changed_to(name, end);
        }
        if self.typed_string(name, start)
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
            b"{" | b"tomap({" | b"tolist([" | b"toset([" => return self.nested_values(name, label),
            [b'(', ..] if word == b"auth" => return self.nth_argument(Name::Likely, start, 1),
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

    /// The new value in a plan's `"old" -> "new"`, whose old one ends at `end`.
    fn changed_to(&mut self, name: Name, end: usize) {
        if self.bytes.part(end..end + 4).is_any(&[" -> ", " => "]) {
            self.literal(name, end + 4);
        }
    }

    /// Whether `at` is in a list without quotes, such as YAML's `[--password, x]`.
    fn is_in_flow_list(&self, at: usize) -> bool {
        self.bytes.before(self.bytes.run_back(at, 256, |byte| !b"[]\n".contains(&byte))) == b'['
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
            || value.starts_with(b" +")
            || is_splice(value, bytes.at(prefix));
        let is_template = bytes.at(at) == b'f' && value.contains(&b'{');
        if !is_gap && !is_template && !self.repeats_name(at, value) {
            self.claim(name, without_source(bytes, content.clone()), codec, Written::Quoted);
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
        if names_stored_secret(self.bytes.part(at.saturating_sub(32)..at), value) {
            return true;
        }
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
            "PASSWORD(",
            "crypt(",
            "MD5(",
            "md5(",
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
        // The rules of a validator are a list too.
        let name = if self.is_source(open) { name.weakened() } else { name };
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
}
