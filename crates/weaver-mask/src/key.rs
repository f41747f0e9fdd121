//! The key that makes placeholders, and comparing masked text without a vault.

use std::fmt;

use crate::{Kind, Placeholder, bytes::slice, placeholders};

/// How many bytes one comparison may hash before it gives up.
const HASHING_BUDGET: usize = 1 << 20;

/// Makes placeholders stable for whoever holds it and meaningless to everyone else.
#[derive(Clone)]
pub struct MaskKey([u8; 32]);

impl fmt::Debug for MaskKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MaskKey(..)")
    }
}

#[derive(Clone, Copy)]
enum Piece<'a> {
    Clear(&'a str),
    Masked(Placeholder),
}

impl MaskKey {
    /// Takes 32 secret random bytes.
    pub const fn new(key: [u8; 32]) -> Self {
        Self(key)
    }

    /// The placeholder that `value` gets when it is masked as `kind`.
    pub fn placeholder(&self, kind: Kind, value: &str) -> Placeholder {
        let [a, b, c, d, e, f, ..] = *blake3::keyed_hash(&self.0, value.as_bytes()).as_bytes();
        Placeholder::new(kind, [a, b, c, d, e, f])
    }

    /// Whether the real text behind `masked` equals that behind `other`. Either may hold
    /// placeholders anywhere. `None` means that it cannot be known without the real values.
    pub fn equals(&self, masked: &str, other: &str) -> Option<bool> {
        if masked == other {
            return Some(true);
        }
        match (placeholders(masked).next(), placeholders(other).next()) {
            (None, None) => Some(false),
            (Some(_), None) => self.spells(&pieces(masked), other),
            (None, Some(_)) => self.spells(&pieces(other), masked),
            (Some(_), Some(_)) => self.both_masked(&pieces(masked), &pieces(other)),
        }
    }

    /// Whether `pieces` spell `clear`, found by hashing each stretch that a placeholder could cover.
    fn spells(&self, pieces: &[Piece<'_>], clear: &str) -> Option<bool> {
        let (mut rest, mut budget) = (clear, HASHING_BUDGET);
        // Inside longer text a value may have been escaped, and then no stretch hashes to it.
        let unmatched = (pieces.len() == 1 || !clear.contains(['\\', '%', '&', '\'', '"', '+']))
            .then_some(false);
        for (index, piece) in pieces.iter().enumerate() {
            let length = match *piece {
                Piece::Clear(text) if rest.starts_with(text) => text.len(),
                Piece::Clear(_) => return Some(false),
                Piece::Masked(placeholder) => {
                    let fits = |&length: &usize| match pieces.get(index + 1) {
                        None => length == rest.len(),
                        Some(Piece::Clear(next)) => {
                            rest.get(length..).is_some_and(|r| r.starts_with(next))
                        }
                        Some(Piece::Masked(_)) => rest.is_char_boundary(length),
                    };
                    let mut lengths = (1..=rest.len()).filter(fits);
                    loop {
                        let Some(length) = lengths.next() else { return unmatched };
                        if pieces.len() > 1 {
                            budget = budget.checked_sub(length)?;
                        }
                        let candidate =
                            self.placeholder(placeholder.kind(), slice(rest, 0..length));
                        if candidate.has_same_value(placeholder) {
                            break length;
                        }
                    }
                }
            };
            rest = slice(rest, length..rest.len());
        }
        Some(rest.is_empty())
    }

    /// Cancels what both sides share at either end, then judges what is left.
    fn both_masked(&self, left: &[Piece<'_>], right: &[Piece<'_>]) -> Option<bool> {
        let same = |(a, b): &(&Piece<'_>, &Piece<'_>)| match (a, b) {
            (Piece::Clear(a), Piece::Clear(b)) => a == b,
            (Piece::Masked(a), Piece::Masked(b)) => a == b,
            _ => false,
        };
        let is_whole = left.len() == 1 && right.len() == 1;
        let head = left.iter().zip(right).take_while(same).count();
        let (left, right) = (left.get(head..)?, right.get(head..)?);
        let tail = left.iter().rev().zip(right.iter().rev()).take_while(same).count();
        let (left, right) = (left.get(..left.len() - tail)?, right.get(..right.len() - tail)?);
        match (left, right) {
            ([], _) | (_, []) => Some(false),
            ([Piece::Masked(a)], [Piece::Masked(b)]) if is_whole => Some(a.has_same_value(*b)),
            ([Piece::Masked(a)], [Piece::Masked(b)]) => (!a.has_same_value(*b)).then_some(false),
            ([Piece::Clear(clear)], masked) | (masked, [Piece::Clear(clear)])
                if !clear.contains(['\\', '%', '&']) =>
            {
                self.spells(masked, clear)
            }
            ([Piece::Clear(a), ..], [Piece::Clear(b), ..])
                if !a.starts_with(b) && !b.starts_with(a) =>
            {
                Some(false)
            }
            ([.., Piece::Clear(a)], [.., Piece::Clear(b)])
                if !a.ends_with(b) && !b.ends_with(a) =>
            {
                Some(false)
            }
            _ => None,
        }
    }
}

fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut end) = (Vec::new(), 0);
    for (range, placeholder) in placeholders(text) {
        pieces.extend([Piece::Clear(slice(text, end..range.start)), Piece::Masked(placeholder)]);
        end = range.end;
    }
    pieces.push(Piece::Clear(slice(text, end..text.len())));
    pieces.retain(|piece| !matches!(piece, Piece::Clear("")));
    pieces
}
