//! Invalid values can be neither built nor parsed.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use weaver_contracts::*;

use crate::payloads::BAD_TIMES;

fn text(text: &str) -> Text {
    text.parse().unwrap()
}

fn item() -> SelectableItem {
    SelectableItem::new(text("a"), text("A"), text("Does a"))
}

#[test]
fn ids_are_never_empty() {
    assert!("".parse::<Text>().is_err());
    assert_eq!(Text::or("", "").as_str(), "-");
    let error = parse::<ChoiceCard>("{\"id\": \"c\",\n\"items\": [{\"id\": \"\"}]}").unwrap_err();
    assert!(error.to_string().starts_with("items[0].id: must not be empty at line 2"), "{error}");
}

#[test]
fn a_card_has_one_to_twenty_items() {
    for (length, is_valid) in [(0, false), (1, true), (20, true), (21, false)] {
        let items = vec![item(); length];
        let card = json!({"id": "c", "items": items}).to_string();
        assert_eq!(parse::<ChoiceCard>(&card).is_ok(), is_valid, "{length}");
        assert_eq!(Items::new(items).is_ok(), is_valid, "{length}");
    }
}

#[test]
fn a_token_expires_or_works_once() {
    let now = Timestamp::from_unix_micros(0);
    for single_use in [None, Some(false), Some(true)] {
        for expires_at in [Nullable::Absent, Nullable::Null, Nullable::Is(now.clone())] {
            let is_valid = single_use == Some(true) || expires_at.get().is_some();
            let bare =
                TokenClaims::new(text("t"), text("p"), NonEmpty::one(text("*")), now.clone());
            let claims = TokenClaims { single_use, expires_at, ..bare };
            assert_eq!(parse::<CapabilityToken>(&json!(claims).to_string()).is_ok(), is_valid);
            assert_eq!(CapabilityToken::try_from(claims).is_ok(), is_valid);
        }
    }
}

#[test]
fn only_a_flow_candidate_has_a_compiled_flow() {
    for (kind, is_valid) in [(CandidateType::Flow, true), (CandidateType::Tool, false)] {
        let compiled_flow = Nullable::Is(CompiledFlow::new(text("f")));
        let fields = CandidateFields { compiled_flow, ..CandidateFields::new(text("c"), kind) };
        assert_eq!(ExecutionCandidate::try_from(fields).is_ok(), is_valid);
    }
}

#[test]
fn an_unknown_field_cannot_replace_a_checked_one() {
    let mut item = item();
    item.unknown.insert("id".into(), json!(""));
    item.unknown.insert("metadata".into(), json!(7));
    assert_eq!(json!(item), json!({"id": "a", "label": "A", "description": "Does a"}));
}

#[test]
fn a_field_given_twice_and_trailing_text_are_refused() {
    for json in [r#"{"icon": null, "icon": "a"}"#, r#"{"x": 1, "x": 2}"#, "{} {}", "[]", ""] {
        assert!(parse::<UiHint>(json).is_err(), "{json}");
    }
    assert!(parse::<UiHint>(&format!("{{\"x\": {}", "[".repeat(100_000))).is_err());
    assert!(parse::<UiHint>("\u{feff}{\r\n}\r\n").is_ok());
}

#[test]
fn numbers_are_judged_by_their_exact_value() {
    // The number, and whether it is an Integer, a Count and a Score.
    let cases = [
        ("0", true, true, true),
        ("-0.0", true, true, true),
        ("0e-5", true, true, true),
        ("100e-2", true, true, true),
        ("0.001e3", true, true, true),
        ("-3", true, false, false),
        ("10", true, true, false),
        ("1.5E+1", true, true, false),
        ("1e400", true, true, false),
        ("1e99999999999999999999", true, true, false),
        ("0.999999999999999999999", false, false, true),
        ("1e-99999999999999999999", false, false, true),
        ("1.000000000000000000001", false, false, false),
        ("9007199254740992.5", false, false, false),
        ("-1e-400", false, false, false),
    ];
    for (number, integer, count, score) in cases {
        assert_eq!(parse::<Integer>(number).is_ok(), integer, "{number}");
        assert_eq!(parse::<Count>(number).is_ok(), count, "{number}");
        assert_eq!(parse::<Score>(number).is_ok(), score, "{number}");
    }
}

#[test]
fn date_times_follow_rfc_3339() {
    for time in BAD_TIMES {
        assert!(time.parse::<Timestamp>().is_err(), "{time}");
    }
    let micros = |time: &str| time.parse::<Timestamp>().unwrap().unix_micros();
    assert_eq!(micros("1970-01-01T01:00:01.5+01:00"), 1_500_000);
    assert_eq!(micros("1969-12-31T23:59:59.0000019Z"), -999_999);
}

#[test]
fn versions_are_compatible_when_their_major_numbers_match() {
    for version in [CONTRACT_VERSION, "0.1.0", "0.99.3-rc.1+build"] {
        assert_eq!(is_compatible(version), Ok(true), "{version}");
    }
    assert_eq!(is_compatible("1.8.0"), Ok(false));
    for version in ["", "0", "0.8", "0.8.0.1", "zero.8.0", "-0.8.0"] {
        assert!(is_compatible(version).is_err(), "{version}");
    }
}

#[test]
fn an_unknown_contract_name_lists_the_known_ones() {
    assert!(ContractKind::named("bundle").unwrap_err().to_string().contains("trace_bundle"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_instant_is_written_as_a_date_time_that_parses(micros: i64, shift in 0..20u32) {
        let time = Timestamp::from_unix_micros(micros >> shift);
        prop_assert_eq!(time.as_str().parse(), Ok(time.clone()));
    }
}
