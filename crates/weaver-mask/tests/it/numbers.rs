//! Phone numbers in prose, and the numbers and addresses that only look like personal data.

use weaver_mask::{Known, Rules};

use crate::support::*;

/// Each `9` is a digit from 2 to 8, so that no number is round, a date or a pattern.
fn fill(shape: &str, seed: u64) -> String {
    let digits = random("2345678", shape.len(), seed);
    let pick = |(wanted, digit)| if wanted == '9' { digit } else { wanted };
    shape.chars().zip(digits.chars()).map(pick).collect()
}

const DIALLED: &[&str] = &[
    "099 999 99 99",
    "0999-999999",
    "0999/9999999",
    "(09) 999 9999",
    "(0999) 99 99 99",
    "8 (999) 999-99-99",
    "1 (999) 999-9999",
    "+(370) 99999999",
    "+298 99 99 99",
    "001-999-999-9999",
    "099\u{a0}999\u{a0}9999",
    "999-999-9999",
];
const GROUPED: &[&str] = &["999 999 999", "9999 9999", "999-9999", "99999 99999", "09999999999"];
const PLAIN: &[&str] = &["9999999", "999999999", "9999999999"];

fn check_masked(sentences: &[&str], shapes: &[&[&str]]) {
    let mut failures = Vec::new();
    for sentence in sentences {
        for (seed, shape) in (0..).zip(shapes.concat()) {
            let text = sentence.replace('§', &fill(shape, seed));
            let outline = mask(&text).outline();
            if outline != sentence.replace('§', "‹phone›") {
                failures.push(format!("{text} became {outline}"));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

fn check_untouched(texts: &[&str]) {
    let outlines = texts.iter().map(|text| (text, mask(text).outline()));
    let changed: Vec<_> = outlines.filter(|(text, outline)| *text != outline).collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn any_number_that_is_said_to_be_a_phones_is_masked() {
    let sentences = [
        "Call me on § after six.",
        "The clinic can be reached at §.",
        "Please text § when you arrive",
        "Her number is §, I think.",
        "§ is my mobile.",
        "Ann Lee\n§ (mobile)\n",
        "Ann Lee\n§-Fax,",
        "Their direct line is §.",
        "§ is the contact number.",
        "Try § ext. 12",
        "Tel.:\n§",
        "请致电§。",
    ];
    check_masked(&sentences, &[DIALLED, GROUPED, PLAIN]);
}

#[test]
fn a_grouped_number_needs_only_talk_of_calling() {
    check_masked(&["For bookings, ring reception, §."], &[DIALLED, GROUPED]);
}

#[test]
fn a_dialled_number_needs_only_a_sentence() {
    check_masked(&["The night porter is at § until dawn."], &[DIALLED]);
}

#[test]
fn a_signatures_labels_and_short_numbers_are_read() {
    check_masked(&["Desk: §", "§-Office,", "§x12 (home)"], &[DIALLED, &["9999999999"]]);
    check_masked(&["Call me on §."], &[&["99 99 99"]]);
}

#[test]
fn every_number_of_a_list_is_masked() {
    assert_eq!(
        mask("Call us on 2345 6782 or 3456 7823.").outline(),
        "Call us on ‹phone› or ‹phone›."
    );
}

#[test]
fn other_numbers_stay_even_where_calling_is_spoken_of() {
    check_untouched(&[
        "Call me on 2024-03-15, or on 15.03.2024 or 03/15/2024.",
        "I called you on 03-15-24 10:30 and on 20240315.",
        "We called it 1234567 times, and you reached 2500000 users.",
        "I called about order 48213975.",
        "Please call us, your booking number is 48213975.",
        "We cannot reach it at 192.168.100.200 or 10.20.30.40.",
        "You can reach the hut at 46.558611 7.835278 on foot.",
        "We call version 10.0.19041.1234 from here.",
        "Contact us about ISBN 0-306-40615-2 or 978-0-306-40615-7.",
        "The limit was reached at 1700000123, and we reach 16777216 or 2147483647.",
        "We reached 12 500 000 in sales, or $12345678.",
        "Please text us the code 4821397.",
        "I was in touch during 2019-2021.",
        "Write to Boston, MA 02134-1234 for a copy.",
        "It appeared in Nature (2019) 1234-1245.",
        "The text mentions the 1988 8601 standard, and messages (198/16226).",
        "The buffer then holds 8b 3f 01 23 45 67 89 12",
        "call   8048340 <puts@plt>",
        "The file grew to 48213975 and then to 482 139 756.",
    ]);
}

#[test]
fn data_is_not_a_phone_number() {
    check_untouched(&[
        "2024,calls,4821397\n2024\tcontact\t482-1397",
        "04 86 23 90 68 B8 1F\n05B0 094D 2341 2341 2346",
        "4821397 (work)\n48213975 home",
        "0123 456789\n0234 567891\n",
        "+20240315103000\n+4294967295\n+21474836470\n",
        "inputmask (999) 999-9999, or 000-000-0000",
        r#"{"phone":"00000000000"}"#,
    ]);
}

#[test]
fn a_check_digit_alone_makes_no_card_account_or_id() {
    check_untouched(&[
        "the product is 4222222222222",
        "fib(91) = 4660046610375530309",
        "a population of 130 692 544",
        "AWS 2341-2341-2346",
        "5360 5394 4111 1111 1111 1111",
    ]);
    assert_eq!(mask("my Visa, 4222222222222").outline(), "my Visa, ‹card›");
    assert_eq!(mask("Aadhaar, hers, 2341-2341-2346").outline(), "Aadhaar, hers, ‹national_id›");
}

#[test]
fn a_constant_in_source_code_is_a_card_only_where_it_is_called_one() {
    let outline = |text| mask_with(text, &Rules::default(), &Known::default(), "a.rs").outline();
    assert_eq!(outline("limbs([4111111111111111, 7])"), "limbs([4111111111111111, 7])");
    assert_eq!(outline("pay(4111111111111111)"), "pay(‹card›)");
    assert_eq!(outline("f(\"4111111111111111\")"), "f(\"‹card›\")");
}

#[test]
fn neither_the_end_of_a_uuid_nor_words_are_a_bank_account() {
    // One of these has the right check digits.
    for check in 0..100 {
        check_untouched(&[&format!("{{5C0FFEE1-22AB-4C3D-BE{check:02}-7A1D3B4C5E6F}}")]);
        check_untouched(&[&format!("allow be{check:02} and be32 types in all")]);
    }
}

#[test]
fn logins_members_and_variables_are_not_mail_addresses() {
    check_untouched(&[
        "ssh -i deploy.pem -p 2222 ubuntu@build.example.com",
        "[root@db.example.com ~]# ls",
        "this@MainActivity.finish(code)",
        "weights@inputs.asMatrix",
        "git config user.email \"$ACTOR@users.example.com\"",
    ]);
    let prose = mask("For ssh access ask ann@example.com").outline();
    assert_eq!(prose, "For ssh access ask ‹email›");
}
