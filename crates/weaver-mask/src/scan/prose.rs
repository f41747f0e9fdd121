//! Values that only a space parts from their name: sentences, options and directives.

use std::ops::Range;

use super::{
    Codec, Page,
    looks::looks_secret,
    name::Name,
    number::count_digits,
    page::margin,
    unquoted::{is_expression, trim_punctuation},
    value::Written,
};
use crate::bytes::{Bytes, is_identifier};

/// Words that may stand between a name and its value.
#[rustfmt::skip]
const LINKS: &[&str] = &[
    "is", "was", "to", "now", "set", "been", "has", "changed", "reset", "updated", "provided", "given", "used", "supplied", "as",
    "be", "will", "of", "are", "me", "us", "at", "on", "=", "-", "->", "=>", "#", "",
];

/// What a password is said to be, other than itself. Most are known by their endings.
#[rustfmt::skip]
const STATES: &[&str] = &[
    "wrong", "correct", "blank", "weak", "strong", "short", "long", "valid", "secure", "insecure", "safe", "good", "fine", "known",
    "present", "absent", "sent", "shown", "kept", "lost", "right", "different", "mandatory", "necessary", "public", "private",
    "secret", "here", "below", "above", "there", "that", "this", "same", "identical", "case-sensitive", "temporary", "ready", "also",
];

impl Page<'_, '_> {
    pub(super) fn after_space(&mut self, name: Name, label: Range<usize>, start: usize) {
        let bytes = self.bytes;
        let line = self.line(label.start);
        let word = bytes.part(label.clone());
        // Only in capitals is this Canada's number rather than the sine.
        if word == b"sin" {
            return;
        }
        if (word.starts_with(b"-") && word.len() > 2) || word.ends_with(b"-SecureString") {
            return self.argument(name, start);
        }
        let lead = bytes.part(line.start.max(label.start.saturating_sub(128))..label.start);
        let lead = lead.tail(margin(lead)).trim_ascii();
        let is_netrc = word == b"password"
            && bytes
                .part(label.start.saturating_sub(80)..label.start)
                .trim_ascii()
                .rsplit(u8::is_ascii_whitespace)
                .nth(1)
                == Some(b"login");
        let is_key =
            word.contains(&b'_') || word.is_any(&["requirepass", "masterauth", "bindpw", "rootpw"]);
        let is_last =
            bytes.part(0..line.end).run_within(start, 256, |byte| byte > b' ') == line.end;
        let is_directive = is_netrc
            || lead.is_any(&["env", "#define", "setenv", "setx"])
            || (is_key && is_last && (lead.is_empty() || lead.ends_with(b" set")));
        if is_directive
            && (bytes.at(start) == b'"' || !(lead == b"#define" || self.is_source(start)))
        {
            return self.argument(name, start);
        }
        // "Pass" is more often a verb.
        let next = bytes.part(
            start
                ..bytes.run_within(start, 32, |byte| {
                    byte.is_ascii_graphic() && !b"`=".contains(&byte)
                }),
        );
        let name = if word.is_any(&["pass"])
            && (next.starts_with(b"-") || !next.iter().any(u8::is_ascii_digit))
        {
            Name::Doubtful
        } else {
            name
        };
        if !self.after_type(name, start) {
            self.sentence(name, word, start, line.end);
        }
    }

    /// One word of a command line.
    pub(super) fn argument(&mut self, name: Name, start: usize) {
        if self.literal(name, start).is_some() {
            return;
        }
        let end =
            self.bytes.run_within(start, 4096, |byte| byte > b' ' && !b"\"'`".contains(&byte));
        let value = trim_punctuation(self.bytes, start..end);
        let word = self.bytes.part(value.clone());
        // The next option, unless it is a generated value that happens to begin with a dash.
        let is_generated = || {
            word.iter().any(u8::is_ascii_uppercase)
                && !word.contains(&b'=')
                && super::looks::looks_random(word)
        };
        if self.bytes.at(start) == b'-' && !is_generated() {
            return;
        }
        // Help text: "--password PASSWORD", "--token   The token", "the --password option".
        let is_help = word.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_')
            || self.bytes.before(start.saturating_sub(1)) == b' '
            || word.is_any(&[
                "option",
                "options",
                "flag",
                "argument",
                "parameter",
                "and",
                "the",
                "for",
                "with",
                "instead",
                "value",
                "switch",
                "was",
                "when",
                "can",
                "must",
                "requires",
            ]);
        if !is_expression(word) && !is_setting(word) {
            self.claim(
                if is_help { name.weakened() } else { name },
                value,
                Codec::Plain,
                Written::Bare,
            );
        }
    }

    /// "password 'x' rejected", "the password for bob is x", "Bearer x".
    fn sentence(&mut self, name: Name, label: &[u8], mut at: usize, line_end: usize) {
        let bytes = self.bytes.part(0..line_end);
        let is_spelled_out = label.len() >= "password".len() && name == Name::Password;
        let (mut free_words, mut previous): (u8, &[u8]) = (0, b"");
        for _ in 0..8 {
            let is_linked = previous.is_empty()
                || previous.ends_with(b":")
                || previous.is_any(&["is", "was", "to", "as", "now", "be", "="]);
            let is_value = is_linked || free_words == 0;
            if matches!(name, Name::Phone | Name::NationalId | Name::Card | Name::Account) {
                self.labelled_number(name, at);
            } else if is_value && let Some((content, codec)) = self.quoted(at) {
                let value = bytes.part(content.clone());
                let is_mention = bytes.at(at) == b'`'
                    || value.starts_with(b" ")
                    || Name::of(value).is_some_and(|_| !looks_secret(value));
                let name =
                    if is_spelled_out && !is_mention { name } else { self.in_prose(name, at) };
                if bytes.at(at) != b'`' || !(is_expression(value) || is_setting(value)) {
                    self.claim(name, content, codec, Written::Quoted);
                }
                return;
            }
            let end = bytes.run_within(at, 2048, |byte| byte > b' ');

            let word = bytes.part(at..end);
            let bare = word.strip_suffix(b":").unwrap_or(word);
            if word.is_any(&["for", "of"]) {
                free_words = 4;
            } else if bare.is_any(LINKS) {
                free_words = 0;
            } else if is_value {
                let start = bytes.run_within(at, 2, |byte| {
                    b"(*".contains(&byte) && word.len() > 8 && b")*.".contains(&bytes.before(end))
                });
                let end = bytes.part(0..end).run(start, |byte| !b"\"'`<".contains(&byte));
                let end = if start > at {
                    bytes.run_back(end, 3, |byte| b")*.".contains(&byte))
                } else {
                    end
                };
                let value = trim_punctuation(bytes, start..end.max(start));
                let word = bytes.part(value.clone());
                let is_stated = is_spelled_out
                    && (previous == b"is" || previous == b"is:")
                    && (value.end < end || end == line_end)
                    && !is_state(word)
                    && !self.is_source(at);
                let is_code = is_setting(word)
                    || (!previous.is_any(&["is", "was", "to", "="])
                        && !label.iter().any(u8::is_ascii_lowercase)
                        && is_variable_name(word))
                    || word.windows(2).any(|pair| pair == b"](")
                    || (word.iter().any(|byte| b"([=".contains(byte)) && self.is_source(at));
                let stem =
                    word.part(0..word.run_back(word.len(), 3, |byte| b"!?*".contains(&byte)));
                let is_odd = looks_secret(word)
                    && (looks_secret(stem) || stem.iter().any(u8::is_ascii_digit));
                if !is_expression(word) && !is_code && (is_stated || is_odd || name == Name::Pin) {
                    let name = if is_stated || (is_spelled_out && !self.is_source(at)) {
                        name
                    } else {
                        self.in_prose(name, at)
                    };
                    let name = if label.is_any(&["bearer"]) { Name::Likely } else { name };
                    self.claim(name, value, Codec::Plain, Written::Bare);
                }
                return;
            } else {
                free_words -= 1;
            }
            if bytes.at(end) != b' '
                || !(is_identifier(bytes.before(end)) || b":=->#'\"".contains(&bytes.before(end)))
            {
                return;
            }
            (previous, at) = (word, self.skip_blanks(end));
        }
    }

    fn in_prose(&mut self, name: Name, at: usize) -> Name {
        match name {
            Name::Authorization | Name::Cookie => Name::Random,
            _ if self.is_source(at) => name.weakened().weakened(),
            _ => name.weakened(),
        }
    }
}

fn is_state(word: &[u8]) -> bool {
    word.len() < 4
        || word.is_any(STATES)
        || ["ed", "ing", "ble", "ly", "ive", "ous", "ent"]
            .iter()
            .any(|end| word.ends_with(end.as_bytes()))
}

/// `S3_BUCKET` or `OAUTH2_CLIENT=x`, which follow other names in a list, but not `SUMMER_2024`.
fn is_variable_name(word: &[u8]) -> bool {
    let name = word.part(0..word.run(0, |byte| byte != b'='));
    let is_part = |part: &[u8]| {
        let digits = count_digits(part);
        let digit_runs = part.split(u8::is_ascii_uppercase).filter(|run| !run.is_empty()).count();
        part.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            && digit_runs <= 1
            && (digits <= 1 || (part.at(0).is_ascii_uppercase() && !name.ends_with(part)))
    };
    name.contains(&b'_')
        && name.at(0).is_ascii_uppercase()
        && name.split(|&byte| byte == b'_').all(is_part)
}

/// `verbose=True`, as opposed to a value that happens to hold `=`.
fn is_setting(word: &[u8]) -> bool {
    let key = word.part(0..word.run(0, |byte| byte.is_ascii_alphabetic() || byte == b'_'));
    key.len() >= 4
        && word.at(key.len()) == b'='
        && key.tail(1).iter().all(|byte| !byte.is_ascii_uppercase())
}
