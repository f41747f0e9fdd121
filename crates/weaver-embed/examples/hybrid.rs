//! Scores a catalogue's labelled queries with the default model:
//! `cargo run --release -p weaver-embed --example hybrid -- CACHE_DIR tools.json queries.jsonl`

use std::{env, error::Error, fs, path::Path, sync::Arc};

use parking_lot::RwLock;
use weaver_embed::{ModelChoice, Semantic};
use weaver_router::{Request, Router, eval, read_catalog};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [cache, catalog, queries] = arguments.as_slice() else {
        return Err("give a cache folder, a tools.json and a queries.jsonl".into());
    };
    let tools = read_catalog(&fs::read_to_string(catalog)?)?;
    let router = RwLock::new(Router::new(tools.into_iter().map(Arc::new).collect()));
    let semantic = Semantic::open(Path::new(cache), &ModelChoice::Default, &|_| {})?;
    semantic.fill(&router, &|_| {})?;

    let cases = eval::read_cases(&fs::read_to_string(queries)?)?;
    println!("{}", eval::evaluate(&router.read(), &cases, &Request::default())?);
    Ok(())
}
