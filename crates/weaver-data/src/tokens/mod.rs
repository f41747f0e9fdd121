//! Exact `o200k_base` token counts. The tokenizer is loaded the first time it is needed.

use bpe_openai::o200k_base;

use crate::cut;

/// The longest token of the vocabulary, in bytes.
pub(crate) const LONGEST_TOKEN: usize = 128;

/// The number of tokens in `text`.
pub fn count(text: &str) -> usize {
    if text.len() <= 1 { text.len() } else { o200k_base().count(text) }
}

/// Whether `text` has at most `budget` tokens. The cost depends on the budget, not on the text.
pub fn fits(text: &str, budget: usize) -> bool {
    text.len() <= budget || count_up_to(text, budget).is_some()
}

/// The number of tokens in `text`, or `None` as soon as it is known to exceed `limit`.
pub fn count_up_to(text: &str, limit: usize) -> Option<usize> {
    if text.len() > limit.saturating_mul(LONGEST_TOKEN) {
        return None;
    }
    let tokenizer = o200k_base();
    tokenizer.split(text).try_fold(0, |used, piece| Some(used + count_piece(piece, limit - used)?))
}

fn count_piece(piece: &str, limit: usize) -> Option<usize> {
    o200k_base().bpe.count_till_limit(piece.as_bytes(), limit).filter(|&count| count <= limit)
}

/// The start of `text`, as much as fits `budget`. It never ends inside a placeholder.
pub fn prefix(text: &str, budget: usize) -> &str {
    if text.len() <= budget {
        return text;
    }
    let window = cut::head(text, budget.saturating_mul(LONGEST_TOKEN));
    let (mut end, mut left) = (0, budget);
    for piece in o200k_base().split(window) {
        let Some(count) = count_piece(piece, left) else {
            end += fitting_len(piece, left);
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

/// How many bytes of one unbroken piece make up its first `budget` tokens.
fn fitting_len(piece: &str, budget: usize) -> usize {
    let bpe = &o200k_base().bpe;
    // Most runs have short tokens, so a small window usually settles it.
    let mut len = budget.saturating_mul(4) + LONGEST_TOKEN;
    loop {
        let window = piece.as_bytes().get(..len).unwrap_or(piece.as_bytes());
        let tokens = bpe.encode_via_backtracking(window);
        if tokens.len() > budget || window.len() == piece.len() {
            return tokens.iter().take(budget).map(|&token| bpe.token_len(token)).sum();
        }
        len = len.saturating_mul(4);
    }
}
