//! Splits text into the pieces that no token crosses. It is `o200k_base`'s pattern, by hand:
//!
//! ```text
//! LEAD? UPPER* LOWER+ CONTRACTION? | LEAD? UPPER+ LOWER* CONTRACTION? | NUMBER{1,3}
//!   | " "? SYMBOL+ [\r\n/]* | SPACE* [\r\n]+ | SPACE+ (?!\S) | SPACE+
//! ```

use std::sync::LazyLock;

use regex_syntax::hir::{Class, HirKind};

use crate::cut::slice;

/// Letters without case, and marks, are both `UPPER` and `LOWER`.
const UPPER: u8 = 1;
const LOWER: u8 = 2;
const NUMBER: u8 = 4;
const SPACE: u8 = 8;
/// Anything but a letter, a number or a space.
const SYMBOL: u8 = 16;
/// A symbol, or a space that is no line break.
const LEAD: u8 = 32;

#[expect(clippy::indexing_slicing, reason = "checked at compile time")]
static ASCII: [u8; 128] = {
    let (mut classes, mut byte) = ([0; 128], 0);
    while byte < 128 {
        classes[byte] = match byte as u8 {
            b'A'..=b'Z' => UPPER,
            b'a'..=b'z' => LOWER,
            b'0'..=b'9' => NUMBER,
            b'\r' | b'\n' => SPACE,
            b' ' | b'\t' | 0x0b | 0x0c => SPACE | LEAD,
            _ => SYMBOL | LEAD,
        };
        byte += 1;
    }
    classes
};

/// The first and last character and the class of each range that is not of plain symbols, in order.
static UNICODE: LazyLock<Vec<(char, char, u8)>> = LazyLock::new(|| {
    let mut ranges = Vec::new();
    for (pattern, class) in [
        (r"[\p{Lu}\p{Lt}]", UPPER),
        (r"\p{Ll}", LOWER),
        (r"[\p{Lm}\p{Lo}]", UPPER | LOWER),
        (r"\p{M}", UPPER | LOWER | SYMBOL | LEAD),
        (r"\p{N}", NUMBER),
        (r"\s", SPACE | LEAD),
    ] {
        if let Ok(HirKind::Class(Class::Unicode(set))) =
            regex_syntax::parse(pattern).map(|it| it.into_kind())
        {
            ranges.extend(set.iter().map(|range| (range.start(), range.end(), class)));
        }
    }
    ranges.sort_unstable();
    ranges
});

/// The class of the character at `at`, and where it ends. The end of the text has no class.
#[inline]
fn class_at(text: &str, at: usize) -> (u8, usize) {
    let Some(&byte) = text.as_bytes().get(at) else { return (0, at) };
    ASCII
        .get(usize::from(byte))
        .map_or_else(|| unicode_class_at(text, at), |&class| (class, at + 1))
}

#[inline(never)]
fn unicode_class_at(text: &str, at: usize) -> (u8, usize) {
    let c = slice(text, at..).chars().next().unwrap_or_default();
    let range = UNICODE.get(UNICODE.partition_point(|range| range.1 < c));
    (range.filter(|range| range.0 <= c).map_or(SYMBOL | LEAD, |range| range.2), at + c.len_utf8())
}

#[inline]
fn run(text: &str, mut at: usize, wanted: u8) -> usize {
    loop {
        match class_at(text, at) {
            (class, end) if class & wanted != 0 => at = end,
            _ => return at,
        }
    }
}

/// The end of `UPPER* LOWER+`, or else as an error the end of `UPPER*`.
#[inline]
fn word_end(text: &str, mut at: usize) -> Result<usize, usize> {
    let mut last_lower = None;
    loop {
        let (class, end) = class_at(text, at);
        match (class & UPPER != 0, class & LOWER != 0) {
            (true, is_lower) => (at, last_lower) = (end, is_lower.then_some(end).or(last_lower)),
            (false, true) => return Ok(run(text, end, LOWER)),
            (false, false) => return last_lower.ok_or(at),
        }
    }
}

#[inline]
fn with_contraction(text: &str, end: usize) -> usize {
    let Some([b'\'', rest @ ..]) = text.as_bytes().get(end..) else { return end };
    let letter = |at: usize| rest.get(at).map_or(0, u8::to_ascii_lowercase);
    match (letter(0), letter(1)) {
        (b's' | b't' | b'm' | b'd', _) => end + 2,
        // The last is the long s, which folds to `s`.
        (b'r' | b'v', b'e') | (b'l', b'l') | (0xc5, 0xbf) => end + 3,
        _ => end,
    }
}

#[inline]
fn piece_end(text: &str, start: usize) -> usize {
    let (bytes, (class, second)) = (text.as_bytes(), class_at(text, start));
    if class == NUMBER {
        let digit = |at| Some(class_at(text, at)).filter(|it| it.0 == NUMBER).map_or(at, |it| it.1);
        return digit(digit(second));
    }
    let letters = if class & LEAD != 0 { second } else { start };
    match word_end(text, letters) {
        Ok(end) => return with_contraction(text, end),
        // A mark is a word by itself.
        Err(_) if class & LOWER != 0 => return with_contraction(text, second),
        Err(end) if end > letters => return with_contraction(text, end),
        Err(_) => {}
    }
    let symbols = if bytes.get(start) == Some(&b' ') { second } else { start };
    let mut end = run(text, symbols, SYMBOL);
    if end > symbols {
        while let Some(b'\r' | b'\n' | b'/') = bytes.get(end) {
            end += 1;
        }
        return end;
    }
    let end = run(text, second, SPACE);
    let spaces = slice(text, start..end);
    match spaces.bytes().rposition(|byte| byte == b'\r' || byte == b'\n') {
        Some(line_break) => start + line_break + 1,
        None if end == text.len() || end == second => end,
        // The last space goes with what follows.
        None => text.floor_char_boundary(end - 1),
    }
}

pub(super) fn pieces(text: &str) -> impl Iterator<Item = &[u8]> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = Some(end).filter(|&start| start < text.len())?;
        end = piece_end(text, start);
        text.as_bytes().get(start..end)
    })
}

/// Whether `text` has so many words and numbers that it must have more than `limit` pieces.
/// This reads many bytes at once, and so settles a large text far sooner than splitting it.
pub(super) fn has_more_words(text: &str, limit: usize) -> bool {
    let is_alphanumeric =
        |byte: u8| ((byte | 32).wrapping_sub(b'a') < 26) | (byte.wrapping_sub(b'0') < 10);
    // No piece has such a start in it twice. A contraction's would be a second.
    let is_start = |(&before, &byte): (&u8, &u8)| {
        u8::from(
            is_alphanumeric(byte) & !is_alphanumeric(before) & (before < 0x80) & (before != b'\''),
        )
    };
    let (bytes, mut words) = (text.as_bytes(), 0);
    bytes.chunks(256).zip(bytes.get(1..).unwrap_or_default().chunks(256)).any(|(before, bytes)| {
        words += usize::from(before.iter().zip(bytes).map(is_start).fold(0, u8::wrapping_add));
        words > limit
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::pieces;

    fn check(text: &str) {
        let wanted = bpe_openai::o200k_base().split(text).map(str::as_bytes);
        assert!(pieces(text).eq(wanted), "{text:?}");
    }

    /// One of each class that the pattern tells apart, and each character that it names.
    const CHARACTERS: [char; 17] = [
        'A', 's', 'l', '1', ' ', '\t', '\n', '\r', '\'', '/', '.', 'ǅ', 'ſ', '中', '\u{301}', '½',
        '\u{a0}',
    ];

    #[test]
    fn every_short_text_splits_as_the_pattern_does() {
        for number in 0..CHARACTERS.len().pow(4) {
            let pick = |place| CHARACTERS[number / CHARACTERS.len().pow(place) % CHARACTERS.len()];
            check(&(0..4).map(pick).collect::<String>());
        }
    }

    #[test]
    fn characters_have_the_patterns_classes() {
        let some = ('\0'..'\u{3400}').chain(('\u{3400}'..=char::MAX).step_by(41));
        some.for_each(|c| check(&format!("a{c}Aa.{c}.1{c} {c}{c}a'{c}e'{c}l")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn longer_texts_split_as_the_pattern_does(text in prop::collection::vec(prop::sample::select(&CHARACTERS[..]), 0..60)) {
            check(&String::from_iter(text));
        }
    }
}
