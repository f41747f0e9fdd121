//! Country calling codes, and how many digits follow each.

use std::ops::RangeInclusive;

use super::checksum::value;
use crate::bytes::Bytes;

/// The lengths, with the code, of the numbers in the country whose code `digits` begins with.
pub(super) fn lengths(digits: &[u8]) -> Option<RangeInclusive<usize>> {
    if digits.at(0) == b'0' {
        return None;
    }
    Some(match (digits.at(0), value(digits.part(0..2)), value(digits.part(0..3))) {
        (b'1' | b'7', _, _) => 11..=11,
        (_, 45 | 47 | 65, _) => 10..=10,
        (_, 27 | 31 | 33 | 34 | 40 | 41 | 48 | 56 | 61 | 94, _) => 11..=11,
        (_, 32 | 36 | 51 | 53 | 66, _) => 10..=11,
        (_, 30 | 57 | 58 | 90 | 91 | 98, _) => 12..=12,
        (_, 20 | 44 | 60 | 63 | 81 | 84 | 92 | 93, _) => 11..=12,
        (_, 46 | 64 | 82 | 95, _) => 10..=12,
        (_, 52 | 54 | 55 | 86, _) => 12..=13,
        (_, 39 | 43 | 49 | 62, _) => 11..=14,
        (_, _, 290 | 297..=299 | 376 | 500 | 508 | 672..=692) => 8..=11,
        (_, _, 211..=213 | 216 | 218 | 220..=258 | 260..=269 | 291) => 10..=13,
        (_, _, 350..=359 | 370..=383 | 385..=387 | 389 | 420 | 421 | 423) => 10..=13,
        (_, _, 501..=509 | 590..=599 | 670) => 10..=13,
        (_, _, 800 | 850 | 852 | 853 | 855 | 856 | 880 | 886) => 11..=13,
        (_, _, 960..=968 | 970..=977 | 992..=996 | 998) => 10..=13,
        _ => return None,
    })
}
