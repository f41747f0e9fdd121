//! The router alone: `cargo run -p weaver-router --example route -- "comment on the login bug"`.
//! A second argument names a catalogue file to search instead of the built-in one.

use std::{env, error::Error, fs, sync::Arc};

use weaver_contracts::{Timestamp, Tool};
use weaver_router::{Request, Router, read_catalog, render};

const CATALOG: &str = r#"[
  {"name": "tracker.search_issues", "description": "Finds issues by their text.",
   "inputSchema": {"properties": {"text": {"type": "string"}, "state": {"enum": ["open", "closed"]}}, "required": ["text"]},
   "annotations": {"readOnlyHint": true}, "_meta": {"server": "tracker"}},
  {"name": "tracker.add_comment", "description": "Adds a comment to an issue.",
   "inputSchema": {"properties": {"issue_id": {"type": "integer"}, "body": {"type": "string"}}, "required": ["issue_id", "body"]},
   "_meta": {"server": "tracker"}},
  {"name": "files.read_file", "description": "Reads a text file.",
   "inputSchema": {"properties": {"path": {"type": "string"}}, "required": ["path"]},
   "annotations": {"readOnlyHint": true}, "_meta": {"server": "files"}},
  {"name": "admin.delete_comment", "description": "Deletes a comment for good.", "_meta": {"server": "admin"}}
]"#;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let query = arguments.next().unwrap_or("comment on the login bug".into());
    let catalog = arguments.next().map_or(Ok(CATALOG.into()), fs::read_to_string)?;
    let router = Router::new(read_catalog(&catalog)?.into_iter().map(Arc::new).collect());

    let request = Request { explain: true, ..Request::new(&query) };
    let visible = |tool: &Tool| tool.server != "admin";
    let decision =
        router.route(&request, &visible, "example".parse()?, Timestamp::from_unix_micros(0))?;
    println!("{}", render(&decision));
    Ok(())
}
