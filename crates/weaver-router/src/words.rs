//! Turns text into the words and terms that tools and queries are matched on.

use std::{collections::HashSet, sync::LazyLock};

use frostem::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Longer runs are keys and encoded data, not words.
const MAX_WORD_BYTES: usize = 64;

/// Grammar and politeness, which say nothing of a tool.
static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("stop_words.txt").split_whitespace().collect());

/// Calls `found` with each word in lower case and without accents. An identifier gives its parts,
/// a word in mixed case also gives itself whole, and a script without spaces gives its pairs.
pub(crate) fn each_word(text: &str, mut found: impl FnMut(&str)) {
    let folded;
    let text = if text.is_ascii() {
        text
    } else {
        // Only the accents of European scripts are optional; other marks are letters' parts.
        folded =
            text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect::<String>();
        &folded
    };
    let mut lower = String::new();
    let mut emit = |word: &str| {
        if word.len() > MAX_WORD_BYTES {
            return;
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
    let in_word = |c: char| c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c));
    for mut rest in text.split(|c| !in_word(c)) {
        while let Some(first) = rest.chars().next() {
            let unspaced = is_unspaced(first);
            let (run, after) =
                rest.split_at(rest.find(|c| is_unspaced(c) != unspaced).unwrap_or(rest.len()));
            if unspaced {
                each_pair(run, &mut emit);
            } else if run.len() <= MAX_WORD_BYTES {
                each_part(run, &mut emit);
            }
            rest = after;
        }
    }
}

/// Chinese, Japanese, Korean, Thai, Lao, Burmese and Khmer, whose words no space sets apart.
pub(crate) fn is_unspaced(c: char) -> bool {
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

fn each_part(word: &str, emit: &mut impl FnMut(&str)) {
    let mut start = 0;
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
            start = at;
        }
        previous = c;
    }
    emit(word.get(start..).unwrap_or_default());
    if start > 0 {
        emit(word);
    }
}

/// The form of a word that is indexed, unless it is not worth indexing.
pub(crate) fn term(word: &str) -> Option<String> {
    if STOP_WORDS.contains(word) || word.len() < 2 {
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
