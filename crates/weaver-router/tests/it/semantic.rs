//! How the router handles vectors. weaver-embed tests ranking with the real model.

use std::{error::Error, sync::Arc};

use weaver_router::{Embedder, Request, Router, Vector};

use crate::{offered, office, route, router, shared, tool};

/// Knows one topic, and fails on one word.
pub(crate) struct Topics;

impl Embedder for Topics {
    fn embed(&self, text: &str) -> Result<Vector, Box<dyn Error + Send + Sync>> {
        if text.contains("fault") {
            return Err("the model failed".into());
        }
        let weather = text.contains("forecast") || text.contains("umbrella");
        Ok(Vector::new(&if weather { [1.0, 0.0] } else { [0.0, 1.0] }))
    }
}

pub(crate) fn fill(router: &mut Router) {
    let vectors =
        router.unembedded().into_iter().map(|text| (text.clone(), Topics.embed(&text).unwrap()));
    router.add_vectors(&vectors.collect());
}

fn ranker(router: &Router, request: &Request) -> String {
    route(router, request).metadata.unwrap()["ranker"].as_str().unwrap().into()
}

#[test]
fn ranking_is_lexical_until_every_vector_is_there() {
    let (mut router, request) = (router(office()), Request::new("umbrella"));
    router.set_embedder(Arc::new(Topics));
    assert_eq!(ranker(&router, &request), "lexical");
    fill(&mut router);
    assert_eq!(ranker(&router, &request), "hybrid");
    assert_eq!(offered(&router, &request)[0], "sky.forecast");
    assert_eq!(ranker(&router, &Request { lexical: true, ..request.clone() }), "lexical");

    let mut tools = office();
    tools[0] = tool("files.read_file", "Now says something else.", &[]);
    router.update(shared(tools));
    assert_eq!(
        router.unembedded(),
        ["files read file", "files read file: Now says something else."]
    );
    assert_eq!(ranker(&router, &request), "lexical");
    fill(&mut router);
    assert!(router.is_hybrid());

    router.set_embedder(Arc::new(Topics));
    assert!(!router.is_hybrid(), "another model's vectors must not be used");
}

#[test]
fn a_failing_model_leaves_the_lexical_answer() {
    let mut router = router(office());
    router.set_embedder(Arc::new(Topics));
    fill(&mut router);
    let request = Request::new("screenshot of the fault");
    assert_eq!(ranker(&router, &request), "lexical");
    assert_eq!(offered(&router, &request), ["browser.screenshot"]);
}

#[test]
fn an_example_has_a_vector_of_its_own() {
    let mut tools = office();
    tools[7].examples = vec!["capture the forecast".into()];
    tools.remove(10);
    let mut router = router(tools);
    router.set_embedder(Arc::new(Topics));
    fill(&mut router);
    assert_eq!(offered(&router, &Request::new("umbrella"))[0], "browser.screenshot");
}
