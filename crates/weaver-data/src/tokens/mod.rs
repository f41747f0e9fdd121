//! Exact `o200k_base` token counts. The vocabulary is indexed the first time it is needed.

mod split;
mod vocabulary;

use self::split::{has_more_words, pieces};
use self::vocabulary::VOCABULARY;
use crate::cut;

/// The longest token of the vocabulary, in bytes.
const LONGEST_TOKEN: usize = 128;

/// The number of tokens in `text`.
pub fn count(text: &str) -> usize {
    pieces(text).map(|piece| VOCABULARY.count(piece, usize::MAX)).sum()
}

/// Whether `text` has at most `budget` tokens. The cost depends on the budget, not on the text.
pub fn fits(text: &str, budget: usize) -> bool {
    text.len() <= budget || count_up_to(text, budget).is_some()
}

/// The number of tokens in `text`, or `None` as soon as it is known to exceed `limit`.
pub fn count_up_to(text: &str, limit: usize) -> Option<usize> {
    if text.len() > limit.saturating_mul(LONGEST_TOKEN)
        || (text.len() / 4 > limit && has_more_words(text, limit))
    {
        return None;
    }
    pieces(text).try_fold(0, |used, piece| Some(used + count_piece(piece, limit - used)?))
}

fn count_piece(piece: &[u8], limit: usize) -> Option<usize> {
    Some(VOCABULARY.count(piece, limit)).filter(|&count| count <= limit)
}

/// The start of `text`, as much as fits `budget`. It never ends inside a placeholder.
pub fn prefix(text: &str, budget: usize) -> &str {
    if text.len() <= budget {
        return text;
    }
    let window = cut::head(text, budget.saturating_mul(LONGEST_TOKEN));
    let (mut end, mut left) = (0, budget);
    for piece in pieces(window) {
        let Some(count) = count_piece(piece, left) else {
            end += VOCABULARY
                .lengths(piece, left)
                .into_iter()
                .take(left)
                .map(usize::from)
                .sum::<usize>();
            break;
        };
        end += piece.len();
        left -= count;
    }
    if end == text.len() {
        return text;
    }
    // Text splits differently once its end is gone, so the count is taken again.
    let (mut kept, mut step) = (cut::head(text, end), 1);
    while !fits(kept, budget) {
        kept = cut::head(text, kept.len().saturating_sub(step));
        step *= 2;
    }
    kept
}
