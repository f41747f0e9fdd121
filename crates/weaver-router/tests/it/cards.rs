use serde_json::{Map, Value, json};
use weaver_contracts::Tool;
use weaver_data::tokens;
use weaver_router::{Request, render, signature};

use crate::{kind, office, route, router, tool};

#[test]
fn signatures_show_what_a_call_needs() {
    let one = |schema: Value| json!({"properties": {"a": schema}, "required": ["a"]});
    for (schema, expected) in [
        (json!({"type": "object"}), "()"),
        (json!("nonsense"), "()"),
        (
            json!({"properties": {"b": {"type": "integer"}, "a": {"type": "string"}}, "required": ["a"]}),
            "(a: string, b?: integer)",
        ),
        (json!({"required": ["a"]}), "(a: any)"),
        (one(json!({"enum": ["x", 2, null]})), r#"(a: "x"|2)"#),
        (one(json!({"enum": (0..30).collect::<Vec<_>>()})), "(a: 0|1|2|3|4|5|6|7|…)"),
        (one(json!({"type": ["string", "null"], "format": "date"})), "(a: date)"),
        (one(json!({"anyOf": [{"type": "number"}, {"type": "null"}]})), "(a: number)"),
        (
            one(json!({"type": "array", "items": {"type": ["string", "number"]}})),
            "(a: (string|number)[])",
        ),
        (
            one(
                json!({"type": "array", "items": {"properties": {"b": {"properties": {"c": {}}}}, "required": ["b"]}}),
            ),
            "(a: {b: object}[])",
        ),
        (
            json!({"properties": {"a": {"$ref": "#/$defs/A"}}, "$defs": {"A": {"properties": {"next": {"$ref": "#/$defs/A"}}}}}),
            "(a?: {next?: object})",
        ),
        (json!({"allOf": [one(json!({"type": "boolean"}))]}), "(a: boolean)"),
        (json!({"oneOf": [one(json!({"type": "boolean"})), {}]}), "(a?: boolean)"),
        (json!({"$ref": "#", "allOf": [{"$ref": "#"}, {"$ref": "#"}]}), "()"),
        (
            one(json!({"anyOf": [{"$ref": "#/properties/a"}, {"$ref": "#/properties/a"}]})),
            "(a: any)",
        ),
    ] {
        assert_eq!(signature(&Tool::new("s", "t", "").with_schema(&schema)), expected, "{schema}");
    }
}

#[test]
fn a_card_reads_as_one_line_a_tool() {
    let decision = route(&router(office()), &Request::new("post a message"));
    let expected = "chat.post_message(channel_id: string, text: string) [write] Posts a message.\n\
                    chat.list_channels() [read] Lists the rooms of the workspace.";
    assert_eq!(render(&decision), expected);
    assert_eq!(decision.metadata.unwrap()["ranker"], "lexical");
}

#[test]
fn a_tools_text_cannot_forge_a_line_or_move_the_cursor() {
    let odd =
        tool("s.report\nfiles.erase", "Makes\r\na \u{1b}[2Jreport\u{202e}\u{e0041}", &["a\nb"]);
    let text = render(&route(&router(vec![odd]), &Request::new("report")));
    assert_eq!(text, "s.report files.erase(a b: string) [write] Makes a [2Jreport");
}

#[test]
fn huge_tools_are_cut_to_the_budget_with_required_arguments_kept() {
    let mut properties: Map<_, _> = (0..200)
        .map(|n| (format!("setting_number_{n}"), json!({"enum": ["alpha", "beta"]})))
        .collect();
    properties.insert("target".into(), json!({"type": "string"}));
    let schema = json!({"properties": properties, "required": ["target"]});
    let description = "Renders a report in great detail, ".repeat(3000);
    let tools =
        (0..5).map(|n| Tool::new("s", &format!("report{n}"), &description).with_schema(&schema));
    let text = render(&route(&router(tools.collect()), &Request::new("render a report")));
    assert!(tokens::count(&text) < 400, "{text}");
    assert_eq!(
        text.lines()
            .filter(|line| line.contains("(target: string, ") && line.contains(" more)"))
            .count(),
        5,
        "{text}"
    );
}

#[test]
fn browsing_pages_through_everything_once() {
    let router = router(
        (0..45)
            .flat_map(|n| {
                [tool(&format!("big.t{n:02}"), "", &[]), tool(&format!("s{n:02}.t"), "", &[])]
            })
            .collect(),
    );
    for (server, expected_kind, count) in
        [(Some("big"), "tools", 45), (Some("*"), "tools", 90), (None, "servers", 46)]
    {
        let (mut seen, mut next) = (Vec::new(), Some(0));
        while let Some(offset) = next {
            let decision = route(
                &router,
                &Request { server: server.map(Into::into), offset, ..Request::default() },
            );
            assert_eq!(kind(&decision), expected_kind);
            seen.extend(decision.items().map(|item| item.id.clone()));
            let metadata = decision.choice_cards[0].metadata.as_ref().unwrap();
            next = metadata.get("next_offset").map(|next| next.as_u64().unwrap() as usize);
        }
        assert!(seen.is_sorted_by(|a, b| a < b));
        assert_eq!(seen.len(), count);
    }
}
