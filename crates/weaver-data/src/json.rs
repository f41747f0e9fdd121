//! Reading JSON in place. A value is a slice of text that [`check`](crate::format) has passed.

use std::borrow::Cow;

use serde_json::Value;

use crate::cut::slice;

/// Deeper nesting is read as plain text, which keeps every recursion here shallow.
pub(crate) const MAX_DEPTH: usize = 120;

pub(crate) fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\n' | b'\r' | b'\t') = bytes.get(at) {
        at += 1;
    }
    at
}

/// The next quote, backslash or control character, found eight bytes at a time.
#[inline]
pub(crate) fn next_special(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
        let found =
            below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1) | below(word, 0x20);
        let found = found & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|&byte| byte >= 0x20 && byte != b'"' && byte != b'\\') {
        at += 1;
    }
    at
}

/// The end of the string whose opening quote is at `start`.
#[inline]
pub(crate) fn string_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    loop {
        at = next_special(bytes, at);
        match bytes.get(at) {
            Some(b'"') => return at + 1,
            Some(b'\\') => at += 2,
            Some(_) => at += 1,
            None => return bytes.len(),
        }
    }
}

/// The end of the value that begins at `start`.
pub(crate) fn value_end(bytes: &[u8], start: usize) -> usize {
    let mut at = start;
    match bytes.get(at) {
        Some(b'"') => string_end(bytes, at),
        Some(b'{' | b'[') => {
            let mut depth = 0_usize;
            while let Some(byte) = bytes.get(at) {
                match byte {
                    b'"' => at = string_end(bytes, at) - 1,
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' if depth == 1 => return at + 1,
                    b'}' | b']' => depth -= 1,
                    _ => {}
                }
                at += 1;
            }
            at
        }
        _ => {
            while bytes
                .get(at)
                .is_some_and(|&byte| byte > b' ' && !matches!(byte, b',' | b']' | b'}'))
            {
                at += 1;
            }
            at
        }
    }
}

/// The end of the JSON number that begins at `start`, if one does.
pub(crate) fn number_end(bytes: &[u8], start: usize) -> Option<usize> {
    let digits = |from: usize| {
        let mut at = from;
        while bytes.get(at).is_some_and(u8::is_ascii_digit) {
            at += 1;
        }
        (at > from).then_some(at)
    };
    let mut at = start + usize::from(bytes.get(start) == Some(&b'-'));
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

pub(crate) fn is_number(text: &str) -> bool {
    number_end(text.as_bytes(), 0) == Some(text.len())
}

pub(crate) fn is_container(raw: &str) -> bool {
    raw.starts_with(['{', '['])
}

/// The members of a container: each quoted key (empty in a list) and its value.
pub(crate) fn members(raw: &str) -> impl Iterator<Item = (&str, &str)> {
    members_from(raw, if is_container(raw) { 1 } else { raw.len() }, raw.starts_with('{'))
}

/// The members from the one that starts at `at` to the end of their container.
pub(crate) fn members_from(
    raw: &str,
    mut at: usize,
    keyed: bool,
) -> impl Iterator<Item = (&str, &str)> {
    let bytes = raw.as_bytes();
    std::iter::from_fn(move || {
        let mut start = skip_space(bytes, at);
        if matches!(bytes.get(start)?, b'}' | b']') {
            return None;
        }
        let mut key = "";
        if keyed {
            let end = string_end(bytes, start);
            key = slice(raw, start..end);
            start = skip_space(bytes, skip_space(bytes, end) + 1);
        }
        let end = value_end(bytes, start);
        at = skip_space(bytes, end);
        at = if bytes.get(at) == Some(&b',') { at + 1 } else { raw.len() };
        Some((key, slice(raw, start..end)))
    })
}

/// The value under a key of an object.
pub(crate) fn member<'a>(raw: &'a str, name: &str) -> Option<&'a str> {
    members(raw).find(|(key, _)| !key.is_empty() && unquote(key) == name).map(|(_, value)| value)
}

/// An item of a list, counted from the end if `index` is negative.
pub(crate) fn item(raw: &str, index: i64) -> Option<&str> {
    let back = || members(raw).count().checked_sub(usize::try_from(index.unsigned_abs()).ok()?);
    members(raw).nth(usize::try_from(index).ok().or_else(back)?).map(|(_, value)| value)
}

/// Visits each key and plain value, at any depth, while `visit` says to go on. Keys are flagged.
pub(crate) fn scalars(raw: &str, visit: &mut impl FnMut(&str, bool) -> bool) {
    let (bytes, mut at) = (raw.as_bytes(), 0);
    while let Some(&byte) = bytes.get(at) {
        if byte <= b' ' || b"{}[]:,".contains(&byte) {
            at += 1;
            continue;
        }
        let end = value_end(bytes, at);
        if !visit(slice(raw, at..end), bytes.get(skip_space(bytes, end)) == Some(&b':')) {
            return;
        }
        at = end;
    }
}

/// The text of a string, or any other value as written.
pub(crate) fn unquote(raw: &str) -> Cow<'_, str> {
    let Some(inner) = raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return raw.into();
    };
    if next_special(inner.as_bytes(), 0) == inner.len() {
        return inner.into();
    }
    // Half of a surrogate pair has no text form, so such a string keeps its escapes.
    serde_json::from_str::<String>(raw).map_or(inner.into(), Cow::Owned)
}

pub(crate) fn push_quoted(out: &mut String, text: &str) {
    if next_special(text.as_bytes(), 0) < text.len() {
        out.push_str(&Value::from(text).to_string());
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}

pub(crate) fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    push_quoted(&mut out, text);
    out
}

/// Adds a comma unless the container that `out` ends in is still empty.
pub(crate) fn push_comma(out: &mut String) {
    if !out.ends_with(['{', '[']) {
        out.push(',');
    }
}

/// Begins the next member of the object that `out` ends in.
pub(crate) fn push_key(out: &mut String, key: &str) {
    push_comma(out);
    push_quoted(out, key);
    out.push(':');
}

/// A value without its indentation.
pub(crate) fn compact(raw: &str) -> Cow<'_, str> {
    if !is_container(raw) {
        return raw.into();
    }
    let (bytes, mut out) = (raw.as_bytes(), String::new());
    let (mut copied, mut at) = (0, 0);
    while let Some(&byte) = bytes.get(at) {
        if byte == b'"' {
            at = string_end(bytes, at);
        } else if byte <= b' ' {
            out.push_str(slice(raw, copied..at));
            at = skip_space(bytes, at + 1);
            copied = at;
        } else {
            at += 1;
        }
    }
    if copied == 0 { raw.into() } else { (out + slice(raw, copied..)).into() }
}

/// The value as a tree.
pub(crate) fn to_value(raw: &str) -> Value {
    match raw.as_bytes().first() {
        Some(b'{') => members(raw).map(|(key, value)| (unquote(key), to_value(value))).collect(),
        Some(b'[') => members(raw).map(|(_, value)| to_value(value)).collect(),
        Some(b'"') => unquote(raw).into(),
        Some(b't') => true.into(),
        Some(b'f') => false.into(),
        _ => raw.parse().map_or(Value::Null, Value::Number),
    }
}

/// The JSONPath step to a key.
pub(crate) fn path_step(key: &str) -> String {
    let plain = key.chars().all(|c| c.is_alphanumeric() || c == '_');
    if plain && key.starts_with(|c: char| !c.is_numeric()) {
        format!(".{key}")
    } else if key.contains(char::is_control) {
        format!("[{}]", quote(key))
    } else {
        format!("['{}']", key.replace('\\', "\\\\").replace('\'', "\\'"))
    }
}
