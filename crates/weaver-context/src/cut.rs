//! Shortening a text, with a marker where something is missing.

use weaver_data::tokens;

pub(crate) const MARKER: &str = "[… truncated]";

/// The first `budget` tokens of `text`, and the marker.
pub(crate) fn head(text: &str, budget: usize) -> String {
    format!("{} {MARKER}", tokens::prefix(text, budget).trim_end())
}

/// About `budget` tokens from both ends, since a question often follows a long paste.
pub(crate) fn ends(text: &str, budget: usize) -> String {
    let head = tokens::prefix(text, budget - budget / 3);
    let tail = suffix(text.get(head.len()..).unwrap_or_default(), budget / 3);
    format!("{} {MARKER} {}", head.trim_end(), tail.trim()).trim_end().into()
}

fn suffix(text: &str, budget: usize) -> &str {
    let mut len = budget.saturating_mul(5).min(text.len());
    loop {
        let tail = text.get(text.ceil_char_boundary(text.len() - len)..).unwrap_or_default();
        let tail = without_broken_start(tail);
        let count = tokens::count(tail);
        if count <= budget {
            return tail;
        }
        len = tail.len() * budget / count;
    }
}

/// Skips what may be the rest of a word or of a placeholder such as `[[email:3f9a1c2b7d10]]`.
fn without_broken_start(tail: &str) -> &str {
    tail.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "[]_-.:+".contains(c))
}
