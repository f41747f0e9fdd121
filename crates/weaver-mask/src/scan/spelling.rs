//! Telling the words that names and paths are made of from letters drawn at random.

use super::{looks::looks_random, name::words, number::count_digits};
use crate::bytes::Bytes;

/// For each letter, those that commonly follow it in technical English. Under half of all pairs are here.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy", "aceijlorsu", "acehiklorstuy", "acdeilorsuy", "abcdefghilmnopqrstuvwxy",
    "aefilortuy", "aeghilnorsu", "aeioprtu", "abcdefgklmnoprstvxz", "aeos", "eins", "abdefilopstuvy", "abeilmopsu",
    "acdefgijklmnopstuvy", "abcdefgijklmnoprstuvwxy", "adehiloprstuy", "u", "abcdefgiklmnoprstuvy", "acefhiklmopstuwy",
    "acefhilmoprstuwy", "abcdefgilmnprst", "aeio", "aehinors", "aceipty", "eilmnopst", "aei",
];

/// Whether a run of letters could be a word. A long one may be two, with an odd pair between them.
pub(crate) fn is_word(letters: &[u8]) -> bool {
    let is_odd = |pair: &&[u8]| {
        let followers = FOLLOWERS.get(usize::from(pair.at(0) & 31).wrapping_sub(1));
        !followers.is_some_and(|followers| followers.as_bytes().contains(&(pair.at(1) | 32)))
    };
    letters.len() >= 3 && letters.windows(2).filter(is_odd).count() <= letters.len() / 7
}

/// Whether most of `value` is words.
pub(super) fn is_spelled(value: &[u8]) -> bool {
    let value = value.part(0..256);
    let found = words(value).filter(|word| is_word(word)).map(<[u8]>::len);
    let all = value.iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
    found.clone().any(|length| length >= 4) && found.sum::<usize>() * 5 >= all * 3
}

/// Letters and digits as a name has them: `client`, `ApiKey`, `sha256`, `S3` or a short number.
pub(super) fn is_plain_word(word: &[u8]) -> bool {
    let numbers = word.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    let is_short = || words(word).count() <= 1 && word.len() - count_digits(word) <= 5;
    word.len() <= 40
        && word.iter().all(u8::is_ascii_alphanumeric)
        && count_digits(word) <= 3
        && numbers <= 1
        && (word.len() <= 3 || is_short() || is_spelled(word))
}

/// Plain words with something between them, as in `color.blue.500`, `T_STRING` or `nextValue`.
pub(super) fn is_joined_words(value: &[u8]) -> bool {
    let mut parts = value.split(|byte| b"_-./:<>|".contains(byte));
    let count = words(value).count();
    let is_number = |part: &[u8]| part.len() <= 5 && part.iter().all(u8::is_ascii_digit);
    value.len() <= 128
        && count >= 2
        && is_spelled(value)
        && (count_digits(value) <= 3 || count > 3)
        && parts.all(|part| is_plain_word(part) || is_number(part))
        && !looks_random(value)
}
