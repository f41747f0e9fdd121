//! Recall with and without the model on every routing set, and the model's speed on the largest.
//!
//! `WEAVER_CORPUS=DIR cargo bench -p weaver-embed [-- SET...]`. The first run embeds some 25,000
//! tools, which takes minutes; `WEAVER_CACHE` names a cache folder to use instead of cargo's.

use std::{
    env,
    error::Error,
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::RwLock;
use weaver_contracts::Timestamp;
use weaver_embed::{ModelChoice, Semantic};
use weaver_router::{Request, Router, eval, read_catalog};

const SETS: [&str; 5] = ["livemcp", "livemcp-agent", "metatool", "metatool-multi", "seal"];
/// The peers were scored on this many queries of each set.
const COMPARED: usize = 300;
/// Weights were chosen on every other one of this many queries, starting with the first.
const TUNED: usize = 400;

fn main() -> Result<(), Box<dyn Error>> {
    let corpus = PathBuf::from(env::var("WEAVER_CORPUS").map_err(|_| "set WEAVER_CORPUS")?);
    let cache =
        PathBuf::from(env::var("WEAVER_CACHE").unwrap_or(env!("CARGO_TARGET_TMPDIR").into()));
    let chosen: Vec<_> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let start = |set: &str| -> Result<Router, Box<dyn Error>> {
        let tools = read_catalog(&fs::read_to_string(
            corpus.join("routing").join(set).join("tools.json"),
        )?)?;
        let router = RwLock::new(Router::new(tools.into_iter().map(Arc::new).collect()));
        Semantic::open(&cache, &ModelChoice::Default, &|_| {})?.fill(&router, &|_| {})?;
        Ok(router.into_inner())
    };

    println!("recall@5, %      first {COMPARED} queries   held-out queries");
    println!("{:16} lexical  hybrid     lexical  hybrid", "");
    let mut rows = Vec::new();
    for set in SETS
        .into_iter()
        .chain(["pool"])
        .filter(|set| chosen.is_empty() || chosen.iter().any(|c| c == set))
    {
        let router = start(set)?;
        let cases = eval::read_cases(&fs::read_to_string(
            corpus.join("routing").join(set).join("queries.jsonl"),
        )?)?;
        let mut row = [0.0; 4];
        let compared: Vec<_> = cases.iter().take(COMPARED).cloned().collect();
        let held_out = cases.iter().enumerate().filter(|(at, _)| at % 2 == 1 || *at >= TUNED);
        let held_out: Vec<_> = held_out.map(|(_, case)| case.clone()).collect();
        let runs = [(&compared, true), (&compared, false), (&held_out, true), (&held_out, false)];
        for (cell, (cases, lexical)) in row.iter_mut().zip(runs) {
            let report =
                eval::evaluate(&router, cases, &Request { lexical, ..Request::default() })?;
            *cell = 100.0 * report.recall.get(&5).ok_or("no recall@5")?;
        }
        print_row(set, row);
        rows.push(row);
        if set == "seal" && rows.len() == SETS.len() {
            let mean = |column: usize| {
                rows.iter().filter_map(|row| row.get(column)).sum::<f64>() / SETS.len() as f64
            };
            print_row("mean of five", std::array::from_fn(mean));
        }
        if set == "pool" {
            let warm = fastest(|| start(set))?;
            println!("warm start (read, index, model, vectors): {warm:.1?}");
            time_queries(&router, &cases)?;
        }
    }
    Ok(())
}

/// The best of three runs, since other work on the machine only ever adds time.
fn fastest<T>(work: impl Fn() -> Result<T, Box<dyn Error>>) -> Result<Duration, Box<dyn Error>> {
    (0..3).try_fold(Duration::MAX, |best, _| {
        let began = Instant::now();
        work().map(|_result| best.min(began.elapsed()))
    })
}

fn print_row(name: &str, [a, b, c, d]: [f64; 4]) {
    println!("{name:16} {a:7.1} {b:7.1}     {c:7.1} {d:7.1}");
}

fn time_queries(router: &Router, cases: &[eval::Case]) -> Result<(), Box<dyn Error>> {
    let (mut short, mut long) = (Vec::new(), Vec::new());
    for case in cases {
        let (request, now) = (Request::new(&case.query), Timestamp::from_unix_micros(0));
        let time =
            fastest(|| Ok(router.route(&request, &|_| true, "bench".parse()?, now.clone())?))?;
        let one_clause =
            !case.query.contains([',', '.', '?', '+']) && !case.query.contains(" and ");
        if one_clause { &mut short } else { &mut long }.push(time);
    }
    for (name, mut times) in [("one clause", short), ("the others", long)] {
        times.sort();
        let median = times.get(times.len() / 2).ok_or("no queries")?;
        println!("hybrid query, {name}: median {median:.2?} of {}", times.len());
    }
    Ok(())
}
