//! Predicates, flows and queries. Beside not panicking, each must keep the promises asserted here.

use std::borrow::Cow;

use serde_json::{Value, json};
use weaver_contracts::Tool;
use weaver_data::{
    DigestOptions, ExpandOptions, NoMasks, Query, digest, expand, select, tokens, transform,
};
use weaver_flow::{Checker, Effect, Execution, Flow, Limits};
use weaver_predicate::Expr;

use crate::{BUDGET, first_line, on_windows};

fn record() -> Value {
    json!({"a": 1, "b": "text", "c": [1, 2.5, null, {"d": true}], "items": [{"a": 2}, {"a": -3}]})
}

/// An expression means the same in brackets and in `${}`, and the opposite after `not`.
pub(crate) fn predicate(input: &str) {
    let record = record();
    let value = |expr: &Expr| expr.evaluate(&record, &NoMasks).map(Cow::into_owned).ok();
    for parse in [Expr::parse, Expr::parse_filter] {
        let Ok(expr) = parse(input) else { continue };
        let truth = expr.test(&record, &NoMasks).ok();
        if let Some(value) = value(&expr) {
            assert_eq!(truth, Some(weaver_predicate::is_truthy(&value)));
        }
        assert!(expr.names().len() <= expr.paths().len());
        // These may be too deep where the input is not.
        if let Ok(bracketed) = parse(&format!("({input})")) {
            assert_eq!((value(&bracketed), bracketed.names()), (value(&expr), expr.names()));
        }
        if let Ok(negated) = parse(&format!("not ({input})")) {
            assert_eq!(negated.test(&record, &NoMasks).ok(), truth.map(|truth| !truth));
        }
    }
    drop(Expr::parse_embedded(input));
    if let Ok(expr) = Expr::parse(input) {
        // The input may end in a comment.
        let text = format!("{input}\n}} rest");
        let (embedded, rest) = Expr::parse_embedded(&text).unwrap();
        assert_eq!((value(&embedded), rest), (value(&expr), " rest"));
    }
}

/// A flow that checks is the same as JSON and as Windows saves it, and calls only what its plan
/// declares.
pub(crate) fn flow(input: &str) {
    let flow = match Flow::parse(input) {
        Ok(flow) => flow,
        Err(findings) => return assert!(!findings.to_string().is_empty()),
    };
    drop((flow.mermaid(), flow.outline()));
    let tools = vec![Tool::new("s", "get", "Reads").reading(), Tool::new("s", "put", "Writes")];
    let Ok(plan) = Checker::new(&tools, &[]).check(&flow) else { return };
    let document = flow.document();
    for text in on_windows(input).into_iter().chain([document.to_string()]) {
        let again = Flow::parse(&text).unwrap();
        assert_eq!(again.document(), document);
        Checker::new(&tools, &[]).check(&again).unwrap();
    }

    let input = record().as_object().cloned().unwrap();
    let mut run = Execution::new(&plan, input, &NoMasks, Limits::default(), false);
    let mut effects = Vec::new();
    while run.advance(&mut effects).is_none() {
        assert!(!effects.is_empty(), "the run waits for nothing");
        for effect in effects.drain(..) {
            if let Effect::Call(call) = effect {
                assert!(plan.capabilities().contains(&call.capability.to_string()));
                run.answer(call.ticket, Ok(record()));
            }
        }
    }
}

/// The first line is a query and the rest is its text. Whatever is shown fits the budget, and
/// pages of one record add up to pages of many.
pub(crate) fn query(input: &str) {
    let (query, text) = first_line(input);
    let summary = digest(text, &DigestOptions { handle: "h", budget: BUDGET, file_name: None });
    assert!(tokens::fits(&summary.text, BUDGET));

    let Ok(query) = serde_json::from_str::<Query>(query) else { return };
    drop(transform(&text.into(), &query, &NoMasks));
    drop(query.path.as_ref().map(|path| select(text, path, None)));
    let whole = pages(text, &query);
    if query == Query::default() {
        assert!(whole.is_none_or(|whole| whole == text));
    } else if query.cursor.is_none() && query.context.is_none() && text.len() < BUDGET {
        let single = pages(text, &Query { limit: Some(1), ..query });
        assert!(whole.is_none() || single.is_none() || whole == single, "{whole:?} {single:?}");
    }
}

/// All pages of a query, joined.
fn pages(text: &str, query: &Query) -> Option<String> {
    let options = ExpandOptions { handle: "h", budget: BUDGET, file_name: None, masks: &NoMasks };
    let (mut page, mut joined) = (expand(text, query, &options).ok()?, String::new());
    loop {
        assert!(tokens::fits(&page.text, BUDGET));
        joined += &page.text;
        let Some(cursor) = page.cursor else { return Some(joined) };
        let next = expand(text, &Query { cursor: Some(cursor), ..Query::default() }, &options);
        assert!(next.is_ok() || *query != Query::default());
        page = next.ok()?;
    }
}
