//! Grouping and exact aggregates.

use std::borrow::Cow;
use std::cmp::Ordering;

use indexmap::IndexMap;
use weaver_predicate::Masks;

use super::Query;
use super::field::{self, Field};
use super::order::Key;
use crate::error::{QueryError, Result};
use crate::number::{self, Sum};
use crate::{cut, json};

/// What a group or a distinct value costs beside its text.
const OVERHEAD: usize = 96;

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    Distinct,
    CountDistinct,
}

struct Aggregate {
    name: String,
    function: Function,
    field: Option<Field>,
}

#[derive(Default)]
enum State {
    #[default]
    Empty,
    Count(usize),
    Sum(Box<(Sum, usize)>),
    Extreme(Box<(Key, String)>),
    /// Each value's identity, and its first spelling where that differs.
    Values(Box<IndexMap<Box<str>, Option<Box<str>>>>),
}

/// The start of the output row, and each aggregate's running state.
type Group = (Box<str>, Box<[State]>);

pub(crate) struct Groups {
    keys: Vec<(String, Field)>,
    aggregates: Vec<Aggregate>,
    /// By identity, in order of first appearance.
    groups: IndexMap<Box<str>, Group>,
    pub(crate) bytes: usize,
}

/// Reads `sum(x)`, `sum:x`, `sum x`, `count`, `count(*)` and `count(distinct x)`.
fn parse_call(text: &str) -> Option<(Function, &str)> {
    let (name, field) =
        match text.split_once('(').filter(|(name, _)| !name.trim().contains([':', ' '])) {
            Some((name, rest)) => (name, rest.strip_suffix(')')?),
            None => text.split_once([':', ' ']).unwrap_or((text, "")),
        };
    let field = field.trim();
    let distinct = field.strip_prefix("distinct ").or_else(|| field.strip_prefix("DISTINCT "));
    let function = match name.trim().to_lowercase().as_str() {
        "count" if distinct.is_some() => return Some((Function::CountDistinct, distinct?)),
        "count" => return Some((Function::Count, if field == "*" { "" } else { field })),
        "sum" | "total" => Function::Sum,
        "mean" | "avg" | "average" => Function::Mean,
        "min" => Function::Min,
        "max" => Function::Max,
        "distinct" | "unique" => Function::Distinct,
        "count_distinct" | "distinct_count" | "nunique" => Function::CountDistinct,
        _ => return None,
    };
    Some((function, if field.is_empty() { "@" } else { field }))
}

/// Equal values have the same identity, however they are spelt.
fn identity(raw: &str) -> Cow<'_, str> {
    match raw.as_bytes().first() {
        Some(b'"') if raw.contains('\\') => json::quote(&json::unquote(raw)).into(),
        Some(b'-' | b'0'..=b'9') => number::canonical(raw).into(),
        _ => json::compact(raw),
    }
}

impl Groups {
    pub(crate) fn new(query: &Query) -> Result<Option<Self>> {
        if query.group_by.is_none() && query.aggregate.is_none() {
            return Ok(None);
        }
        let keys = field::parse_all(query.group_by.as_ref())?;
        let mut aggregates = Vec::<Aggregate>::new();
        for text in query.aggregate.as_ref().unwrap_or(&vec!["count".to_owned()]) {
            let (call, name) = field::aliased(text);
            let (function, field) = parse_call(call).ok_or_else(|| {
                QueryError::new(format!("`{call}` is not an aggregate; use count, or count, sum, min, max, mean, distinct or count_distinct with a field, as in `sum(total)`"))
            })?;
            let name = if field.is_empty() && name == call { "count" } else { name };
            if keys
                .iter()
                .map(|(name, _)| name)
                .chain(aggregates.iter().map(|other| &other.name))
                .any(|other| other == name)
            {
                return Err(QueryError::new(format!(
                    "two columns are named `{name}`; rename one with `as`"
                )));
            }
            aggregates.push(Aggregate {
                name: name.to_owned(),
                function,
                field: (!field.is_empty()).then(|| Field::parse(field)),
            });
        }
        let mut groups = Self { keys, aggregates, groups: IndexMap::new(), bytes: 0 };
        if groups.keys.is_empty() {
            groups.group(&[]);
        }
        Ok(Some(groups))
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        self.keys
            .iter()
            .map(|(_, field)| field)
            .chain(self.aggregates.iter().filter_map(|a| a.field.as_ref()))
    }

    /// The output column that `text` means: its name, its call, or a function that is used once.
    pub(crate) fn column(&self, text: &str) -> Result<&str> {
        let key = self.keys.iter().find(|(name, field)| name == text || field.text == text);
        let same_call = |aggregate: &&Aggregate| {
            let field = aggregate.field.as_ref().map_or("", |field| &field.text);
            parse_call(text).is_some_and(|(function, named)| {
                function == aggregate.function
                    && (named == field || !text.contains(['(', ':', ' ']))
            })
        };
        let aggregate = || {
            self.aggregates
                .iter()
                .find(|a| a.name == text)
                .or_else(|| self.aggregates.iter().find(same_call))
        };
        key.map(|(name, _)| name.as_str())
            .or_else(|| aggregate().map(|a| a.name.as_str()))
            .ok_or_else(|| {
                let names = self
                    .keys
                    .iter()
                    .map(|(name, _)| name.as_str())
                    .chain(self.aggregates.iter().map(|a| a.name.as_str()));
                QueryError::new(format!(
                    "after grouping there is no `{text}`; there are: {}",
                    names.collect::<Vec<_>>().join(", ")
                ))
            })
    }

    fn group(&mut self, values: &[Cow<'_, str>]) -> usize {
        let id = values.iter().map(|value| identity(value)).collect::<Vec<_>>().join(",");
        self.groups.get_index_of(id.as_str()).unwrap_or_else(|| {
            let mut row = String::from("{");
            for ((name, _), value) in self.keys.iter().zip(values) {
                json::push_key(&mut row, name);
                row.push_str(&json::compact(value));
            }
            self.bytes += id.len() + row.len() + OVERHEAD * (1 + self.aggregates.len());
            let states = self.aggregates.iter().map(|_| State::Empty).collect();
            self.groups.insert_full(id.into(), (row.into(), states)).0
        })
    }

    pub(crate) fn push(&mut self, record: &str, masks: &dyn Masks) -> Result<()> {
        let values: Vec<_> = self.keys.iter().map(|(_, field)| field.or_null(record)).collect();
        match values.as_slice() {
            // By one field that is a list, a record counts towards each of its items.
            [list] if list.starts_with('[') && json::members(list).next().is_some() => {
                let mut groups: Vec<_> =
                    json::members(list).map(|(_, item)| self.group(&[item.into()])).collect();
                groups.sort_unstable();
                groups.dedup();
                groups.into_iter().try_for_each(|group| self.add(group, record, masks))
            }
            _ => {
                let group = self.group(&values);
                self.add(group, record, masks)
            }
        }
    }

    fn add(&mut self, group: usize, record: &str, masks: &dyn Masks) -> Result<()> {
        let Some((_, (_, states))) = self.groups.get_index_mut(group) else { return Ok(()) };
        for (aggregate, state) in self.aggregates.iter().zip(states) {
            let Some(field) = &aggregate.field else {
                state.count();
                continue;
            };
            let value = field.or_null(record);
            if value.starts_with('[') {
                for (_, item) in json::members(&value) {
                    self.bytes += state.add(aggregate.function, item, field, masks)?;
                }
            } else {
                self.bytes += state.add(aggregate.function, &value, field, masks)?;
            }
        }
        Ok(())
    }

    pub(crate) fn into_rows(self) -> impl Iterator<Item = String> {
        self.groups.into_values().map(move |(row, states)| {
            let mut row = String::from(row);
            for (aggregate, state) in self.aggregates.iter().zip(states) {
                json::push_key(&mut row, &aggregate.name);
                row.push_str(&state.finish(aggregate.function));
            }
            row + "}"
        })
    }
}

impl State {
    fn count(&mut self) {
        *self = Self::Count(if let Self::Count(count) = self { *count + 1 } else { 1 });
    }

    /// Adds a value, and tells how many more bytes are held.
    fn add(
        &mut self,
        function: Function,
        raw: &str,
        field: &Field,
        masks: &dyn Masks,
    ) -> Result<usize> {
        let text = json::unquote(raw);
        match function {
            _ if raw == "null" => {}
            Function::Count => self.count(),
            Function::Distinct | Function::CountDistinct => {
                if let Self::Empty = self {
                    *self = Self::Values(Box::default());
                }
                let id = identity(raw);
                if let Self::Values(values) = self
                    && !values.contains_key(&*id)
                {
                    let spelling = (id != raw && function == Function::Distinct)
                        .then(|| json::compact(raw).into());
                    values.insert(id.into(), spelling);
                    return Ok(raw.len() + OVERHEAD);
                }
            }
            _ if number::is_blank(&text)
                && (text.is_empty() || matches!(function, Function::Sum | Function::Mean)) => {}
            Function::Sum | Function::Mean => {
                if let Self::Empty = self {
                    *self = Self::Sum(Box::default());
                }
                let digits = match raw {
                    "true" => "1",
                    "false" => "0",
                    _ => text.trim(),
                };
                if let Self::Sum(sum) = self {
                    json::is_number(digits)
                        .then(|| sum.0.add(digits))
                        .flatten()
                        .ok_or_else(|| not_a_number(raw, field, masks))?;
                    sum.1 += 1;
                }
            }
            Function::Min | Function::Max => {
                let Some(key) = Key::new(raw, field, masks)? else { return Ok(0) };
                let wanted =
                    if function == Function::Min { Ordering::Less } else { Ordering::Greater };
                let wins = match self {
                    Self::Extreme(best) if best.0.is_number() == key.is_number() => {
                        key.compare(&best.0) == wanted
                    }
                    Self::Extreme(_) => key.is_number(),
                    _ => true,
                };
                if wins {
                    *self = Self::Extreme(Box::new((key, raw.to_owned())));
                }
            }
        }
        Ok(0)
    }

    fn finish(self, function: Function) -> String {
        match (self, function) {
            (Self::Count(count), _) => count.to_string(),
            (Self::Sum(sum), Function::Sum) => sum.0.text(),
            (Self::Sum(sum), _) => sum.0.mean(sum.1),
            (Self::Extreme(best), _) => best.1,
            (Self::Values(values), Function::CountDistinct) => values.len().to_string(),
            (Self::Values(values), _) => {
                let spelt = values.iter().map(|(id, spelling)| &**spelling.as_ref().unwrap_or(id));
                format!("[{}]", spelt.collect::<Vec<_>>().join(","))
            }
            (Self::Empty, Function::Count | Function::CountDistinct | Function::Sum) => {
                "0".to_owned()
            }
            (Self::Empty, Function::Distinct) => "[]".to_owned(),
            (Self::Empty, _) => "null".to_owned(),
        }
    }
}

fn not_a_number(raw: &str, field: &Field, masks: &dyn Masks) -> QueryError {
    if masks.is_masked(raw) {
        return field::masked("add up", field);
    }
    QueryError::new(format!(
        "cannot add up `{}`: {} is not a plain number of up to 1,000 digits; leave such records out with `where`",
        field.text,
        cut::clip(raw, 60)
    ))
}
