//! Reads a catalogue file.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::value::RawValue;
use weaver_contracts::Tool;

/// Why a catalogue cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    /// The text is not JSON.
    #[error("the catalogue is not valid JSON: {0}")]
    Json(#[from] serde_json::Error),
    /// The JSON holds no list of tools.
    #[error(
        r#"the catalogue holds no list of tools; give a tools/list result: {{"tools": [...]}}"#
    )]
    NoList,
    /// An entry is not a tool.
    #[error("tool {number} of the catalogue: {cause}")]
    Entry {
        /// Its place, from 1.
        number: usize,
        /// What is wrong with it.
        cause: String,
    },
}

/// What a catalogue may add to a tool's MCP fields.
#[derive(Deserialize)]
struct Extras<'a> {
    tags: Option<Vec<String>>,
    aliases: Option<Vec<String>>,
    examples: Option<Vec<serde_json::Value>>,
    #[serde(borrow)]
    parameters: Option<&'a RawValue>,
    /// OpenAI's chat format wraps each tool.
    #[serde(borrow)]
    function: Option<&'a RawValue>,
}

/// Reads the tools of a `tools/list` result, a JSON-RPC response that holds one, a bare list, or
/// any of these one a line. Anthropic's and OpenAI's tool definitions are read too. An entry's
/// `name` is its capability id, and it may have `tags`, `aliases` and `examples`.
pub fn read_catalog(text: &str) -> Result<Vec<Tool>, CatalogError> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(CatalogError::NoList);
    }
    let mut entries = Vec::new();
    for document in serde_json::Deserializer::from_str(text).into_iter() {
        entries.extend(entries_of(document?)?);
    }
    let mut ids = HashSet::new();
    let numbered = entries.into_iter().zip(1..).map(|(entry, number)| {
        let tool = read_tool(entry).map_err(|cause| CatalogError::Entry { number, cause })?;
        if ids.insert(tool.id.clone()) {
            return Ok(tool);
        }
        let cause = format!("the name {:?} is used twice; name each `server.tool`", &*tool.id);
        Err(CatalogError::Entry { number, cause })
    });
    numbered.collect()
}

fn entries_of(mut document: &RawValue) -> Result<Vec<&RawValue>, CatalogError> {
    // A response holds a result, which holds the list.
    for _ in 0..3 {
        if document.get().starts_with('[') {
            return Ok(serde_json::from_str(document.get())?);
        }
        let fields: BTreeMap<String, &RawValue> =
            serde_json::from_str(document.get()).map_err(|_| CatalogError::NoList)?;
        document = match fields.get("tools").or(fields.get("result")) {
            Some(inner) => inner,
            None if fields.contains_key("name") => return Ok(vec![document]),
            None => break,
        };
    }
    Err(CatalogError::NoList)
}

fn read_tool(mut entry: &RawValue) -> Result<Tool, String> {
    let mut extras = read_extras(entry)?;
    if let Some(function) = extras.function {
        (entry, extras) = (function, read_extras(function)?);
    }
    let mut tool = Tool::from_mcp("", entry.get()).map_err(|error| error.to_string())?;
    tool.input_schema = tool.input_schema.or_else(|| Some(extras.parameters?.to_owned().into()));
    tool.tags = extras.tags.unwrap_or_default();
    tool.aliases = extras.aliases.unwrap_or_default();
    // Some servers give example arguments under the same key.
    let examples = extras.examples.iter().flatten().filter_map(|example| example.as_str());
    tool.examples = examples.map(str::to_owned).collect();
    Ok(tool)
}

fn read_extras(entry: &RawValue) -> Result<Extras<'_>, String> {
    if !entry.get().starts_with('{') {
        return Err("it must be an object with a `name`".into());
    }
    serde_json::from_str(entry.get())
        .map_err(|error| format!("`tags`, `aliases` and `examples` must be lists of text: {error}"))
}
