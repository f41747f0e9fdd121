//! Finds the old units that share rare words with a query.

use std::collections::{BTreeSet, HashMap};

/// The most units that one query recalls.
const MOST_RECALLED: usize = 12;
/// A match counts when fewer than one unit in this many would have it by chance.
const RARITY: f32 = 20.0;
/// Longer runs are data, and their start tells them apart.
const LONGEST_TERM: usize = 32;

/// For each term, the units that hold it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Index {
    units_by_term: HashMap<Box<str>, Vec<usize>>,
}

impl Index {
    pub(crate) fn add(&mut self, unit: usize, text: &str) {
        for_each_term(text, |term| match self.units_by_term.get_mut(term) {
            Some(units) if units.last() == Some(&unit) => {}
            // Sorted, though a result may come after later units.
            Some(units) => {
                if let Err(at) = units.binary_search(&unit) {
                    units.insert(at, unit);
                }
            }
            None => drop(self.units_by_term.insert(term.into(), vec![unit])),
        });
    }

    /// The best matches among the first `count` units, best first. `size` gives the tokens of a
    /// unit that may be chosen. Weak matches are left out, since each recall costs a cache miss.
    pub(crate) fn matches(
        &self,
        query: &str,
        count: usize,
        size: impl Fn(usize) -> Option<usize>,
    ) -> Vec<usize> {
        let mut terms = BTreeSet::new();
        for_each_term(query, |term| {
            terms.extend(self.units_by_term.get_key_value(term).map(|(term, _)| term));
        });
        let mut scores = vec![0.0_f32; count];
        for units in terms.into_iter().filter_map(|term| self.units_by_term.get(term)) {
            let holders = units.partition_point(|&unit| unit < count);
            let rarity = (count as f32 / holders as f32).ln();
            for &unit in units.iter().take(holders) {
                if let Some(score) = scores.get_mut(unit) {
                    *score += rarity;
                }
            }
        }

        let least = (count as f32 / 4.0).clamp(1.2, RARITY).ln();
        let mut found: Vec<(f32, usize)> = (scores.into_iter().zip(0..))
            .filter(|&(score, _)| score >= least)
            // A long text holds many words by chance.
            .filter_map(|(score, unit)| {
                Some((score / (1.0 + 0.15 * (size(unit)? as f32 / 64.0).ln_1p()), unit))
            })
            .collect();
        let best_first =
            |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1));
        if found.len() > MOST_RECALLED {
            found.select_nth_unstable_by(MOST_RECALLED, best_first);
            found.truncate(MOST_RECALLED);
        }
        found.sort_unstable_by(best_first);
        let best = found.first().map_or(0.0, |&(score, _)| score);
        found.into_iter().filter(|&(score, _)| score >= best / 3.0).map(|(_, unit)| unit).collect()
    }
}

/// Lower-case word stems, split at camelCase; in scripts without spaces, pairs of characters.
fn for_each_term(text: &str, mut visit: impl FnMut(&str)) {
    let mut word = String::new();
    let mut previous = ' ';
    for c in text.chars().chain([' ']) {
        let is_word = c.is_alphanumeric() && !is_unspaced(c);
        if !is_word || (c.is_uppercase() && previous.is_lowercase()) {
            if !word.is_empty() && !is_stop_word(&word) {
                visit(stem(&word));
            }
            word.clear();
        }
        if is_word && word.len() < LONGEST_TERM {
            match c.is_ascii() {
                true => word.push(c.to_ascii_lowercase()),
                false => word.extend(c.to_lowercase()),
            }
        } else if is_unspaced(c) && is_unspaced(previous) {
            visit(&String::from_iter([previous, c]));
        }
        previous = c;
    }
}

/// Thai, Lao, kana and Han.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

fn stem(word: &str) -> &str {
    let without = |suffix| word.strip_suffix(suffix).filter(|stem| stem.len() >= 3);
    let plural = || without("s").filter(|stem| !stem.ends_with('s'));
    let suffixes = ["ing", "ies", "ied", "ed", "es", "e", "y"];
    suffixes.into_iter().find_map(without).or_else(plural).unwrap_or(word)
}

#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(word,
        "a" | "about" | "again" | "also" | "am" | "an" | "and" | "are" | "as" | "at" | "be" | "but"
        | "by" | "can" | "could" | "did" | "do" | "does" | "for" | "from" | "had" | "has" | "have"
        | "how" | "i" | "if" | "in" | "is" | "it" | "its" | "me" | "my" | "now" | "of" | "ok" | "on"
        | "or" | "our" | "please" | "s" | "should" | "so" | "t" | "thanks" | "that" | "the" | "them"
        | "then" | "there" | "they" | "this" | "to" | "us" | "was" | "we" | "were" | "what" | "when"
        | "where" | "which" | "who" | "why" | "will" | "with" | "would" | "you" | "your"
    )
}
