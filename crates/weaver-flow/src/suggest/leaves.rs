//! The parts of a call that can be linked by value.

use std::collections::VecDeque;

use serde_json::Value;
use weaver_predicate::{Expr, Path, Segment};

/// The most leaves taken from one value.
pub const MAX_LEAVES: usize = 256;
const MAX_ITEMS: usize = 20;
const MAX_VISITS: usize = 4096;
const MAX_KEY: usize = 100;

/// A call's arguments as (path, JSON text) pairs, shallowest first. Log a keyed digest of each
/// text, never the text. A list or object too large to take apart is one leaf.
pub fn argument_leaves(arguments: &Value) -> Vec<(String, String)> {
    leaves(arguments, false)
}

/// As [`argument_leaves`], for a result. It takes the first 20 items of a list, and leaves out
/// null, booleans, and empty or very long text, which match by chance or hardly ever.
pub fn output_leaves(output: &Value) -> Vec<(String, String)> {
    leaves(output, true)
}

fn leaves(root: &Value, is_output: bool) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut queue = VecDeque::from([(Vec::new(), root)]);
    for _ in 0..MAX_VISITS {
        let Some((segments, value)) = queue.pop_front().filter(|_| found.len() < MAX_LEAVES) else {
            break;
        };
        let children: Vec<_> = match value {
            Value::Array(items) => {
                (0..).map(Segment::Index).zip(items).take(MAX_ITEMS + 1).collect()
            }
            Value::Object(map) => {
                let short = map.iter().take(MAX_LEAVES + 1).filter(|(key, _)| key.len() <= MAX_KEY);
                short.map(|(key, value)| (Segment::Key(key.clone()), value)).collect()
            }
            _ => Vec::new(),
        };
        let size =
            value.as_array().map(Vec::len).or(value.as_object().map(|map| map.len())).unwrap_or(0);
        let most = if value.is_array() { MAX_ITEMS } else { MAX_LEAVES };
        let fits = children.len() == size
            && size <= most
            && found.len() + queue.len() + size <= MAX_LEAVES;
        if size > 0 && (is_output || fits) {
            let room = MAX_VISITS.saturating_sub(queue.len()).min(most);
            let child = |(segment, value)| ([segments.as_slice(), &[segment]].concat(), value);
            queue.extend(children.into_iter().take(room).map(child));
        } else if !is_output
            || value.is_number()
            || value.as_str().is_some_and(|t| (1..=65_536).contains(&t.len()))
        {
            found.push((Path { name: "_".to_owned(), segments }.to_string(), value.to_string()));
        }
    }
    found
}

pub(super) fn segments(path: &str) -> Option<Vec<Segment>> {
    Some(Expr::parse(path).ok()?.as_path()?.segments)
}
