//! Field-weighted BM25, with each posting's score worked out beforehand.

use std::collections::HashMap;

use crate::words::{each_word, term};

const SATURATION: f32 = 1.2;
const FIELDS: usize = 5;
/// Each field's weight, and how much its length counts against it.
const WEIGHTS: [(f32, f32); FIELDS] =
    [(2.0, 0.5), (1.0, 0.5), (1.0, 0.75), (1.0, 0.0), (0.3, 0.75)];

pub(crate) type TermId = u32;

/// Where in a tool a word stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Field {
    Name,
    Server,
    Description,
    /// Tags and examples.
    Hint,
    Argument,
}

/// A tool's terms, sorted, with how often each is in each field.
pub(crate) struct Bag {
    counts: Box<[(TermId, [u8; FIELDS])]>,
    lengths: [f32; FIELDS],
}

#[derive(Default)]
pub(crate) struct Vocabulary {
    /// Every word seen, so that each is stemmed once.
    words: HashMap<Box<str>, Option<TermId>>,
    terms: HashMap<String, TermId>,
}

impl Vocabulary {
    pub(crate) fn bag<'a>(&mut self, texts: impl Iterator<Item = (Field, &'a str)>) -> Bag {
        let mut found = Vec::new();
        for (field, text) in texts {
            each_word(text, |word| found.extend(self.learn(word).map(|term| (term, field))));
        }
        found.sort_unstable();
        let mut lengths = [0.0; FIELDS];
        let counts = found.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
            let mut counts = [0u8; FIELDS];
            for &(_, field) in same {
                let count = counts.get_mut(field as usize)?;
                *count = count.saturating_add(1);
                *lengths.get_mut(field as usize)? += 1.0;
            }
            Some((same.first()?.0, counts))
        });
        Bag { counts: counts.collect(), lengths }
    }

    fn learn(&mut self, word: &str) -> Option<TermId> {
        if let Some(&known) = self.words.get(word) {
            return known;
        }
        let next = self.terms.len() as TermId;
        let id = term(word).map(|term| *self.terms.entry(term).or_insert(next));
        self.words.insert(word.into(), id);
        id
    }

    pub(crate) fn find(&self, word: &str) -> Option<TermId> {
        self.words.get(word).copied().unwrap_or_else(|| self.terms.get(&term(word)?).copied())
    }
}

/// For each term, the tools that have it and what it scores in each.
#[derive(Default)]
pub(crate) struct Postings(Vec<Vec<(u32, f32)>>);

impl Postings {
    pub(crate) fn new(bags: &[&Bag], vocabulary: &Vocabulary) -> Self {
        let mut totals = [(0.0f64, 0.0f64); FIELDS];
        for bag in bags {
            for ((sum, count), length) in totals.iter_mut().zip(bag.lengths) {
                *sum += f64::from(length);
                *count += f64::from(length.min(1.0));
            }
        }
        let mut lists = vec![Vec::new(); vocabulary.terms.len()];
        for (bag, tool) in bags.iter().zip(0u32..) {
            let mut weights = [0.0; FIELDS];
            for (((slot, (weight, bias)), length), (sum, count)) in
                weights.iter_mut().zip(WEIGHTS).zip(bag.lengths).zip(totals)
            {
                let usual = (sum.max(1.0) / count.max(1.0)) as f32;
                *slot = weight / (1.0 - bias + bias * length / usual);
            }
            for (term, counts) in &bag.counts {
                let often: f32 = counts.iter().zip(weights).map(|(&n, w)| f32::from(n) * w).sum();
                if let Some(list) = lists.get_mut(*term as usize) {
                    list.push((tool, often / (often + SATURATION)));
                }
            }
        }
        for list in &mut lists {
            let rarity =
                (1.0 + (bags.len() - list.len()) as f32 / (list.len() as f32 + 0.5)).ln().max(0.1);
            list.iter_mut().for_each(|(_, score)| *score *= rarity);
        }
        Self(lists)
    }

    pub(crate) fn of(&self, term: TermId) -> &[(u32, f32)] {
        self.0.get(term as usize).map_or(&[], Vec::as_slice)
    }
}
