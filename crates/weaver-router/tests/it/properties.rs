use std::sync::Arc;

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use weaver_contracts::{RoutingDecision, Tool};
use weaver_router::{Request, Router, render};

use crate::{
    offered, office, route, router,
    semantic::{Topics, fill},
    shared, tool,
};

const WORDS: &[&str] = &[
    "get",
    "list",
    "search",
    "create",
    "issue",
    "issues",
    "file",
    "folder",
    "forecast",
    "channel",
    "chanel",
    "channels",
    "message",
    "massage",
    "and then",
    "天气",
    "list_issue",
    "report.",
    "id",
];

fn phrase(most: usize) -> impl Strategy<Value = String> {
    vec(select(WORDS), 1..=most).prop_map(|words| words.join(" "))
}

fn catalogue() -> impl Strategy<Value = Vec<Tool>> {
    let one = (select(&["a", "b", "a-b"][..]), phrase(2), phrase(6), phrase(2), any::<bool>());
    let one = one.prop_map(|(server, name, description, argument, read_only)| {
        let id = format!("{server}.{}", name.replace(' ', "_"));
        Tool { read_only, ..tool(&id, &description, &[&argument.replace(' ', "_")]) }
    });
    vec(one, 0..60)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// Scores are compared too, through the explanations.
    #[test]
    fn updates_give_what_a_rebuild_gives(versions in vec((catalogue(), 0..60usize), 1..4), queries in vec(phrase(8), 4)) {
        let mut updated = Router::new(Vec::new());
        updated.set_embedder(Arc::new(Topics));
        for (mut tools, kept) in versions {
            tools.extend(updated.tools().iter().take(kept).map(|tool| Tool { read_only: true, ..Tool::clone(tool) }));
            updated.update(shared(tools));
            fill(&mut updated);
            let mut rebuilt = Router::new(updated.tools().iter().rev().cloned().collect());
            rebuilt.set_embedder(Arc::new(Topics));
            fill(&mut rebuilt);
            for (query, lexical) in queries.iter().zip([true, true, true, false]) {
                let request = Request { explain: true, lexical, limit: Some(20), ..Request::new(query) };
                prop_assert_eq!(route(&updated, &request), route(&rebuilt, &request));
            }
        }
    }

    #[test]
    fn pages_of_any_size_make_one_list(tools in catalogue(), queries in vec(phrase(8), 1..3)) {
        let router = router(tools);
        let pages = |size| -> Vec<_> {
            let page = |offset| offered(&router, &Request { queries: queries.clone(), limit: Some(size), offset, ..Request::default() });
            (0..60).step_by(size).flat_map(page).collect()
        };
        let mut all = pages(20);
        prop_assert_eq!(&all, &pages(3));
        all.sort();
        prop_assert!(all.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn any_text_gives_a_valid_decision(name in "\\PC{1,12}", text in "(\\PC|[ ./_\n]|[a-zA-Z]|://){0,80}", offset in select(&[0, usize::MAX][..])) {
        let mut tools = office();
        tools.push(Tool { aliases: vec![text.clone()], ..tool(&name, &text, &[&name]) });
        let router = router(tools);
        for query in [&text, &name] {
            let decision = route(&router, &Request { explain: true, offset, context: vec![text.clone()], ..Request::new(query) });
            prop_assert!(!render(&decision).is_empty());
            let parsed: RoutingDecision = serde_json::from_str(&serde_json::to_string(&decision).unwrap()).unwrap();
            prop_assert_eq!(parsed, decision);
        }
    }
}
