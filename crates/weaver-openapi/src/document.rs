//! The parsed document, and the references within it.

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// The most bytes in a document.
pub const LARGEST_DOCUMENT: usize = 128 << 20;
/// Parsed, a key or value takes up to 300 bytes however short it is.
const MOST_NODES: usize = 4_000_000;
/// More than servers take in a request line.
pub(crate) const LONGEST_PATH: usize = 8 << 10;
const LONGEST_CHAIN: usize = 32;

/// A document, or options, that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(crate) String);

pub(crate) struct Document(pub(crate) Value);

impl Document {
    pub(crate) fn parse(text: &str) -> Result<Self, LoadError> {
        if text.len() > LARGEST_DOCUMENT {
            return Err(LoadError("the OpenAPI document is over 128 MB; split it".into()));
        }
        let text = text.trim_start_matches('\u{feff}');
        // Each needs one of these in JSON. So it does in YAML's brackets, which are read whole.
        let marks = || text.bytes().filter(|byte| b",:[".contains(byte)).count();
        if text.len() > MOST_NODES && marks() > MOST_NODES {
            let cause = "the OpenAPI document holds over 4,000,000 keys and values; split it";
            return Err(LoadError(cause.into()));
        }
        let parsed = if text.trim_start().starts_with(['{', '/']) {
            serde_json::from_str(text).map_err(|error| {
                format!("JSON: {error}; look there for a comment, a last comma or NaN")
            })
        } else {
            let options = serde_saphyr::options! {
                // `on` and `no` are words in YAML 1.2, which OpenAPI uses.
                strict_booleans: true,
                duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
                with_snippet: false,
                emit_comments: false,
                non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
                budget: serde_saphyr::budget! {
                    max_events: 2 * MOST_NODES,
                    max_nodes: MOST_NODES,
                    max_total_scalar_bytes: LARGEST_DOCUMENT,
                    enforce_alias_anchor_ratio: false,
                },
            };
            serde_saphyr::from_str_with_options(text, options).map_err(|error| {
                let error = error.to_string();
                let is_limit = error.contains("budget") || error.contains("limit");
                let fix = if is_limit {
                    "split it, or use fewer aliases and levels"
                } else {
                    "mend it there"
                };
                format!("YAML: {error}; {fix}")
            })
        };
        let root: Value = parsed
            .map_err(|error| LoadError(format!("the OpenAPI document is not valid {error}")))?;
        let version = root.get("openapi").or_else(|| root.get("swagger")).map(Value::to_string);
        if !version.is_some_and(|version| version.trim_start_matches('"').starts_with(['2', '3'])) {
            let fix = "it needs `openapi: 3.x` or `swagger: \"2.0\"` at its top";
            return Err(LoadError(format!("this is not an OpenAPI document: {fix}")));
        }
        Ok(Self(root))
    }

    /// What a reference into this document points at.
    pub(crate) fn target(&self, reference: &str) -> Option<&Value> {
        self.0.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
    }

    /// `value`, or the end of the chain of references that it starts.
    pub(crate) fn follow<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..LONGEST_CHAIN {
            let Some(reference) = text(value, "$ref") else { return Ok(value) };
            value = self.target(reference).ok_or_else(|| {
                format!("`{reference}` is not in this document; bundle it into one file")
            })?;
        }
        Err("its references go round in a circle".into())
    }

    /// The URL of the document's first server.
    pub(crate) fn server(&self) -> Option<String> {
        if let Some(host) = text(&self.0, "host") {
            let mut schemes = list(&self.0, "schemes").iter().peekable();
            let is_plain = schemes.peek().is_some() && schemes.all(|scheme| scheme == "http");
            let scheme = if is_plain { "http" } else { "https" };
            return Some(format!("{scheme}://{host}{}", text(&self.0, "basePath").unwrap_or("")));
        }
        let server = list(&self.0, "servers").first()?;
        let mut parts = text(server, "url")?.split('{');
        let mut url = parts.next()?.to_owned();
        for part in parts {
            let (name, after) = part.split_once('}')?;
            url += &crate::style::plain(server.get("variables")?.get(name)?.get("default")?);
            url += after;
            if url.len() > LONGEST_PATH {
                return None;
            }
        }
        Some(url).filter(|url| url.contains("://"))
    }
}

pub(crate) fn text<'a>(value: &'a Value, key: &str) -> Option<&'a str> {
    value.get(key)?.as_str()
}

pub(crate) fn is_set(value: &Value, key: &str) -> bool {
    value.get(key).is_some_and(|flag| flag == true || flag == "true")
}

pub(crate) fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(crate) fn entries<'a>(
    value: &'a Value,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    value.get(key).and_then(Value::as_object).into_iter().flatten()
}

/// About what it costs to go through `value`: one for each value, and for each 64 bytes of text.
pub(crate) fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 64,
        Value::Number(number) => number.as_str().len() / 64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(|(key, it)| key.len() / 64 + weight(it)).sum(),
        Value::Null | Value::Bool(_) => 0,
    }
}
