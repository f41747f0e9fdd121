//! Finds the term that a mistyped one was meant to be.

use std::cmp::Reverse;

use crate::lexical::{NAME_MARK, Postings, TermId, Vocabulary};

/// Shorter words are too often one edit from another real word.
const MIN_BYTES: usize = 4;
const TWO_EDITS_FROM_BYTES: usize = 9;
const MAX_BYTES: usize = 80;

/// The catalogue's terms and names, sorted by their first letter and their length.
pub(crate) struct Speller(Vec<Known>);

struct Known {
    shape: Shape,
    letters: u32,
    tools: usize,
    id: TermId,
    text: Box<str>,
}

/// Whether it is a whole name, its first letter (which people seldom mistype), and its length.
type Shape = (bool, u8, usize);

fn shape(text: &str) -> Option<Shape> {
    let word = text.trim_start_matches(NAME_MARK);
    let first = word.bytes().next().filter(u8::is_ascii_lowercase)?;
    let fits = word.is_ascii() && (MIN_BYTES..=MAX_BYTES).contains(&word.len());
    fits.then_some((word.len() < text.len(), first, word.len()))
}

fn letters(text: &str) -> u32 {
    text.bytes().fold(0, |set, byte| set | 1 << (byte % 32))
}

impl Speller {
    pub(crate) fn new(vocabulary: &Vocabulary, postings: &Postings) -> Self {
        let known = vocabulary.terms().filter_map(|(text, id)| {
            let tools = Some(postings.of(id).len()).filter(|&tools| tools > 0)?;
            Some(Known {
                shape: shape(text)?,
                letters: letters(text),
                tools,
                id,
                text: text.into(),
            })
        });
        let mut known: Vec<_> = known.collect();
        known.sort_unstable_by_key(|known| known.shape);
        Self(known)
    }

    /// The nearest term within one edit, or two for a long word; of equals, the commonest.
    pub(crate) fn nearest(&self, text: &str) -> Option<TermId> {
        let (is_name, first, length) = shape(text)?;
        let most = if length >= TWO_EDITS_FROM_BYTES { 2 } else { 1 };
        let start = self.0.partition_point(|known| known.shape < (is_name, first, length - most));
        let end = self.0.partition_point(|known| known.shape <= (is_name, first, length + most));
        let own = letters(text);
        let alike = self.0.get(start..end)?.iter().filter(|known| {
            (known.letters & !own).count_ones() as usize <= most
                && (own & !known.letters).count_ones() as usize <= most
        });
        let near = alike
            .map(|known| (strsim::osa_distance(text, &known.text), known))
            .filter(|(edits, _)| *edits <= most);
        let (_, best) =
            near.min_by_key(|&(edits, known)| (edits, Reverse(known.tools), &known.text))?;
        Some(best.id)
    }
}
