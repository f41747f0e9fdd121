//! Restoring never changes a value, whatever ordinary edit was made around its placeholder.

use std::collections::HashMap;

use proptest::{
    collection::vec, prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner,
};
use weaver_mask::{Kind, Known, RestoreError, Rules, placeholders};

use crate::{properties::seeded, readers::*, support::*};

/// One way to write a password, with `§` for its spelling.
struct Style {
    file: &'static str,
    line: &'static str,
    read: Reader,
    /// How a careful person spells a value here.
    spell: fn(&str) -> String,
    /// Characters that would end the value early if they were written carelessly.
    enders: &'static str,
}

fn backslashed(value: &str, marks: &str) -> String {
    value.chars().flat_map(|c| marks.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn in_json(value: &str) -> String {
    let quoted = json_string(value);
    quoted[1..quoted.len() - 1].to_owned()
}

fn in_ascii_json(value: &str) -> String {
    in_json(value).replace('&', "\\u0026").replace('é', "\\u00e9")
}

const WORD_ENDERS: &str = " ;&|<>()'\"`\n";

#[rustfmt::skip]
const STYLES: &[Style] = &[
    Style { file: "run.sh", line: "DB_PASSWORD=§", read: bash, spell: |v| backslashed(v, " ;&|<>()'\"`$\\{~"), enders: WORD_ENDERS },
    Style { file: "run.sh", line: "DB_PASSWORD=\"§\"", read: bash, spell: |v| backslashed(v, "\"`$\\"), enders: "\"`" },
    Style { file: "run.sh", line: "export DB_PASSWORD='§'", read: bash, spell: |v| v.replace('\'', "'\\''"), enders: "'" },
    Style { file: ".env", line: "DB_PASSWORD=§", read: dotenv, spell: |v| backslashed(v, " '\"$\\"), enders: " '\"\n" },
    Style { file: ".env", line: "DB_PASSWORD=\"§\"", read: dotenv, spell: |v| backslashed(v, "\"$\\").replace('\n', "\\n"), enders: "\"" },
    Style { file: ".env", line: "DB_PASSWORD='§'", read: dotenv, spell: str::to_owned, enders: "'" },
    Style { file: "a.yaml", line: "password: §", read: yaml, spell: str::to_owned, enders: "" },
    Style { file: "a.yaml", line: "password: \"§\"", read: yaml, spell: in_json, enders: "\"" },
    Style { file: "a.yaml", line: "password: '§'", read: yaml, spell: |v| v.replace('\'', "''"), enders: "'" },
    Style { file: "a.json", line: "{\"password\": \"§\"}", read: json, spell: in_json, enders: "\"" },
    Style { file: "b.json", line: "{\"password\":\"§\"}", read: json, spell: in_ascii_json, enders: "\"" },
    Style { file: "a.toml", line: "password = \"§\"", read: toml, spell: in_json, enders: "\"" },
    Style { file: "a.toml", line: "password = '§'", read: toml, spell: str::to_owned, enders: "'" },
    Style { file: "a.sql", line: "UPDATE t SET password = '§';", read: sqlite, spell: |v| v.replace('\'', "''"), enders: "'" },
];

/// Further places that a value is moved to. Those without a file are commands.
#[rustfmt::skip]
const DESTINATIONS: &[(Option<&str>, &str, Reader)] = &[
    (Some("a.yaml"), "db: {user: app, password: §}", yaml),
    (Some("a.yaml"), "db: [§]", yaml),
    (Some("a.yaml"), "db: {\n  user: app,\n  password: §,\n}", yaml),
    (Some("a.yaml"), "db: [\n  §\n]", yaml),
    (Some("run.sh"), "DB_PASSWORD=\"${DB_PASSWORD:-§}\"", bash),
    (None, "printf %s ${A:-\"§\"}", run_bash),
    (Some("a.yaml"), "db:\n  - § # main", yaml),
    (Some("a.yaml"), "password: |-\n    §\nnext: 1", yaml),
    (Some("a.toml"), "password = §", toml),
    (Some("a.yaml"), "password:\n  §", yaml),
    (Some("a.yaml"), "password: printf %s \"§\"", |text| run_bash(&yaml(text)?)),
    (Some(".env"), "DB_PASSWORD = § # main", dotenv),
    (None, "printf %s §", run_bash),
    (None, "printf %s \"§\"", run_bash),
    (None, "printf %s ''x'§' | { IFS= read -rd '' v; printf %s \"${v#x}\"; }", run_bash),
    (None, "printf %s $'§'", run_bash),
    (None, "true\nprintf %.0s%s § \\\n  §", run_bash),
    (None, "#!/bin/bash\nn=$((1 << x))\nprintf %s §", run_bash),
    (None, "printf %s \"$(printf %s §)\"", run_bash),
    (None, "export DB_PASSWORD=§ && printf %s \"$DB_PASSWORD\"", run_bash),
    (None, "#!/bin/bash\nIFS= read -rd '' v <<END\n§\nEND\nprintf %s \"${v%?}\"", run_bash),
    (None, "#!/bin/bash\nIFS= read -rd '' v <<'END'\n§\nEND\nprintf %s \"${v%?}\"", run_bash),
];

/// Parts of the destinations that only a file's name gives a language.
const NEED_NAMES: &[&str] = &["= §", "{user", "password:\n", "password: printf"];

fn passwords(count: u32) -> Vec<String> {
    let marks = [
        "$", "$x", "`", "#", " ", " #", ": ", ":", "'", "\"", "\\", "\\n", "\\\\", "*", "&", "!",
        "%", "@", ";", "|", "(", ")", "{", "}", "[", "]", ",", "<", ">", "=", "?", "~", "-", "/",
        "é", "\n", "z", "7",
    ];
    let part = move |most| vec(select(marks.to_vec()), 0..=most).prop_map(|marks| marks.concat());
    let password = (part(1), part(3), part(1)).prop_map(|(a, b, c)| format!("{a}Xk3{b}mQ9{c}"));
    let typed =
        select(vec!["00731946", "+14155550132", "12e34567", "0x1F2E3D", "1_000_731", "4815.1620"]);
    let strategy = prop_oneof![12 => password, 1 => typed.prop_map(String::from)];
    let mut runner = TestRunner::new(seeded(count));
    (0..runner.config().cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// A password as a file has it, as its reader gets it, and as a model sees it.
struct Sample {
    style: &'static Style,
    /// The file's name, if masking and restoring are told it.
    file: Option<&'static str>,
    spelling: String,
    value: String,
    masked: Masked,
    placeholder: String,
}

/// Each password in each style, spelled with care and without, wherever the reader accepts it.
fn samples(count: u32) -> Vec<Sample> {
    let mut samples = Vec::new();
    for password in passwords(count) {
        for style in STYLES {
            let mut spellings = vec![(style.spell)(&password), password.clone()];
            spellings.dedup();
            for spelling in spellings {
                let text = style.line.replace('§', &spelling) + "\n";
                let Some(value) = (style.read)(&text) else { continue };
                let is_careless = spelling == password && !style.enders.is_empty();
                // A last backslash would take in the line break or the closing quote.
                let is_one_value =
                    !password.contains(|c| style.enders.contains(c)) && !password.ends_with('\\');
                if value != password && !(is_careless && is_one_value) {
                    continue;
                }
                let mut rules = Rules::default();
                let pattern = format!("{}|^{}$", regex::escape(&spelling), regex::escape(&value));
                rules.add_pattern(&pattern, Kind::Secret).unwrap();
                for file in [Some(style.file), None] {
                    let masked = mask_with(&text, &rules, &Known::default(), file.unwrap_or(""));
                    let (_, placeholder) = placeholders(&masked.text).next().unwrap();
                    let placeholder = placeholder.to_string();
                    if masked.text == style.line.replace('§', &placeholder) + "\n" {
                        let (spelling, value) = (spelling.clone(), value.clone());
                        samples.push(Sample { style, file, spelling, value, masked, placeholder });
                    }
                }
            }
        }
    }
    samples
}

#[derive(Default)]
struct Tally {
    tried: usize,
    refused: usize,
    wrong: Vec<String>,
}

impl Tally {
    fn check(&self, what: &str, most_refused_percent: usize) {
        println!(
            "{what}: {} tried, {} refused, {} wrong",
            self.tried,
            self.refused,
            self.wrong.len()
        );
        let shown: Vec<_> = self.wrong.iter().step_by(self.wrong.len() / 40 + 1).cloned().collect();
        assert!(self.wrong.is_empty(), "\n{}", shown.join("\n"));
        assert!(self.tried > 1000 && self.refused * 100 <= self.tried * most_refused_percent);
    }
}

/// Edits of `line` that leave the quotes around `§` as they are.
fn edits(line: &str, file: Option<&str>) -> Vec<String> {
    let mut edits: Vec<_> = [
        "¶",
        "¶\n",
        "¶\r\n",
        "    ¶\n",
        "\t¶\n",
        "# ¶\n",
        "#¶\n",
        "# Don't commit this\n\n¶\n",
        "\u{feff}¶\r\nA=1\r\n",
        "¶ # it's \"old\"\n",
        "¶\n¶\n",
    ]
    .map(|edit| edit.replace('¶', line))
    .into();
    if file.is_some() || line.contains("DB_PASSWORD=") {
        edits.push(format!("#!/bin/bash\n{line}\n"));
    }
    if file != Some("run.sh") {
        edits.extend([format!("// {line}\n"), format!("-- {line}\n")]);
    }
    match line.strip_prefix("export ") {
        Some(rest) => edits.push(rest.into()),
        None if line.starts_with("DB_") => edits
            .extend(["export ", "# export ", "readonly ", "OLD_"].map(|it| format!("{it}{line}"))),
        None => edits.push(line.replace("password", "old_password")),
    }
    let quote = line[..line.find('§').unwrap()].trim_end_matches(['"', '\'']).len();
    edits.extend(
        (quote.saturating_sub(6)..=quote)
            .map(|start| line[start..].to_owned())
            .filter(|it| it != "§"),
    );
    edits
}

#[test]
fn the_same_quotes_get_the_same_bytes() {
    let mut tally = Tally::default();
    for sample in samples(60) {
        for edit in edits(sample.style.line, sample.file) {
            // The later lines of a value would leave a comment.
            let is_commented = ["# ", "#D", "#e", "#p", "#{", "#U", "//", "--"]
                .iter()
                .any(|it| edit.starts_with(it));
            if is_commented && sample.spelling.contains('\n') {
                continue;
            }
            tally.tried += 1;
            let restored =
                sample.masked.restore_into(&edit.replace('§', &sample.placeholder), sample.file);
            // Text with no file name may be run, so a spelling that would break out is quoted.
            let may_be_run = sample.file.is_none()
                && sample.spelling.contains(|c| WORD_ENDERS.contains(c) || "$\\".contains(c));
            match restored {
                Ok(text) if text == edit.replace('§', &sample.spelling) => {}
                Ok(text) if may_be_run && bash(&text).as_ref() == Some(&sample.value) => {}
                Err(_) if may_be_run => tally.refused += 1,
                other => tally.wrong.push(format!(
                    "{:?} {:?} in {:?}, as {edit:?}: {other:?}",
                    sample.file, sample.spelling, sample.style.line
                )),
            }
        }
    }
    tally.check("same quotes", 1);
}

#[test]
fn other_quotes_get_the_same_value() {
    let styles = STYLES.iter().map(|style| (Some(style.file), style.line, style.read));
    let destinations: Vec<_> = styles.chain(DESTINATIONS.iter().copied()).collect();
    let mut readings = HashMap::new();
    let (mut named, mut unnamed) = (Tally::default(), Tally::default());
    for sample in samples(40) {
        let tally = if sample.file.is_some() { &mut named } else { &mut unnamed };
        for (index, &(file, line, read)) in destinations.iter().enumerate() {
            let file = sample.file.and(file);
            // Without names, a dotenv file cannot be told from a script, nor a block from prose.
            let is_alike =
                line.contains("DB_PASSWORD=") && sample.style.line.contains("DB_PASSWORD=");
            // Nor can TOML be told from a fragment of SQL.
            let is_alike = is_alike || (line.ends_with("= '§'") && sample.style.file == "a.sql");
            if sample.file.is_none() && (is_alike || NEED_NAMES.iter().any(|it| line.contains(it)))
            {
                continue;
            }
            // A plain word is written as it is, and TOML then reports the missing quotes.
            if line.ends_with("= §")
                && sample.value.chars().all(|c| c.is_alphanumeric() || "-/=@".contains(c))
            {
                continue;
            }
            // These two ask for a last line break to be dropped.
            if sample.value.ends_with('\n') && (line.contains("|-") || line.contains("$(")) {
                continue;
            }
            tally.tried += 1;
            let written = line.replace('§', &sample.placeholder) + "\n";
            let Ok(text) = sample.masked.restore_into(&written, file) else {
                tally.refused += 1;
                continue;
            };
            let value = readings.entry((index, text.clone())).or_insert_with(|| read(&text));
            // `$$` and `$!` differ from one run to the next.
            let is_unsteady = text.contains("$$")
                && text.contains(&sample.spelling)
                && sample.style.file == "run.sh";
            if value.as_ref() != Some(&sample.value) && !is_unsteady {
                let from = sample.style.line.replace('§', &sample.spelling);
                tally.wrong.push(format!(
                    "{:?} {from:?} to {file:?} {text:?}: {value:?}, not {:?}",
                    sample.file, sample.value
                ));
            }
        }
    }
    named.check("requoted or moved", 25);
    unnamed.check("requoted or moved, with no file names", 35);
}

/// Reads `original` from one file, and writes the placeholder at the `§` of `edit` in another.
fn moved(from: &str, original: &str, to: &str, edit: &str) -> Result<String, RestoreError> {
    let masked = mask_with(original, &Rules::default(), &Known::default(), from);
    let (_, placeholder) = placeholders(&masked.text).next().unwrap();
    masked.restore_into(
        &edit.replace('§', &placeholder.to_string()),
        Some(to).filter(|it| !it.is_empty()),
    )
}

#[test]
fn a_value_is_spelled_for_its_new_place() {
    let (dollar, yaml) = (r#"DB_PASSWORD="Xk3\$mQ9""#, "password: \"Xk3$m: \\\"Q9&\"");
    #[rustfmt::skip]
    let cases = [
        ("env.sh", dollar, "", "§", "Xk3$mQ9"),
        ("env.sh", dollar, "env.sh", "'§'", "'Xk3$mQ9'"),
        ("env.sh", dollar, "a.py", "connect(PASSWORD=\"§\")", "connect(PASSWORD=\"Xk3$mQ9\")"),
        ("env.sh", dollar, "a.php", "$p = \"§\";", r#"$p = "Xk3\$mQ9";"#),
        ("a.yml", yaml, ".env", "A=\"§\"", "A='Xk3$m: \"Q9&'"),
        ("a.yml", yaml, "a.ini", "A=§", "A=Xk3$m: \"Q9&"),
        ("a.yml", yaml, "a.csv", "1,§,\"§\"", "1,\"Xk3$m: \"\"Q9&\",\"Xk3$m: \"\"Q9&\""),
        ("a.yml", yaml, "a.xml", "<a p=\"§\"/>", "<a p=\"Xk3$m: &quot;Q9&amp;\"/>"),
        ("a.yml", yaml, "a.json", "Password=§;", "Password=Xk3$m: \\\"Q9&;"),
        ("a.yml", yaml, "", "Password: §\nThanks", "Password: Xk3$m: \"Q9&\nThanks"),
        ("a.yml", yaml, ".env", "URL=db://u:§@h", "URL=db://u:Xk3%24m%3A%20%22Q9%26@h"),
        ("a.yml", yaml, "", "cat > .env <<E\nA=§\nE\n", "cat > .env <<E\nA='Xk3\\$m: \"Q9&'\nE\n"),
        (".env", "URL=db://u:Xk3%2fm7@h/x", ".env", "URL=\"db://u:§@h\"\nA=§", "URL=\"db://u:Xk3%2fm7@h\"\nA=Xk3/m7"),
        (".env", "DB_PASSWORD=Xk3&mQ9", ".env", "export DB_PASSWORD=§", "export DB_PASSWORD=Xk3&mQ9"),
        (".env", "DB_PASSWORD=Xk3&mQ9", "", "export DB_PASSWORD=§\nls", "export DB_PASSWORD='Xk3&mQ9'\nls"),
        ("a.yml", "password: |\n  Xk3\n  mQ9\n", "a.yml", "a:\n  b: |\n    §\n", "a:\n  b: |\n    Xk3\n    mQ9\n"),
        ("a.yml", "password: |\n  Xk3\n  mQ9\n", "a.yml", "  §\n", "  Xk3\n  mQ9\n"),
        ("a.yml", "password: |\n  Xk3\n  mQ9\n", "key.txt", "§\n", "Xk3\nmQ9\n"),
    ];
    for (from, original, to, edit, wanted) in cases {
        assert_eq!(moved(from, original, to, edit).as_deref(), Ok(wanted));
    }
}

#[test]
fn a_value_that_depends_on_its_reader_keeps_its_quotes() {
    let original = "DB_PASSWORD=\"Xk3$mQ9\"";
    assert_eq!(moved(".env", original, ".env", "export A=\"§\"").unwrap(), "export A=\"Xk3$mQ9\"");
    let refusal = moved(".env", original, ".env", "A='§'").unwrap_err();
    assert!(refusal.to_string().contains("keep the quotes"), "{refusal}");
}

#[test]
fn a_value_has_one_placeholder_in_every_view_and_most_files() {
    let id = |file, text: &str| {
        let masked = mask_with(text, &Rules::default(), &Known::default(), file).text;
        placeholders(&masked).next().unwrap().1
    };
    for (file, text) in [
        (".env", "DB_PASSWORD='Xk3$m!Q9'"),
        ("a.yml", "password: Xk3$m!Q9"),
        ("a.json", r#"{"password":"Xk3$m!Q9"}"#),
        ("a.toml", "password = 'Xk3$m!Q9'"),
    ] {
        assert_eq!(id(file, text), KEY.placeholder(Kind::Secret, "Xk3$m!Q9"), "{text}");
    }
    let line = "DB_PASSWORD=\"Xk3\\$m!Q9\"\n";
    let read = id(".env", line);
    assert_eq!(KEY.equals(&read.to_string(), "Xk3$m!Q9"), Some(true));
    assert_eq!(id("", &format!("--- a/.env\n+++ b/.env\n@@ -0,0 +1 @@\n+{line}")), read);
    assert_eq!(id(".env", &format!("     1\t{line}")), read);
    assert_eq!(id(".env", &format!("{{\"content\":{}}}", json_string(line))), read);
}

#[test]
fn a_shell_word_is_masked_whole() {
    #[rustfmt::skip]
    let words = [
        r"Xk3abc9\ mQ9vL", r"'Xk3'\''mQ9vL'", r#"'Xk3'"'"'mQ9vL'"#, r#""Xk3a"'$ mQ9vL'"#, "'Xk3a'mQ9vL",
        "Xk3a' mQ9vL'", "'Xk3a''mQ9vL'", r"Xk3\;a\ b\ mQ9vL", r"'Xk3a'$'\t'mQ9vL",
    ];
    for word in words {
        let value = bash(&format!("DB_PASSWORD={word}")).unwrap();
        for (file, line) in [
            ("run.sh", "DB_PASSWORD=§\n"),
            ("run.sh", "mysql --password=§ shop\n"),
            ("run.sh", "curl -u ann:§ shop\n"),
            ("run.sh", "sshpass -p § ssh shop\n"),
            ("", "export DB_PASSWORD=§ && ls\n"),
        ] {
            let masked =
                mask_with(&line.replace('§', word), &Rules::default(), &Known::default(), file);
            let outline = masked.outline().replace(['\'', '"'], "");
            assert_eq!(outline, line.replace('§', "‹secret›"), "{word}");
            assert_eq!(masked.hidden.values().next().unwrap().value(), value, "{word} in {line}");
        }
    }
    let escaped =
        mask_with(r#"PASSWORD=Xk3a\"b\ mQ9vL"#, &Rules::default(), &Known::default(), "a.sh");
    assert_eq!(escaped.outline(), "PASSWORD=‹secret›");
    for line in [r"curl -u 'ann:Xk3'\''mQ9vL' h", r"docker run -e 'PASSWORD=Xk3'\''mQ9vL' h"] {
        assert_eq!(mask(line).outline(), line.replace(r"Xk3'\''mQ9vL", "‹secret›"));
    }
    for line in [r#"sh -c "PASSWORD='§'" "a""#, r#"<a password="§"id="b"/>"#, r#"PASSWORD='§'"$X""#]
    {
        assert_eq!(mask(&line.replace('§', "Xk3mQ9vL")).outline(), line.replace('§', "‹secret›"));
    }
}

#[test]
fn an_expansion_refuses_what_would_end_it() {
    let edit = "A=\"${A:-${B}§}\"\n";
    for file in ["run.sh", "compose.yml", ""] {
        for original in ["DB_PASSWORD='Xk3,mQ}9vL'", "DB_PASSWORD=\"Xk3'mQ9vL\""] {
            let refusal = moved("run.sh", original, file, edit);
            assert!(matches!(refusal, Err(RestoreError::BreaksOut { .. })), "{refusal:?}");
        }
        let restored = moved("run.sh", "DB_PASSWORD='Xk3,mQ9vL'", file, edit);
        assert_eq!(restored, Ok(edit.replace('§', "Xk3,mQ9vL")));
    }
    let after = moved("run.sh", "DB_PASSWORD='Xk3}9vL'", "run.sh", "A=\"${A:-b}§\"");
    assert_eq!(after.unwrap(), "A=\"${A:-b}Xk3}9vL\"");
}

#[test]
fn a_yaml_collection_quotes_its_values() {
    for value in ["12:30:45", "Xk3,mQ9vLp", "00731942"] {
        let original = format!("DB_PASSWORD='{value}'");
        for edit in ["a: [§]", "a: [b, [§, c]]", "a: {\n  b: 'c}', # ]\n  d: §\n}", "a: [\n  §,\n]"]
        {
            for file in ["a.yml", ""] {
                let wanted = edit.replace('§', &format!("\"{value}\""));
                assert_eq!(moved("run.sh", &original, file, edit), Ok(wanted), "{file}");
            }
        }
        assert!(moved("run.sh", &original, "a.yml", "  d: §,\n").is_err());
    }
    let edit = "a: [b]\nc: |\n  {\nd: §\n";
    let after = moved("run.sh", "DB_PASSWORD='Xk3,mQ9vLp'", "a.yml", edit);
    assert_eq!(after, Ok(edit.replace('§', "Xk3,mQ9vLp")));
}
