//! Reads a `tokenizer.json` of the two kinds that sentence encoders use: BERT's WordPiece and
//! XLM-RoBERTa's Unigram. The general library would add some sixty crates to the build.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use unicode_general_category::get_general_category;
use unicode_normalization::UnicodeNormalization;

/// Sentence encoders are trained on no more than this.
const MAX_TOKENS: usize = 128;
const MAX_TEXT_CHARS: usize = 4096;
const MAX_WORD_CHARS: usize = 100;
const MAX_PIECE_CHARS: usize = 16;
/// Below any real piece's log-probability.
const UNKNOWN_SCORE: f32 = -30.0;

pub(crate) struct Tokenizer {
    /// Each piece's id and log-probability.
    pieces: HashMap<String, (i32, f32)>,
    scheme: Scheme,
    opening: i32,
    closing: i32,
    unknown: i32,
}

#[derive(Clone, Copy)]
enum Scheme {
    WordPiece { lowercase: bool, strip_accents: bool },
    Unigram,
}

#[derive(Deserialize)]
struct Definition<'a> {
    #[serde(default)]
    normalizer: Value,
    #[serde(borrow)]
    model: Vocabulary<'a>,
}

#[derive(Deserialize)]
struct Vocabulary<'a> {
    #[serde(borrow)]
    vocab: &'a RawValue,
    merges: Option<serde::de::IgnoredAny>,
}

impl Tokenizer {
    pub(crate) fn read(json: &[u8]) -> Result<Self, String> {
        let invalid = |error| format!("tokenizer.json is not valid: {error}");
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let Definition { normalizer, model } = serde_json::from_slice(json).map_err(invalid)?;
        if model.merges.is_some() {
            return Err("its tokenizer is BPE; only WordPiece and Unigram are supported".into());
        }
        let vocab = model.vocab.get();
        let (scheme, pieces): (_, HashMap<_, _>) = if vocab.starts_with('[') {
            let scored: Vec<(String, f32)> = serde_json::from_str(vocab).map_err(invalid)?;
            (
                Scheme::Unigram,
                scored
                    .into_iter()
                    .zip(0..)
                    .map(|((piece, score), id)| (piece, (id, score)))
                    .collect(),
            )
        } else {
            let ids: HashMap<String, i32> = serde_json::from_str(vocab).map_err(invalid)?;
            let flag = |name| normalizer.get(name).and_then(Value::as_bool);
            let lowercase = flag("lowercase").unwrap_or(true);
            let scheme = Scheme::WordPiece {
                lowercase,
                strip_accents: flag("strip_accents").unwrap_or(lowercase),
            };
            (scheme, ids.into_iter().map(|(piece, id)| (piece, (id, 0.0))).collect())
        };
        let special = |names: [&str; 2]| {
            let id = names.iter().find_map(|name| Some(pieces.get(*name)?.0));
            id.ok_or_else(|| format!("its vocabulary has no {}", names.join(" or ")))
        };
        let (opening, closing) = (special(["[CLS]", "<s>"])?, special(["[SEP]", "</s>"])?);
        let unknown = special(["[UNK]", "<unk>"])?;
        Ok(Self { pieces, scheme, opening, closing, unknown })
    }

    pub(crate) fn encode(&self, text: &str) -> Vec<i32> {
        let mut ids = vec![self.opening];
        let text = text.chars().take(MAX_TEXT_CHARS);
        match self.scheme {
            Scheme::WordPiece { lowercase, strip_accents } => {
                for word in spaced(text, lowercase, strip_accents).split_whitespace() {
                    ids.extend(self.longest_pieces(word).unwrap_or_else(|| vec![self.unknown]));
                }
            }
            Scheme::Unigram => {
                for word in text.nfkc().collect::<String>().split_whitespace() {
                    ids.extend(self.likeliest_pieces(&format!("▁{word}")));
                }
            }
        }
        ids.truncate(MAX_TOKENS - 1);
        ids.push(self.closing);
        ids
    }

    fn longest_pieces(&self, mut word: &str) -> Option<Vec<i32>> {
        if word.chars().count() > MAX_WORD_CHARS {
            return None;
        }
        let mut ids = Vec::new();
        while !word.is_empty() {
            let mut piece = format!("{}{word}", if ids.is_empty() { "" } else { "##" });
            let mut length = word.len();
            while !self.pieces.contains_key(&piece) {
                length = length.checked_sub(piece.pop()?.len_utf8()).filter(|left| *left > 0)?;
            }
            ids.push(self.pieces.get(&piece)?.0);
            word = word.get(length..)?;
        }
        Some(ids)
    }

    fn likeliest_pieces(&self, word: &str) -> Vec<i32> {
        let bounds: Vec<_> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        // For each bound, the best way there: its score, its last piece, and where that began.
        let mut best = vec![(0.0f32, self.unknown, 0usize)];
        for (end, &to) in bounds.iter().enumerate().skip(1) {
            let ways = (end.saturating_sub(MAX_PIECE_CHARS)..end).rev().filter_map(|start| {
                let known = self.pieces.get(word.get(*bounds.get(start)?..to)?).copied();
                let (id, score) =
                    known.or((start + 1 == end).then_some((self.unknown, UNKNOWN_SCORE)))?;
                Some((best.get(start)?.0 + score, id, start))
            });
            best.extend(ways.max_by(|a, b| a.0.total_cmp(&b.0)));
        }
        let (mut ids, mut end) = (Vec::new(), best.len() - 1);
        while let Some(&(_, id, start)) = best.get(end).filter(|_| end > 0) {
            ids.push(id);
            end = start;
        }
        ids.dedup_by(|a, b| a == b && *a == self.unknown);
        ids.reverse();
        ids
    }
}

/// BERT's normal form, with spaces around each punctuation mark and ideograph.
fn spaced(text: impl Iterator<Item = char>, lowercase: bool, strip_accents: bool) -> String {
    let chars: Vec<char> = if strip_accents { text.nfd().collect() } else { text.collect() };
    let mut spaced = String::new();
    for c in chars {
        let category = get_general_category(c).abbreviation();
        let ideograph = matches!(c, '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}'
            | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2fa1f}');
        match category {
            _ if c.is_whitespace() => spaced.push(' '),
            "Cc" | "Cf" | "Co" => {}
            "Mn" if strip_accents => {}
            _ if c == char::REPLACEMENT_CHARACTER => {}
            _ if ideograph || c.is_ascii_punctuation() || category.starts_with('P') => {
                spaced.extend([' ', c, ' '])
            }
            _ if lowercase => spaced.extend(c.to_lowercase()),
            _ => spaced.push(c),
        }
    }
    spaced
}
