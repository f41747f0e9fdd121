//! The text of a decision, as a model reads it.

use weaver_contracts::{RoutingDecision, SelectableItem};

use crate::card::is_invisible;

/// One line for each item, such as `files.read_file(path: string) [read] Reads a file`, after the
/// card's hint if it has one. An explanation follows its item, indented.
pub fn render(decision: &RoutingDecision) -> String {
    let mut lines = Vec::new();
    for card in decision.choice_cards.iter() {
        lines.extend(card.context_hint.clone());
        for item in card.items.iter() {
            lines.push(line(item));
            lines.extend(field(item, "why").map(|why| format!("  why: {why}")));
        }
    }
    // Servers choose their tools' names, and a line break in one must not forge an item.
    let lines: Vec<_> = lines.iter().map(|line| line.replace(is_invisible, " ")).collect();
    lines.join("\n")
}

fn line(item: &SelectableItem) -> String {
    let about = &item.description;
    match (&item.capability_id, field(item, "server")) {
        (Some(id), _) => {
            let signature = field(item, "signature").unwrap_or_default();
            format!("{id}{signature} [{}] {about}", field(item, "access").unwrap_or("write"))
        }
        (None, Some(server)) => format!("{server}: {about}"),
        (None, None) => about.to_string(),
    }
}

fn field<'a>(item: &'a SelectableItem, name: &str) -> Option<&'a str> {
    item.metadata.as_ref()?.get(name)?.as_str()
}
