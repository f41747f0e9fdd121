//! Times loading each document in `$WEAVER_CORPUS/openapi`.

use std::{error::Error, path::Path, time::Instant};

use weaver_openapi::{Api, Options};

fn main() -> Result<(), Box<dyn Error>> {
    for entry in std::fs::read_dir(Path::new(&std::env::var("WEAVER_CORPUS")?).join("openapi"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "yaml" || it == "json") {
            let text = std::fs::read_to_string(&path)?;
            let options =
                Options { base_url: Some("https://example.com".into()), ..Options::default() };
            let start = Instant::now();
            let tools = Api::parse("api", &text, options)?.tools().len();
            println!("{}: {tools} tools in {:.1?}", path.display(), start.elapsed());
        }
    }
    Ok(())
}
