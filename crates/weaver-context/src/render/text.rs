//! A prompt as one string, with a heading such as `<<user>>` above each event.

use std::borrow::Cow;

use super::Shown;
use crate::Kind;

pub(super) fn write(shown: &[Shown<'_>], cards: Option<String>) -> String {
    let sections = shown.iter().map(|Shown { entry, body }| {
        let heading = match entry.kind {
            Kind::System => "system".into(),
            Kind::User => "user".into(),
            Kind::Assistant => "assistant".into(),
            Kind::Fact | Kind::Card => "fact".into(),
            Kind::ToolCall => format!("tool_call {}", entry.call_id),
            Kind::Frame if entry.is_error => format!("tool_error {}", entry.call_id),
            Kind::Frame => format!("tool_result {}", entry.call_id),
        };
        section(&heading, &escaped(body))
    });
    sections.chain(cards).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn section(heading: &str, body: &str) -> String {
    format!("<<{heading}>>\n{body}")
}

/// Puts a backslash before whatever reads as a heading, so that no text can pose as another event.
pub(super) fn escaped(body: &str) -> Cow<'_, str> {
    let is_heading = |after: &str| {
        ["system", "user", "assistant", "fact", "tool"].iter().any(|word| {
            after
                .trim_start()
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word))
        })
    };
    let mut escaped = String::new();
    let mut copied = 0;
    for (at, _) in body.match_indices("<<") {
        let (before, rest) = body.split_at(at);
        let is_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        let starts_line =
            before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(is_break);
        if starts_line && is_heading(rest.trim_start_matches('<')) {
            escaped.push_str(before.get(copied..).unwrap_or_default());
            escaped.push('\\');
            copied = at;
        }
    }
    if escaped.is_empty() {
        body.into()
    } else {
        (escaped + body.get(copied..).unwrap_or_default()).into()
    }
}
