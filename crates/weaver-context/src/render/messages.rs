//! A prompt as the messages of OpenAI's or Anthropic's API.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Shown, text};
use crate::Kind;

/// Both APIs need a message, and Anthropic's needs the first to be the user's.
const OPENING: &str = "(Continue.)";

/// What both APIs are made of.
enum Part<'a> {
    Text {
        role: &'static str,
        text: String,
    },
    /// Calls made together, and their results, which nothing may separate from them.
    Calls {
        calls: Vec<&'a Shown<'a>>,
        results: Vec<ToolResult<'a>>,
    },
}

struct ToolResult<'a> {
    position: usize,
    call_id: &'a str,
    text: String,
    is_error: bool,
}

fn parts<'a>(shown: &'a [Shown<'a>], cards: Option<String>) -> Vec<Part<'a>> {
    let mut results = results_by_unit(shown);
    let mut parts = Vec::new();
    let is_call = |item: &Shown<'_>| item.entry.kind == Kind::ToolCall;
    for run in shown.chunk_by(|a, b| is_call(a) && is_call(b)) {
        let Some(Shown { entry, body }) = run.first() else { continue };
        let said = |role| Part::Text { role, text: body.to_string() };
        parts.push(match entry.kind {
            Kind::Frame => continue,
            Kind::System => said("system"),
            Kind::User => said("user"),
            Kind::Assistant => said("assistant"),
            // A fact may come from a tool, so it does not get the system's authority.
            Kind::Fact | Kind::Card => {
                Part::Text { role: "user", text: text::section("fact", body) }
            }
            Kind::ToolCall => {
                let mut results: Vec<_> =
                    run.iter().filter_map(|call| results.remove(&call.entry.unit)).collect();
                results.sort_by_key(|result| result.position);
                Part::Calls { calls: run.iter().collect(), results }
            }
        });
    }
    parts.extend(cards.map(|text| Part::Text { role: "user", text }));
    parts
}

/// The APIs take one result for each call, so several Frames are joined.
fn results_by_unit<'a>(shown: &'a [Shown<'a>]) -> HashMap<usize, ToolResult<'a>> {
    let mut results = HashMap::new();
    for (position, Shown { entry, body }) in shown.iter().enumerate() {
        if entry.kind == Kind::Frame {
            let empty = ToolResult {
                position,
                call_id: &entry.call_id,
                text: String::new(),
                is_error: false,
            };
            let result = results.entry(entry.unit).or_insert(empty);
            if !result.text.is_empty() {
                result.text.push_str("\n\n");
            }
            result.text.push_str(body);
            result.is_error |= entry.is_error;
        }
    }
    results
}

pub(super) fn openai(shown: &[Shown<'_>], cards: Option<String>) -> Value {
    let mut messages: Vec<Value> = Vec::new();
    for part in parts(shown, cards) {
        match part {
            Part::Text { role, text } => messages.push(json!({"role": role, "content": text})),
            Part::Calls { calls, results } => {
                let calls = calls.iter().map(|Shown { entry, body }| {
                    let function = json!({"name": entry.provider_name, "arguments": body});
                    json!({"id": entry.call_id, "type": "function", "function": function})
                });
                let said = messages
                    .pop_if(|last| last.get("role").is_some_and(|role| role == "assistant"));
                let content = said.as_ref().and_then(|said| said.get("content"));
                messages.push(json!({"role": "assistant", "content": content, "tool_calls": Value::from_iter(calls)}));
                messages.extend(results.into_iter().map(
                    |ToolResult { call_id, text, is_error, .. }| {
                        let content = if is_error { format!("[error] {text}") } else { text };
                        json!({"role": "tool", "tool_call_id": call_id, "content": content})
                    },
                ));
            }
        }
    }
    if messages.is_empty() {
        messages.push(json!({"role": "user", "content": OPENING}));
    }
    Value::from_iter([("messages", messages)])
}

pub(super) fn anthropic(shown: &[Shown<'_>], cards: Option<String>) -> Value {
    let mut system = Vec::new();
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role, block| match turns.last_mut() {
        Some((last, blocks)) if *last == role => blocks.push(block),
        _ => turns.push((role, vec![block])),
    };
    let text_block = |text: &str| json!({"type": "text", "text": text});
    for part in parts(shown, cards) {
        match part {
            Part::Text { role: "system", text } => system.push(text),
            // The API refuses a last assistant turn that ends in white space.
            Part::Text { role: role @ "assistant", text } => add(role, text_block(text.trim_end())),
            Part::Text { role, text } => add(role, text_block(&text)),
            Part::Calls { calls, results } => {
                for Shown { entry, body } in calls {
                    let input: Value =
                        serde_json::from_str(body).unwrap_or_else(|_| json!({"input": body}));
                    let (id, name) = (&entry.call_id, &entry.provider_name);
                    add(
                        "assistant",
                        json!({"type": "tool_use", "id": id, "name": name, "input": input}),
                    );
                }
                for ToolResult { call_id, text, is_error, .. } in results {
                    let fields =
                        [("type", "tool_result"), ("tool_use_id", call_id), ("content", &text)];
                    let fields = fields.into_iter().map(|(key, text)| (key, Value::from(text)));
                    add(
                        "user",
                        fields.chain(is_error.then(|| ("is_error", true.into()))).collect(),
                    );
                }
            }
        }
    }
    if turns.first().is_none_or(|(role, _)| *role != "user") {
        turns.insert(0, ("user", vec![text_block(OPENING)]));
    }
    let messages = turns.into_iter().map(|(role, blocks)| {
        Value::from_iter([("role", Value::from(role)), ("content", blocks.into())])
    });
    let system = (!system.is_empty()).then(|| ("system", Value::from(system.join("\n\n"))));
    system.into_iter().chain([("messages", messages.collect())]).collect()
}
