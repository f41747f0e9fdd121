//! Field-weighted BM25, with each posting's score worked out beforehand.

use std::{collections::HashMap, ops::Range};

use crate::words::{each_word, squashed, term};

const SATURATION: f32 = 1.2;
/// Keeps a name of one common word from counting as fully matched.
const SHORT_NAME: f32 = 0.3;
const USUAL_WORDS: usize = 96;
const FIELDS: usize = 5;
/// Each field's weight, and how much its length counts against it.
const WEIGHTS: [(f32, f32); FIELDS] =
    [(3.0, 0.5), (1.0, 0.5), (1.0, 0.75), (2.0, 0.0), (0.3, 0.75)];

pub(crate) type TermId = u32;

/// Where in a tool a word stands.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Name,
    Server,
    Description,
    /// Tags, aliases and examples.
    Hint,
    Argument,
}

/// A tool's terms, sorted, with how often each is in each field.
pub(crate) struct Bag {
    counts: Box<[(TermId, [u8; FIELDS])]>,
    lengths: [f32; FIELDS],
    /// Its name, its id and its aliases, each whole.
    names: Box<[TermId]>,
}

impl Bag {
    pub(crate) fn has(&self, term: TermId, field: Field) -> bool {
        self.counts_of(term).and_then(|counts| counts.get(field as usize)).is_some_and(|&n| n > 0)
    }

    pub(crate) fn has_anywhere(&self, term: TermId) -> bool {
        self.counts_of(term).is_some()
    }

    fn counts_of(&self, term: TermId) -> Option<&[u8; FIELDS]> {
        let at = self.counts.binary_search_by_key(&term, |&(term, _)| term).ok()?;
        Some(&self.counts.get(at)?.1)
    }

    /// The same for tools of one name.
    pub(crate) fn name(&self) -> Option<TermId> {
        self.names.first().copied()
    }
}

/// Begins the term for a whole name, which no word can be taken for.
pub(crate) const NAME_MARK: char = '=';

pub(crate) fn name_term(name: &str) -> String {
    let mut term = squashed(name);
    term.insert(0, NAME_MARK);
    term
}

#[derive(Default)]
pub(crate) struct Vocabulary {
    /// Every word seen, so that each is stemmed once.
    words: HashMap<Box<str>, Option<TermId>>,
    terms: HashMap<String, TermId>,
}

impl Vocabulary {
    pub(crate) fn bag<'a>(
        &mut self,
        texts: impl Iterator<Item = (Field, &'a str)>,
        names: impl Iterator<Item = &'a str>,
    ) -> Bag {
        let mut found = Vec::with_capacity(USUAL_WORDS);
        for (field, text) in texts {
            each_word(text, |word| found.extend(self.learn(word).map(|term| (term, field))));
        }
        found.sort_unstable_by_key(|&(term, _)| term);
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
        let counts = counts.collect();
        Bag { counts, lengths, names: names.map(|name| self.intern(name_term(name))).collect() }
    }

    fn learn(&mut self, word: &str) -> Option<TermId> {
        if let Some(&known) = self.words.get(word) {
            return known;
        }
        let id = term(word).map(|term| self.intern(term));
        self.words.insert(word.into(), id);
        id
    }

    fn intern(&mut self, term: String) -> TermId {
        let next = self.terms.len() as TermId;
        *self.terms.entry(term).or_insert(next)
    }

    pub(crate) fn find(&self, term: &str) -> Option<TermId> {
        self.terms.get(term).copied()
    }

    /// In no particular order.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (&str, TermId)> {
        self.terms.iter().map(|(term, &id)| (term.as_str(), id))
    }
}

/// What one term says of one tool.
#[derive(Clone, Copy, Default)]
pub(crate) struct Posting {
    pub(crate) tool: u32,
    /// From 0 to about 1, for a term that only this tool has, and has often.
    pub(crate) score: f32,
    /// How much of the tool's name the term is.
    pub(crate) name_share: f32,
}

/// For each term, the tools that have it, in order.
#[derive(Default)]
pub(crate) struct Postings {
    /// Where each term's postings are.
    spans: Vec<Range<usize>>,
    postings: Vec<Posting>,
}

impl Postings {
    pub(crate) fn new(bags: &[&Bag], vocabulary: &Vocabulary) -> Self {
        let mut sizes = vec![0; vocabulary.terms.len()];
        for bag in bags {
            for term in bag.counts.iter().map(|(term, _)| term).chain(&bag.names) {
                sizes.get_mut(*term as usize).into_iter().for_each(|size| *size += 1);
            }
        }
        let mut total = 0;
        let spans = sizes.iter().map(|size| {
            total += size;
            total - size..total - size
        });
        let mut index = Self { spans: spans.collect(), postings: vec![Posting::default(); total] };

        let tools = bags.len() as f32;
        let rarities = sizes
            .iter()
            .map(|&size| ((tools + 1.0) / (size as f32 + 0.5)).ln() / (tools + 1.0).ln());
        let rarities: Vec<f32> = rarities.collect();
        let rarity = |term: TermId| rarities.get(term as usize).copied().unwrap_or_default();
        let usual = usual_lengths(bags);
        for (bag, tool) in bags.iter().zip(0..) {
            let fields = WEIGHTS.iter().zip(bag.lengths).zip(usual);
            let mut weights = fields.map(|(((weight, bias), length), usual)| {
                weight / (1.0 - bias + bias * length / usual)
            });
            let weights: [f32; FIELDS] =
                std::array::from_fn(|_| weights.next().unwrap_or_default());
            // In double precision this sum is exact, so the order of the terms cannot change it.
            let in_name = bag.counts.iter().filter(|(_, [name, ..])| *name > 0);
            let name =
                in_name.map(|&(term, _)| f64::from(rarity(term))).sum::<f64>() as f32 + SHORT_NAME;
            for &(term, counts @ [in_name, ..]) in &bag.counts {
                let often: f32 = counts.iter().zip(weights).map(|(&n, w)| f32::from(n) * w).sum();
                let score = rarity(term) * often / (often + SATURATION);
                let name_share = if in_name > 0 { rarity(term) / name } else { 0.0 };
                index.push(term, Posting { tool, score, name_share });
            }
            bag.names
                .iter()
                .for_each(|&name| index.push(name, Posting { tool, ..Posting::default() }));
        }
        index
    }

    fn push(&mut self, term: TermId, posting: Posting) {
        if let Some(span) = self.spans.get_mut(term as usize)
            && let Some(slot) = self.postings.get_mut(span.end)
        {
            *slot = posting;
            span.end += 1;
        }
    }

    pub(crate) fn of(&self, term: TermId) -> &[Posting] {
        self.spans
            .get(term as usize)
            .and_then(|span| self.postings.get(span.clone()))
            .unwrap_or_default()
    }

    pub(crate) fn tools(&self, term: TermId) -> impl Iterator<Item = usize> {
        self.of(term).iter().map(|posting| posting.tool as usize)
    }

    /// Whether most terms belong to tools that have gone.
    pub(crate) fn is_mostly_unused(&self) -> bool {
        self.spans.iter().filter(|span| span.start == span.end).count() > self.spans.len() / 2
    }
}

/// Each field's mean length among the tools that have it.
fn usual_lengths(bags: &[&Bag]) -> [f32; FIELDS] {
    let mut totals = [(0.0f64, 0.0f64); FIELDS];
    for bag in bags {
        for ((sum, count), length) in totals.iter_mut().zip(bag.lengths) {
            *sum += f64::from(length);
            *count += f64::from(length.min(1.0));
        }
    }
    totals.map(|(sum, count)| (sum.max(1.0) / count.max(1.0)) as f32)
}
