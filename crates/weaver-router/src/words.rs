//! Turns text into the words and terms that tools and queries are matched on.

use std::borrow::Cow;

use frostem::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::english::is_stop_word;

/// Longer runs are keys and encoded data, not words.
const MAX_WORD_BYTES: usize = 64;

/// Calls `found` with each word in lower case and without accents. An identifier gives its parts,
/// a word in mixed case also gives itself whole, and a script without spaces gives its pairs.
pub(crate) fn each_word(text: &str, mut found: impl FnMut(&str)) {
    let mut lower = String::new();
    let mut emit = |word: &str| {
        if word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return found(word);
        }
        lower.clear();
        if word.is_ascii() {
            lower.push_str(word);
            lower.make_ascii_lowercase();
        } else {
            lower.extend(word.chars().flat_map(char::to_lowercase));
        }
        found(&lower);
    };
    each_run(&folded(text), |run| {
        let is_plain = run.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
        if run.starts_with(is_unspaced) {
            each_pair(run, &mut emit);
        } else if run.len() <= MAX_WORD_BYTES && (is_plain || each_part(run, &mut emit) > 1) {
            emit(run);
        }
    });
}

/// An identifier as words: `getUser_byId` gives `get user by id`.
pub(crate) fn spelled_out(identifier: &str) -> String {
    let mut words = Vec::new();
    each_run(identifier, |run| {
        each_part(run, &mut |part| words.push(part.to_lowercase()));
    });
    words.join(" ")
}

/// A name without its letter case and separators, so that `readFile` is `read_file`.
pub(crate) fn squashed(name: &str) -> String {
    if name.is_ascii() {
        let mut squashed = name.to_ascii_lowercase();
        squashed.retain(|c| c.is_ascii_alphanumeric());
        return squashed;
    }
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The words of a text that are written like a tool's name, with `_`, `-`, `.` or inner capitals.
pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let joins = |c: char| "_-.".contains(c);
    let words = text.split(move |c: char| !c.is_ascii_alphanumeric() && !joins(c));
    words.map(move |word| word.trim_matches(joins)).filter(move |word| {
        let humped = |pair: &[u8]| matches!(pair, [b'a'..=b'z', b'A'..=b'Z']);
        word.contains(joins) || word.as_bytes().windows(2).any(humped)
    })
}

fn folded(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    // Only the accents of European scripts are optional; other marks are parts of letters.
    text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect()
}

/// Calls `found` with each run of letters and digits, split where an unspaced script begins or ends.
fn each_run(text: &str, mut found: impl FnMut(&str)) {
    if text.is_ascii() {
        let mut start = 0;
        for run in text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
            if !run.is_empty() {
                found(text.get(start..start + run.len()).unwrap_or_default());
            }
            start += run.len() + 1;
        }
        return;
    }
    let in_word = |c: char| c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c));
    for mut rest in text.split(|c| !in_word(c)) {
        while let Some(unspaced) = rest.chars().next().map(is_unspaced) {
            let end = rest.find(|c| is_unspaced(c) != unspaced).unwrap_or(rest.len());
            let (run, after) = rest.split_at(end);
            found(run);
            rest = after;
        }
    }
}

/// Chinese, Japanese, Korean, Thai, Lao, Burmese and Khmer, whose words no space sets apart.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{323af}')
}

fn each_pair(run: &str, emit: &mut impl FnMut(&str)) {
    let starts = || run.char_indices().map(|(at, _)| at).chain([run.len()]);
    if run.chars().nth(1).is_none() {
        emit(run);
    }
    starts().zip(starts().skip(2)).filter_map(|(start, end)| run.get(start..end)).for_each(emit);
}

/// Emits the parts of a word in mixed case, and says how many there were.
fn each_part(word: &str, emit: &mut impl FnMut(&str)) -> usize {
    let (mut start, mut parts) = (0, 1);
    let mut previous = ' ';
    for (at, c) in word.char_indices() {
        let splits = if c.is_uppercase() {
            // `HTTPServer` splits before its last capital; `URLs` does not.
            let lower_after = || {
                word.get(at..).unwrap_or("").chars().skip(1).take(2).filter(|c| c.is_lowercase())
            };
            previous.is_lowercase() || (at > start && lower_after().count() == 2)
        } else {
            // `base64` splits; `s3` and `ec2` do not.
            c.is_numeric() && previous.is_alphabetic() && at - start > 2
        };
        if splits {
            emit(word.get(start..at).unwrap_or_default());
            (start, parts) = (at, parts + 1);
        }
        previous = c;
    }
    emit(word.get(start..).unwrap_or_default());
    parts
}

/// The form of a word that is indexed, unless it is not worth indexing.
pub(crate) fn term(word: &str) -> Option<String> {
    if is_stop_word(word) || word.len() < 2 {
        return None;
    }
    Some(Stemmer::new(Algorithm::English).stem(word).into_owned())
}

/// The distinct terms of a text, sorted.
pub(crate) fn terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    each_word(text, |word| terms.extend(term(word)));
    terms.sort_unstable();
    terms.dedup();
    terms
}

/// At most the first `bytes` of `text`.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    text.split_at(text.floor_char_boundary(bytes)).0
}
