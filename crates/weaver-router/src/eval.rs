//! Measures a router on labelled queries.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use weaver_contracts::{MAX_CARD_ITEMS, Text, Timestamp};

use crate::{Request, RouteError, Router};

/// The cut-offs that recall is reported at, besides the card's size.
const CUTS: [usize; 4] = [1, 3, 5, 10];

/// A query and the tools that it needs.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Case {
    /// What is asked.
    pub query: String,
    /// The capability ids that should be on the card.
    #[serde(deserialize_with = "one_or_several")]
    pub gold: Vec<String>,
    /// For a gold tool, others that count in its place.
    #[serde(default)]
    pub also: BTreeMap<String, Vec<String>>,
}

fn one_or_several<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    match serde_json::Value::deserialize(from)? {
        serde_json::Value::String(id) => Ok(vec![id]),
        several => serde_json::from_value(several).map_err(serde::de::Error::custom),
    }
}

/// Why an evaluation cannot run.
#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    /// A line is not a case.
    #[error(r#"line {line}: {cause}; each line is {{"query": "...", "gold": ["server.tool"]}}"#)]
    Line {
        /// Its number, from 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
    /// There is nothing to measure.
    #[error(r#"there are no queries; give one {{"query": "...", "gold": ["server.tool"]}} a line"#)]
    Empty,
    /// The router refused a query.
    #[error(transparent)]
    Route(#[from] RouteError),
}

/// Reads one case from each line that is not blank.
pub fn read_cases(text: &str) -> Result<Vec<Case>, EvalError> {
    let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()).zip(1..);
    let cases = lines.filter(|(text, _)| !text.is_empty()).map(|(text, line)| {
        let cause = match serde_json::from_str::<Case>(text) {
            Ok(case) if case.query.trim().is_empty() => "`query` is empty".into(),
            Ok(case) if case.gold.is_empty() => "`gold` is empty".into(),
            Ok(case) => return Ok(case),
            Err(error) => error.to_string().replace(" at line 1 ", " at "),
        };
        Err(EvalError::Line { line, cause })
    });
    cases.collect()
}

/// How well a router did. Shares run from 0 to 1.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    /// `hybrid` if every query was ranked with the model, else `lexical`.
    pub ranker: &'static str,
    /// The size of the catalogue.
    pub tools: usize,
    /// How many queries were run.
    pub queries: usize,
    /// For each k, the mean share of a query's gold tools that are among its first k items.
    pub recall: BTreeMap<usize, f64>,
    /// The mean reciprocal rank of the first gold tool on the card.
    pub mrr: f64,
    /// Gold ids that name no tool in the catalogue. They count as misses.
    pub unknown_gold: Vec<String>,
    /// The queries with a gold tool outside the first five items.
    pub misses: Vec<Miss>,
}

/// A query whose first five items lack a gold tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Miss {
    /// What was asked.
    pub query: String,
    /// The gold tools that were not offered.
    pub missing: Vec<String>,
    /// What was offered.
    pub offered: Vec<String>,
}

/// Routes each case with the options of `base`, on a card of 20 unless `base` has a limit.
pub fn evaluate(router: &Router, cases: &[Case], base: &Request) -> Result<Report, EvalError> {
    if cases.is_empty() {
        return Err(EvalError::Empty);
    }
    let limit = base.limit.unwrap_or(MAX_CARD_ITEMS);
    let mut report = Report {
        ranker: "hybrid",
        tools: router.tools().len(),
        queries: cases.len(),
        recall: CUTS.into_iter().chain([limit]).filter(|k| *k <= limit).map(|k| (k, 0.0)).collect(),
        mrr: 0.0,
        unknown_gold: Vec::new(),
        misses: Vec::new(),
    };
    for case in cases {
        let request =
            Request { queries: vec![case.query.clone()], limit: Some(limit), ..base.clone() };
        let decision = router.route(
            &request,
            &|_| true,
            Text::or("eval", ""),
            Timestamp::from_unix_micros(0),
        )?;
        if decision.metadata.as_ref().and_then(|m| m.get("ranker")).is_none_or(|r| r != "hybrid") {
            report.ranker = "lexical";
        }
        report.add(case, decision.items().filter_map(|item| item.capability_id.clone()).collect());
        report
            .unknown_gold
            .extend(case.gold.iter().filter(|id| router.tool(id).is_none()).cloned());
    }
    report.recall.values_mut().chain([&mut report.mrr]).for_each(|sum| *sum /= cases.len() as f64);
    report.unknown_gold.sort_unstable();
    report.unknown_gold.dedup();
    Ok(report)
}

impl Report {
    fn add(&mut self, case: &Case, mut offered: Vec<String>) {
        let place = |gold: &String| {
            let others = case.also.get(gold).map_or(&[][..], Vec::as_slice);
            offered.iter().position(|id| id == gold || others.contains(id))
        };
        let places: Vec<_> = case.gold.iter().map(place).collect();
        for (k, sum) in &mut self.recall {
            *sum += places.iter().flatten().filter(|place| *place < k).count() as f64
                / places.len().max(1) as f64;
        }
        self.mrr += places.iter().flatten().min().map_or(0.0, |&place| 1.0 / (place + 1) as f64);
        let missed =
            case.gold.iter().zip(places).filter(|(_, place)| place.is_none_or(|place| place >= 5));
        let missing: Vec<_> = missed.map(|(gold, _)| gold.clone()).collect();
        if !missing.is_empty() {
            offered.truncate(5);
            self.misses.push(Miss { query: case.query.clone(), missing, offered });
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{} queries, {} tools, {} ranking", self.queries, self.tools, self.ranker)?;
        for (k, recall) in &self.recall {
            writeln!(out, "recall@{k:<3}{:5.1}%", recall * 100.0)?;
        }
        write!(out, "MRR       {:.3}", self.mrr)?;
        if let Some(first) = self.unknown_gold.first() {
            let count = self.unknown_gold.len();
            write!(
                out,
                "\nGold ids not in the catalogue, counted as misses: {count}, such as {first:?}"
            )?;
        }
        Ok(())
    }
}
