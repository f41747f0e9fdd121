//! Testing a record against an expression, parsing only the fields that it reads.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::{Map, Value};
use weaver_predicate::{Expr, Masks, Scope, Segment};

use super::field::Field;
use super::order;
use crate::error::{QueryError, Result};
use crate::json;

/// A list or object that a filter reads whole becomes a tree, so it may be no longer than this.
const MAX_TREE_BYTES: usize = 2 << 20;

pub(crate) struct Filter {
    expr: Expr,
    reads: Vec<(Vec<String>, Field)>,
}

struct Record<'a> {
    raw: &'a str,
    fields: Vec<(&'a str, Value)>,
    whole: OnceCell<Option<Value>>,
}

impl Scope for Record<'_> {
    fn lookup(&self, name: &str) -> Option<&Value> {
        self.fields.iter().find(|(held, _)| *held == name).map(|(_, value)| value)
    }

    fn whole(&self) -> Option<&Value> {
        self.whole.get_or_init(|| tree(self.raw)).as_ref()
    }
}

fn tree(raw: &str) -> Option<Value> {
    (raw.len() <= MAX_TREE_BYTES || !json::is_container(raw)).then(|| json::to_value(raw))
}

/// Whether the spelling of `raw` shows that it is not `sought`, which spares most rows a tree.
fn plainly_differs(raw: &str, sought: &Value, masks: &dyn Masks) -> bool {
    let is_natural = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match sought {
        Value::String(sought) if raw.starts_with('"') => {
            let text = json::unquote(raw);
            text != **sought && !masks.is_masked(&text) && !masks.is_masked(sought)
        }
        Value::Number(sought) => {
            is_natural(raw) && is_natural(sought.as_str()) && raw != sought.as_str()
        }
        _ => false,
    }
}

fn too_large(name: &str) -> QueryError {
    QueryError::new(format!("`{name}` is too large to test whole; select it with `path` first"))
}

impl Filter {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let expr = Expr::parse_filter(text)
            .map_err(|error| QueryError::new(format!("the filter is not valid: {error}")))?;
        let key = |segment| match segment {
            Segment::Key(key) if key.parse::<usize>().is_err() => Some(key),
            _ => None,
        };
        let keys = |path: weaver_predicate::Path| -> Vec<String> {
            [path.name].into_iter().chain(path.segments.into_iter().map_while(key)).collect()
        };
        let mut paths: Vec<_> = expr.paths().into_iter().map(keys).collect();
        paths.sort();
        paths.dedup();
        let reads = paths.into_iter().map(|keys| (Field::of_keys(&keys), keys));
        Ok(Self { reads: reads.map(|(field, keys)| (keys, field)).collect(), expr })
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.reads.iter().map(|(_, field)| field)
    }

    pub(crate) fn test(&self, raw: &str, masks: &dyn Masks) -> Result<bool> {
        let mut record = Record { raw, fields: Vec::new(), whole: OnceCell::new() };
        for (keys, field) in &self.reads {
            let Some(found) = field.get(raw) else { continue };
            if matches!(found, Cow::Owned(_)) && !self.searches(&field.text) {
                return Err(QueryError::new(format!(
                    "`{0}` has a value for each item of a list; write `{0} contains VALUE`",
                    field.text
                )));
            }
            if self.expr.sought().is_some_and(|sought| plainly_differs(&found, sought, masks)) {
                return Ok(false);
            }
            if found.starts_with('"')
                && order::is_local_date(&json::unquote(&found))
                && self.orders(&field.text)
            {
                return Err(order::local_date(&found, field));
            }
            let value = tree(&found).ok_or_else(|| too_large(&field.text))?;
            let Some((name, inner)) = keys.split_first() else { continue };
            // The reads are sorted, so those under one name are neighbours.
            if record.fields.last().is_none_or(|(last, _)| last != name) {
                record.fields.push((name, Value::Object(Map::new())));
            }
            if let Some((_, held)) = record.fields.last_mut() {
                insert(held, inner, value);
            }
        }
        let holds = self.expr.test(&record, masks)?;
        if record.whole.get() == Some(&None) { Err(too_large("@")) } else { Ok(holds) }
    }

    fn orders(&self, name: &str) -> bool {
        let (source, name) =
            (self.expr.source().replace([' ', '`'], "").replace("<>", "!="), name.replace(' ', ""));
        ["<", ">", "<=", ">="].iter().any(|sign| {
            source.contains(&format!("{name}{sign}")) || source.contains(&format!("{sign}{name}"))
        })
    }

    /// Whether the field is searched, which is the only test that a gathered list can pass.
    fn searches(&self, name: &str) -> bool {
        let (source, name) = (self.expr.source().to_lowercase(), name.to_lowercase());
        [format!("{name} contains"), format!("{name} not contains"), format!("in {name}")]
            .iter()
            .any(|form| source.contains(form))
    }
}

fn insert(held: &mut Value, keys: &[String], value: Value) {
    match (keys.split_first(), held) {
        (None, held) => *held = value,
        (Some((key, rest)), Value::Object(object)) => {
            insert(object.entry(key).or_insert_with(|| Map::new().into()), rest, value);
        }
        _ => {}
    }
}
