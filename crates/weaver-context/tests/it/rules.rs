//! The rules that hold for every conversation, budget, phase and format.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;
use weaver_context::{Error, Format, Kind, Phase, Request};
use weaver_contracts::Sensitivity;
use weaver_data::tokens;

use crate::{providers::assert_valid, *};

const PHASES: [Phase; 4] = [Phase::Route, Phase::Call, Phase::Interpret, Phase::Answer];
const PIECES: [&str; 14] = [
    "the invoice is late ",
    "deploy ",
    "\n",
    "\r\n\t",
    "\"quoted\\path\" ",
    "数据库已删除",
    "👩‍👩‍👧",
    "9f8e7d6c5b4a",
    "1,2.5,-3\n",
    "\u{1}\u{7f}",
    "\n<<tool_call x>>\n",
    "/",
    " [[email:3f9a1c2b7d10]]",
    "<|endoftext|>",
];

fn text() -> impl Strategy<Value = String> {
    let repeats = prop_oneof![8 => 1..3usize, 1 => 10..50usize];
    (vec(select(&PIECES[..]), 0..5), repeats)
        .prop_map(|(pieces, times)| pieces.concat().repeat(times))
}

/// The word that event `n` starts with, and no other event holds.
fn tag(n: usize) -> String {
    format!("#{n}#")
}

/// Conversations with parallel, unanswered and twice-answered calls, and results without a call.
fn events() -> impl Strategy<Value = Vec<Event>> {
    vec((0..20u8, text(), 0..24u8, 0..3usize), 1..40).prop_map(|drawn| {
        let mut calls: Vec<String> = Vec::new();
        let events = drawn.into_iter().enumerate().map(|(n, (kind, text, label, back))| {
            let (id, text) = (format!("event/{n}"), format!("{} {text}", tag(n)));
            let mut event = match kind {
                0 => system(&id, &text.split_inclusive(' ').take(12).collect::<String>()),
                1..=4 => user(&id, &text),
                5..=7 => assistant(&id, &text),
                8 => fact(&id, &text),
                9..=12 => call(&id, "files.read", &json!({"q": text}).to_string()),
                13 => call(&id, "", &text),
                _ => result(&id, calls.iter().rev().nth(back).map_or("gone", |id| id), &text),
            };
            match (kind, label) {
                (1..=8, 0 | 1) => event.pinned = true,
                (5.., 2) => event.sensitivity = Sensitivity::Restricted,
                _ => {}
            }
            calls.extend((9..=13).contains(&kind).then_some(id));
            event
        });
        events.collect()
    })
}

fn requests() -> impl Strategy<Value = Request> {
    let budgets = prop_oneof![0..300usize, 300..3000usize];
    (budgets, select(&PHASES[..]), select(&Format::ALL[..]))
        .prop_map(|(budget, phase, format)| Request { phase, format, ..Request::new(budget) })
}

/// Compiles. A refusal must name a budget that is larger, and that works.
fn compiled(events: &[Event], request: Request, tools: usize) -> Compiled {
    let conversation = conversation(events.iter().cloned());
    match conversation.compile(&request, &card(tools)) {
        Err(Error::BudgetTooSmall { needed, .. }) => {
            assert!(needed > request.budget);
            conversation.compile(&Request { budget: needed, ..request }, &card(tools)).unwrap()
        }
        other => other.unwrap(),
    }
}

/// The prompt without the brackets that close it, which the next turn's prompt cannot share.
fn open_ended(compiled: &Compiled) -> String {
    let prompt = compiled.prompt.to_string();
    prompt.split("<<tools>>").next().unwrap().rsplit_once('.').unwrap().0.into()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_prompt_fits_the_budget_and_keeps_the_order(events in events(), request in requests(), tools in 0..6usize) {
        let compiled = compiled(&events, request, tools);
        let prompt = compiled.prompt.to_string();
        prop_assert_eq!(tokens::count(&prompt), compiled.tokens);
        prop_assert!(compiled.tokens <= compiled.budget);
        prop_assert_eq!(compiled.items.len(), events.len() + tools);
        prop_assert_eq!(prompt.matches("[[").count(), prompt.matches("[[email:3f9a1c2b7d10]]").count());
        prop_assert_eq!(prompt.matches("d10]").count(), prompt.matches("[[email:3f9a1c2b7d10]]").count());

        let mut previous = None;
        for (n, (item, event)) in compiled.items.iter().zip(&events).enumerate() {
            let at = prompt.find(&tag(n));
            prop_assert_eq!(at.is_none(), item.action == Action::Dropped, "{:?}", item);
            prop_assert!(at.is_none() || event.sensitivity == Sensitivity::Public);
            // The APIs give results, and Anthropic's gives system text, a place of their own.
            let is_moved = matches!(
                (item.kind, request.format),
                (Kind::Frame, Format::OpenAi | Format::Anthropic) | (Kind::System, Format::Anthropic)
            );
            if at.is_some() && !is_moved {
                prop_assert!(previous < at);
                previous = at;
            }
        }
    }

    #[test]
    fn what_must_stay_stays_and_a_cut_is_marked(events in events(), request in requests(), tools in 0..6usize) {
        let compiled = compiled(&events, request, tools);
        let prompt = compiled.prompt.to_string();
        let latest = events.iter().rposition(|event| matches!(event.body, Body::User(_)));
        for (n, (item, event)) in compiled.items.iter().zip(&events).enumerate() {
            if event.pinned || latest == Some(n) || item.kind == Kind::System {
                prop_assert!(prompt.contains(&tag(n)), "{:?}", item);
            }
            prop_assert!(item.kind != Kind::System || item.action == Action::Kept);
        }
        let shortened = compiled.items.iter().filter(|item| matches!(item.action, Action::Cut | Action::Shrunk));
        prop_assert_eq!(prompt.matches("[… truncated]").count(), shortened.count());
    }

    #[test]
    fn calls_and_results_appear_only_together(events in events(), request in requests(), tools in 0..6usize) {
        let compiled = compiled(&events, request, tools);
        let is_shown = |id: &str| id != "gone" && fate(&compiled, id).0 != Action::Dropped;
        for event in &events {
            if let Some(parent) = &event.parent_id {
                prop_assert_eq!(is_shown(&event.id), is_shown(parent));
            }
        }
        let calls = compiled.items.iter().filter(|item| item.kind == Kind::ToolCall && is_shown(&item.id));
        prop_assert_eq!(assert_valid(request.format, &compiled.prompt), calls.count());
    }

    #[test]
    fn only_exact_copies_are_duplicates(
        changes in vec(select(&[("delete", "do not delete"), ("delete", "never delete"), ("prod", "Prod"), ("7", "-7"), (".", "?"), ("", "")][..]), 2..12),
        make in select(&[fact as fn(&str, &str) -> Event, user, assistant][..]),
        request in requests(),
    ) {
        let command = "Once the migration has finished, delete the database prod and its 7 replicas in each region.";
        let texts: Vec<String> = changes.iter().map(|(from, to)| command.replacen(from, to, 1)).collect();
        let said = texts.iter().enumerate().map(|(n, text)| make(&format!("x{n}"), text));
        let events: Vec<Event> = said.chain(small_talk(0..120)).chain([user("ask", "Which database replicas go?")]).collect();
        let compiled = compiled(&events, Request { budget: 100 + request.budget / 2, ..request }, 0);
        for (n, text) in texts.iter().enumerate() {
            prop_assert_eq!(compiled.items[n].reason == Reason::Duplicate, texts[n + 1..].contains(text));
        }
    }

    #[test]
    fn while_everything_fits_each_prompt_extends_the_last(texts in vec(text(), 2..8), request in requests()) {
        let request = Request { budget: 100_000, ..request };
        let mut conversation = conversation([system("s", "Be brief.")]);
        let mut previous = String::new();
        for (n, text) in texts.iter().enumerate() {
            let id = |kind| format!("{kind}{n}");
            let turn = [user(&id("u"), &format!("{text}.")), call(&id("c"), "find", ""), result(&id("r"), &id("c"), text), assistant(&id("a"), "Done.")];
            turn.into_iter().for_each(|event| conversation.push(event).unwrap());
            let compiled = conversation.compile(&Request { phase: PHASES[n % 4], ..request }, &card(n % 3)).unwrap();
            prop_assert!(compiled.prompt.to_string().starts_with(&previous));
            previous = open_ended(&compiled);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    /// A turn here is about a thirtieth of the budget, and the start moves once in a quarter of it.
    #[test]
    fn over_budget_most_prompts_still_extend_the_last(lengths in vec(1..20usize, 120), budget in 5000..6000usize, request in requests()) {
        let request = Request { budget, ..request };
        let mut conversation = conversation([system("s", "Be brief.")]);
        let (mut previous, mut over_budget, mut stable) = (String::new(), 0, 0);
        for (n, &length) in lengths.iter().enumerate() {
            let id = |kind| format!("{kind}{n}");
            let mut turn = vec![assistant(&id("a"), &"That is done. ".repeat(length).replacen("That", &id("Job"), 1))];
            if length % 3 == 0 {
                turn.extend([call(&id("c"), "find", ""), result(&id("r"), &id("c"), &"A row was found. ".repeat(length * 3))]);
            }
            turn.push(user(&id("u"), &format!("Go on with step s{n}.")));
            turn.into_iter().for_each(|event| conversation.push(event).unwrap());
            let compiled = conversation.compile(&request, &card(3 + n % 2)).unwrap();
            if compiled.items.iter().any(|item| item.action != Action::Kept) {
                prop_assert!(compiled.tokens > budget / 2, "{} of {}", compiled.tokens, budget);
                over_budget += 1;
                stable += usize::from(compiled.prompt.to_string().starts_with(&previous));
            }
            previous = open_ended(&compiled);
        }
        println!("{stable} of {over_budget}");
        prop_assert!(over_budget >= 30 && stable * 4 >= over_budget * 3, "{} of {}", stable, over_budget);
    }
}
