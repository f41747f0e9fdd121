//! The key that makes placeholders.
//!
//! The first ten digits of a placeholder name a value. The last two are changed by a tag, which
//! tells that value's spellings apart and is zero for the usual one.

use std::{borrow::Cow, fmt};

use crate::{Kind, Placeholder, mail};

/// The tag of a value that was a JSON number. The tags of [`mail::case_style`] come next.
pub(crate) const NUMBER_TAG: u8 = 1;
/// Spellings that have no tag of their own get one from here up, by hashing.
pub(crate) const FIRST_HASHED_TAG: u8 = NUMBER_TAG + mail::CASE_STYLES;
/// How many other ids a value may try when another value has its first ten digits.
const SALTS: u8 = 2;

/// Makes placeholders stable for whoever holds it and meaningless to everyone else.
#[derive(Clone)]
pub struct MaskKey([u8; 32]);

impl fmt::Debug for MaskKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MaskKey(..)")
    }
}

/// What all spellings of `value` have in common.
pub(crate) fn identity(kind: Kind, value: &str) -> Cow<'_, str> {
    if kind == Kind::Email { mail::fold(value) } else { value.into() }
}

impl MaskKey {
    /// Takes 32 secret random bytes.
    pub const fn new(key: [u8; 32]) -> Self {
        Self(key)
    }

    /// The placeholder that `value` gets when it is masked as `kind`. Addresses that differ only
    /// in letter case share their first ten digits.
    pub fn placeholder(&self, kind: Kind, value: &str) -> Placeholder {
        let identity = identity(kind, value);
        self.hash(kind, identity.as_bytes()).respelled(self.case_tag(value, &identity))
    }

    /// The untagged placeholders that `value` may get, best first.
    pub(crate) fn candidates(
        &self,
        kind: Kind,
        value: &str,
        identity: &str,
    ) -> impl Iterator<Item = Placeholder> {
        (0..=SALTS + 1).filter_map(move |salt| match salt {
            0 => Some(self.hash(kind, identity.as_bytes())),
            // No text holds the byte 0xff, so a salted value is never another value.
            1..=SALTS => Some(self.hash(kind, &[&[0xff, salt], identity.as_bytes()].concat())),
            // Older stores hold addresses under this id, and it serves once the tags run out.
            _ => (value != identity).then(|| self.hash(kind, value.as_bytes())),
        })
    }

    /// Whether masking could give `placeholder` to some spelling of `value`.
    pub(crate) fn could_give(&self, placeholder: Placeholder, value: &str) -> bool {
        let identity = identity(placeholder.kind(), value);
        let mut candidates = self.candidates(placeholder.kind(), value, &identity);
        candidates.any(|candidate| candidate.has_same_value(placeholder))
    }

    /// The tag that tells `value` from others that differ from it only in case.
    pub(crate) fn case_tag(&self, value: &str, identity: &str) -> u8 {
        if value == identity {
            return 0;
        }
        let style = mail::case_style(value);
        style.map_or_else(|| self.hashed_tag(value.as_bytes()), |style| NUMBER_TAG + style)
    }

    pub(crate) fn hashed_tag(&self, spelling: &[u8]) -> u8 {
        let [first, rest @ ..] = self.hash(Kind::Literal, spelling).id();
        let mut tags = [first].into_iter().chain(rest);
        tags.find(|&tag| tag >= FIRST_HASHED_TAG).unwrap_or(u8::MAX)
    }

    fn hash(&self, kind: Kind, bytes: &[u8]) -> Placeholder {
        let [a, b, c, d, e, f, ..] = *blake3::keyed_hash(&self.0, bytes).as_bytes();
        Placeholder::new(kind, [a, b, c, d, e, f])
    }
}
