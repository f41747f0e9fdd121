//! The prefilter: two table look-ups a byte say which detector, if any, should take a look.
//!
//! The tables are built at compile time, so the first use costs nothing.

use super::{name::HEADS, number::FEWEST_DIGITS, personal, vendors::FORMATS};
use crate::bytes::Bytes;

/// The last three bytes begin a word that may name a sensitive value.
pub(super) const NAME: u8 = 1;
/// The last three bytes begin a vendor's prefix.
pub(super) const VENDOR: u8 = 2;
/// The first digit of a run.
pub(super) const DIGITS: u8 = 4;
/// The last three bytes are a blank and the start of an option such as `-p`, or part of a
/// command that takes a password by its position.
pub(super) const OPTION: u8 = 8;
/// `@`, `~`, a control character, or a byte that may begin an invisible character.
pub(super) const MARK: u8 = 16;
/// A run of base64 characters has just reached [`LONG_RUN`].
pub(super) const RUN: u8 = 32;
/// Something that may begin an escape, an object or a private key.
pub(super) const NESTED: u8 = 64;
/// The last three bytes may be part of the name of an optional kind's field.
pub(super) const PERSONAL: u8 = 128;
pub(super) const DETECTORS: u8 = NAME | VENDOR | DIGITS | OPTION | MARK | RUN;

pub(super) const LONG_RUN: usize = 20;

const DIGIT_CLASS: usize = 27;
const JOINER_CLASS: usize = 28;
const BLANK_CLASS: usize = 29;
const MARK_CLASS: usize = 30;
const NESTED_CLASS: usize = 31;

const fn class(byte: u8) -> usize {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' => (byte & 31) as usize,
        b'0'..=b'9' => DIGIT_CLASS,
        b'-' | b'_' => JOINER_CLASS,
        b' ' | b'\t' => BLANK_CLASS,
        b'@' | b'~' | 0x08 | 0x1b | 0xc2 | 0xcd | 0xd8 | 0xe1..=0xe3 | 0xef | 0xf0 | 0xf3 => {
            MARK_CLASS
        }
        b'\\' | b'%' | b'&' | b'{' | b'[' => NESTED_CLASS,
        _ => 0,
    }
}

pub(crate) const fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// What the inner loops need to know about one byte.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Traits {
    class: u8,
    /// All ones for a base64 character.
    base64: u8,
    is_digit: bool,
    /// Ends the plain part of a JSON string.
    is_stop: bool,
}

#[expect(clippy::indexing_slicing, reason = "checked at compile time")]
static TRAITS: [Traits; 256] = {
    let mut table = [Traits { class: 0, base64: 0, is_digit: false, is_stop: false }; 256];
    let mut index = 0;
    while index < 256 {
        let byte = index as u8;
        table[index] = Traits {
            class: class(byte) as u8,
            base64: if is_base64(byte) { u8::MAX } else { 0 },
            is_digit: byte.is_ascii_digit(),
            is_stop: matches!(byte, b'"' | b'\\' | b'\n' | 0x80..),
        };
        index += 1;
    }
    table
};

#[expect(clippy::indexing_slicing, reason = "a byte is within a table of 256")]
#[inline(always)]
fn traits(byte: u8) -> Traits {
    TRAITS[usize::from(byte)]
}

#[expect(clippy::indexing_slicing, reason = "checked at compile time")]
static TRIGRAMS: [u8; 1 << 15] = {
    /// Flags the first three bytes of each word in a list.
    const fn flag(table: &mut [u8; 1 << 15], words: &str, flag: u8) {
        let (words, mut at) = (words.as_bytes(), 0);
        while at < words.len() {
            if words[at] != b' ' && (at == 0 || words[at - 1] == b' ') {
                table[class(words[at]) << 10 | class(words[at + 1]) << 5 | class(words[at + 2])] |=
                    flag;
            }
            at += 1;
        }
    }
    let (mut table, mut index) = ([0; 1 << 15], 0);
    while index < table.len() {
        table[index] = match (index >> 10, index >> 5 & 31, index & 31) {
            (_, _, MARK_CLASS) => MARK,
            (_, _, NESTED_CLASS) | (JOINER_CLASS, JOINER_CLASS, 2 | 5) => NESTED,
            (_, before, DIGIT_CLASS) if before != DIGIT_CLASS => DIGITS,
            (BLANK_CLASS, JOINER_CLASS, 1..=26 | JOINER_CLASS) => OPTION,
            // In a list of arguments a quote stands before `-a`, `-p`, `-u` or `-w`.
            (0, JOINER_CLASS, 1 | 16 | 21 | 23) => OPTION,
            // These are the rarest trigrams of `mc `, `net user`, `vault login` and `.login(`.
            (13, 3, BLANK_CLASS) | (20, BLANK_CLASS, 12 | 21) | (9, 14, 0) => OPTION,
            (_, 9, 16) => PERSONAL,
            _ => 0,
        };
        index += 1;
    }
    flag(&mut table, personal::STEMS, PERSONAL);
    index = 0;
    while index < HEADS.len() {
        flag(&mut table, HEADS[index].0, NAME);
        index += 1;
    }
    index = 0;
    while index < FORMATS.len() {
        flag(&mut table, FORMATS[index].prefixes, VENDOR);
        index += 1;
    }
    table
};

#[derive(Default)]
pub(super) struct Triggers {
    trigram: usize,
    run: u8,
}

impl Triggers {
    /// Reads one more byte, and gives the `wanted` triggers that it fires, if there may be any.
    #[inline(always)]
    pub(super) fn step(&mut self, byte: u8, wanted: u8) -> Option<u8> {
        let traits = traits(byte);
        self.trigram = self.trigram << 5 | usize::from(traits.class);
        self.run = self.run.wrapping_add(1) & traits.base64;
        let fired = TRIGRAMS.at(self.trigram & 0x7fff) & wanted;
        // Two branches that are rarely taken cost less than joining the flags for every byte.
        if usize::from(self.run) == LONG_RUN {
            std::hint::cold_path();
            return Some(fired | (RUN & wanted));
        }
        (fired != 0).then_some(fired)
    }
}

/// Reads the plain ASCII at the start of a JSON string, and gives its length and all that it fires.
#[inline]
pub(super) fn survey(text: &[u8]) -> (usize, u8) {
    let (mut trigram, mut fired, mut digits, mut length) = (0, 0, 0, 0);
    for traits in text.iter().map(|&byte| traits(byte)).take_while(|traits| !traits.is_stop) {
        trigram = trigram << 5 | usize::from(traits.class);
        fired |= TRIGRAMS.at(trigram & 0x7fff);
        digits += usize::from(traits.is_digit);
        length += 1;
    }
    if digits < FEWEST_DIGITS {
        fired &= !DIGITS;
    }
    (length, if length >= LONG_RUN { fired | RUN } else { fired })
}

/// Words with a payload, found by the three bytes that they begin with.
pub(super) struct Lexicon<T>(Vec<Vec<Word<T>>>);

#[derive(Clone)]
struct Word<T> {
    text: &'static str,
    payload: T,
    /// The word's [`opening`], and which bits of another's must equal it.
    opening: u64,
    mask: u64,
}

/// Up to eight bytes as one number, alike in either case, so that most words differ in one test.
#[inline]
fn opening(text: &[u8]) -> u64 {
    let short = || text.iter().rev().fold(0, |bytes, &byte| bytes << 8 | u64::from(byte));
    text.first_chunk().map_or_else(short, |&bytes| u64::from_le_bytes(bytes))
        | 0x2020_2020_2020_2020
}

fn bucket(opening: u64) -> usize {
    ((opening as u32 & 0xff_ffff).wrapping_mul(0x9e37_79b1) >> 24) as usize
}

impl<T: Copy> Lexicon<T> {
    pub(super) fn new(lists: impl Iterator<Item = (&'static str, T)>) -> Self {
        let mut buckets = vec![Vec::new(); 256];
        for (words, payload) in lists {
            for text in words.split_ascii_whitespace() {
                let opening = opening(text.as_bytes());
                let mask = u64::MAX >> (64 - 8 * text.len().min(8));
                if let Some(bucket) = buckets.get_mut(bucket(opening)) {
                    bucket.push(Word { text, payload, opening, mask });
                }
            }
        }
        Self(buckets)
    }

    /// The words that `text` begins with, whatever the case.
    #[inline]
    pub(super) fn starting(&self, text: &[u8]) -> impl Iterator<Item = (&'static str, T)> {
        let opening = opening(text);
        let words = self.0.get(bucket(opening)).map_or(&[][..], Vec::as_slice).iter();
        words
            .filter(move |word| (word.opening ^ opening) & word.mask == 0)
            .filter(|word| text.part(0..word.text.len()).eq_ignore_ascii_case(word.text.as_bytes()))
            .map(|word| (word.text, word.payload))
    }

    pub(super) fn get(&self, word: &[u8]) -> Option<T> {
        self.starting(word).find(|(found, _)| found.len() == word.len()).map(|(_, payload)| payload)
    }
}
