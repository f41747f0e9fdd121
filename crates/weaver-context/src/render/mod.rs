//! Writes what was chosen, and knows what the writing itself costs.

mod cards;
mod messages;
mod text;

use std::borrow::Cow;

pub(crate) use self::cards::{CardLine, card_lines};
use crate::{Format, Kind, Prompt, entry::Entry};

/// An entry at the size that was chosen for it.
pub(crate) struct Shown<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) body: Cow<'a, str>,
}

/// Cards change with every turn, so they go last, where they spoil no cached prefix.
pub(crate) fn prompt(format: Format, shown: &[Shown<'_>], cards: &[CardLine]) -> Prompt {
    let cards = cards::section(cards);
    match format {
        Format::Text => Prompt::Text(text::write(shown, cards)),
        Format::OpenAi => Prompt::Messages(messages::openai(shown, cards)),
        Format::Anthropic => Prompt::Messages(messages::anthropic(shown, cards)),
    }
}

/// `body` as it stands in the text that the budget is judged on.
pub(crate) fn as_written(format: Format, kind: Kind, body: &str) -> Cow<'_, str> {
    let is_escaped = |byte: u8| matches!(byte, ..b' ' | b'"' | b'\\');
    match (format, kind) {
        (Format::Text, _) => text::escaped(body),
        (Format::Anthropic, Kind::ToolCall) => body.into(),
        _ if !body.bytes().fold(false, |any, byte| any | is_escaped(byte)) => body.into(),
        _ => {
            let mut quoted = serde_json::to_string(body).unwrap_or_default();
            quoted.pop();
            quoted.drain(..quoted.len().min(1));
            quoted.into()
        }
    }
}

/// The tokens around one item, without its call id and tool name.
pub(crate) fn framing(format: Format, kind: Kind) -> usize {
    match (format, kind) {
        (Format::Text, Kind::ToolCall | Kind::Frame) => 6,
        (Format::Text, _) => 4,
        (Format::OpenAi, Kind::ToolCall) => 31,
        (Format::OpenAi, Kind::Frame) => 14,
        (Format::OpenAi, Kind::Fact | Kind::Card) => 13,
        (Format::OpenAi, _) => 9,
        (Format::Anthropic, Kind::ToolCall | Kind::Frame) => 26,
        (Format::Anthropic, Kind::Fact | Kind::Card) => 20,
        (Format::Anthropic, _) => 17,
    }
}

/// The tokens around all the items.
pub(crate) fn envelope(format: Format) -> usize {
    match format {
        Format::Text => 0,
        Format::OpenAi => 4,
        Format::Anthropic => 24,
    }
}
