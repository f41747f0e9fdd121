//! Plants generated secrets and personal data in realistic text, and requires that none survives
//! masking. The corpus was written apart from the masking rules. `WEAVER_SEED` gives another one.

mod people;
mod places;
mod shapes;

use std::collections::BTreeMap;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde_json::json;
use weaver_mask::{MaskKey, Masker, Rules};

use self::shapes::{Dice, Planted};

#[derive(Default)]
struct Tally {
    /// Planted and missed, by class.
    counts: BTreeMap<&'static str, (usize, usize)>,
    misses: Vec<String>,
}

impl Tally {
    /// Tries the text as it stands, and as a string inside a JSON result.
    fn plant(&mut self, class: &'static str, label: &str, file: &str, text: &str, value: &Planted) {
        let (key, rules) = (MaskKey::new([9; 32]), Rules::default());
        let wrapped = json!({"path": file, "content": text}).to_string();
        for (how, text) in [("plain", text), ("in JSON", &wrapped)] {
            let mut masker = Masker::new(&key, &rules, &[]);
            if how == "plain" && !file.is_empty() {
                masker = masker.file_name(file);
            }
            assert!(value.shows_in(text), "a leak could not be seen in {text:?}");
            let masked = masker.mask_text(text).unwrap();
            let count = self.counts.entry(class).or_default();
            count.0 += 1;
            if value.shows_in(&masked) {
                count.1 += 1;
                self.misses
                    .push(format!("{class} | {label} | {how} | {:?}", format!("{masked:.240}")));
            }
        }
    }

    fn plant_anywhere(
        &mut self,
        class: &'static str,
        label: &str,
        mut make: impl FnMut() -> Planted,
    ) {
        for (file, place) in places::ANYWHERE {
            let value = make();
            self.plant(class, label, file, &place.replace('§', &value.text), &value);
        }
    }
}

fn json_web_token(dice: &mut Dice) -> Planted {
    let algorithm = *dice.pick(&[("HS256", "{u43}"), ("RS256", "{u342}"), ("ES256", "{u86}")]);
    let claims = json!({"sub": dice.fill("{d9}").text, "exp": 1_900_000_000, "scope": "read"});
    let [header, claims] = [json!({"alg": algorithm.0, "typ": "JWT"}), claims]
        .map(|it| URL_SAFE_NO_PAD.encode(it.to_string()));
    dice.fill(&format!("{header}.{claims}.{}", algorithm.1))
}

fn private_key(dice: &mut Dice, armour: &str, headers: &str) -> Planted {
    let lines = "{b64}\n".repeat(3 + dice.below(20));
    dice.fill(&format!(
        "-----BEGIN {armour}-----\n{headers}{lines}{{b22}}==\n-----END {armour}-----"
    ))
}

fn plant_private_keys(tally: &mut Tally, dice: &mut Dice) {
    let kinds = [
        ("", "", ""),
        ("RSA ", "", ""),
        ("EC ", "", ""),
        ("DSA ", "", ""),
        ("OPENSSH ", "", ""),
        ("ENCRYPTED ", "", ""),
        ("RSA ", "", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,<H32>\n\n"),
        ("PGP ", " BLOCK", "Version: GnuPG v2\n\n"),
    ];
    let layouts = [
        ("", "§\n", "\n"),
        ("id.pem", "§\r\n", "\r\n"),
        ("a.yaml", "tls:\n  data: |\n    §\nport: 443\n", "\n    "),
        ("a.json", r#"{"type": "service_account", "material": "§\n"}"#, r"\n"),
        (".env", "SIGNING=\"§\"\n", r"\n"),
        ("", "@@ -0,0 +1,9 @@\n+§\n", "\n+"),
        ("", "pasted: § thanks", " "),
        ("", "> §\n", "\n> "),
        ("", "     1\t§\n", "\n     2\t"),
        ("A.java", "String pem = \"§\";\n", "\\n\" +\n    \""),
    ];
    for (before, after, headers) in kinds {
        let armour = format!("{before}PRIVATE KEY{after}");
        for (file, place, line_break) in layouts {
            let key = private_key(dice, &armour, headers);
            tally.plant(
                "private key",
                &armour,
                file,
                &place.replace('§', &key.text.replace('\n', line_break)),
                &key,
            );
        }
    }
    let key = private_key(dice, &format!("RSA {}", "PRIVATE KEY"), "");
    let encoded = STANDARD.encode(&key.text);
    let value = Planted::whole(&encoded[60..encoded.len() - 60], 12);
    for place in ["data:\n  tls.key: §\n", "users:\n- user:\n    client-key-data: §\n"] {
        tally.plant("private key", "base64", "a.yaml", &place.replace('§', &encoded), &value);
    }
}

#[test]
fn no_planted_value_survives() {
    let seed = std::env::var("WEAVER_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut tally, mut dice) = (Tally::default(), Dice(seed));
    for line in shapes::PREFIXED.lines() {
        let (vendor, shapes) = line.split_once(": ").unwrap();
        for shape in shapes.split(' ') {
            tally.plant_anywhere("vendor token", &format!("{vendor} {shape}"), || dice.fill(shape));
        }
    }
    tally.plant_anywhere("JWT", "", || json_web_token(&mut dice));
    plant_private_keys(&mut tally, &mut dice);

    for line in shapes::NAMED.lines() {
        let (name, shape) = line.split_once(' ').unwrap();
        for (file, place) in places::NAMED {
            let value = dice.fill(shape);
            tally.plant(
                "named secret",
                line,
                file,
                &places::name(place, name).replace('§', &value.text),
                &value,
            );
        }
    }
    for place in places::CREDENTIALS.lines().map(|place| place.replace('¶', "\n")) {
        let is_signature = place.to_lowercase().contains("sig");
        for shape in ["{a24}", "{h32}", if is_signature { "{h64}" } else { "{w1}{d4}" }, "{u30}"] {
            let value = dice.fill(shape);
            let basic = Planted::whole(&STANDARD.encode(format!("deploy:{}", value.text)), 12);
            let value = if place.contains('¤') { &basic } else { &value };
            tally.plant(
                "URL, header or command",
                shape,
                "",
                &place.replace(['§', '¤'], &value.text),
                value,
            );
        }
    }

    for (class, label, make) in people::RECOGNISABLE {
        for _ in 0..3 {
            tally.plant_anywhere(class, label, || make(&mut dice));
        }
    }
    for (class, name, make) in people::RECOGNISABLE.iter().chain(people::LABELLED) {
        for (file, place) in places::LABELLED {
            let value = make(&mut dice);
            let place = places::name(place, name);
            let is_number =
                value.text.bytes().all(|it| it.is_ascii_digit()) && !value.text.starts_with('0');
            let number = if is_number { value.text.clone() } else { json!(value.text).to_string() };
            tally.plant(
                class,
                name,
                file,
                &place.replace('§', &value.text).replace('¤', &number),
                &value,
            );
        }
    }

    let Tally { counts, misses } = tally;
    let planted: usize = counts.values().map(|(planted, _)| planted).sum();
    println!("{} of {planted} missed; planted and missed by class: {counts:?}", misses.len());
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}
