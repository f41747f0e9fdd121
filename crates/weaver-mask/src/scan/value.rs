//! Whether a value suits the name beside it.

use super::{
    Scanner, Span,
    looks::{is_gibberish, is_wordy, looks_random, looks_secret},
    name::{Name, is_identifier_label},
    number,
};
use crate::{
    Kind,
    bytes::{Bytes, is_identifier},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Written {
    /// A string literal, or the whole of a cell or element.
    Quoted,
    /// Without quotes, so it might be a type, a variable or the start of a sentence.
    Bare,
}

#[rustfmt::skip]
const NOT_VALUES: &[&str] = &[
    "true", "false", "null", "none", "nil", "undefined", "yes", "no", "on", "off", "n/a", "na", "nan", "empty", "unset", "unknown",
    "required", "optional", "enabled", "disabled", "redacted", "filtered", "masked", "hidden", "removed", "omitted", "sensitive",
    "string", "str", "text", "bytes", "int", "integer", "number", "bool", "boolean", "object", "any", "array", "varchar", "secretstr",
    "read", "write", "inherit", "include", "omit", "same-origin", "bearer", "basic", "todo", "tbd", "ok", "invalid", "missing",
    "incorrect", "expired", "error", "failed", "auto", "always", "never", "keyword", "identifier", "latest",
];

#[rustfmt::skip]
const SENTENCE_WORDS: &[&str] = &[
    "the", "a", "an", "to", "of", "for", "is", "are", "was", "be", "must", "not", "if", "or", "and", "in", "with", "your", "you", "that",
    "this", "should", "can", "cannot", "will", "has", "when", "used", "please", "enter", "required", "optional", "invalid", "password",
    "from", "by", "as", "it", "no", "see", "use", "key", "token", "error", "failed", "denied", "string", "str",
];

impl Scanner<'_> {
    /// Masks `value`, or the sensitive part of it, if it suits `name`.
    pub(super) fn claim(&mut self, name: Name, value: &str, written: Written) {
        let bytes = value.as_bytes();
        let digits = || number::count_digits(bytes);
        let is_code = || {
            bytes.len() <= 42
                && bytes
                    .iter()
                    .all(|&byte| byte.is_ascii_uppercase() || b"0123456789 -./".contains(&byte))
        };
        let kind = match name {
            Name::Authorization => return self.claim_authorization(value),
            Name::Cookie => return self.claim_cookies(value),
            Name::Phone if number::may_be_phone(bytes) => Kind::Phone,
            Name::NationalId
                if is_code()
                    && digits() >= 4
                    && (8..=22).contains(&bytes.len())
                    && !number::is_date(bytes)
                    && !is_decimal(bytes) =>
            {
                Kind::NationalId
            }
            Name::Card if is_code() && number::may_be_card(bytes) => Kind::Card,
            // In India, PAN is the tax number.
            Name::Card if number::has_shape(bytes, "AAAAA9999A") => Kind::NationalId,
            Name::Account if is_code() && digits() >= 6 => Kind::Iban,
            Name::Pin if (3..=10).contains(&bytes.len()) && digits() == bytes.len() => Kind::Secret,
            _ if is_secret(name, value, written) => Kind::Secret,
            _ => return,
        };
        self.push(Span::contextual(0..value.len(), kind));
    }

    /// Leaves the scheme, as in `Bearer …`, in the clear.
    fn claim_authorization(&mut self, value: &str) {
        let (scheme, rest) = value.split_once(' ').unwrap_or(("", value));
        let is_known = scheme.as_bytes().is_any(&[
            "basic",
            "bearer",
            "token",
            "bot",
            "apikey",
            "negotiate",
            "ntlm",
            "ssws",
        ]);
        if rest.contains("=\"") || rest.contains("=\\\"") || rest.contains("Signature=") {
            if let Some((lead, response)) = value.split_once("response=\"") {
                let start = lead.len() + "response=\"".len();
                self.push(Span::contextual(
                    start..start + response.find('"').unwrap_or(0),
                    Kind::Secret,
                ));
            }
            return;
        }
        let word = rest.trim_start().split([' ', '"', ',']).next().unwrap_or_default();
        let start = value.len() - rest.trim_start().len();
        if is_secret(if is_known { Name::Credential } else { Name::Likely }, word, Written::Bare) {
            self.push(Span::contextual(start..start + word.len(), Kind::Secret));
        } else if looks_random(scheme.as_bytes()) {
            self.push(Span::contextual(0..scheme.len(), Kind::Secret));
        }
    }

    fn claim_cookies(&mut self, header: &str) {
        let mut end = 0;
        for cookie in header.split_inclusive(';') {
            let (name, value) =
                cookie.split_once('=').filter(|(_, value)| value.len() > 2).unwrap_or(("", cookie));
            let start = end + cookie.len() - value.trim_start_matches([' ', '"']).len();
            end += cookie.len();
            let value = value
                .trim_start_matches([' ', '"'])
                .split([';', ' ', '"', '\r', '\n'])
                .next()
                .unwrap_or_default();
            let is_attribute = name
                .trim()
                .as_bytes()
                .is_any(&["path", "domain", "expires", "max-age", "samesite", "version"]);
            let sort = if name.is_empty() { Name::Random } else { Name::Likely };
            if !is_attribute && is_secret(sort, value, Written::Quoted) {
                self.push(Span::contextual(start..start + value.len(), Kind::Secret));
            }
        }
    }
}

pub(super) fn is_secret(name: Name, value: &str, written: Written) -> bool {
    let bytes = value.as_bytes();
    let suits = match name {
        Name::Opaque => return !value.trim().is_empty() && !is_reference(value),
        Name::Password => {
            value.chars().nth(2).is_some()
                && !is_sentence(value, written)
                && !is_decimal(bytes)
                && !is_label(value)
        }
        Name::Credential if value.contains(char::is_whitespace) => {
            let mut words = value.split_whitespace().map(str::as_bytes);
            let is_made_up = written == Written::Quoted
                && words.clone().nth(4).is_none()
                && words.clone().any(|word| {
                    looks_secret(word) && is_gibberish(word) && word.iter().any(u8::is_ascii_digit)
                });
            (is_made_up || words.any(looks_random)) && !is_sentence(value, written)
        }
        Name::Credential => {
            looks_secret(bytes)
                || (bytes.len() >= if written == Written::Quoted { 6 } else { 8 }
                    && !is_decimal(bytes))
        }
        Name::Likely => {
            (looks_secret(bytes) && !bytes.iter().all(u8::is_ascii_digit))
                || (bytes.len() >= 9 && bytes.iter().all(u8::is_ascii_digit))
        }
        Name::Random => looks_random(bytes),
        Name::Doubtful => {
            looks_random(bytes)
                && bytes.len() >= 24
                && !value.contains([':', '.', ','])
                && bytes.iter().any(u8::is_ascii_uppercase)
                && bytes.iter().any(|byte| (b'g'..=b'z').contains(byte))
        }
        _ => false,
    };
    suits && !is_stand_in(value) && !is_location(value)
}

fn is_decimal(value: &[u8]) -> bool {
    value.contains(&b'.')
        && value.len() < 24
        && value.iter().filter(|byte| !byte.is_ascii_digit()).count() == 1
}

/// Tells a description of a password from a passphrase.
fn is_sentence(value: &str, written: Written) -> bool {
    let words = value
        .split_whitespace()
        .take(40)
        .map(|word| word.trim_matches(['.', ',', ':', '(', ')']).as_bytes());
    let count = words.clone().count();
    let is_seed_phrase = count >= 12
        && count.is_multiple_of(3)
        && words.clone().all(|word| word.len() >= 3 && word.iter().all(u8::is_ascii_lowercase));
    let is_made_up = count <= 6
        && words.clone().any(|word| looks_secret(word) && word.iter().any(u8::is_ascii_digit));
    if count < 2 || is_seed_phrase || is_made_up || words.clone().take(1).any(looks_random) {
        return false;
    }
    let speaks_of_it =
        words.clone().any(|word| word.is_any(&["password", "required", "must", "invalid"]));
    let may_describe =
        written == Written::Bare || speaks_of_it || value.starts_with(char::is_uppercase);
    value.ends_with(['.', ':', '?'])
        || (may_describe
            && words.filter(|word| word.is_any(SENTENCE_WORDS)).count() * 5 > count.max(4))
}

/// The word "password" as a form shows it, in any language.
fn is_label(value: &str) -> bool {
    value.as_bytes().is_any(&["mot de passe"])
        || (!value.bytes().any(|byte| byte.is_ascii_digit())
            && value.starts_with(|c: char| !c.is_lowercase())
            && Name::of(value.as_bytes()) == Some(Name::Password)
            && value.bytes().all(|byte| !byte.is_ascii_punctuation()))
}

/// `${VAR}`, `{{ var }}`, `%s`, `<password>` and the like.
pub(super) fn is_reference(value: &str) -> bool {
    let bytes = value.as_bytes();
    let is_variable = |name: &[u8]| {
        let is_one_case =
            !name.iter().any(u8::is_ascii_lowercase) || !name.iter().any(u8::is_ascii_digit);
        name.iter().all(|&byte| is_identifier(byte) || b".:".contains(&byte))
            && is_one_case
            && !is_gibberish(name)
    };
    let is_wrapped = |inner: &[u8]| {
        inner.iter().all(|&byte| is_identifier(byte) || b" .-:[]()<>'\"|!".contains(&byte))
            && !looks_random(inner)
    };
    let has = |open, close| {
        value.split_once(open).is_some_and(|(_, rest): (&str, &str)| rest.contains::<&str>(close))
    };
    match bytes {
        [b'$', b'{' | b'(', b'{' | b'A'..=b'z', ..]
        | [b'{', b'{' | b'%', ..]
        | [b'<', b'%' | b'?', ..]
        | [b'%', b'(' | b'{', b'a'..=b'z', ..] => true,
        [b'$', name @ ..] if is_variable(name) => true,
        [b'%', name @ .., b'%'] | [b'@', name @ .., b'@'] | [b'_', b'_', name @ .., b'_', b'_']
            if is_variable(name) =>
        {
            true
        }
        [b'%', b's' | b'v' | b'q' | b'd' | b'r', rest @ ..]
            if rest.len() < 3 || rest.ends_with(b"%s") =>
        {
            true
        }
        [b'<', inner @ .., b'>']
        | [b'{', inner @ .., b'}']
        | [b'[', inner @ .., b']']
        | [b'(', inner @ .., b')']
        | [b'#', b'{', inner @ .., b'}']
            if is_wrapped(inner)
                && !(looks_secret(inner) && inner.iter().any(u8::is_ascii_digit)) =>
        {
            true
        }
        _ => bytes.contains(&b'{') && (has("${", "}") || has("{{", "}}")) && !looks_random(bytes),
    }
}

/// What people write where a secret would go.
fn is_stand_in(value: &str) -> bool {
    let bytes = value.as_bytes();
    let is_blotted =
        bytes.iter().filter(|&&byte| b"*xX.#_- \xe2\x80\xa2\xa6".contains(&byte)).count()
            == bytes.len()
            || value.contains("***")
            || value.ends_with('…')
            || value.contains("xxxxxx")
            || value.contains("XXXXXX")
            || value.ends_with("...");
    let is_words = bytes.len() <= 64
        && bytes.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-. ".contains(&byte));
    let names_a_secret = || {
        let is_variable = value.contains('.')
            || (value.contains('_') && !bytes.iter().any(u8::is_ascii_lowercase));
        let is_instruction = bytes.part(0..4).is_any(&["your"])
            || bytes.tail(bytes.len().saturating_sub(5)).is_any(&["_here", "-here"]);
        let is_header = bytes.part(0..2).is_any(&["x-"]);
        is_instruction
            || ((is_variable || is_header)
                && (Name::of(bytes).is_some() || is_identifier_label(bytes)))
    };
    let is_colour = matches!(bytes, [b'#', digits @ ..] if digits.len() == 6 && digits.iter().all(u8::is_ascii_hexdigit));
    let is_constant = bytes.starts_with(b"0x")
        && bytes.len() <= 11
        && bytes.tail(2).iter().all(|byte| byte.is_ascii_hexdigit() || b"_ulUL".contains(byte));
    let is_pattern = bytes.iter().any(|byte| b"[](\\".contains(byte))
        && ["[a-z", "[A-Z", "[0-9", "a-z]", "A-Z]", "(?:", "\\d+", "\\w+", "\\w*", "\\s+"]
            .iter()
            .any(|class| value.contains(class));
    let is_instruction = bytes.part(0..5).is_any(&["your-", "your_"]) && is_wordy(bytes);
    is_blotted
        || is_instruction
        || is_colour
        || is_constant
        || is_pattern
        || is_version(value)
        || bytes.is_any(NOT_VALUES)
        || is_reference(value)
        || (is_words && !is_gibberish(bytes) && names_a_secret())
}

/// A version or a range of them, which is what a package such as `auth-token` has in a manifest.
fn is_version(value: &str) -> bool {
    let is_one = |word: &str| {
        let bare = word.trim_start_matches(['^', '~', '<', '>', '=']);
        let release =
            ["-alpha", "-beta", "-rc", "-next"].iter().find_map(|tag| bare.split_once(tag));
        let (numbers, stage) = release.unwrap_or((bare, ""));
        let is_part = |part: &str| part == "x" || (part.len() <= 3 && part.parse::<u16>().is_ok());
        let fewest = if bare.len() < word.len() { 2 } else { 3 };
        numbers.split('.').all(is_part)
            && (fewest..=3).contains(&numbers.split('.').count())
            && stage.bytes().all(|byte| b".0123456789".contains(&byte))
    };
    let range = value.strip_prefix("workspace:").unwrap_or(value);
    value.len() <= 64
        && (matches!(range, "*" | "^" | "~")
            || range.split(' ').all(|word| word == "||" || is_one(word)))
}

/// A path, an address or a digest, which points to something. Credentials in a URL are found separately.
fn is_location(value: &str) -> bool {
    let bytes = value.as_bytes();
    let scheme = bytes.run_within(0, 16, |byte| byte.is_ascii_lowercase() || b"+3".contains(&byte));
    if value.starts_with("./") || value.starts_with("sha512-") || value.starts_with("sha256") {
        return true;
    }
    let is_rooted = ["/", "../", "~/", "C:\\"].iter().any(|root| value.starts_with(root));
    let is_file = [
        ".pem", ".key", ".json", ".txt", ".crt", ".p12", ".yaml", ".yml", ".js", ".ts", ".py",
        ".html",
    ]
    .iter()
    .any(|end| value.ends_with(end));
    let is_plain = || {
        bytes.iter().all(|&byte| is_identifier(byte) || b"/\\.-~: ".contains(&byte))
            && !bytes.split(|byte| b"/\\".contains(byte)).any(is_gibberish)
    };
    (scheme > 1 && bytes.tail(scheme).starts_with(b"://"))
        || value.starts_with("arn:")
        || ((is_rooted || is_file) && is_plain() && !looks_random(bytes))
}
