//! Drafts from past calls.

use serde_json::{Value, json};
use weaver_flow::suggest::{MAX_LEAVES, PastCall, argument_leaves, output_leaves, suggest};

use crate::{Harness, check, tools};

fn call(second: i64, capability: &str, arguments: &Value, output: &Value) -> PastCall {
    let digest = |leaves: Vec<(String, String)>| {
        leaves
            .into_iter()
            .map(|(path, text)| (path, blake3::hash(text.as_bytes()).to_string()))
            .collect()
    };
    PastCall {
        principal: "ada".into(),
        unix_micros: second * 1_000_000,
        capability: capability.into(),
        arguments: digest(argument_leaves(arguments)),
        outputs: digest(output_leaves(output)),
    }
}

#[test]
fn a_habit_becomes_a_flow_that_runs() {
    let mut calls = Vec::new();
    for round in 1..5 {
        let (at, ids) = (round * 10, [round * 100, round * 100 + 7]);
        let found = json!({"hits": ids.map(|id| json!({"id": id})), "owner": format!("o{round}")});
        calls.push(call(at, "echo", &json!({"query": format!("q{round}")}), &found));
        calls.extend(ids.map(|id| call(at + 1, "inc", &json!({"n": id}), &json!({"n": id + 1}))));
        calls.push(call(
            at + 2,
            "send",
            &json!({"to": {"user": found["owner"]}, "subject": format!("q{round}")}),
            &json!("ok"),
        ));
    }
    let [draft] = &suggest(&calls, &tools(), 3)[..] else { panic!("one habit") };
    assert_eq!(
        (draft.occurrences, draft.links, draft.capabilities.len()),
        (4, 2, 3),
        "{}",
        draft.yaml
    );

    // The stand-in for the search returns its arguments, so give it the hits.
    let yaml = draft.yaml.replacen(
        "args: {",
        "args: {\"hits\": [{\"id\": 1}, {\"id\": 5}], \"owner\": \"bo\", ",
        1,
    );
    let mut harness = Harness::default();
    let result = harness.run(&check(&yaml, &[]).unwrap(), &json!({"query": "x"}));
    assert_eq!(result.final_output, json!({"subject": "x", "to": {"user": "bo"}}));
    assert_eq!(harness.called(), ["echo", "inc", "inc", "send"]);

    assert_eq!(suggest(&calls, &tools(), 5), []);
    calls.iter_mut().for_each(|call| call.principal = call.capability.clone());
    assert_eq!(suggest(&calls, &tools(), 2), []);
}

#[test]
fn leaves_are_bounded() {
    let row: Value = (0..100).map(|n| (format!("k{n}"), n)).collect();
    let large = json!({"rows": vec![row; 500], "total": 500, "more": true});
    let leaves = output_leaves(&large);
    assert_eq!((leaves.len(), &leaves[0]), (MAX_LEAVES, &("_.total".into(), "500".into())));
    assert_eq!(argument_leaves(&large).len(), 3);
}
