//! Places where a text may be cut: never inside a character or a placeholder.

use std::ops::Range;

/// No placeholder is longer, which bounds every search for one.
const LONGEST_PLACEHOLDER: usize = 96;

/// The length of the placeholder, such as `[[email:3f9a1c2b7d10]]`, that `bytes` start with.
pub(crate) fn placeholder_len(bytes: &[u8]) -> Option<usize> {
    let body = bytes.strip_prefix(b"[[")?;
    let len = body
        .iter()
        .take(LONGEST_PLACEHOLDER - 4)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.:+".contains(byte))
        .count();
    let (name, rest) = body.split_at_checked(len)?;
    (rest.starts_with(b"]]") && name.contains(&b':')).then_some(len + 4)
}

/// The placeholder that a cut at `at` would split.
fn placeholder_around(text: &str, at: usize) -> Option<Range<usize>> {
    let from = at.saturating_sub(LONGEST_PLACEHOLDER);
    memchr::memrchr_iter(b'[', text.as_bytes().get(from..at)?).find_map(|offset| {
        let start = from + offset;
        let end = start + placeholder_len(text.as_bytes().get(start..)?)?;
        (end > at).then_some(start..end)
    })
}

/// The last safe cut at or before `at`.
pub(crate) fn floor(text: &str, at: usize) -> usize {
    let at = text.floor_char_boundary(at);
    placeholder_around(text, at).map_or(at, |span| span.start)
}

/// At most the first `len` bytes.
pub(crate) fn head(text: &str, len: usize) -> &str {
    text.get(..floor(text, len)).unwrap_or_default()
}
