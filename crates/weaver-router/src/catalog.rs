//! Reads a catalogue file.

use std::collections::HashMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};
use weaver_contracts::Tool;

const MOST_TOOLS: usize = 250_000;

/// Why a catalogue cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    /// The text is not JSON.
    #[error(
        "the catalogue is not valid JSON: {0}; look there for a comment, a code fence, a last comma or NaN"
    )]
    Json(#[from] serde_json::Error),
    /// The JSON holds no list of tools.
    #[error(
        r#"the catalogue holds no list of tools; give a tools/list result: {{"tools": [...]}}"#
    )]
    NoList,
    /// It has more tools than can be indexed.
    #[error("the catalogue holds over 250,000 tools; split it")]
    TooMany,
    /// An entry is not a tool.
    #[error("tool {number} of the catalogue: {cause}")]
    Entry {
        /// Its place, from 1.
        number: usize,
        /// What is wrong with it.
        cause: String,
    },
}

/// An object that holds the list, or is one tool.
#[derive(Deserialize)]
struct Holder<'a> {
    #[serde(borrow)]
    tools: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    name: Option<IgnoredAny>,
    function: Option<IgnoredAny>,
}

/// What a catalogue may add to a tool's MCP fields.
#[derive(Deserialize)]
struct Extras<'a> {
    #[serde(borrow)]
    tags: Option<&'a RawValue>,
    #[serde(borrow)]
    aliases: Option<&'a RawValue>,
    #[serde(borrow)]
    examples: Option<&'a RawValue>,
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
        if entries.len() > MOST_TOOLS {
            return Err(CatalogError::TooMany);
        }
    }
    let (mut tools, mut by_id) = (Vec::new(), HashMap::new());
    for (entry, number) in entries.into_iter().zip(1..) {
        let tool = read_tool(entry).map_err(|cause| CatalogError::Entry { number, cause })?;
        match by_id.insert(tool.id.clone(), entry.get()) {
            None => tools.push(tool),
            Some(earlier) if earlier == entry.get() => {}
            Some(_) => {
                let cause =
                    format!("the name {:?} is used twice; name each `server.tool`", &*tool.id);
                return Err(CatalogError::Entry { number, cause });
            }
        }
    }
    Ok(tools)
}

fn entries_of(mut document: &RawValue) -> Result<Vec<&RawValue>, CatalogError> {
    // A response holds a result, which holds the list.
    for _ in 0..3 {
        if document.get().starts_with('[') {
            // A long list is counted first, which takes no memory.
            if document.get().len() > 4 << 20
                && serde_json::from_str::<Vec<IgnoredAny>>(document.get())?.len() > MOST_TOOLS
            {
                return Err(CatalogError::TooMany);
            }
            return Ok(serde_json::from_str(document.get())?);
        }
        let holder = Some(document.get()).filter(|json| json.starts_with('{'));
        let holder: Holder<'_> =
            holder.and_then(|json| serde_json::from_str(json).ok()).ok_or(CatalogError::NoList)?;
        document = match holder.tools.or(holder.result) {
            Some(inner) => inner,
            None if holder.name.or(holder.function).is_some() => return Ok(vec![document]),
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
    [tool.tags, tool.aliases, tool.examples] =
        [extras.tags, extras.aliases, extras.examples].map(texts);
    Ok(tool)
}

/// One text or a list of them. Servers put other things under these keys, such as sample arguments.
fn texts(json: Option<&RawValue>) -> Vec<String> {
    let value: Value = json.and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default();
    let several = value.as_array().into_iter().flatten();
    several.chain([&value]).filter_map(Value::as_str).map(str::to_owned).collect()
}

fn read_extras(entry: &RawValue) -> Result<Extras<'_>, String> {
    if !entry.get().starts_with('{') {
        return Err("it must be an object with a `name`".into());
    }
    serde_json::from_str(entry.get()).map_err(|error| error.to_string())
}
