//! Every way out of a tool is masked and bounded.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use weaver_data::tokens;

use crate::harness::{Client, Outcome, World, eventually};

pub(crate) fn vendor_token(seed: u32) -> String {
    format!("{}_{:08x}Zq81LmNo4RsTuVwXy7AbCdEfGh2J", "ghp", seed.wrapping_mul(0x9e37_79b9))
}

fn base64(bytes: &[u8]) -> String {
    base64::Engine::encode(&base64::engine::general_purpose::STANDARD, bytes)
}

fn replay(world: &World, client: &mut Client, result: impl ToString) -> Outcome {
    client.read("a.replay", json!({"path": world.write("result.json", result.to_string())}))
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The tokens of all that a model is shown, with a repeat in `structuredContent` counted once.
fn shown_tokens(result: &Outcome) -> usize {
    result.0["content"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|block| block["text"].as_str())
        .map(|text| bpe_openai::o200k_base().count(text))
        .sum()
}

#[test]
fn no_shape_of_result_lets_a_secret_out() {
    let world = World::new("@fixture a");
    let mut client = world.client();
    let deep = |inner: &str| format!("{}{inner:?}{}", "[".repeat(300), "]".repeat(300));
    let shapes: [&dyn Fn(&str) -> String; 14] = [
        &|secret| {
            json!({"content": [text(secret)], "structuredContent": {"content": secret}}).to_string()
        },
        &|secret| json!({"content": [], "structuredContent": {"rows": [{secret: 1}]}}).to_string(),
        &|secret| {
            json!({"content": [text(&json!({"inner": json!({"v": secret}).to_string()}).to_string())]}).to_string()
        },
        &|secret| {
            json!({"content": [text(&format!("refused {secret}"))], "isError": true}).to_string()
        },
        &|secret| {
            json!({"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": secret}}]}).to_string()
        },
        &|secret| {
            json!({"content": [{"type": "resource", "resource": {"uri": "file:///a", "blob": base64(secret.as_bytes())}}]}).to_string()
        },
        &|secret| {
            let wide: Vec<u8> = secret.bytes().flat_map(|byte| [byte, 0]).collect();
            json!({"content": [{"type": "resource", "resource": {"uri": "file:///a", "blob": base64(&wide)}}]}).to_string()
        },
        &|secret| {
            json!({"content": [{"type": "image", "mimeType": "image/png", "data": base64(secret.as_bytes())}]}).to_string()
        },
        &|secret| {
            json!({"content": [{"type": "resource_link", "name": "a", "uri": format!("https://h.test/?t={secret}")}]}).to_string()
        },
        &|secret| json!({"content": [{"type": "novel", "payload": secret}]}).to_string(),
        &|secret| {
            json!({"content": secret, "_meta": {"debug": secret}, "extra": [secret]}).to_string()
        },
        &|secret| format!(r#"{{"content":[],"structuredContent":{{"a":{}}}}}"#, deep(secret)),
        &|secret| format!(r#"{{"content":[{{"type":"text","text":"\ud83d {secret}"}}]}}"#),
        &|secret| {
            json!({"content": [text(&format!("{}{secret}", "filler line\n".repeat(9000)))]})
                .to_string()
        },
    ];
    for (shape, seed) in shapes.iter().zip(1..) {
        let secret = vendor_token(seed);
        let result = replay(&world, &mut client, shape(&secret));
        let shown = result.0.to_string();
        assert!(result.frame().is_object(), "{shown}");
        let wide: Vec<u8> = secret.bytes().flat_map(|byte| [byte, 0]).collect();
        for spelling in [secret.clone(), base64(secret.as_bytes()), base64(&wide)] {
            assert!(
                !shown.contains(&spelling) && !world.state_holds(&spelling),
                "shape {seed}: {shown:.500}"
            );
        }
    }
}

#[test]
fn errors_and_logs_are_masked_too() {
    let mut world = World::new(
        "@fixture a\n[servers.b]\ncommand = 'sh'\nargs = ['-c', 'echo cannot use $API_KEY >&2']\nenv = { API_KEY = '${GIVEN}' }",
    );
    let (configured, secret) = (["plain", "73words", "Kx"].concat(), vendor_token(1));
    world.set("GIVEN", &configured);
    world.set("WEAVER_KEY", &"5e".repeat(32));
    let (mut client, path) =
        (world.client(), world.write("text", format!("saw {secret} and {configured}")));
    let results = [
        client.read("a.fail", json!({"path": path})).fails("saw [[secret:"),
        client.read("a.complain", json!({"path": path})).ok(),
        client.read("a.environment", json!({})).ok(),
        client.read("b.anything", json!({})).fails("cannot use [[secret:"),
        client.read(&secret, json!({})),
    ];
    eventually("the log is passed on", || client.stderr().contains("saw [[secret:"));
    assert!(!results[2].text().contains("WEAVER_"));
    let shown = format!("{:?}{}", &results[..4], client.stderr());
    for value in [&secret, &configured] {
        assert!(!shown.contains(value) && !world.state_holds(value), "{shown}");
    }
}

#[test]
fn a_small_result_passes_as_it_was_written() {
    let world = World::new("@fixture a");
    let image = json!({"type": "image", "data": base64(&[0x89; 300_000]), "mimeType": "image/png"});
    let note = json!({"type": "text", "text": "lodash@4.17.21", "annotations": {"priority": 0.25}, "x_new": true});
    let written = json!({"content": [text("before"), image, note], "structuredContent": {"n": 1}, "isError": false, "_meta": {"k": 2}});
    let mut result = replay(&world, &mut world.client(), &written).0;
    result["_meta"].as_object_mut().unwrap().remove("weaver/frame").unwrap();
    assert_eq!(result, written);
}

#[test]
fn a_failure_stays_one_however_the_server_spells_it() {
    let world = World::new("@fixture a");
    let mut client = world.client();
    for (key, flag) in
        [("isError", json!(true)), ("isError", json!("true")), ("is_error", json!(true))]
    {
        replay(&world, &mut client, json!({"content": [text("it broke")], key: flag}))
            .fails("it broke");
    }
}

#[test]
fn text_repeated_as_structured_content_counts_once() {
    let world = World::new("@fixture a");
    let mut client = world.client();
    let rows: Vec<_> = (0..600).map(|n| json!({"name": format!("row {n}")})).collect();
    let (compact, prose) = (json!({"rows": rows}), "word ".repeat(6000));
    for written in [
        json!({"content": [text(&prose)], "structuredContent": {"content": prose}}),
        json!({"content": [text(&format!("{compact:#}"))], "structuredContent": compact}),
        json!({"content": [text(&format!("{:#}", json!(rows)))], "structuredContent": {"entities": rows}}),
    ] {
        let result = replay(&world, &mut client, &written).ok();
        assert_eq!(
            (&result.0["content"], &result.0["structuredContent"]),
            (&written["content"], &written["structuredContent"])
        );
    }
}

#[test]
fn rules_apply_to_their_own_tools() {
    let world = World::new(
        "@fixture a\npatterns = ['CASE-\\d+']\n[servers.a.tools.replay]\ndrop = ['hits.score']\nreveal = ['email']\n\
         [servers.a.tools.echo]\nbudget = 300",
    );
    let mut client = world.client();
    let address = format!("ops@{}.org", "corporate-mail");
    let data = json!({"hits": [{"title": "CASE-1234", "owner": address, "score": 0.987654}]});
    let result = replay(
        &world,
        &mut client,
        json!({"content": [text(&data.to_string())], "structuredContent": data}),
    )
    .ok();
    let shown = result.0.to_string();
    assert!(
        shown.contains(&address) && !shown.contains("CASE-1234") && !shown.contains("0.987654"),
        "{shown}"
    );
    assert!(result.frame()["redaction_notes"].as_str().unwrap().contains("withheld"));
    assert!(
        !client.tool("expand", json!({"handle": result.handle()})).ok().text().contains("score")
    );
    assert!(!world.state_holds("0.987654"));

    world.run(&["expand", &result.handle(), "--raw"]).fails(1, "declares");
    let issued = world
        .run_on_terminal(&["token", "issue", "--principal", "local", "--scope", "*", "--raw"], "y")
        .ok();
    assert_eq!(
        world.run_as(issued.stdout.trim(), &["expand", &result.handle(), "--raw"]).ok().json(),
        data
    );
    assert_eq!(world.events().last().unwrap()["metadata"]["raw_passthrough"], true);

    assert!(!client.read("a.echo", json!({"text": address})).ok().text().contains(&address));
    assert!(shown_tokens(&client.read("a.echo", json!({"text": "word ".repeat(400)})).ok()) <= 300);
}

#[test]
fn a_result_over_the_limit_fails_only_its_call() {
    let world = World::new("@fixture a\n[firewall]\nmax_result = '1MB'");
    let mut client = world.client();
    client
        .read("a.read_file", json!({"path": world.write("big", "x".repeat(3 << 20))}))
        .fails("over the limit");
    client.read("a.echo", json!({"text": "x"})).ok();
}

#[test]
fn every_frame_fits_and_no_planted_value_gets_out() {
    let world = World::new("@fixture a");
    let client = std::cell::RefCell::new(world.client());
    let piece = prop_oneof![
        "[a-z ]{0,60}\n",
        "\\PC{0,40}",
        "[0-9a-f]{64}",
        "\\{\"n\":[1-9][0-9]{0,5}\\}\n"
    ];
    let block = (prop::collection::vec(piece, 1..6), 1..120_usize)
        .prop_map(|(pieces, times)| pieces.concat().repeat(times));
    let cases = (prop::collection::vec(block, 1..5), 200..3000_usize, any::<u32>(), any::<bool>());
    let config = ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Default::default()
    };
    proptest!(config, |((blocks, budget, seed, has_data) in cases)| {
        let (client, secret) = (&mut *client.borrow_mut(), vendor_token(seed));
        let mut written = json!({"content": blocks.iter().map(|block| text(&format!("{block} {secret}"))).collect::<Value>()});
        if has_data {
            written["structuredContent"] = json!({"also": blocks, "key": secret});
        }
        let path = world.write("result.json", written.to_string());
        let result = client.tool("call_read", json!({"tool": "a.replay", "arguments": {"path": path}, "budget": budget})).ok();
        let data = result.0.get("structuredContent").map_or(0, |data| tokens::count(&data.to_string()));
        prop_assert!(shown_tokens(&result) + data <= budget, "{result:?}");
        let mut shown = result.0.to_string();
        for handle in result.frame()["handle_refs"].as_array().unwrap() {
            for grep in ["ghp", "secret", "("] {
                shown += &client.tool("expand", json!({"handle": handle, "grep": grep})).0.to_string();
            }
        }
        prop_assert!(!shown.contains(&secret) && !world.state_holds(&secret));
    });
}
