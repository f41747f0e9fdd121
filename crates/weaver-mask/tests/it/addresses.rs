//! Mail addresses keep their domain, and are the same address in any letter case.

use std::collections::HashSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::{collection::vec, prelude::*, sample::select};
use weaver_mask::{Kind, Known, Placeholder, Rules, placeholders};

use crate::{properties::seeded, support::*};

fn id(address: &str) -> Placeholder {
    KEY.placeholder(Kind::Email, address)
}

fn hiding() -> Rules {
    let mut rules = Rules::default();
    rules.hide_domains();
    rules
}

#[test]
fn the_domain_follows_the_placeholder_unless_it_is_hidden() {
    for (address, domain) in [("ann@acme.com", "acme.com"), ("O'Neil@Müller.de", "Müller.de")] {
        let text = format!("sent to={address}, mailto:{address}.");
        let one = id(address);
        let shown = mask(&text);
        assert_eq!(shown.text, format!("sent to={one}@{domain}, mailto:{one}@{domain}."));
        assert_eq!(shown.hidden[&one].value(), address);
        let hidden = mask_with(&text, &hiding(), &Known::default(), "");
        assert_eq!(hidden.text, format!("sent to={one}, mailto:{one}."));
    }
}

#[test]
fn a_domain_that_cannot_be_shown_exactly_is_hidden() {
    let encoded = STANDARD.encode("write to ann@acme.com");
    for text in ["?to=ann%40acme.com", "<b>ann&#64;acme.com</b>", "ann@acme.com-x", &encoded] {
        let masked = mask(text).text;
        assert!(masked.contains("[[email:") && !masked.contains("acme"), "{masked}");
    }
}

#[test]
fn an_address_is_restored_whole_or_moved() {
    let masked = mask("ann@acme.com");
    for (written, restored) in [
        ("§", "ann@acme.com"),
        ("§@acme.com", "ann@acme.com"),
        ("to § and §@acme.com.", "to ann@acme.com and ann@acme.com."),
        ("§@new.example", "ann@new.example"),
        ("mailto:§@acme.com.au?x", "mailto:ann@acme.com.au?x"),
        ("echo §@$DOMAIN", "echo ann@$DOMAIN"),
        ("smtp://§@mail.example:587/", "smtp://ann%40acme.com@mail.example:587/"),
        ("smtp://§@acme.com:pw@mail.example", "smtp://ann%40acme.com:pw@mail.example"),
        ("smtp://§@acme.com@mail.example", "smtp://ann%40acme.com@mail.example"),
        ("https://crm.example/users/§@new.example", "https://crm.example/users/ann@new.example"),
    ] {
        let written = written.replace('§', &id("ann@acme.com").to_string());
        assert_eq!(masked.restore(&written).unwrap(), restored);
    }
    let escaped = mask(r#"["o\u0027neil@acme.com"]"#);
    assert_eq!(
        escaped.restore(&escaped.text[2..escaped.text.len() - 2]).unwrap(),
        "o'neil@acme.com"
    );
}

#[test]
fn case_changes_only_the_last_two_digits() {
    let spellings =
        ["ann.lee@acme.com", "Ann.Lee@acme.com", "ANN.LEE@ACME.COM", "aNn.lee@acme.com"];
    let together = mask(&spellings.join(" "));
    assert_eq!(together.hidden.len(), spellings.len());
    // Other kinds hash the value as it is, as addresses in older stores were.
    assert_eq!(id(spellings[0]).id(), KEY.placeholder(Kind::Secret, spellings[0]).id());
    for spelling in spellings {
        assert_eq!(id(spelling).id()[..5], id(spellings[0]).id()[..5]);
        assert_eq!(together.hidden[&id(spelling)], mask(spelling).hidden[&id(spelling)]);
    }
}

#[test]
fn addresses_are_equal_in_any_case_with_or_without_a_domain() {
    let (lower, upper, bob) = (id("ann@acme.com"), id("ANN@ACME.COM"), id("bob@acme.com"));
    let forms = [format!("{lower}"), format!("{lower}@acme.com"), format!("{upper}@ACME.COM")];
    let others = [format!("{bob}@acme.com"), "bob@acme.com".into(), "ann@acme.org".into()];
    for wrap in [str::to_owned, |text: &str| format!("Ann <{text}>")] {
        for form in &forms {
            for same in forms.iter().map(String::as_str).chain(["Ann@Acme.com"]) {
                assert_eq!(KEY.equals(&wrap(form), &wrap(same)), Some(true), "{form} {same}");
            }
            for other in &others {
                assert_eq!(KEY.equals(&wrap(other), &wrap(form)), Some(false), "{form} {other}");
            }
        }
    }
    assert_eq!(KEY.equals(&forms[1], &format!("{lower}@acme.org")), Some(false));
    let old = Placeholder::new(Kind::Email, KEY.placeholder(Kind::Secret, "Ann@acme.com").id());
    assert_eq!(KEY.equals(&old.to_string(), "Ann@acme.com"), Some(true));
}

#[test]
fn two_addresses_whose_hashes_begin_alike_are_told_apart() {
    // Found by hashing numbered addresses under the tests' key.
    let pair = ["u918142@acme.com", "u1442824@acme.com"];
    assert_eq!(id(pair[0]).id()[..5], id(pair[1]).id()[..5]);
    let masked = mask(&format!("{0} {1} {2} {1}", pair[0], pair[1], pair[1].to_uppercase()));
    let stems: Vec<_> = placeholders(&masked.text).map(|(_, it)| it.id()[..5].to_vec()).collect();
    assert!(stems[0] != stems[1] && stems[1] == stems[2] && stems[1] == stems[3]);
    let second = masked.text.split(' ').nth(1).unwrap();
    assert_eq!(KEY.equals(second, pair[1]), Some(true));
    assert_eq!(KEY.equals(second, pair[0]), Some(false));
}

#[test]
fn thousands_of_spellings_of_one_address_are_masked() {
    let spelling = |bits: usize| -> String {
        let cased =
            |(at, c): (usize, char)| if bits >> at & 1 == 1 { c.to_ascii_uppercase() } else { c };
        "annemarieke@acme.com".char_indices().map(cased).collect()
    };
    let spellings: Vec<_> = (0..2048).chain(0..2048).map(spelling).collect();
    let masked = mask(&spellings.join("\n"));
    assert_eq!(masked.text.lines().collect::<HashSet<_>>().len(), 2048);
    for (line, spelling) in masked.text.lines().zip(&spellings) {
        assert_eq!(KEY.equals(line, spelling), Some(true));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn an_address_comes_back_whatever_stands_around_it(
        pieces in vec(select(vec![
            "ann@acme.com", "Bob@Acme.COM", "ann%40acme.com", "ann&#64;acme.com", "ID7", "ID7@x", "@", "@acme.com",
            "@host", "smtp://", ":", ":587", "/", " ", ".", "-", "\"", "'", "é", "密", "$", "mailto:", "?q=",
        ]), 2..8),
        hides: bool,
    ) {
        let mut rules = if hides { hiding() } else { Rules::default() };
        rules.add_pattern(r"ID7(?:@[a-z.]+)?", Kind::Email).unwrap();
        let text = format!("> {}", pieces.concat());
        let masked = mask_with(&text, &rules, &Known::default(), "");
        prop_assert_eq!(masked.restore(&masked.text)?, text);
    }
}

#[test]
fn a_domain_that_is_parted_from_its_placeholder_is_refused() {
    let rules = weaver_mask::Rules::default();
    let mut masker = weaver_mask::Masker::new(&KEY, &rules, &[]);
    masker.mask_text("ann@example.com").unwrap();
    let hidden = masker.finish().hidden.remove(0);
    for join in ["%40", "\\@", "+news@"] {
        let text = format!("to {}{join}example.com", hidden.placeholder());
        let refusal = weaver_mask::restore(&text, |_| Some(&hidden)).unwrap_err();
        assert_eq!(refusal, weaver_mask::RestoreError::PartedDomain(hidden.placeholder()));
    }
}
