//! One tree for TOML and JSONC, which remembers lines.

use indexmap::IndexMap;
use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};

use crate::{ConfigError, error::Result, limits};

/// A value as it was written. It has no `Debug`, since it may hold credentials.
#[derive(Clone, PartialEq)]
pub struct Node {
    /// The line of its key, or else of its first character.
    pub line: usize,
    /// What it is.
    pub value: Value,
}

/// What a [`Node`] is.
#[derive(Clone, PartialEq)]
pub enum Value {
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number, as text.
    Number(String),
    /// A string.
    Text(String),
    /// An array.
    List(Vec<Node>),
    /// A table or an object.
    Table(IndexMap<String, Node>),
}

impl Node {
    /// Parses TOML.
    pub fn from_toml(text: &str) -> Result<Self> {
        limits::toml(text)?;
        let lines = Lines::of(text);
        let document = toml_edit::Document::parse(text).map_err(|error| {
            let fix = if error.message().contains("escape") || error.message().contains("unicode") {
                "put text with backslashes, such as a Windows path, in 'single quotes'"
            } else {
                "mend that line; text needs quotes, and each key and table may appear once"
            };
            let line = lines.at(error.span().map_or(0, |span| span.start));
            invalid("TOML", error.message().trim(), text, line, fix)
        })?;
        Ok(lines.toml_table(document.as_table(), 1))
    }

    /// Parses JSON that may have comments and trailing commas. An empty file is an empty table.
    pub fn from_json(text: &str) -> Result<Self> {
        let text = &crate::surrogates::hide(text);
        limits::json(text)?;
        let options = ParseOptions {
            // Both would give a damaged file a meaning that its client does not give it.
            allow_missing_commas: false,
            allow_extended_string_escapes: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options)
            .map_err(|error| {
                let fix = "mend that line; check its commas and quotes, and double each backslash";
                invalid("JSON", &error.kind().to_string(), text, error.line_display(), fix)
            })?;
        let lines = Lines::of(text);
        Ok(parsed.value.map_or_else(|| Self::table(1, []), |value| lines.json(value)))
    }

    pub(crate) fn table(line: usize, entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        Self { line, value: Value::Table(entries.into_iter().collect()) }
    }

    /// Another value on the same line.
    pub(crate) fn with(&self, value: Value) -> Self {
        Self { line: self.line, value }
    }

    /// The value under `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        match &self.value {
            Value::Table(table) => table.get(key).filter(|node| node.value != Value::Null),
            _ => None,
        }
    }

    /// The value at the end of a path of keys.
    pub fn find(&self, keys: &[impl AsRef<str>]) -> Option<&Self> {
        keys.iter().try_fold(self, |node, key| node.get(key.as_ref()))
    }

    /// A table's entries that are not null; none for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let table = if let Value::Table(table) = &self.value { Some(table) } else { None };
        let entries = table.into_iter().flatten().map(|(key, node)| (key.as_str(), node));
        entries.filter(|(_, node)| node.value != Value::Null)
    }

    /// A list's items; any other value is its own only item.
    pub fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    /// The strings among its [items](Self::items).
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Self::as_str)
    }

    /// The text of a string, a number or a boolean.
    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Number(text) => Some(text),
            Value::Bool(truth) => Some(if *truth { "true" } else { "false" }),
            _ => None,
        }
    }

    /// A boolean, with or without quotes.
    pub fn as_bool(&self) -> Option<bool> {
        self.as_str()?.to_ascii_lowercase().parse().ok()
    }

    /// Whether it is a table.
    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    pub(crate) fn error(&self, cause: impl Into<String>, fix: impl Into<String>) -> ConfigError {
        ConfigError::new(cause, fix).at(self.line)
    }
}

/// A parser's complaint, with a better fix where the cause is one that it cannot name.
fn invalid(language: &str, complaint: &str, text: &str, line: usize, fix: &str) -> ConfigError {
    let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let fix = match source {
        _ if complaint.contains("depth") => "nest its lists and tables less deeply",
        _ if source.starts_with("```") => "remove the lines of the Markdown code fence",
        _ if source.contains('\u{a0}') => "retype that line, which holds a no-break space",
        _ if source.contains(['“', '”', '‘']) => {
            "retype that line's curly quotes as straight ones"
        }
        _ => fix,
    };
    ConfigError::new(format!("this is not valid {language}: {complaint}"), fix).at(line)
}

struct Lines<'a> {
    text: &'a str,
    ends: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, ends: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    fn at(&self, offset: usize) -> usize {
        self.ends.partition_point(|end| *end < offset) + 1
    }

    fn toml_table(&self, table: &dyn toml_edit::TableLike, line: usize) -> Node {
        use toml_edit::Item;
        let entries = table.iter().map(|(key, item)| {
            let span = table.key(key).and_then(toml_edit::Key::span);
            let line = span.map_or(line, |span| self.at(span.start));
            let node = match item {
                Item::None => Node { line, value: Value::Null },
                Item::Value(value) => self.toml_value(value, line),
                Item::Table(table) => self.toml_table(table, line),
                Item::ArrayOfTables(tables) => {
                    let tables = tables.iter().map(|table| self.toml_table(table, line));
                    Node { line, value: Value::List(tables.collect()) }
                }
            };
            (key.to_owned(), node)
        });
        Node::table(line, entries)
    }

    fn toml_value(&self, value: &toml_edit::Value, line: usize) -> Node {
        use toml_edit::Value as Toml;
        let line = value.span().map_or(line, |span| self.at(span.start));
        let as_written = || value.span().and_then(|span| self.text.get(span)).unwrap_or_default();
        let value = match value {
            Toml::String(text) => Value::Text(text.value().clone()),
            Toml::Integer(number) => Value::Number(number.value().to_string()),
            Toml::Float(_) => Value::Number(as_written().replace('_', "")),
            Toml::Boolean(truth) => Value::Bool(*truth.value()),
            Toml::Datetime(_) => Value::Text(as_written().into()),
            Toml::Array(items) => {
                Value::List(items.iter().map(|item| self.toml_value(item, line)).collect())
            }
            Toml::InlineTable(table) => return self.toml_table(table, line),
        };
        Node { line, value }
    }

    fn json(&self, value: ast::Value<'_>) -> Node {
        let line = self.at(value.start());
        let value = match value {
            ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
            ast::Value::NumberLit(number) => Value::Number(number.value.into()),
            ast::Value::BooleanLit(truth) => Value::Bool(truth.value),
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::Array(array) => {
                Value::List(array.elements.into_iter().map(|item| self.json(item)).collect())
            }
            ast::Value::Object(object) => {
                let entries = object.properties.into_iter().map(|property| {
                    let line = self.at(property.start());
                    (property.name.into_string(), Node { line, ..self.json(property.value) })
                });
                Value::Table(entries.collect())
            }
        };
        Node { line, value }
    }
}
