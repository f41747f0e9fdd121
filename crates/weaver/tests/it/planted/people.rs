//! Personal data of nobody, with valid checksums.

use super::shapes::{Dice, Planted};

/// A class, the name that a field would have, and a generator.
type Maker = (&'static str, &'static str, fn(&mut Dice) -> Planted);

/// These have a form of their own.
pub(super) const RECOGNISABLE: &[Maker] = &[
    ("mail address", "email", |dice| {
        mail(dice, &["{l7}", "{l5}.{l6}", "{l6}+{l4}", "{L4}_{l5}-x"])
    }),
    ("mail address", "contact", |dice| mail(dice, &["o'{l6}", "{l3}ü{l4}", "{d9}"])),
    ("phone", "phone", |dice| {
        one_of(dice, &["+14156{d6}", "+4479{d8}", "+49151{d8}", "+9198{d8}", "+86138{d8}"])
    }),
    ("phone", "mobile", |dice| {
        one_of(
            dice,
            &[
                "+1 (212) 7{d2}-{d4}",
                "+44 20 7{d3} {d4}",
                "+33 6 {d2} {d2} {d2} {d2}",
                "+81-90-{d4}-{d4}",
                "+55 11 9{d4}-{d4}",
                "+49 (0)30 2{d6}",
            ],
        )
    }),
    ("phone", "telephone", |dice| {
        one_of(dice, &["(312) 6{d2}-{d4}", "617-4{d2}-{d4}", "206.3{d2}.{d4}", "1-646-8{d2}-{d4}"])
    }),
    ("card", "card_number", |dice| Planted::whole(&card(dice), 7)),
    ("card", "credit_card", |dice| {
        let (number, gap) = (card(dice), *dice.pick(&[" ", "-"]));
        let groups: &[usize] = if number.len() < 16 { &[4, 6] } else { &[4, 4, 4] };
        Planted::whole(&grouped(&number, groups, gap), 7)
    }),
    ("IBAN", "iban", |dice| Planted::whole(&iban(dice), 7)),
    ("IBAN", "bank_account", |dice| Planted::whole(&grouped(&iban(dice), &[4; 8], " "), 7)),
    ("national id", "ssn", |dice| one_of(dice, &["2{d2}-4{d1}-1{d3}", "5{d2}-1{d1}-7{d3}"])),
    ("national id", "national_insurance_number", |dice| {
        one_of(dice, &["JT{d6}C", "NA {d2} {d2} {d2} B"])
    }),
    ("national id", "cpf", |dice| {
        let number = cpf(dice);
        Planted::whole(&format!("{}-{}", grouped(&number[..9], &[3, 3], "."), &number[9..]), 7)
    }),
    ("national id", "dni", |dice| {
        let number = 10_000_000 + dice.below(80_000_000);
        let letter = char::from(b"TRWAGMYFPDXBNJZSQVHLCKE"[number % 23]);
        Planted::whole(&format!("{number}{letter}"), 7)
    }),
    ("national id", "codice_fiscale", fiscal_code),
    ("national id", "resident_id", |dice| {
        let body = dice.fill("110105198{d1}0315{d3}").text;
        let sum = weighted(&body, (1..18).rev().map(|power| (1 << power) % 11));
        Planted::whole(&format!("{body}{}", char::from(b"10X98765432"[sum % 11])), 7)
    }),
];

/// These look like any other number.
pub(super) const LABELLED: &[Maker] = &[
    ("phone", "phone_number", |dice| {
        one_of(dice, &["4156{d6}", "020 7{d3} {d4}", "06 {d2} {d2} {d2} {d2}", "0151 2{d7}"])
    }),
    ("phone", "fax", |dice| one_of(dice, &["030/2{d6}", "03-3{d3}-{d4}"])),
    ("national id", "social_security_number", |dice| one_of(dice, &["2{d2}4{d1}1{d3}"])),
    ("national id", "cpf", |dice| Planted::whole(&cpf(dice), 7)),
    ("national id", "social_insurance_number", |dice| {
        Planted::whole(&grouped(&with_luhn(dice.fill("4{d7}").text), &[3, 3], " "), 7)
    }),
    ("national id", "personnummer", |dice| {
        Planted::whole(&grouped(&with_luhn(dice.fill("8{d1}041{d4}").text), &[6], "-"), 7)
    }),
    ("national id", "pesel", |dice| {
        let body = dice.fill("9{d1}071{d5}").text;
        let sum = weighted(&body, [9, 7, 3, 1].into_iter().cycle());
        Planted::whole(&format!("{body}{}", sum % 10), 7)
    }),
    ("national id", "bsn", |dice| {
        loop {
            let body = dice.fill("1{d7}").text;
            let check = weighted(&body, (2..10).rev()) % 11;
            if check < 10 {
                return Planted::whole(&format!("{body}{check}"), 7);
            }
        }
    }),
    ("national id", "nir", |dice| {
        let body: u64 = dice.fill("18{d1}0575{d6}").text.parse().unwrap();
        Planted::whole(&format!("{body}{:02}", 97 - body % 97), 7)
    }),
    ("national id", "aadhaar", |dice| {
        Planted::whole(&grouped(&with_verhoeff(dice.fill("7{d10}").text), &[4, 4], " "), 7)
    }),
];

fn one_of(dice: &mut Dice, shapes: &[&str]) -> Planted {
    let shape = *dice.pick(shapes);
    Planted::whole(&dice.fill(shape).text, 7)
}

fn mail(dice: &mut Dice, names: &[&str]) -> Planted {
    let mut address = one_of(dice, names);
    let domain =
        dice.pick(&["example.com", "mail.example.co.uk", "EXAMPLE.ORG", "my-shop.example"]);
    address.text = format!("{}@{domain}", address.text);
    address
}

fn digits(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    text.bytes().map(|digit| usize::from(digit - b'0'))
}

fn weighted(text: &str, weights: impl Iterator<Item = usize>) -> usize {
    digits(text).zip(weights).map(|(digit, weight)| digit * weight).sum()
}

fn grouped(mut text: &str, lengths: &[usize], gap: &str) -> String {
    let mut groups = Vec::new();
    for &length in lengths {
        let group;
        (group, text) = text.split_at(length.min(text.len()));
        groups.push(group);
    }
    groups.push(text);
    groups.retain(|group| !group.is_empty());
    groups.join(gap)
}

fn with_luhn(body: String) -> String {
    let products =
        digits(&body).rev().zip([2, 1].into_iter().cycle()).map(|(digit, by)| digit * by);
    let sum: usize = products.map(|product| product / 10 + product % 10).sum();
    format!("{body}{}", sum * 9 % 10)
}

/// The digits are the symmetries of a pentagon.
fn with_verhoeff(body: String) -> String {
    let times = |a: usize, b: usize| {
        (if a < 5 { a + b } else { a + 10 - b }) % 5 + 5 * usize::from((a < 5) != (b < 5))
    };
    let permuted =
        |digit, turns| (0..turns).fold(digit, |digit, _| [1, 5, 7, 6, 2, 8, 3, 0, 9, 4][digit]);
    let product = digits(&body)
        .rev()
        .zip(1..)
        .fold(0, |product, (digit, at)| times(product, permuted(digit, at % 8)));
    format!("{body}{}", (0..10).find(|&check| times(check, product) == 0).unwrap())
}

fn card(dice: &mut Dice) -> String {
    let shapes = [
        "4{d14}",
        "51{d13}",
        "55{d13}",
        "2223{d11}",
        "37{d12}",
        "34{d12}",
        "6011{d11}",
        "3530{d11}",
        "36{d11}",
        "62{d13}",
    ];
    with_luhn(one_of(dice, &shapes).text)
}

fn iban(dice: &mut Dice) -> String {
    let shapes = [
        "DE{d18}",
        "GB{C4}{d14}",
        "FR{d23}",
        "NL{C4}{d10}",
        "ES{d20}",
        "IT{C1}{d22}",
        "CH{d17}",
        "BE{d12}",
        "NO{d11}",
        "PL{d24}",
        "SE{d20}",
        "AE{d19}",
        "MT{C4}{d23}",
        "BR{d23}C1",
    ];
    let drawn = one_of(dice, &shapes).text;
    let (country, account) = drawn.split_at(2);
    let values = format!("{account}{country}00")
        .chars()
        .map(|it| it.to_digit(36).unwrap())
        .collect::<Vec<_>>();
    let remainder =
        values.iter().fold(0, |sum, value| (sum * if *value < 10 { 10 } else { 100 } + value) % 97);
    format!("{country}{:02}{account}", 98 - remainder)
}

fn cpf(dice: &mut Dice) -> String {
    (0..2).fold(dice.fill("3{d8}").text, |body, _| {
        format!("{body}{}", weighted(&body, (2..body.len() + 2).rev()) * 10 % 11 % 10)
    })
}

fn fiscal_code(dice: &mut Dice) -> Planted {
    const ODD: [u8; 26] = [
        1, 0, 5, 7, 9, 13, 15, 17, 19, 21, 2, 4, 18, 20, 11, 3, 6, 8, 12, 14, 16, 10, 22, 25, 24,
        23,
    ];
    let body = dice.fill("{C6}8{d1}M1{d1}H{d3}").text;
    let values = body.bytes().map(|it| if it.is_ascii_digit() { it - b'0' } else { it - b'A' });
    let scores = values
        .enumerate()
        .map(|(at, value)| if at % 2 == 0 { ODD[usize::from(value)] } else { value });
    let check = scores.fold(0, |sum, score| (sum + score) % 26);
    Planted::whole(&format!("{body}{}", char::from(b'A' + check)), 7)
}
