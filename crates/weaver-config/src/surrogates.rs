//! Halves of surrogate pairs in JSON. JavaScript writes one when it cuts a string inside an emoji,
//! as clients do to the history that they keep beside their servers, and the parser refuses it.

/// A noncharacter, which stands in for the backslash.
const MARK: char = '\u{fdd0}';

/// `json` with each unpaired `\uD800` to `\uDFFF` turned into plain text.
pub fn hide(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
    let (mut hidden, mut rest) = (String::with_capacity(json.len()), json);
    while let Some((before, escape)) = rest.split_once('\\') {
        let next = escape.get(5..).and_then(|it| it.strip_prefix('\\')).and_then(unit);
        let (start, length) = match (unit(escape), next) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => ('\\', 11),
            (Some(0xd800..0xe000), _) => (MARK, 0),
            _ => ('\\', usize::from(escape.starts_with('\\'))),
        };
        let (kept, after) = escape.split_at_checked(length).unwrap_or(("", escape));
        hidden.push_str(before);
        hidden.push(start);
        hidden.push_str(kept);
        rest = after;
    }
    hidden + rest
}

/// Reverses [`hide`].
pub fn restore(json: &str) -> String {
    json.replace(&format!("{MARK}u"), "\\u")
}
