//! Check digits. Each function takes ASCII digits and capitals without separators.

use crate::bytes::Bytes;

fn digit(byte: u8) -> usize {
    usize::from(byte.wrapping_sub(b'0'))
}

pub(super) fn value(digits: &[u8]) -> usize {
    digits.iter().fold(0, |sum: usize, &byte| sum.wrapping_mul(10).wrapping_add(digit(byte)))
}

fn weighted(digits: &[u8], weights: impl IntoIterator<Item = usize>) -> usize {
    digits.iter().zip(weights).map(|(&byte, weight)| digit(byte) * weight).sum()
}

fn is_day(month: &[u8], day: &[u8]) -> bool {
    (1..=12).contains(&value(month)) && (1..=31).contains(&value(day))
}

pub(super) fn luhn(digits: &[u8]) -> bool {
    let doubled = |(index, &byte): (usize, &u8)| digit(byte) << (index % 2);
    digits.iter().rev().enumerate().map(doubled).map(|term| term / 10 + term % 10).sum::<usize>()
        % 10
        == 0
}

/// The length of an IBAN in the country that `code` names.
pub(super) fn iban_length(code: &[u8]) -> Option<usize> {
    const LENGTHS: &str = "AD24AE23AL28AT20AZ28BA20BE16BG22BH22BI27BR29BY28CH21CR22CY28CZ24DE22DJ27DK18DO28EE20EG29ES24FI18FK18\
        FO18FR27GB22GE22GI23GL18GR27GT28HN28HR21HU28IE22IL23IQ23IS26IT27JO30KW30KZ20LB28LC32LI21LT20LU20LV21LY25MC27MD24ME22MK19\
        MN20MR27MT31MU30NI28NL18NO15OM23PK24PL28PS29PT25QA29RO24RS22RU33SA24SC31SD18SE24SI19SK24SM27SO23ST25SV28TL23TN24TR26UA29\
        VA22VG24XK20YE30";
    let entry =
        LENGTHS.as_bytes().chunks(4).find(|entry| entry.part(0..2).eq_ignore_ascii_case(code))?;
    Some(value(entry.tail(2)))
}

pub(super) fn iban(code: &[u8]) -> bool {
    let rotated = code
        .tail(4)
        .iter()
        .chain(code.part(0..4))
        .filter_map(|&byte| char::from(byte).to_digit(36));
    rotated.fold(0, |sum, term| (sum * if term > 9 { 100 } else { 10 } + term) % 97) == 1
}

/// A US Social Security or taxpayer number has no check digit, only ranges that are never issued.
pub(super) fn united_states(id: &[u8]) -> bool {
    !matches!(value(id.part(0..3)), 0 | 666) && value(id.part(3..5)) != 0 && value(id.tail(5)) != 0
}

pub(super) fn canada(id: &[u8]) -> bool {
    id.at(0) != b'8' && value(id.tail(3)) != 0 && luhn(id)
}

pub(super) fn brazil(id: &[u8]) -> bool {
    let checks =
        |length: usize| weighted(id, (2..=length + 1).rev()) * 10 % 11 % 10 == digit(id.at(length));
    checks(9) && checks(10) && value(id) != 0
}

pub(super) fn chile(id: &[u8]) -> bool {
    let body = id.part(0..id.len() - 1).iter().rev().zip((2..=7).cycle());
    let sum: usize = body.map(|(&byte, weight)| digit(byte) * weight).sum();
    b"0K987654321".at(sum % 11) == id.before(id.len())
}

pub(super) fn switzerland(id: &[u8]) -> bool {
    id.starts_with(b"756") && weighted(id, [1, 3].into_iter().cycle()).is_multiple_of(10)
}

pub(super) fn sweden(id: &[u8]) -> bool {
    let short = id.tail(id.len() - 10);
    is_day(short.part(2..4), short.part(4..6)) && luhn(short)
}

pub(super) fn finland(id: &[u8]) -> bool {
    is_day(id.part(2..4), id.part(0..2))
        && b"0123456789ABCDEFHJKLMNPRSTUVWXY".at(value(id.part(0..9)) % 31) == id.at(9)
}

pub(super) fn belgium(id: &[u8]) -> bool {
    [0, 2_000_000_000]
        .iter()
        .any(|century| 97 - (century + value(id.part(0..9))) % 97 == value(id.tail(9)))
}

pub(super) fn france(id: &[u8]) -> bool {
    b"12".contains(&id.at(0))
        && is_day(id.part(3..5), b"1")
        && 97 - value(id.part(0..13)) % 97 == value(id.tail(13))
}

pub(super) fn korea(id: &[u8]) -> bool {
    is_day(id.part(2..4), id.part(4..6))
        && (11 - weighted(id, (2..=9).chain(2..=5)) % 11) % 10 == digit(id.at(12))
}

pub(super) fn china(id: &[u8]) -> bool {
    let sum = weighted(id, [7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2]);
    (1900..2100).contains(&value(id.part(6..10)))
        && is_day(id.part(10..12), id.part(12..14))
        && b"10X98765432".at(sum % 11) == id.at(17)
}

/// Verhoeff's scheme, over the symmetries of a pentagon.
pub(super) fn india(id: &[u8]) -> bool {
    let product = id.iter().rev().enumerate().fold(0, |left, (index, &byte)| {
        let right = (0..index % 8).fold(digit(byte), |term, _| digit(b"1576283094".at(term)));
        let turn = if left < 5 { left + right } else { left + 10 - right };
        turn % 5 + if (left < 5) == (right < 5) { 0 } else { 5 }
    });
    id.at(0) >= b'2' && product == 0
}

pub(super) fn spain(id: &[u8]) -> bool {
    let lead = b"XYZ".iter().position(|&letter| letter == id.at(0)).unwrap_or(digit(id.at(0)));
    lead < 10
        && b"TRWAGMYFPDXBNJZSQVHLCKE".at((lead * 10_000_000 + value(id.part(1..8))) % 23)
            == id.at(8)
}

pub(super) fn italy(id: &[u8]) -> bool {
    let term = |(index, &byte): (usize, &u8)| {
        let rank = if byte.is_ascii_digit() { digit(byte) } else { usize::from(byte - b'A') };
        if index % 2 == 1 {
            rank
        } else {
            usize::from(b"BAFHJNPRTVCESULDGIMOQKWZYX".at(rank) - b'A')
        }
    };
    id.iter().take(15).enumerate().map(term).sum::<usize>() % 26 + usize::from(b'A')
        == usize::from(id.at(15))
}

/// A National Insurance number has no check digit, only letters that are never issued.
pub(super) fn united_kingdom(id: &[u8]) -> bool {
    !id.part(0..2).iter().any(|letter| b"DFIUV".contains(letter))
        && (b'A'..=b'D').contains(&id.at(8))
        && !id.iter().all(u8::is_ascii_hexdigit)
        || id.starts_with(b"AB") && id.at(8) <= b'D'
}

pub(super) fn singapore(id: &[u8]) -> bool {
    let sum =
        weighted(id.tail(1), [2, 7, 6, 5, 4, 3, 2]) + if b"TG".contains(&id.at(0)) { 4 } else { 0 };
    let letters = if b"ST".contains(&id.at(0)) { b"JZIHGFEDCBA" } else { b"XWUTRQPNMLK" };
    b"STFG".contains(&id.at(0)) && letters.at(sum % 11) == id.at(8)
}

pub(super) fn mexico(id: &[u8]) -> bool {
    is_day(id.part(6..8), id.part(8..10)) && b"HM".contains(&id.at(10))
}
