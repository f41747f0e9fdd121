//! The router's speed on the pool of real tools, and at 200,000 tools with synthetic vectors.
//!
//! `WEAVER_CORPUS=DIR cargo bench -p weaver-router`

use std::{
    env,
    error::Error,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    hint::black_box,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use weaver_contracts::{Text, Timestamp, Tool};
use weaver_router::{Embedder, Request, Router, Vector, eval, read_catalog, render};

const LARGE: usize = 200_000;
const DIMENSIONS: usize = 384;
const ROUNDS: usize = 5;

/// Costs next to nothing, so that what is timed is the search of the vectors.
struct Synthetic;

impl Embedder for Synthetic {
    fn embed(&self, text: &str) -> Result<Vector, Box<dyn Error + Send + Sync>> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let states = std::iter::successors(Some(hasher.finish()), |state| {
            Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
        });
        Ok(Vector::from_bytes(
            &states.take(DIMENSIONS).map(|state| (state >> 56) as u8).collect::<Vec<_>>(),
        ))
    }
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let pool = PathBuf::from(env::var("WEAVER_CORPUS").map_err(|_| "set WEAVER_CORPUS")?)
        .join("routing/pool");
    let cases = eval::read_cases(&fs::read_to_string(pool.join("queries.jsonl"))?)?;
    let requests: Vec<_> = cases.iter().map(|case| Request::new(&case.query)).collect();
    let text = fs::read_to_string(pool.join("tools.json"))?;
    let tools: Vec<_> =
        timed("read the catalogue", || read_catalog(&text))?.into_iter().map(Arc::new).collect();

    let copies = (0..).flat_map(|copy| tools.iter().map(move |tool| (copy, tool))).take(LARGE);
    let large = copies.map(|(copy, tool)| {
        let server = format!("{}-{copy}", tool.server);
        Arc::new(Tool {
            id: Text::or(&format!("{server}.{}", tool.name), ""),
            server,
            ..Tool::clone(tool)
        })
    });
    for mut tools in [tools.clone(), large.collect()] {
        println!("{} tools", tools.len());
        let mut router = timed("  index", || Router::new(tools.clone()));
        queries("  lexical query", &router, &requests)?;
        tools.push(Arc::new(Tool::new("new", "tool", "Was not there before.")));
        timed("  add one tool", || router.update(tools));
        let vectors =
            router.unembedded().into_iter().map(|text| Ok((text.clone(), Synthetic.embed(&text)?)));
        router.add_vectors(&vectors.collect::<Result<_, Box<dyn Error + Send + Sync>>>()?);
        router.set_embedder(Arc::new(Synthetic));
        queries(
            "  one-clause hybrid query, less the model",
            &router,
            &vec![Request::new("weather forecast for a city"); 10],
        )?;
    }
    Ok(())
}

fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    println!("{name}: {:.1?}", began.elapsed());
    result
}

/// Times whole answers, card and text included. The first round also fills the caches of wordings.
fn queries(
    name: &str,
    router: &Router,
    requests: &[Request],
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let mut times = Vec::new();
        for request in requests {
            let began = Instant::now();
            black_box(render(&router.route(
                request,
                &|_| true,
                "bench".parse()?,
                Timestamp::from_unix_micros(0),
            )?));
            times.push(began.elapsed());
        }
        times.sort();
        let mean = times.iter().sum::<Duration>() / times.len() as u32;
        rounds.push((mean, *times.get(times.len() / 2).ok_or("no queries")?));
    }
    let (Some((_, first)), Some((mean, median))) = (rounds.first(), rounds.iter().min()) else {
        return Ok(());
    };
    println!(
        "{name}: median {median:.1?}, mean {mean:.1?} (median of the first round {first:.1?})"
    );
    Ok(())
}
