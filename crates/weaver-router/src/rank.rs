//! Orders the tools for a request.

use weaver_contracts::Tool;

use crate::{Embedder, Request, Router, words::each_word};

pub(crate) struct Ranking {
    pub(crate) picks: Vec<Pick>,
    pub(crate) hybrid: bool,
}

pub(crate) struct Pick {
    pub(crate) tool: usize,
    pub(crate) score: f32,
}

pub(crate) fn rank(
    router: &Router,
    request: &Request,
    visible: &dyn Fn(&Tool) -> bool,
    _: Option<&dyn Embedder>,
) -> Ranking {
    let mut scores = vec![0.0f32; router.entries.len()];
    let mut add =
        |tool: usize, score: f32| scores.get_mut(tool).into_iter().for_each(|sum| *sum += score);
    for query in request.asked() {
        each_word(query, |word| {
            for &(tool, score) in
                router.vocabulary.find(word).map_or(&[][..], |term| router.postings.of(term))
            {
                add(tool as usize, score);
            }
        });
        for (id, strength) in request.habits.iter().flat_map(|habits| habits.recall(query)) {
            router.position(id).into_iter().for_each(|tool| add(tool, strength));
        }
    }
    let mut picks: Vec<_> = scores
        .into_iter()
        .enumerate()
        .filter(|(_, score)| *score > 0.0)
        .map(|(tool, score)| Pick { tool, score })
        .collect();
    picks.sort_by(|a, b| b.score.total_cmp(&a.score));
    let allowed = |pick: &Pick| {
        router
            .entries
            .get(pick.tool)
            .is_some_and(|entry| request.admits(&entry.tool) && visible(&entry.tool))
    };
    Ranking {
        picks: picks
            .into_iter()
            .filter(allowed)
            .skip(request.offset)
            .take(request.page_size())
            .collect(),
        hybrid: false,
    }
}
