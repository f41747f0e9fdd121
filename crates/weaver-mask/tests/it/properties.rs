//! What holds for any input. [`mask`] itself checks the round trip and that JSON stays valid.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};
use serde_json::{Value, json};
use weaver_mask::{Known, Rules, placeholders};

use crate::{
    cases::{cases, expand},
    support::*,
};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let default = ProptestConfig::default();
    // Setting PROPTEST_CASES above its default of 256 scales every test up.
    ProptestConfig {
        cases: cases * default.cases.div_ceil(256),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..default
    }
}

fn samples() -> Vec<String> {
    let mut samples: Vec<_> =
        cases(include_str!("masked.txt")).iter().map(|case| expand(case).0).collect();
    samples.push(private_key("PRIVATE KEY"));
    samples
}

/// Pieces of real cases, cut anywhere and joined by characters that matter to some detector.
fn spliced() -> impl Strategy<Value = String> {
    let glue = select(vec![
        "",
        "",
        " ",
        "\n",
        "\r\n",
        "\"",
        "'",
        "\\",
        "\\\"",
        "\\n",
        "\\u",
        "\\ud83d",
        "%",
        "%2",
        "%C3%A9",
        "&amp;",
        "[",
        "[[",
        "]]",
        "{",
        "}",
        ":",
        "=",
        ",",
        "@",
        "é",
        "密",
        "😀",
        "\u{200b}",
        "\x1b[0m",
        "\x1b",
        "\0",
        "|",
        "\t",
        "<",
        "-",
        "+",
        "(",
        "# ",
        "$",
        "`",
        "echo ",
        "cat <<E\n",
        "\nE\n",
        "\n--- a/a.yml\n+++ b/a.yml\n",
    ]);
    let piece = (select(samples()), any::<Index>(), any::<Index>(), 0..4, glue).prop_map(
        |(sample, from, to, cut, glue)| {
            let edge = |index: Index| sample.floor_char_boundary(index.index(sample.len() + 1));
            let start = if cut & 1 == 0 { 0 } else { edge(from) };
            let end = if cut & 2 == 0 { sample.len() } else { edge(to).max(start) };
            format!("{}{glue}", &sample[start..end])
        },
    );
    vec(piece, 1..6).prop_map(|pieces| pieces.concat())
}

fn json_value() -> impl Strategy<Value = Value> {
    let key = prop_oneof![
        select(vec!["password", "name", "value", "data", "phone", "Cookie"]).prop_map(String::from),
        spliced()
    ];
    let leaf = prop_oneof![
        spliced().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        Just(json!(4111111111111111u64)),
        Just(Value::Null)
    ];
    let key = key.boxed();
    leaf.prop_recursive(4, 12, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((key.clone(), inner.clone()), 0..3).prop_map(Value::from_iter),
            inner.prop_map(|value| value.to_string().into()),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_text_comes_back(text in prop_oneof![4 => spliced(), 1 => any::<String>()]) {
        mask(&text);
    }

    #[test]
    fn any_file_comes_back(text in spliced(), file in select(vec![
        ".env", "a.sh", "a.yml", "a.toml", "a.json", "a.sql", "a.csv", "a.xml", "a.py", "a.php", "a.ini", "notes",
    ])) {
        mask_with(&text, &Rules::default(), &Known::default(), file);
    }

    #[test]
    fn json_stays_valid(value in json_value()) {
        mask(&value.to_string());
    }

    #[test]
    fn no_planted_value_survives(
        password in "[A-Za-z0-9]{5}[0-9][!#$%&*+/?@^_~-]{0,2}[A-Za-z0-9]{6}",
        template in select(vec![
            "DB_PASSWORD=§", "  password: §", "password = \"§\"", "{\"secret\":\"§\"}", "<password>§</password>",
            "run --password '§' now", "a=1 password=§ b=2", "bad password '§' for bob", "user,password\nann,§",
        ]),
        wrappers in vec(0..3, 0..4),
    ) {
        let wrap = |text: String, wrapper: &i32| match wrapper {
            0 => json!({ "text": text }).to_string(),
            1 => format!("INFO sent {}", json_string(&text)),
            _ => format!("https://example.com/?q={}", percent_encoded(&format!("\n{text}"))),
        };
        let masked = mask(&wrappers.iter().fold(template.replace('§', &password), wrap)).text;
        prop_assert!(!masked.contains(&password[..6]) && !masked.contains(&password[password.len() - 6..]), "{masked}");
    }

    /// An editing tool gets a stretch of the masked text to find, and the same with a change.
    #[test]
    fn an_edit_of_some_lines_applies_to_the_original(lines in vec(select(samples()), 1..6), from: Index, to: Index) {
        let original = lines.join("\n");
        let masked = mask(&original);
        let lines: Vec<_> = masked.text.split_inclusive('\n').collect();
        let from = from.index(lines.len());
        let old = lines[from..=from + to.index(lines.len() - from)].concat();
        let found = masked.restore(&old)?;
        prop_assert!(original.contains(&found), "{found:?}");
        prop_assert_eq!(masked.restore(&format!("{old}\nadded: 1"))?, format!("{found}\nadded: 1"));
    }

    #[test]
    fn part_of_a_line_is_found_in_the_original(password in "x[a-c1\"'\\\\$& é]{5,10}9") {
        let original = json!({ "db": { "user": "it's", "password": password, "port": 1 } }).to_string();
        let masked = mask(&original);
        let (place, _) = placeholders(&masked.text).next().unwrap();
        for lead in ["\"", ":\"", "password\":\"", "\"password\":\"", ""] {
            let old = &masked.text[place.start - lead.len()..place.end + 2];
            prop_assert!(original.contains(&masked.restore(old)?), "{old}");
        }
    }
}
