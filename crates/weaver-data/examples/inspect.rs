//! Prints a file's digest, or the first page of each query that is given as JSON.
//!
//! `cargo run -p weaver-data --example inspect -- FILE ['{"grep": "error"}' ...]`

use std::error::Error;

use weaver_data::{DigestOptions, ExpandOptions, NoMasks, digest, expand};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let file = arguments.next().ok_or("usage: inspect FILE [QUERY...]")?;
    let text = std::fs::read_to_string(&file)?;
    let (handle, file_name) = ("h1", Some(file.as_str()));
    if arguments.len() == 0 {
        println!("{}", digest(&text, &DigestOptions { handle, budget: 1000, file_name }).text);
    }
    for query in arguments {
        let options = ExpandOptions { handle, budget: 8000, file_name, masks: &NoMasks };
        let page = expand(&text, &serde_json::from_str(&query)?, &options)?;
        println!("{}{}", page.text, page.note.unwrap_or_default());
    }
    Ok(())
}
