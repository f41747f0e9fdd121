//! The context compiler, through its public API.
#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice,
    reason = "tests"
)]

mod providers;
mod reading;
mod routing;
mod rules;
mod selection;

use weaver_context::{Action, Body, Call, Compiled, Conversation, Event, RawResult, Reason};
use weaver_contracts::{ChoiceCard, Frame, Items, SelectableItem, Text, Timestamp};

fn system(id: &str, text: &str) -> Event {
    Event::new(id, Body::System(text.into()))
}

fn user(id: &str, text: &str) -> Event {
    Event::new(id, Body::User(text.into()))
}

fn assistant(id: &str, text: &str) -> Event {
    Event::new(id, Body::Assistant(text.into()))
}

fn fact(id: &str, text: &str) -> Event {
    Event::new(id, Body::Fact(text.into()))
}

fn call(id: &str, tool: &str, arguments: &str) -> Event {
    Event::new(id, Body::ToolCall(Call::new(tool, arguments)))
}

fn frame(summary: &str) -> Frame {
    let word = |text| Text::or(text, "(no text)");
    Frame::new(word("frame"), word("tool"), word(summary), Timestamp::from_unix_micros(0))
}

/// The result of `parent`, with the Handle `h-<parent>`.
fn result(id: &str, parent: &str, summary: &str) -> Event {
    let handle_refs = Some(vec![format!("h-{parent}").parse().unwrap()]);
    let frame = Box::new(Frame { handle_refs, ..frame(summary) });
    Event {
        parent_id: Some(parent.into()),
        ..Event::new(id, Body::Frame { frame, is_error: false })
    }
}

/// Stands in for a firewall: it hides one word, and shows what it was given.
fn firewall(raw: RawResult<'_>) -> Frame {
    frame(&format!("{}/{}: {}", raw.tool, raw.is_error, raw.text.replace("swordfish", "***")))
}

fn card(tools: usize) -> Vec<ChoiceCard> {
    let item = |n| {
        let id = Text::or(&format!("server.tool{n}"), "");
        SelectableItem::new(id.clone(), id, Text::or("Does one thing,\nand well.", ""))
    };
    let items = Items::new((0..tools).map(item).collect());
    items.map(|items| ChoiceCard::new(Text::or("card", ""), items)).into_iter().collect()
}

fn conversation(events: impl IntoIterator<Item = Event>) -> Conversation {
    let mut conversation = Conversation::default();
    events.into_iter().for_each(|event| conversation.push(event).unwrap());
    conversation
}

/// Turns that share no rare word with anything else.
fn small_talk(turns: std::ops::Range<usize>) -> impl Iterator<Item = Event> {
    turns.flat_map(|n| {
        [
            user(&format!("u{n}"), &format!("Tell me about the weather in town t{n}.")),
            assistant(&format!("a{n}"), &format!("The weather in town t{n} is mild and dry.")),
        ]
    })
}

fn fate(compiled: &Compiled, id: &str) -> (Action, Reason) {
    let item = compiled.items.iter().find(|item| &*item.id == id).unwrap();
    (item.action, item.reason)
}
