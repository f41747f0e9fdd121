//! What is chosen when not everything fits.

use serde_json::json;
use weaver_context::{Error, Format, Kind, Phase, Request};
use weaver_contracts::{Nullable, Sensitivity};

use crate::*;

fn compile(events: impl IntoIterator<Item = Event>, budget: usize) -> Compiled {
    conversation(events).compile(&Request::new(budget), &[]).unwrap()
}

fn rows(count: usize) -> String {
    (0..count).map(|n| format!("row {n} is in stock\n")).collect()
}

#[test]
fn an_old_turn_is_recalled_by_a_rare_word_with_its_answer() {
    let cases = [
        ("Which port does billing listen on?", "Remind me of the billing ports"),
        ("What does getInvoiceTotal return?", "and invoices?"),
        ("账单服务的端口是多少", "账单端口"),
    ];
    for (old, new) in cases {
        let start = [user("old", old), assistant("answer", "8443.")];
        let compiled =
            compile(start.into_iter().chain(small_talk(0..300)).chain([user("new", new)]), 300);
        assert_eq!(fate(&compiled, "old"), (Action::Kept, Reason::Relevant), "{old}");
        assert_eq!(fate(&compiled, "answer"), (Action::Kept, Reason::Related));
        assert_eq!(fate(&compiled, "a299"), (Action::Kept, Reason::Recent));
        assert_eq!(fate(&compiled, "a0"), (Action::Dropped, Reason::OverBudget));
    }
}

#[test]
fn a_fact_outlasts_turns_of_its_age() {
    let compiled =
        compile([fact("f", "Prefers metric units.")].into_iter().chain(small_talk(0..100)), 600);
    assert_eq!(fate(&compiled, "f").0, Action::Kept);
    assert_eq!(fate(&compiled, "u50").0, Action::Dropped);
}

#[test]
fn old_frames_shrink_to_a_head_and_a_handle_before_anything_is_dropped() {
    let exchanges = (0..8).flat_map(|n| {
        let id = format!("c{n}");
        [
            call(&id, "stock", ""),
            result(&format!("r{n}"), &id, &rows(60)),
            assistant(&format!("a{n}"), "Next."),
        ]
    });
    let compiled = compile([user("u", "Check it all.")].into_iter().chain(exchanges), 1800);
    assert!(compiled.items.iter().all(|item| item.action != Action::Dropped));
    assert_eq!(fate(&compiled, "r0").0, Action::Shrunk);
    assert_eq!(fate(&compiled, "r7").0, Action::Kept);
    let prompt = compiled.prompt.to_string();
    assert!(
        prompt.contains("c0>>\nrow 0 is in stock") && prompt.contains("truncated]\n[handle: h-c0]")
    );
}

#[test]
fn an_unread_result_gets_most_of_the_budget() {
    let last = [call("c", "stock", ""), result("r", "c", &rows(2000))];
    let compiled = compile(small_talk(0..100).chain(last), 1000);
    assert_eq!(fate(&compiled, "r"), (Action::Cut, Reason::LatestResult));
    assert_eq!(fate(&compiled, "a98").0, Action::Kept);
    let prompt = compiled.prompt.to_string();
    assert!(prompt.contains("row 80 ") && prompt.ends_with("[handle: h-c]"));
}

#[test]
fn an_oversized_turn_keeps_both_ends_whether_latest_or_not() {
    let paste = user("paste", &format!("Read this. {} What is missing?", rows(2000)));
    for later in [vec![], vec![assistant("a", "Nothing."), user("u", "Sure?")]] {
        let compiled = compile([paste.clone()].into_iter().chain(later), 500);
        let prompt = compiled.prompt.to_string();
        assert_eq!(fate(&compiled, "paste").0, Action::Cut);
        assert!(prompt.contains("Read this.") && prompt.contains("What is missing?"));
        assert!(compiled.tokens > 300, "{}", compiled.tokens);
    }
}

#[test]
fn a_budget_of_exactly_the_prompts_size_loses_nothing() {
    let must_stay = [system("s", "Be brief."), user("u", &rows(30))];
    for format in Format::ALL {
        let compile = |events: Vec<Event>, budget| {
            conversation(events).compile(&Request { format, ..Request::new(budget) }, &[]).unwrap()
        };
        let all: Vec<Event> = small_talk(0..20).chain(must_stay.clone()).collect();
        for expected in [compile(all.clone(), usize::MAX), compile(must_stay.to_vec(), usize::MAX)]
        {
            assert_eq!(compile(all.clone(), expected.tokens).prompt, expected.prompt);
        }
    }
}

#[test]
fn the_phase_weighs_cards_against_results() {
    let exchanges = (0..30).flat_map(|n| {
        let id = format!("c{n}");
        [
            user(&format!("u{n}"), "More."),
            call(&id, "stock", ""),
            result(&format!("r{n}"), &id, &rows(25)),
        ]
    });
    let conversation = conversation(exchanges.chain([user("u", "Go on.")]));
    let kept = |phase, kind| {
        let compiled =
            conversation.compile(&Request { phase, ..Request::new(900) }, &card(20)).unwrap();
        compiled
            .items
            .iter()
            .filter(|item| item.kind == kind && item.action == Action::Kept)
            .count()
    };
    assert_eq!(kept(Phase::Route, Kind::Card), 20);
    assert!(kept(Phase::Interpret, Kind::Card) < 20);
    assert!(kept(Phase::Interpret, Kind::Frame) > kept(Phase::Route, Kind::Frame));
}

#[test]
fn a_sensitive_result_takes_its_call_and_its_facts_with_it() {
    let conversation = conversation([
        call("c", "payroll", ""),
        Event { sensitivity: Sensitivity::Confidential, ..result("r", "c", "Earns 90,000.") },
        Event { parent_id: Some("r".into()), ..fact("f", "Earns a lot.") },
    ]);
    let reasons = |max_sensitivity| {
        let compiled = conversation.compile(&Request { max_sensitivity, ..Request::new(500) }, &[]);
        compiled.unwrap().items.iter().map(|item| item.reason).collect::<Vec<_>>()
    };
    assert_eq!(reasons(Sensitivity::Internal), [Reason::Sensitive; 3]);
    assert_eq!(reasons(Sensitivity::Confidential), [Reason::Fits; 3]);
}

#[test]
fn rules_that_cannot_all_hold_are_an_error() {
    let error = |event| conversation([event]).compile(&Request::new(50), &[]).unwrap_err();
    assert!(matches!(
        error(system("s", &rows(50))),
        Error::BudgetTooSmall { needed: 300.., budget: 50 }
    ));
    assert_eq!(error(Event { pinned: true, ..call("c", "find", "") }), Error::Unpaired("c".into()));
    let secret = Event { sensitivity: Sensitivity::Restricted, ..user("u", "Hello") };
    assert!(matches!(error(secret), Error::TooSensitive { .. }));
}

#[test]
fn a_frames_data_is_shown_unless_it_repeats_the_summary() {
    let cases = [
        ("{\n \"total\": 3}", json!({"total": 3}), false),
        ("[1, 2]", json!({"result": [1, 2]}), false),
        ("Two lines\nof text", json!({"content": "Two lines\nof text"}), false),
        ("Found the order.", json!({"total": 3}), true),
    ];
    for (summary, data, is_shown) in cases {
        let structured_data = Nullable::from(data.as_object().cloned());
        let frame = Box::new(Frame { structured_data, ..frame(summary) });
        let events =
            [call("c", "find", ""), Event::new("r", Body::Frame { frame, is_error: false })];
        let expected = if is_shown { format!("{summary}\n{data}") } else { summary.into() };
        assert!(compile(events, 500).prompt.to_string().ends_with(&format!("c>>\n{expected}")));
    }
}
