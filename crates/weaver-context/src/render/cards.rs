//! Candidate tools, one line each and never a schema (I-03).

use std::sync::Arc;

use weaver_contracts::{ChoiceCard, SelectableItem};
use weaver_data::tokens;

use super::{as_written, framing, text};
use crate::{Format, Kind};

pub(crate) struct CardLine {
    pub(crate) id: Arc<str>,
    pub(crate) cost: usize,
    text: String,
}

/// Best first. The first line of a card also carries the card's hint.
pub(crate) fn card_lines(cards: &[ChoiceCard], format: Format) -> Vec<CardLine> {
    let mut heading = framing(format, Kind::Card);
    let mut lines = Vec::new();
    for card in cards {
        let mut hint = card.context_hint.as_deref().map(|hint| format!("({})\n", one_line(hint)));
        for item in card.items.iter() {
            let text = hint.take().unwrap_or_default() + &one_line(&describe(item));
            let cost = tokens::count(&as_written(format, Kind::Card, &text))
                + 2
                + std::mem::take(&mut heading);
            lines.push(CardLine { id: item.id.as_str().into(), cost, text });
        }
    }
    lines
}

pub(super) fn section(lines: &[CardLine]) -> Option<String> {
    let lines: Vec<&str> = lines.iter().map(|line| line.text.as_str()).collect();
    (!lines.is_empty()).then(|| text::section("tools", &lines.join("\n")))
}

fn describe(item: &SelectableItem) -> String {
    let name = item.capability_id.as_deref().unwrap_or(&item.id);
    let detail = |key| item.metadata.as_ref()?.get(key)?.as_str();
    let signature = detail("signature").unwrap_or_default();
    let access = detail("access").map(|access| format!(" [{access}]")).unwrap_or_default();
    format!("- {name}{signature}{access}: {}", item.description)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
