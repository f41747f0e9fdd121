//! The `o200k_base` vocabulary, and merging bytes into its tokens.

use std::sync::LazyLock;

/// Each token in order of rank: a byte of length, then its bytes. See `o200k_base.LICENSE`.
static TOKENS: &[u8] = include_bytes!("o200k_base.bin");

const SLOT_BITS: u32 = 19;
const RANK_BITS: u32 = 21;
const RANK_MASK: u32 = (1 << RANK_BITS) - 1;
const NO_TOKEN: i32 = i32::MAX;
/// A long piece is merged this many bytes at a time, since merging takes quadratic time.
const STEP: usize = 48;
/// The next bytes change only the last few tokens, so a count this far over a limit stays over it.
const UNSETTLED: usize = 64;

/// A hash table of the tokens. It never changes, so no text can lengthen its chains.
///
/// A slot holds some bits of the hash, and where the token's bytes are. Only the order of ranks
/// matters, so that place serves as the rank.
pub(super) struct Vocabulary(Vec<u32>);

pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let (mut slots, mut at) = (vec![0; 1 << SLOT_BITS], 0);
    while let Some(token) = token_at(at + 1) {
        let (mut slot, tag) = locate(token);
        while slots.get(slot).is_some_and(|&held| held != 0) {
            slot = (slot + 1) % (1 << SLOT_BITS);
        }
        slots.get_mut(slot).into_iter().for_each(|free| *free = tag | (at + 1) as u32);
        at += 1 + token.len();
    }
    Vocabulary(slots)
});

fn token_at(at: usize) -> Option<&'static [u8]> {
    TOKENS.get(at..at + usize::from(*TOKENS.get(at - 1)?))
}

/// Up to eight bytes as a number that, with their length, tells them from any others.
#[inline]
fn pack(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk(), bytes) {
        (Some(&first), Some(&last), _) => {
            u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last))
        }
        (.., &[a, b, c]) => u32::from_le_bytes([a, b, c, 0]).into(),
        (.., &[a, b]) => u16::from_le_bytes([a, b]).into(),
        _ => bytes.first().map_or(0, |&only| only.into()),
    }
}

/// The first slot to try, and the tag that the token's slot has.
#[inline]
fn locate(bytes: &[u8]) -> (usize, u32) {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (words, rest) = bytes.as_chunks();
    let seed = mix(0, bytes.len() as u64);
    let hash = words.iter().fold(seed, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    let hash = mix(hash, pack(rest));
    ((hash >> (64 - SLOT_BITS)) as usize, (hash >> 13) as u32 & !RANK_MASK)
}

impl Vocabulary {
    #[inline]
    fn rank(&self, bytes: &[u8]) -> i32 {
        let (mut slot, tag) = locate(bytes);
        let is_same = |token: &[u8]| match bytes.len() {
            len @ ..=8 => token.len() == len && pack(token) == pack(bytes),
            _ => token == bytes,
        };
        while let Some(&held) = self.0.get(slot).filter(|&&held| held != 0) {
            let rank = held & RANK_MASK;
            if held ^ rank == tag && token_at(rank as usize).is_some_and(is_same) {
                return rank.cast_signed();
            }
            slot = (slot + 1) % (1 << SLOT_BITS);
        }
        NO_TOKEN
    }

    /// The number of tokens in `piece`. Counting may stop anywhere past `limit`.
    #[inline]
    pub(super) fn count(&self, piece: &[u8], limit: usize) -> usize {
        match piece.len() {
            1 => 1,
            len if len > STEP => self.lengths(piece, limit).len(),
            _ if self.rank(piece) != NO_TOKEN => 1,
            2 => 2,
            _ => self.merge(piece, &mut [1; STEP], &mut [NO_TOKEN; STEP]),
        }
    }

    /// The length of each token of `piece`. It may stop anywhere past `limit` tokens.
    ///
    /// A list of tokens is the encoding of its bytes exactly when each two neighbours are the
    /// encoding of theirs. So two stretches that agree on a token can be joined at it.
    pub(super) fn lengths(&self, piece: &[u8], limit: usize) -> Vec<u8> {
        let (mut lengths, mut end, mut redone) = (Vec::<u8>::new(), 0, 2);
        let (mut fresh, mut ranks) = (Vec::new(), Vec::new());
        while end < piece.len() && lengths.len() <= limit.saturating_add(UNSETTLED) {
            let kept = lengths.len().saturating_sub(redone);
            let overlap: usize = lengths.iter().skip(kept).map(|&len| usize::from(len)).sum();
            let next = piece.len().min(end + STEP.max(2 * overlap));
            let stretch = piece.get(end - overlap..next).unwrap_or_default();
            fresh.clear();
            fresh.resize(stretch.len(), 1);
            ranks.resize(stretch.len(), NO_TOKEN);
            self.merge(stretch, &mut fresh, &mut ranks);
            fresh.retain(|&len| len > 0);
            if kept == 0 || fresh.first() == lengths.get(kept) {
                lengths.truncate(kept);
                lengths.extend(&fresh);
                (end, redone) = (next, 2);
            } else {
                redone *= 2;
            }
        }
        lengths
    }

    /// Joins the neighbours that make the best token until none do, and counts what is left.
    /// `lengths` starts as ones, and ends with each token's length at its first byte.
    #[expect(clippy::indexing_slicing, reason = "each place is a token's edge within `bytes`")]
    fn merge(&self, bytes: &[u8], lengths: &mut [u8], ranks: &mut [i32]) -> usize {
        let (len, mut count) = (bytes.len(), bytes.len());
        let ranks = &mut ranks[..len];
        for (at, rank) in ranks.iter_mut().enumerate() {
            *rank = bytes.get(at..at + 2).map_or(NO_TOKEN, |pair| self.rank(pair));
        }
        let (mut best, mut from) = (NO_TOKEN, len);
        loop {
            // In a run of one character, the next pair to join is the same again further on.
            let Some(offset) = ranks[from..].iter().position(|&rank| rank == best) else {
                (best, from) = (ranks.iter().fold(NO_TOKEN, |best, &rank| best.min(rank)), 0);
                if best == NO_TOKEN {
                    return count;
                }
                continue;
            };
            let start = from + offset;
            let middle = start + usize::from(lengths[start]);
            let end = middle + usize::from(lengths[middle]);
            (lengths[start], lengths[middle], ranks[middle]) = ((end - start) as u8, 0, NO_TOKEN);
            ranks[start] = match end < len {
                true => self.rank(&bytes[start..end + usize::from(lengths[end])]),
                false => NO_TOKEN,
            };
            let mut lowest = ranks[start];
            if let Some(before) = lengths[..start].iter().rposition(|&len| len > 0) {
                ranks[before] = self.rank(&bytes[before..end]);
                lowest = lowest.min(ranks[before]);
            }
            from = if len > 2 * STEP && lowest > best { end } else { len };
            count -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vocabulary_is_that_of_bpe_openai() {
        let (peer, mut at) = (&bpe_openai::o200k_base().bpe, 1);
        for id in 0..peer.num_tokens() {
            let token = peer.token_bytes(id as u32);
            assert_eq!((token_at(at), VOCABULARY.rank(token)), (Some(token), at as i32));
            at += token.len() + 1;
        }
        assert_eq!(at, TOKENS.len() + 1);
    }
}
