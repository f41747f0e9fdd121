//! Event logs and transcripts, as people save them.

use serde_json::{Value, json};
use weaver_context::{Error, Format, Request};

use crate::{providers::assert_valid, *};

const EXPECTED: &str = "<<system>>\nBe brief.\n\n<<user>>\nLog in.\n\n<<assistant>>\nLooking.\n\n\
    <<tool_call c1>>\nvault({\"key\":\"db\"})\n\n<<tool_result c1>>\nvault/false: It is ***";

fn compile(file: &str, format: Format) -> Compiled {
    let conversation = Conversation::read(file, firewall).unwrap_or_else(|e| panic!("{e}: {file}"));
    conversation.compile(&Request { format, ..Request::new(2000) }, &[]).unwrap()
}

fn prompt(file: &str) -> String {
    compile(file, Format::Text).prompt.to_string()
}

fn shapes() -> [Value; 4] {
    let text = |text| json!([{"type": "text", "text": text}]);
    [
        json!([
            {"id": 1, "kind": "system", "text": "Be brief."},
            {"id": "u", "Kind": "USER", "text": "Log in.", "parent_id": null},
            {"kind": "assistant", "text": "Looking."},
            {"id": "c1", "kind": "tool_call", "tool": "vault", "arguments": {"key": "db"}},
            {"id": "r", "kind": "tool_result", "parentId": "c1", "text": "It is swordfish"},
        ]),
        json!([
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": text("Log in.")},
            {"role": "assistant", "content": "Looking.", "refusal": null, "function_call": null, "tool_calls": [
                {"id": "c1", "type": "function", "function": {"name": "vault", "arguments": "{\"key\": \"db\"}"}},
            ]},
            {"role": "tool", "tool_call_id": "c1", "content": "It is swordfish"},
        ]),
        json!([
            {"role": "system", "content": "Be brief."},
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Log in."}]},
            {"type": "reasoning", "summary": []},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
            {"type": "function_call", "id": "fc", "call_id": "c1", "name": "vault", "arguments": "{\"key\":\"db\"}"},
            {"type": "function_call_output", "call_id": "c1", "output": "It is swordfish"},
        ]),
        json!([
            {"role": "system", "content": text("Be brief.")},
            {"type": "user", "message": {"role": "user", "content": "Log in."}},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                {"type": "text", "text": "Looking.", "citations": null},
                {"type": "tool_use", "id": "c1", "name": "vault", "input": {"key": "db"}},
            ]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": text("It is swordfish")}]},
        ]),
    ]
}

#[test]
fn every_format_and_layout_gives_the_same_prompt() {
    for records in shapes() {
        let lines: Vec<String> = records.as_array().unwrap().iter().map(Value::to_string).collect();
        let files = [
            lines.join("\n"),
            format!("\u{feff}# saved today\r\n{}\r\n\r\n", lines.join(",\r\n\r\n")),
            format!("```json\n{records:#}\n```"),
            format!("{:#}", json!({"model": "m", "messages": records, "system": null})),
        ];
        for file in files {
            assert_eq!(prompt(&file), EXPECTED, "{file}");
        }
    }
}

#[test]
fn its_own_messages_read_back() {
    for format in [Format::OpenAi, Format::Anthropic] {
        let written = compile(&shapes()[0].to_string(), format).prompt.to_string();
        assert_eq!(prompt(&written), EXPECTED.replace("vault/false:", "vault/false: vault/false:"));
    }
}

#[test]
fn every_raw_result_passes_the_firewall() {
    let results = [
        json!({"kind": "frame", "text": "swordfish"}),
        json!({"kind": "tool_result", "text": {"password": "swordfish"}}),
        json!({"role": "function", "name": "vault", "content": "swordfish"}),
        json!({"role": "tool", "content": [{"type": "file", "name": "swordfish"}]}),
        json!({"role": "user", "content": {"type": "tool_result", "is_error": true, "content": "swordfish"}}),
    ];
    for result in results {
        let prompt =
            prompt(&format!("{}\n{result}", json!({"kind": "tool_call", "text": "vault(db)"})));
        let is_error = result.to_string().contains("is_error");
        assert!(
            prompt.contains(&format!("vault/{is_error}: ")) && prompt.contains("***"),
            "{prompt}"
        );
        assert!(!prompt.contains("swordfish") && prompt.contains("<<tool_error") == is_error);
    }
}

#[test]
fn a_call_keeps_its_tool_beside_arguments_given_as_text() {
    for (text, shown, arguments) in [
        (r#"{"name":"ada"}"#, r#"crm.find({"name":"ada"})"#, json!({"name": "ada"})),
        ("all of them", r#"crm.find({"input":"all of them"})"#, json!({"input": "all of them"})),
        (r#"find({"n":1})"#, r#"find({"n":1})"#, json!({"n": 1})),
    ] {
        let call = json!({"kind": "tool_call", "tool": "crm.find", "text": text});
        let file = json!([call, {"kind": "frame", "text": "None."}]).to_string();
        assert!(prompt(&file).contains(&format!(">>\n{shown}\n")), "{text}");
        let sent = compile(&file, Format::Anthropic).prompt.to_string();
        assert!(sent.contains(&format!(r#""name":"crm_find","input":{arguments}"#)), "{sent}");
    }
}

#[test]
fn a_ready_frame_is_taken_as_it_is() {
    let file = json!([
        {"id": "c", "kind": "tool_call", "text": "docs.search {\"q\": 1}"},
        {"id": "r", "kind": "frame", "parent_id": "c", "frame": frame("Two pages.")},
    ]);
    assert!(
        prompt(&file.to_string())
            .ends_with("docs.search {\"q\": 1}\n\n<<tool_result c>>\nTwo pages.")
    );
    let messages = compile(&file.to_string(), Format::Anthropic).prompt.to_string();
    assert!(messages.contains(r#""name":"docs_search","input":{"q":1}"#), "{messages}");
}

#[test]
fn reused_and_unknown_call_ids_pair_rightly() {
    let call = |name| json!({"role": "assistant", "tool_calls": [{"id": "0", "function": {"name": name}}]});
    let result = |id| json!({"role": "tool", "tool_call_id": id, "content": ""});
    let file = json!([call("a"), result("0"), call("b"), result("9"), result("0")]).to_string();
    let compiled = compile(&file, Format::OpenAi);
    assert_eq!(assert_valid(Format::OpenAi, &compiled.prompt), 2);
    assert_eq!(fate(&compiled, "m4"), (Action::Dropped, Reason::NoCall));
    assert!(prompt(&file).ends_with("b/false: "));
}

#[test]
fn an_error_names_the_line_and_the_cause() {
    let good = r#"{"id": "a", "kind": "user", "text": "Hi"}"#;
    let deep =
        format!(r#"{{"kind": "user", "text": {}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    let cases = [
        (good, "already used"),
        (r#"{"kind": "usr", "text": "Hi"}"#, "use one of: system, user"),
        (r#"{"kind": "user"}"#, "no `text`"),
        (r#"{"kind": "user", "text": "Hi""#, "not valid JSON"),
        (r#"{"kind": "user", "text": "Hi", "sensitivity": "secret"}"#, "not a sensitivity"),
        (r#"{"kind": "user", "text": "Hi", "pinned": "maybe"}"#, "true or false"),
        (r#"{"kind": "frame", "frame": {"summary": "s"}}"#, "frame_id"),
        (r#"{"kind": "frame", "frame": "swordfish"}"#, "not an object"),
        (r#"{"role": "user", "content": [{"type": "hologram"}]}"#, "hologram"),
        (r#"{"text": "Hi"}"#, "`kind` or a `role`"),
        (r#"{"kind": "user", "text": "Hi", }"#, "a comma before"),
        (r#"{"role": "user", "content": [{"type": "text"}]}"#, "no `text`"),
        (r#"{"role": "user", "content": [{"sensitivity": "restricted"}]}"#, "on the message"),
        (r#"{"kind": "user", "text": "Hi", "score": NaN}"#, "NaN or Infinity"),
        ("7", "expected a JSON object"),
        (&deep, "recursion limit"),
    ];
    for (bad, cause) in cases {
        let error = Conversation::read(&format!("{good}\n\n{bad}\n{{}}"), firewall)
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("line 3: ") && error.contains(cause) && !error.contains("swordfish"),
            "{error}"
        );
    }
    let line = |file: &str| match Conversation::read(file, firewall) {
        Err(Error::Read { line, .. }) => line,
        other => panic!("{other:?}"),
    };
    assert_eq!(
        line("{\"messages\": [\n{\"role\": \"user\", \"content\": \"\"},\n{\"role\": \"bot\"}]}"),
        3
    );
    assert_eq!(line("[\n{\"role\": \"user\"},\n{role}]"), 3);
    assert_eq!(line(""), 1);
    assert_eq!(line("{\"messages\": []}\n{\"messages\": []}"), 2);
}
