//! Drafts from past calls.

use serde_json::{Value, json};
use weaver_flow::suggest::{PastCall, suggest};

use crate::{Harness, check, tools};

fn leaves(path: &str, value: &Value) -> Vec<(String, String)> {
    match value {
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(at, item)| leaves(&format!("{path}[{at}]"), item)).collect()
        }
        Value::Object(members) => {
            members.iter().flat_map(|(key, item)| leaves(&format!("{path}.{key}"), item)).collect()
        }
        leaf => vec![(path.into(), blake3::hash(leaf.to_string().as_bytes()).to_string())],
    }
}

fn call(second: i64, capability: &str, arguments: &Value, output: &Value) -> PastCall {
    PastCall {
        principal: "ada".into(),
        unix_micros: second * 1_000_000,
        capability: capability.into(),
        arguments: leaves("_", arguments),
        outputs: leaves("_", output),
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
