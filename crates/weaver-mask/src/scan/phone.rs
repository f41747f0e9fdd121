//! Phone numbers that a prefix or brackets give away.

use super::{
    Page,
    number::{count_digits, has_shape, is_date},
};
use crate::{Kind, bytes::Bytes};

impl Page<'_, '_> {
    /// The end of the groups of digits at `start`, taking no more than `most` digits.
    pub(super) fn digit_groups(&self, start: usize, most: usize) -> usize {
        let (bytes, mut end, mut digits) = (self.bytes, start, 0);
        loop {
            let group = match bytes.tail(end) {
                [0xc2, 0xa0, ..] => end + 2,
                [0xe2, 0x80, 0x91 | 0x93 | 0xaf, ..] => end + 3,
                [b' ', b' ' | b'-', ..] => return end,
                _ => bytes.run_within(end, 2, |byte| {
                    (b" -.()+".contains(&byte) || (byte == b'/' && digits < 6))
                        && (byte != b'+' || end == start)
                }),
            };
            let group_end = bytes.run_within(group, 24, |byte| byte.is_ascii_digit());
            digits += group_end - group;
            let is_sentence_end = bytes.tail(end).starts_with(b". ");
            let is_time = b":/".contains(&bytes.at(group_end))
                && bytes.at(group_end + 1).is_ascii_digit()
                && digits > 9;
            if group_end == group || digits > most || is_sentence_end || is_time {
                return end;
            }
            end = group_end;
        }
    }

    pub(super) fn international_phone(&mut self, plus: usize) -> bool {
        let bytes = self.bytes;
        let code = bytes.at(plus + 1);
        let end = self.digit_groups(plus, if matches!(code, b'1' | b'7') { 11 } else { 14 });
        let number = bytes.part(plus..end);
        let digits = count_digits(number);
        let is_decimal = number.iter().filter(|&&byte| byte == b'.').count() == 1
            && !(code == b'1' && number.at(2) == b'.');
        let is_plain = number.len() == digits + 1;
        let is_long_enough = match code {
            b'0' => false,
            b'1' | b'7' => {
                digits == 11
                    && (code == b'7'
                        || number.iter().filter(|byte| byte.is_ascii_digit()).nth(1) >= Some(&b'2'))
            }
            // `+2147483647` is a limit, not a number in Africa.
            _ if is_plain && !matches!(number.part(1..3), b"45" | b"47" | b"65" | b"35") => {
                digits >= 11
            }
            _ => digits >= 9,
        };
        let is_sum = bytes.before(plus).is_ascii_alphanumeric() && !self.starts_word(plus);
        let start =
            plus - usize::from(bytes.before(plus) == b'(' && number.part(0..6).contains(&b')'));
        is_long_enough
            && !is_decimal
            && !is_sum
            && !is_date(number.tail(1))
            && self.ends_number(end)
            && self.found_number(start..end, Kind::Phone)
    }

    /// `0044 20 7946 0958`, whose groups are uneven where those of a table of numbers are not.
    pub(super) fn dialled_abroad(&mut self, start: usize) -> bool {
        let number = self.bytes.part(start..self.digit_groups(start, 16));
        let mut groups = number.split(|&byte| byte == b' ').map(<[u8]>::len);
        let first = groups.next().unwrap_or(0);
        let is_phone = number.at(2) > b'1'
            && first >= 4
            && count_digits(number) >= 12
            && !number.contains(&b'.')
            && groups.any(|length| length != first);
        let is_in_row = matches!(self.bytes.tail(start + number.len()), [b' ', b'0'..=b'9', ..]);
        is_phone
            && !is_in_row
            && self.ends_number(start + number.len())
            && self.found_number(start..start + number.len(), Kind::Phone)
    }

    pub(super) fn bracketed_phone(&mut self, open: usize) -> bool {
        const SHAPES: &[&str] = &[
            "(999) 999_9999",
            "(999)999_9999",
            "(999)-999-9999",
            "(999) 999.9999",
            "(99) 9999_9999",
            "(99) 99999-9999",
            "(999) 9999 9999",
            "(99999) 999999",
        ];
        let shape =
            SHAPES.iter().find(|shape| has_shape(self.bytes.part(open..open + shape.len()), shape));
        shape.is_some_and(|shape| {
            !self.bytes.at(open + shape.len()).is_ascii_digit()
                && self.found_number(open..open + shape.len(), Kind::Phone)
        })
    }
}
