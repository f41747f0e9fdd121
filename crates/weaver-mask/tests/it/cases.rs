//! What is masked and what is left alone, as tables.

use base64::{Engine, engine::general_purpose::STANDARD};
use weaver_mask::{Kind, Known, Masker, Rules, ScanError};

use crate::support::*;

pub(crate) fn cases(table: &str) -> Vec<String> {
    let part = |json: &str| STANDARD.encode(json).replace('=', "");
    let web_token =
        [part(r#"{"alg":"HS256"}"#), part(r#"{"sub":"42"}"#), random(ALPHANUMERIC, 43, 3)]
            .join(".");
    let fill = |case: &str| {
        case.replace("«PW", &format!("«{}7!q", random(ALPHANUMERIC, 9, 1)))
            .replace("TOKEN", "\0")
            .replace("TOK", &random(ALPHANUMERIC, 32, 2))
            .replace('\0', "TOKEN")
            .replace("LONG", &"word-".repeat(80))
            .replace("HEX", &random(HEX, 32, 4))
            .replace("«JWT", &format!("«{web_token}"))
            .replace("«GHP", &format!("«ghp_{}", random(ALPHANUMERIC, 36, 5)))
    };
    let mut cases = Vec::new();
    let table = table.replace("\n---- each\n", "\n----\neach\n");
    for block in table.split("\n----\n").skip(1) {
        match block.strip_prefix("each\n") {
            Some(lines) => cases.extend(lines.lines().map(fill)),
            None => cases.push(fill(block)),
        }
    }
    cases
}

/// The text of a case, and the outline that masking it must give.
pub(crate) fn expand(case: &str) -> (String, String) {
    let (mut text, mut outline) = (String::new(), String::new());
    for (index, part) in case.split(['«', '»']).enumerate() {
        let named = part.split_once(':').filter(|(kind, _)| kind.parse::<Kind>().is_ok());
        let (kind, value) = named.unwrap_or(("secret", part));
        text += if index % 2 == 0 { part } else { value };
        outline += &if index % 2 == 0 { part.to_owned() } else { format!("‹{kind}›") };
    }
    (text, outline)
}

fn check<T: AsRef<str>>(cases: impl IntoIterator<Item = T>) {
    check_with(&Rules::default(), cases);
}

fn check_with<T: AsRef<str>>(rules: &Rules, cases: impl IntoIterator<Item = T>) {
    let mask = |text: &str| mask_with(text, rules, &Known::default(), "");
    let mut failures = Vec::new();
    for case in cases {
        let (text, outline) = expand(case.as_ref());
        let mut forms =
            vec![(text.clone(), outline.clone()), (json_string(&text), json_string(&outline))];
        if !text.contains('\u{feff}') {
            let saved = |text: &str| format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
            forms.push((saved(&text), saved(&outline)));
        }
        let results = forms.into_iter().map(|(text, outline)| (mask(&text).outline(), outline));
        failures.extend(
            results
                .filter(|(got, wanted)| got != wanted)
                .take(1)
                .map(|(got, wanted)| format!("wanted {wanted:?}\n   got {got:?}")),
        );
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn sensitive_values_are_masked_and_nothing_else() {
    check(cases(include_str!("masked.txt")));
}

#[test]
fn secrets_are_masked_in_what_programs_print() {
    check(cases(include_str!("programs.txt")));
}

#[test]
fn optional_kinds_are_masked_only_on_request() {
    let cases = cases(include_str!("personal.txt"));
    let mut rules = Rules::default();
    Kind::OPTIONAL.into_iter().for_each(|kind| rules.mask(kind));
    check_with(&rules, &cases);
    check(cases.iter().map(|case| expand(case).0));
}

#[test]
fn ordinary_text_is_untouched() {
    check(cases(include_str!("untouched.txt")));
}

#[test]
fn private_keys_are_masked_whole_or_cut_off() {
    let key = private_key("RSA PRIVATE KEY");
    let lines: Vec<_> = key.lines().collect();
    check([
        format!("«{key}»\n"),
        format!("«{}»", private_key("PGP PRIVATE KEY BLOCK")),
        format!("tls: |\n  «{}»\nnext: 1", key.replace('\n', "\n  ")),
        format!("PEM=\"«{}»\"", key.replace('\n', "\\n")),
        format!("{}\n«{}»\n«{}»", lines[0], lines[1], lines[2]),
        format!("«{}»\n«{}»\n{}", lines[4], lines[5], lines[6]),
        format!("k = \"{}\\n\" +\n \"«{}»\\n\" +\n \"{}\";", lines[0], lines[1], lines[6]),
        format!("[\"{}\",\"«{}»\",\"{}\"]", lines[0], lines[1], lines[6]),
        private_key("CERTIFICATE"),
        format!("if pem.starts_with(\"{}\") {{", lines[0]),
    ]);
}

/// Lines of `width` characters of base64, which begin with `opening` and end with a short one.
fn encoded_lines(opening: &[u8], width: usize, seed: u64) -> Vec<String> {
    let mut bytes = vec![0; 4 * width * 3 / 4 + 17];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes[..opening.len()].copy_from_slice(opening);
    let encoded = STANDARD.encode(bytes);
    encoded.as_bytes().chunks(width).map(|line| str::from_utf8(line).unwrap().to_owned()).collect()
}

/// Ways to show lines, where `§` stands for each in turn.
const VIEWS: &[&str] = &[
    "§",
    "§\n§\n§\n§\n§\n",
    "@@ -5,3 +5,3 @@ §\n §\n-§\n+§\n §\n",
    "     7\t§\n     8\t§\n",
    "deploy/tls.pem:4:§\ndeploy/tls.pem-5-§\n--\nid_rsa:§\n",
    "9f2c1ab (Ann 2030-01-01 4) §\n9f2c1ab (Ann 2030-01-01 5) §\n",
    "    §\n    §\nnext: 1",
    "  \"§\\n\" +\n  \"§\\n\" +\n",
    "§\\n§\\n§\\n§\\n§\\n",
    r#"{"lines":["§","§"],"hits":[{"line_text":"§"}]}"#,
];

fn show(view: &str, lines: &[String]) -> String {
    lines.iter().fold(view.to_owned(), |text, line| text.replacen('§', line, 1))
}

#[test]
fn lines_of_a_private_key_are_masked_with_no_armour_in_sight() {
    for (seed, width) in (0..150).zip([64, 70].into_iter().cycle()) {
        let lines = encoded_lines(&[], width, seed);
        for view in VIEWS {
            let text = show(view, &lines);
            let saved = [json_string(&text), text.replace('\n', "\r\n"), text];
            for masked in saved.map(|text| mask(&text).text) {
                assert!(lines.iter().all(|line| !masked.contains(&line[2..14])), "{masked}");
            }
        }
        let cut = format!("{}\n{}\n{}", &lines[0][20..], lines[1], &lines[2][..40]);
        assert_eq!(mask(&cut).outline().replace('+', ""), "‹secret›\n‹secret›\n‹secret›", "{cut}");
    }
}

#[test]
fn a_line_of_a_key_that_begins_like_text_hides_none_below_it() {
    check([show("«§»\n«§»\n«§»\n«§»\n«§»\n", &encoded_lines(b"k7#Qz!pW2x", 64, 1))]);
}

#[test]
fn a_private_key_is_known_by_its_first_bytes() {
    let openings: [&[u8]; 4] = [
        b"\x30\x82\x04\xa3\x02\x01\x00\x02\x82",
        b"\x30\x82\x04\xbd\x02\x01\x00\x30\x0d\x06",
        b"\x30\x77\x02\x01\x01\x04\x20",
        b"openssh-key-v1\0",
    ];
    for lines in openings.map(|opening| encoded_lines(opening, 76, 1)) {
        check([format!("signer={}", ["«", &lines.concat(), "»"].concat())]);
        check([show("«§»\n«§»\n«§»\n«§»\n«§»\nnext", &lines)]);
    }
}

#[test]
fn many_keys_and_lines_are_read_once() {
    let key = |seed| encoded_lines(b"\x30\x2e\x02\x01\x00\x30\x05\x06", 64, seed).remove(0);
    for separator in ["\n", "\\n"] {
        let text = (0..3000).map(key).collect::<Vec<_>>().join(separator) + "\nend";
        assert_eq!(mask(&text).hidden.len(), 3000);
    }
}

#[test]
fn other_base64_is_no_private_key() {
    let lines = encoded_lines(&[], 64, 1);
    let certificate = encoded_lines(b"\x30\x82\x03\x21\x30\x82", 64, 2);
    let (begin, end) = ("-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----");
    let whole = show(&format!("{begin}\n§\n§\n§\n§\n§\n{end}\n"), &lines);
    check([
        show(&format!("+{begin}\n+§\n+§\n"), &lines),
        show(&format!("§\n§\n{end}"), &lines),
        show(&format!("[\"{begin}\",\"§\",\"§\"]"), &lines),
        show(&format!("ca = \"{begin}\\n\" +\n \"§\\n\" +\n \"§\\n\";"), &lines),
        show(&format!("{begin}\n§\n@@ -40,2 +40,2 @@\n «§»\n"), &lines),
        show(&format!("§\n{end}\n«§»\n"), &lines),
        format!("authority-data: {}", STANDARD.encode(whole)),
        show("<X509Certificate>\n§\n§\n</X509Certificate>", &certificate),
        show(r#"{"id":"§","next_cursor":"§"}"#, &lines),
        show("id: §\nintegrity sha384-§\n", &lines),
        encoded_lines(&[], 76, 3).join("\n"),
        format!("{}\n{}\n", encoded_lines(&[], 76, 3)[0], lines[0]),
        (0..100)
            .flat_map(|seed| encoded_lines(&[], 64, seed).into_iter().take(4))
            .map(|line| line + "\n")
            .collect(),
        format!("{}\n{}\n", random(HEX, 64, 1), random(HEX, 64, 2)),
        format!("{}\n", STANDARD.encode("There is nothing to see in this line of the text")),
    ]);
}

#[test]
fn hexadecimal_is_looked_into() {
    let hex = |text: &str| text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
    check([
        format!("\\x{}«{}»", hex("db_password="), hex("hunter22")),
        format!("0x{}«email:{}»{}", hex("write to "), hex("ann@example.com"), hex(" today")),
        hex("nothing to see in this text"),
    ]);
}

#[test]
fn a_variable_name_is_no_value_of_the_one_before() {
    check([
        "for name in APP_KEY POSTGRES_PASSWORD S3_SECRET; do",
        "unset PGPASSWORD OAUTH2_CLIENT_ID K8S_API_TOKEN ED25519_SEED",
        "Set SMTP_PASSWORD EC2_REGION=north and restart.",
        "export needs DB_PASSWORD «SUMMER_2024» today",
        "DB_PASSWORD is «S3_SECRET»",
        "ENV DB_PASSWORD «S3_SECRET»",
    ]);
}

#[test]
fn invisible_characters_are_shown_but_spelling_is_kept() {
    check([
        "a«hidden:\u{e0049}\u{e0067}\u{e006e}»b",
        "a«hidden:\u{202e}»b«hidden:\u{2066}»c«hidden:\u{200b}»d«hidden:\u{200d}»e«hidden:\u{feff}»",
        "😀«hidden:\u{fe01}\u{e0105}\u{fe03}»",
        "a«hidden:\x1b[8m»b«hidden:\x1b[2K»c«hidden:\x1b[31;41m»d«hidden:\x1b]»0;x«hidden:\x08\x08»",
        "👨\u{200d}👩\u{200d}👧 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3} 🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        "می\u{200c}خواهم क्\u{200d}ष שלום\u{200f} ไทย\u{200b}ไทย",
        "\x1b[1;31merror\x1b[0m \x1b[38;5;8mdim\x1b[m\x1b[K",
        "\x1b[3mpassword\x1b[0m\x1b[2m=\x1b[0m«hunter22»\x1b[0m",
    ]);
}

#[test]
fn base64_is_looked_into() {
    let file =
        format!("{}password: hunter22\n{}", "# a comment\n".repeat(40), "# more\n".repeat(40));
    let encoded = STANDARD.encode(file);
    let masked = mask(&encoded).outline();
    assert!(masked.contains("‹secret›") && masked.len() > encoded.len() - 20, "{masked}");
    check([
        format!("x «{}» y", STANDARD.encode("DB_PASSWORD=hunter22")),
        format!("«{}»", STANDARD.encode(r#"{"db":{"password":"hunter22"}}"#)),
        STANDARD.encode("nothing to see in this text"),
    ]);
}

#[test]
fn json_numbers_become_strings_at_any_depth() {
    let (mut text, mut outline) = (
        r#"{"pin":1234,"n":[4111111111111111]}"#.to_owned(),
        r#"{"pin":"‹secret›","n":["‹card›"]}"#.to_owned(),
    );
    for _ in 0..5 {
        assert_eq!(mask(&text).outline(), outline);
        (text, outline) = (json_string(&text), json_string(&outline));
    }
}

#[test]
fn the_file_name_tells_a_variable_from_a_value() {
    let masked =
        |file| mask_with("password = other", &Rules::default(), &Known::default(), file).outline();
    assert_eq!(masked("app.py"), "password = other");
    assert_eq!(masked("app.ini"), "password = ‹secret›");
}

#[test]
fn the_file_name_tells_translations_scripts_and_tables() {
    let cases = [
        ("lang/sw/auth.php", "'password' => 'neno siri', 'secret' => '«hunter22»',"),
        ("i18n/pt-BR.json", r#"{"password":"qualquer coisa"}"#),
        ("locales/shop/eo.yml", "password: nova pasvorto"),
        ("/home/lang/app/db.yml", "password: «qualquer coisa»"),
        ("run.sh", "PASSWORD=\"$first2\"\nSECRET='«$first2»'\nDB_PASS=«swordfish» deploy now"),
        (".env.local", "PASSWORD=«open sesame now»"),
        ("one.csv", "1,password=«hunter22»,open"),
    ];
    for (file, case) in cases {
        let (text, outline) = expand(case);
        assert_eq!(mask_with(&text, &Rules::default(), &Known::default(), file).outline(), outline);
    }
}

#[test]
fn rules_reveal_kinds_and_add_patterns() {
    let mut rules = Rules::default();
    rules.reveal(Kind::Email);
    rules.add_pattern(r"EMP-(\d+)|^77\d+$", Kind::NationalId).unwrap();
    let masked =
        mask_with(r#"["ann@example.com","EMP\u002d42",7712]"#, &rules, &Known::default(), "");
    assert_eq!(masked.outline(), r#"["ann@example.com","EMP\u002d‹national_id›","‹national_id›"]"#);
    assert!(rules.add_pattern("(", Kind::Secret).is_err());
}

#[test]
fn depth_is_bounded_without_overflowing_the_stack() {
    let deep =
        format!("{}{{\"password\":\"hunter22\"}}{}", "[".repeat(100_000), "]".repeat(100_000));
    let rules = Rules::default();
    assert!(!Masker::new(&KEY, &rules, &[]).mask_text(&deep).unwrap().contains("hunter22"));
    let wrapped = format!("%{}40", "25".repeat(100));
    assert_eq!(Masker::new(&KEY, &rules, &[]).mask_text(&wrapped), Err(ScanError::TooComplex));
}

#[test]
fn utf16_read_as_utf8_is_looked_into() {
    let wide = |text: &str| text.chars().flat_map(|c| [c, '\0']).collect::<String>();
    let (name, value) = (wide("A=1\r\nDB_PASSWORD="), wide("hunter22"));
    check([format!(
        "\u{fffd}\u{fffd}{name}«{}»\0{}",
        value.trim_end_matches('\0'),
        wide("\r\nB=2")
    )]);
}

#[test]
fn a_file_named_for_a_secret_is_masked() {
    let masked = |file, text| mask_with(text, &Rules::default(), &Known::default(), file).outline();
    for file in ["/run/secrets/db_password", "api_token.txt", ".vault-token", "master.key"] {
        assert_eq!(masked(file, "x7Kq2mZp9w\r\n"), "‹secret›\r\n", "{file}");
        assert_eq!(masked(file, "No such file"), "No such file");
    }
    assert_eq!(masked("build_id.txt", "x7Kq2mZp9w\n"), "x7Kq2mZp9w\n");
    assert_eq!(
        masked(".pgpass", "# mine\ndb:5432:app:ann:open:sesame\r\n*:*:*:bob:hunter22"),
        "# mine\ndb:5432:app:ann:‹secret›\r\n*:*:*:bob:‹secret›"
    );
}

#[test]
fn each_file_of_a_diff_has_its_own_syntax() {
    let hunk =
        |file, value| format!("--- a/{file}\n+++ b/{file}\n@@ -0,0 +1 @@\n+password = {value}\n");
    check([hunk("a.py", "other") + &hunk("a.ini", "«swordfish»")]);
    check([hunk("a.py", "other") + "Then:\npassword = «swordfish»"]);
}

#[test]
fn an_escaped_placeholder_is_refused_unless_the_tool_wrote_it() {
    let masked = mask("password: hunter22");
    let placeholder = masked.text.trim_start_matches("password: ");
    for escaped in [
        placeholder.replace('[', "\\[").replace(']', "\\]"),
        format!("https://example.com/?p={}", percent_encoded(placeholder)),
        percent_encoded(placeholder).replace("%3A", ":").to_lowercase(),
    ] {
        assert!(masked.restore(&escaped).is_err(), "{escaped}");
        for text in [json_string(&escaped), escaped] {
            assert_ne!(mask(&text).text, text);
        }
    }
}

#[test]
fn a_quoted_value_is_masked_over_several_lines() {
    check(["A_SECRET=\"«hunter22\nand the rest»\"\nB=\"x\"", "A_SECRET=\"«hunter22»\nB=\"x\""]);
}

#[test]
fn a_wrapped_token_is_masked_however_short_its_lines() {
    check(["token: >-\n  «Ya6f9NcP88d2Ml9»\n  «XvHS9NM4»\nnext: 1"]);
}

#[test]
fn a_value_that_is_cut_for_length_is_cut_between_characters() {
    for (label, filler) in [("GB_TOKEN5|j", "€"), ("password,x", "é"), ("password 'x", "𝄞")] {
        for shift in 0..4 {
            crate::support::mask(&format!("{label}{}{}", "7".repeat(shift), filler.repeat(2100)));
        }
    }
}

#[test]
fn a_key_that_is_cut_off_hides_no_token_after_it() {
    let filler = "and so on, ".repeat(20);
    let token = format!("ghp_{}", random(ALPHANUMERIC, 36, 5));
    check([format!("Private-Lines: 4\n{filler}\npushed with «{token}» today")]);
}

#[test]
fn a_case_that_is_cut_or_holds_wide_characters_comes_back_whole() {
    let mut rules = Rules::default();
    Kind::OPTIONAL.into_iter().for_each(|kind| rules.mask(kind));
    let tables =
        [include_str!("masked.txt"), include_str!("programs.txt"), include_str!("personal.txt")];
    for case in tables.map(cases).concat() {
        let (text, _) = expand(&case);
        for (at, _) in text.char_indices().filter(|(_, c)| !c.is_alphanumeric()) {
            let (head, tail) = text.split_at(at);
            for changed in [head, tail, &format!("{head}€{tail}")] {
                mask_with(changed, &rules, &Known::default(), "");
            }
        }
    }
}

#[test]
fn long_tables_and_dumps_are_read_to_their_end() {
    let shapes = [
        ("name,value\n", "smtp_password,§\n"),
        ("id,password\n", "1,§\n"),
        ("-[ RECORD 1 ]-\n", "password | §\n"),
        ("CREATE TABLE t (id int, password text);\n", "INSERT INTO t VALUES (1,'§');\n"),
        ("INSERT INTO t (id, password) VALUES ", "(1,'§'),"),
        ("COPY t (id, password) FROM stdin;\n", "1\t§\n"),
        ("[('id', 'password'), ", "(1, '§'), "),
        ("", "==> db_password <==\n§\n"),
    ];
    for (head, row) in shapes {
        let rows: String = (0..3000).map(|n| row.replace('§', &format!("hunter{n}x"))).collect();
        assert!(!mask(&format!("{head}{rows}")).text.contains("hunter"), "{row}");
    }
}
