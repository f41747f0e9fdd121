//! From habit to flow: call sequences that repeat become drafts.

mod draft;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Deserialize, Serialize};
use weaver_contracts::port::ToolSource;

use crate::{Checker, Flow};

/// A longer pause ends a sequence.
const LONGEST_PAUSE_MICROS: i64 = 300_000_000;
const LONGEST_SEQUENCE: usize = 8;
const MAX_SUGGESTIONS: usize = 20;
/// Links are judged on the latest occurrences.
const MAX_SAMPLES: usize = 20;

/// A successful call from the audit log, without its payloads.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastCall {
    /// Who made it.
    pub principal: String,
    /// When.
    pub unix_micros: i64,
    /// What it called.
    pub capability: String,
    /// Every argument, whole or in parts: a path such as `_.to[0]`, and its value's keyed digest.
    pub arguments: Vec<(String, String)>,
    /// The same for some values of the result, with the first two items of each list among them.
    pub outputs: Vec<(String, String)>,
}

/// A draft flow that passes the checker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Suggestion {
    /// The flow's name.
    pub name: String,
    /// What its steps call.
    pub capabilities: Vec<String>,
    /// How often the sequence was seen.
    pub occurrences: usize,
    /// How many arguments come from earlier results. The others are inputs.
    pub links: usize,
    /// The text of a `.flow.yaml` file.
    pub yaml: String,
}

/// Consecutive calls of one capability that do not feed each other, as in a loop.
type Burst<'c> = &'c [&'c PastCall];

/// Drafts for the sequences seen at least `min_occurrences` times, those that cover most first.
pub fn suggest(
    calls: &[PastCall],
    tools: &dyn ToolSource,
    min_occurrences: usize,
) -> Vec<Suggestion> {
    let mut calls: Vec<_> = calls.iter().collect();
    calls.sort_by_key(|call| (&call.principal, call.unix_micros));
    let is_near = |a: &PastCall, b: &PastCall| {
        a.principal == b.principal
            && b.unix_micros.saturating_sub(a.unix_micros) <= LONGEST_PAUSE_MICROS
    };
    let bursts: Vec<Burst<'_>> = calls
        .chunk_by(|a, b| is_near(a, b) && a.capability == b.capability && !feeds(a, b))
        .collect();
    let names: Vec<_> =
        bursts.iter().filter_map(|burst| Some(burst.first()?.capability.as_str())).collect();
    let is_joined: Vec<_> = bursts
        .iter()
        .zip(bursts.iter().skip(1))
        .map(|(a, b)| a.last().zip(b.first()).is_some_and(|(a, b)| is_near(a, b)))
        .collect();
    let mut starts: BTreeMap<&[&str], Vec<usize>> = BTreeMap::new();
    for length in 2..=LONGEST_SEQUENCE {
        for (start, (sequence, joints)) in
            names.windows(length).zip(is_joined.windows(length - 1)).enumerate()
        {
            if joints.iter().all(|joined| *joined) {
                let seen = starts.entry(sequence).or_default();
                seen.extend(seen.last().is_none_or(|last| last + length <= start).then_some(start));
            }
        }
    }
    let least = min_occurrences.max(1);
    let mut ranked: Vec<_> =
        starts.into_iter().filter(|(_, starts)| starts.len() >= least).collect();
    ranked.sort_by_key(|(sequence, starts)| {
        (Reverse(sequence.len() * starts.len()), sequence.len(), starts.first().copied())
    });

    let (mut used, mut suggestions) = (BTreeSet::new(), Vec::<Suggestion>::new());
    for (sequence, mut starts) in ranked {
        let span = |start: &usize| *start..start + sequence.len();
        starts.retain(|start| used.range(span(start)).next().is_none());
        if starts.len() < least || suggestions.len() == MAX_SUGGESTIONS {
            continue;
        }
        let samples: Vec<_> = starts
            .iter()
            .rev()
            .take(MAX_SAMPLES)
            .filter_map(|start| bursts.get(span(start)))
            .collect();
        let passes = |draft: &Suggestion| {
            Flow::parse(&draft.yaml).and_then(|flow| Checker::new(tools, &[]).check(&flow)).is_ok()
        };
        if let Some(draft) =
            draft::write(sequence, &samples, starts.len(), &suggestions, tools).filter(passes)
        {
            used.extend(starts.iter().flat_map(span));
            suggestions.push(draft);
        }
    }
    suggestions
}

/// Whether `b` uses a value that `a` found, and was not merely given.
fn feeds(a: &PastCall, b: &PastCall) -> bool {
    let holds =
        |leaves: &[(String, String)], digest: &String| leaves.iter().any(|leaf| leaf.1 == *digest);
    b.arguments.iter().any(|(_, digest)| holds(&a.outputs, digest) && !holds(&a.arguments, digest))
}
