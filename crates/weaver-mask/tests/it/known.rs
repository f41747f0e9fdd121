//! Known values, and comparing masked text.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use weaver_mask::{Kind, Known, Masker, Rules};

use crate::support::*;

fn outline(value: &str, text: &str) -> String {
    let mut known = Known::default();
    known.insert(value, Kind::Secret);
    mask_with(text, &Rules::default(), &known, "").outline()
}

#[test]
fn a_known_value_is_masked_however_it_is_written() {
    let value = "a\"b\\n ü/9?>z&~~";
    let escaped = json_string(value);
    let unicode: String = value.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    assert_eq!(outline(value, &format!("x{value}y")), "x‹secret›y");
    assert_eq!(outline(value, &format!("log {escaped}")), "log \"‹secret›\"");
    assert_eq!(outline(value, &json_string(&format!("[{escaped}]"))), r#""[\"‹secret›\"]""#);
    assert_eq!(outline(value, &format!("[\"{unicode}\"]")), "[\"‹secret›\"]");
    assert_eq!(outline(value, &format!("?q={}", percent_encoded(value))), "?q=‹secret›");
    assert_eq!(
        outline(value, &format!("?q={}", percent_encoded(value).replace("%20", "+"))),
        "?q=‹secret›"
    );
    for lead in ["", "\0", "\0\0"] {
        for encoded in [
            STANDARD.encode(format!("{lead}{value}")),
            URL_SAFE_NO_PAD.encode(format!("{lead}{value}")),
        ] {
            let masked = outline(value, &encoded);
            assert!(masked.ends_with("‹secret›") && masked.len() <= "AA‹secret›".len(), "{masked}");
        }
    }
}

#[test]
fn a_common_word_matches_only_whole() {
    assert_eq!(outline("postgres", "postgres postgresql"), "‹secret› postgresql");
    assert_eq!(outline("4711", "[4711,47110,0.4711]"), r#"["‹secret›",47110,0.4711]"#);
}

#[test]
fn a_secret_named_in_one_text_is_masked_in_all() {
    let rules = Rules::default();
    let masked =
        Masker::new(&KEY, &rules, &[]).mask_all(&["got hunter22", "password=hunter22"]).unwrap();
    assert_eq!(masked[0], format!("got {}", KEY.placeholder(Kind::Secret, "hunter22")));
}

#[test]
fn equality_is_true_or_unknown_but_never_wrong() {
    let [ann, bob] = ["ann@example.com", "bob@example.com"].map(|mail| mask(mail).text);
    let number = mask("[4111111111111111]").text.replace(['"'], "");
    for (masked, other, expected) in [
        (ann.as_str(), "ann@example.com", Some(true)),
        (&ann, "bob@example.com", Some(false)),
        (&ann, "", Some(false)),
        (&ann, &bob, Some(false)),
        (&format!("to {ann}, {bob}"), "to ann@example.com, bob@example.com", Some(true)),
        (&format!("to {ann}, {bob}"), &format!("to ann@example.com, {bob}"), Some(true)),
        (&format!("to {ann}"), "cc ann@example.com", Some(false)),
        (&format!("?to={ann}"), "?to=ann%40example.com", None),
        (&number[1..number.len() - 1], "4111111111111111", Some(true)),
        ("plain", "other", Some(false)),
    ] {
        assert_eq!(KEY.equals(masked, other), expected, "{masked} and {other}");
        assert_eq!(KEY.equals(other, masked), expected, "{other} and {masked}");
    }
}

#[test]
fn a_line_of_a_known_private_key_is_masked_alone() {
    let key = private_key("RSA PRIVATE KEY");
    let line = key.lines().nth(2).unwrap();
    assert_eq!(outline(&key, &format!("id_rsa:3:{line}\n")), "id_rsa:3:‹secret›\n");
}

#[test]
fn a_certificate_keeps_the_lines_that_it_shares_with_a_known_key() {
    let line = |number: u8| STANDARD.encode([*blake3::hash(&[number]).as_bytes(); 2].concat());
    let lines: Vec<_> = (0..12).map(|number| line(number)[..64].to_owned()).collect();
    let armoured = |label: &str, lines: &[String]| {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----", lines.join("\n"))
    };
    let key = armoured("PRIVATE KEY", &lines);
    let certificate = armoured("CERTIFICATE", &lines[1..3]);
    assert_eq!(outline(&key, &certificate), certificate);
    assert_eq!(outline(&key, &format!("got {} there", lines[3])), "got ‹secret› there");
}
