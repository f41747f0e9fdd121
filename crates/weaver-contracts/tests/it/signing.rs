//! Signatures, and the invariants of a trace bundle.

use serde_json::{Value, json};
use weaver_contracts::{
    Object, TraceBundle, parse,
    signing::{BUNDLE_SIGNATURE, Keyring, Signer},
};

use crate::{payloads::pointers, spec_file};

fn signed(json: &str) -> (Object, Keyring) {
    let signer = Signer::from_seed(&[7; 32]);
    let mut document = parse(json).unwrap();
    signer.sign(&mut document, BUNDLE_SIGNATURE).unwrap();
    (document, signer.keyring())
}

fn assert_every_change_is_caught(document: &Object, keyring: &Keyring) {
    keyring.verify(document, BUNDLE_SIGNATURE).unwrap();
    let document = json!(document);
    for pointer in pointers(&document).iter().skip(1) {
        let mut tampered = document.clone();
        *tampered.pointer_mut(pointer).unwrap() = json!("2030-01-01T00:00:00Z");
        let verdict = keyring.verify(tampered.as_object().unwrap(), BUNDLE_SIGNATURE);
        assert_eq!(verdict.is_ok(), pointer == "/signature/signed_at", "{pointer}");
    }
}

#[test]
fn a_signature_covers_every_value_and_belongs_to_one_key() {
    let (document, keyring) = signed(r#"{"b": [1, 2.5, null], "a": {"é": true}}"#);
    assert_every_change_is_caught(&document, &keyring);
    let stranger = Signer::from_seed(&[8; 32]).keyring();
    assert!(stranger.verify(&document, BUNDLE_SIGNATURE).is_err());
    assert!(keyring.verify(&Object::new(), BUNDLE_SIGNATURE).is_err());
}

#[test]
fn a_signature_ignores_key_order_and_the_spelling_of_numbers() {
    let (first, _) = signed(r#"{"a": 1.50, "b": 1e2, "c": -0.0}"#);
    let (second, _) = signed(r#"{"c": 0, "b": 100, "a": 1.5}"#);
    assert_eq!(first[BUNDLE_SIGNATURE], second[BUNDLE_SIGNATURE]);
}

#[test]
fn a_long_integer_cannot_be_swapped_for_its_neighbour() {
    let (mut document, keyring) = signed(r#"{"account": [9007199254740992]}"#);
    document["account"] = json!([9_007_199_254_740_993_u64]);
    let error = keyring.verify(&document, BUNDLE_SIGNATURE).unwrap_err();
    assert!(error.to_string().contains("write it as a string"), "{error}");
    for number in ["9007199254740993", "9007199254740993.0", "-9.007199254740993e15", "1e400"] {
        let mut document = parse(&format!(r#"{{"n": {number}}}"#)).unwrap();
        assert!(Signer::from_seed(&[7; 32]).sign(&mut document, BUNDLE_SIGNATURE).is_err());
    }
}

#[test]
fn a_bundle_names_the_invariant_that_it_breaks() {
    let now = "2026-03-08T06:00:00Z";
    let item = json!({"id": "a", "label": "A", "description": "Does a"});
    let sound = json!({
        "bundle_id": "b",
        "routing_decision": {"id": "r", "timestamp": now, "choice_cards": [{"id": "c", "items": [item]}]},
        "policy_decisions": [
            {"decision_id": "d", "decision": "allow", "capability_id": "a", "principal": "p", "timestamp": now},
        ],
        "frames": [{"frame_id": "f", "capability_id": "a", "summary": "s", "created_at": now}],
        "handles": [],
        "trace_events": [
            {"event_id": "e", "event_type": "capability_executed", "decision_id": "d", "timestamp": now},
        ],
    });
    let verdict = |change: fn(&mut Value)| {
        let mut bundle = sound.clone();
        change(&mut bundle);
        let bundle: TraceBundle = serde_json::from_value(bundle).unwrap();
        bundle.check_invariants().map_err(|error| error.to_string())
    };
    assert_eq!(verdict(|_| {}), Ok(()));
    assert!(
        verdict(|b| b["frames"][0]["raw_output"] = json!("x")).unwrap_err().starts_with("I-01")
    );
    assert!(verdict(|b| b["trace_events"] = json!([])).unwrap_err().starts_with("I-02"));
    assert!(verdict(|b| b["policy_decisions"] = json!([])).unwrap_err().starts_with("I-02"));
}

#[test]
#[ignore = "needs WEAVER_CORPUS"]
fn the_conformance_bundles_get_their_verdicts() {
    let keyring: Keyring = parse(&spec_file("conformance/test_keyring.json")).unwrap();
    let json = spec_file("conformance/trace_bundle_signed_valid.json");
    assert_every_change_is_caught(&parse(&json).unwrap(), &keyring);

    let bundle: TraceBundle = parse(&json).unwrap();
    bundle.check_invariants().unwrap();
    keyring.verify(json!(bundle).as_object().unwrap(), BUNDLE_SIGNATURE).unwrap();

    for (file, invariant) in [
        ("i01_frame_carries_raw_output", "I-01"),
        ("i02_policy_decision_without_trace_event", "I-02"),
    ] {
        let bundle: TraceBundle = parse(&spec_file(&format!("conformance/{file}.json"))).unwrap();
        assert!(bundle.check_invariants().unwrap_err().to_string().starts_with(invariant));
    }
}
