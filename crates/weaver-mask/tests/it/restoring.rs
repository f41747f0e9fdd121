//! Restoring never changes the structure around a placeholder.

use std::process::Command;

use proptest::prelude::*;
use weaver_mask::{Kind, RestoreError, Rules};

use crate::{properties::seeded, support::*};

/// Masks `value` whole, then restores it at the `§` in `template`.
fn restored(value: &str, template: &str) -> Result<String, RestoreError> {
    let mut rules = Rules::default();
    rules.add_pattern("(?s).+", Kind::Secret).unwrap();
    let masked = mask_with(&json_string(value), &rules, &Default::default(), "");
    masked.restore(&template.replace('§', masked.text.trim_matches('"')))
}

const AWKWARD: &str = r#"x[a-c1'"`\\$;&|#?/@:= <>(){}%+\né-]{1,10}"#;

/// The strings of a statement in standard SQL, and what stands between them.
fn sql_parts(statement: &str) -> Vec<String> {
    let mut parts = vec![String::new()];
    let mut characters = statement.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\'' && !(parts.len() % 2 == 0 && characters.next_if_eq(&'\'').is_some()) {
            parts.push(String::new());
        } else {
            parts.last_mut().unwrap().push(character);
        }
    }
    parts
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    String::from_utf8(bytes).unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn json_keeps_its_structure(value in AWKWARD) {
        for (template, lead) in [(r#"{"a":"§"}"#, ""), (r#"{"b":"it's","a":"5\" or '§"}"#, "5\" or '")] {
            match restored(&value, template) {
                Ok(json) => prop_assert_eq!(&serde_json::from_str::<serde_json::Value>(&json)?["a"], &format!("{lead}{value}")),
                Err(_) => prop_assert!(!lead.is_empty()),
            }
        }
        let nested: Vec<String> = serde_json::from_str(&restored(&value, r#"["[\"§\"]"]"#)?)?;
        prop_assert_eq!(serde_json::from_str::<Vec<String>>(&nested[0])?, [value]);
    }

    #[test]
    fn sql_keeps_its_structure(value in AWKWARD) {
        for template in [
            "SELECT 1 FROM t WHERE a = 'it''s' AND b = '§' AND c = 2",
            "update t\nset a = 'one\ntwo §'",
            "-- Bob's rows\nSELECT 1 /* don't */ FROM t WHERE b = '§'",
            "SELECT 1 FROM t WHERE b LIKE'§'",
            "SELECT 1 FROM t WHERE b = 'say \"§'",
            "PRAGMA key = 'a§b'",
        ] {
            let parts = |sql: &str| sql_parts(&sql.replace("Bob's", "").replace("don't", ""));
            let expected: Vec<_> = parts(template).iter().map(|part| part.replace('§', &value)).collect();
            match restored(&value, template) {
                Ok(sql) => prop_assert_eq!(parts(&sql), expected),
                Err(_) => prop_assert!(value.contains('\\'), "{template}"),
            }
        }
    }

    #[test]
    fn urls_keep_their_structure(value in AWKWARD) {
        for (before, after, delimiters) in [
            ("https://u:", "@example.com/", "/?#@:"),
            ("https://example.com/a/", "/b", "/?#"),
            ("https://example.com/?ids=1,2&q=", "&r=1", "&#+"),
            ("/search?q=", "&r=1", "&#+"),
        ] {
            let url = restored(&value, &format!("{before}§{after}"))?;
            let written = &url[before.len()..url.len() - after.len()];
            prop_assert!(!written.contains(|c| delimiters.contains(c) || c == ' '), "{url}");
            prop_assert_eq!(&percent_decoded(written), &value);
        }
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    #[cfg(unix)]
    fn a_real_shell_reads_the_value_back(value in "x[xyz'\"`\\\\$;& (){}#\n]{1,8}") {
        for template in [
            "printf %s §", "printf %s '§'", "printf %s \"§\"", "printf \\\n  %s \"§\"", "A=1 printf %s §",
            "true && printf %s \"§\"", "/usr/bin/printf %s §", "#!/bin/sh\nA=\"§\"\nprintf %s \"$A\"",
        ] {
            let output = Command::new("sh").arg("-c").arg(restored(&value, template)?).output()?;
            prop_assert_eq!(&String::from_utf8(output.stdout)?, &value, "{}", template);
        }
    }
}

#[test]
fn a_whole_argument_gets_the_decoded_value() {
    assert_eq!(restored("a\"b\\c", "§").unwrap(), "a\"b\\c");
    assert_eq!(restored("a<b&c", "<p>§</p>").unwrap(), "<p>a&lt;b&amp;c</p>");
}

#[test]
fn what_cannot_be_restored_is_refused() {
    let masked = mask("ann@example.com");
    let unknown = KEY.placeholder(Kind::Email, "bob@example.com");
    assert_eq!(masked.restore(&format!("to {unknown}")), Err(RestoreError::Unknown(unknown)));
    let text = masked.text.trim_end_matches("@example.com");
    for damaged in [
        &text[1..],
        &text[..text.len() - 1],
        &text[..15],
        &text.to_uppercase(),
        &text.replace(':', ": "),
    ] {
        assert!(matches!(masked.restore(damaged), Err(RestoreError::Mangled(_))), "{damaged}");
    }
    for value in ["1; DROP TABLE t", "1 OR true"] {
        assert!(matches!(
            restored(value, "SELECT 1 WHERE a = §"),
            Err(RestoreError::BreaksOut { .. })
        ));
    }
}
