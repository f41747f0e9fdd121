//! Edits to a client's file that leave all else in it as it was.

use std::path::Path;

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstRootNode},
};
use toml_edit::{DocumentMut, Item, Table, TableLike};
use weaver_config::{Node, Value, surrogates};

use crate::{SetupError, files::Result, folded::Folded};

pub(crate) enum ClientFile {
    Json(CstRootNode, Folded),
    Toml(DocumentMut),
}

impl ClientFile {
    /// `text` has already been read as a [`Node`], which gives the better error. Only the
    /// tables at `edited` may be changed.
    pub(crate) fn parse<'k>(
        path: &Path,
        text: &str,
        is_json: bool,
        edited: impl IntoIterator<Item = &'k Vec<String>>,
    ) -> Result<Self> {
        let parsed = if is_json {
            let kept = edited.into_iter().map(|keys| keys.iter().map(String::as_str).collect());
            let kept: Vec<_> = kept.chain([vec!["mcp", "allowed"]]).collect();
            Folded::of(&surrogates::hide(text), &kept).and_then(|(rest, folded)| {
                Some(Self::Json(CstRootNode::parse(&rest, &ParseOptions::default()).ok()?, folded))
            })
        } else {
            text.parse().ok().map(Self::Toml)
        };
        parsed.ok_or_else(|| SetupError::new(path, "it cannot be parsed; mend it and try again"))
    }

    pub(crate) fn text(&self) -> String {
        match self {
            Self::Json(root, folded) => surrogates::restore(&folded.unfold(&root.to_string())),
            Self::Toml(document) => document.to_string(),
        }
    }

    /// In the table at `keys`, removes `removed` and sets `added`.
    pub(crate) fn edit(&mut self, keys: &[String], removed: &[&str], added: &[(&str, &Node)]) {
        match self {
            Self::Json(root, _) => {
                let table = object(root, keys);
                for (name, node) in added {
                    match table.get(name) {
                        Some(property) => property.set_value(json(node)),
                        None => drop(table.append(name, json(node))),
                    }
                }
                for property in table.properties() {
                    if property.decoded_name().is_some_and(|name| removed.contains(&name.as_str()))
                    {
                        property.remove();
                    }
                }
            }
            Self::Toml(document) => {
                let Some(table) = table_at(document, keys) else { return };
                // A comment above a table may be about anything, so it outlives the table.
                let comment =
                    |item: Item| Some(item.as_table()?.decor().prefix()?.as_str()?.to_owned());
                let comments =
                    removed.iter().filter_map(|name| table.remove(name).and_then(comment));
                let mut comments: String = comments.filter(|it| it.contains('#')).collect();
                for (name, node) in added {
                    comments.extend(table.get(name).cloned().and_then(comment));
                    let mut item = toml_table(node);
                    if !comments.is_empty() {
                        item.decor_mut().set_prefix(std::mem::take(&mut comments));
                    }
                    table.insert(name, item.into());
                }
                let trailing = comments + document.trailing().as_str().unwrap_or_default();
                document.set_trailing(trailing);
            }
        }
    }

    /// Puts `name` into Gemini CLI's list of allowed servers, or takes it out, if there is a list.
    pub(crate) fn allow(&mut self, name: &str, is_allowed: bool) {
        let Self::Json(root, _) = self else { return };
        let settings = root.object_value().and_then(|root| root.object_value("mcp"));
        let Some(list) = settings.and_then(|mcp| mcp.array_value("allowed")) else { return };
        let listed = list.elements().into_iter().find(|item| {
            item.as_string_lit().is_some_and(|it| it.decoded_value().is_ok_and(|it| it == name))
        });
        match (listed, is_allowed) {
            (None, true) => drop(list.append(CstInputValue::String(name.into()))),
            (Some(listed), false) => listed.remove(),
            _ => {}
        }
    }
}

fn object(root: &CstRootNode, keys: &[String]) -> CstObject {
    keys.iter().fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key))
}

/// The table at `keys`, made if it is missing.
pub(crate) fn table_at<'a>(
    document: &'a mut DocumentMut,
    keys: &[impl AsRef<str>],
) -> Option<&'a mut dyn TableLike> {
    keys.iter().try_fold(document.as_table_mut() as &mut dyn TableLike, |table, key| {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        if !table.contains_key(key.as_ref()) {
            table.insert(key.as_ref(), implicit.into());
        }
        table.get_mut(key.as_ref())?.as_table_like_mut()
    })
}

fn json(node: &Node) -> CstInputValue {
    match &node.value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.clone()),
        Value::Text(text) => CstInputValue::String(text.clone()),
        Value::List(items) => CstInputValue::Array(items.iter().map(json).collect()),
        Value::Table(keys) => {
            CstInputValue::Object(keys.iter().map(|(key, it)| (key.clone(), json(it))).collect())
        }
    }
}

pub(crate) fn toml_table(node: &Node) -> Table {
    node.entries().map(|(key, value)| (key, toml(value))).collect()
}

fn toml(node: &Node) -> toml_edit::Value {
    match &node.value {
        Value::Null => "".into(),
        Value::Bool(truth) => (*truth).into(),
        Value::Number(number) => number.parse().unwrap_or_else(|_| number.into()),
        Value::Text(text) => text.into(),
        Value::List(items) => items.iter().map(toml).collect(),
        Value::Table(_) => node.entries().map(|(key, value)| (key, toml(value))).collect(),
    }
}
