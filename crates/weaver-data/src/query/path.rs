//! JSONPath over JSON text, with a bound on the work that a path may cause.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use super::args::split;
use super::filter::Filter;
use super::reader::Reader;
use super::source::Root;
use crate::cut::{self, slice};
use crate::error::{QueryError, Result, suggest};
use crate::format::{check, python};
use crate::json;

const MAX_STEPS: usize = json::MAX_DEPTH;
/// A path may read its input this many times over.
const MAX_PASSES: usize = 48;

#[derive(Clone)]
pub(crate) enum Step {
    Key(String),
    Index(i64),
    All,
    Slice {
        start: Option<i64>,
        end: Option<i64>,
        stride: usize,
    },
    Filter(Rc<Filter>),
    Union(Vec<Step>),
    /// The next step applies at every depth.
    Descend,
}

pub(crate) fn is_singular(steps: &[Step]) -> bool {
    steps.iter().all(|step| matches!(step, Step::Key(_) | Step::Index(_)))
}

/// Reads a JSONPath. The `$` is optional, and names may hold spaces and dashes.
pub(crate) fn parse(text: &str) -> Result<Vec<Step>> {
    let bad = |cause: &str| {
        QueryError::new(format!("the path `{text}` {cause}; write one like `$.items[0].name`"))
    };
    let text = text.trim();
    let rootless = text.strip_prefix(['$', '@']);
    let rootless = rootless.filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    let (mut rest, mut steps) = (rootless.unwrap_or(text), Vec::new());
    while !rest.is_empty() && (rest != "." || !steps.is_empty()) {
        if let Some(after) = rest.strip_prefix("..") {
            steps.push(Step::Descend);
            rest = after;
        } else {
            rest = rest.strip_prefix('.').unwrap_or(rest);
        }
        let bracketed =
            rest.strip_prefix('[').filter(|_| cut::placeholder_len(rest.as_bytes()).is_none());
        if let Some(after) = bracketed {
            let after = after.trim_start();
            let inside =
                if after.starts_with(']') { "" } else { split(after, ']').next().unwrap_or("") };
            rest = slice(after, inside.len()..)
                .trim_start()
                .strip_prefix(']')
                .ok_or_else(|| bad("lacks a `]`"))?;
            steps
                .push(bracket(inside)?.ok_or_else(|| bad(&format!("cannot select `[{inside}]`")))?);
        } else if let Some((name, after)) = backticked(rest) {
            steps.push(Step::Key(name));
            rest = after;
        } else {
            let end = cut::placeholder_len(rest.as_bytes())
                .or_else(|| rest.find(['.', '[']))
                .unwrap_or(rest.len());
            steps.push(match slice(rest, ..end) {
                "" => return Err(bad("lacks a name after a dot")),
                "*" => Step::All,
                name => Step::Key(name.to_owned()),
            });
            rest = slice(rest, end..);
        }
        if steps.len() > MAX_STEPS {
            return Err(bad("has too many steps"));
        }
    }
    Ok(steps)
}

/// A name in backticks, where two of them stand for one, and what follows it.
fn backticked(text: &str) -> Option<(String, &str)> {
    let (mut name, mut rest) =
        text.strip_prefix('`')?.split_once('`').map(|(name, rest)| (name.to_owned(), rest))?;
    while let Some((more, after)) = rest.strip_prefix('`').and_then(|rest| rest.split_once('`')) {
        name.extend(["`", more]);
        rest = after;
    }
    Some((name, rest))
}

fn bracket(inside: &str) -> Result<Option<Step>> {
    if let Some(filter) = inside.strip_prefix('?') {
        return Ok(Some(Step::Filter(Rc::new(Filter::parse(filter)?))));
    }
    let mut parts = Vec::new();
    let mut rest = inside.trim();
    while !rest.is_empty() {
        let end = match rest.chars().next() {
            Some(quote @ ('\'' | '"')) => {
                let mut escaped = false;
                let close = slice(rest, 1..).find(|c| {
                    let closes = c == quote && !escaped;
                    escaped = c == '\\' && !escaped;
                    closes
                });
                close.map_or(rest.len(), |at| at + 2)
            }
            _ => rest.find(',').unwrap_or(rest.len()),
        };
        let Some(step) = selector(slice(rest, ..end).trim()) else { return Ok(None) };
        parts.push(step);
        rest = slice(rest, end..).trim_start_matches([',', ' ']);
    }
    Ok(if parts.len() > 1 { Some(Step::Union(parts)) } else { parts.pop().or(Some(Step::All)) })
}

fn selector(text: &str) -> Option<Step> {
    if let Some(inner) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        let parts = inner.split("\\\\").map(|part| part.replace("\\'", "'").replace('"', "\\\""));
        let quoted = format!("\"{}\"", parts.collect::<Vec<_>>().join("\\\\"));
        return Some(Step::Key(serde_json::from_str(&quoted).unwrap_or_else(|_| inner.to_owned())));
    }
    let bound = |text: &str| match text.trim() {
        "" => Some(None),
        text => text.parse().ok().map(Some),
    };
    match text.splitn(3, ':').collect::<Vec<_>>().as_slice() {
        _ if text.starts_with('"') => serde_json::from_str(text).ok().map(Step::Key),
        ["*"] => Some(Step::All),
        [index] => index.parse().ok().map(Step::Index),
        [start, end, stride @ ..] => {
            let stride = stride.first().map_or(Some(None), |stride| bound(stride))?.unwrap_or(1);
            let stride = usize::try_from(stride).ok().filter(|&stride| stride > 0)?;
            Some(Step::Slice { start: bound(start)?, end: bound(end)?, stride })
        }
        [] => None,
    }
}

/// Takes each match.
pub(crate) type Sink<'s> = dyn FnMut(&str) -> Result<()> + 's;
/// Makes an iterator over a list's items, as often as is needed.
pub(crate) type Items<'i, 'a> = dyn Fn() -> Box<dyn Iterator<Item = Cow<'a, str>> + 'i> + 'i;

pub(crate) struct Walker<'m> {
    root: &'m Root<'m>,
    /// The whole path.
    steps: &'m [Step],
    fuel: Cell<usize>,
}

impl<'m> Walker<'m> {
    pub(crate) fn new(root: &'m Root<'m>, steps: &'m [Step]) -> Self {
        let fuel = root.text.len().saturating_mul(MAX_PASSES).saturating_add(8 << 20);
        Self { root, steps, fuel: Cell::new(fuel) }
    }

    /// Tests an item with the filter that `rest` follows. Its fields take their types from every
    /// item that the filter meets.
    fn passes(&self, raw: &str, filter: &Filter, rest: &[Step]) -> Result<bool> {
        let before = self.steps.get(..self.steps.len() - rest.len() - 1).unwrap_or(&[]);
        let feed = |sink: &mut Sink<'_>| self.root.walk(&[before, &[Step::All]].concat(), sink);
        let table = self.root.table().filter(|_| before.is_empty());
        filter.test(raw, &Reader::new(self.root.masks, table, &feed))
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.fuel.get().checked_sub(bytes + 1);
        let costly = || QueryError::new("the path costs too much; use fewer `..` and `,` in it");
        left.map(|left| self.fuel.set(left)).ok_or_else(costly)
    }

    pub(crate) fn value(&self, raw: &str, steps: &[Step], sink: &mut Sink<'_>) -> Result<()> {
        self.spend(raw.len())?;
        let Some((step, rest)) = steps.split_first() else { return sink(raw) };
        if raw.starts_with('[') {
            let items = || Box::new(json::members(raw).map(|(_, item)| item.into())) as Box<_>;
            self.list(&items, step, rest, sink)
        } else if raw.starts_with('{') {
            self.object(raw, step, rest, sink)
        } else if matches!(step, Step::Descend) {
            Ok(())
        } else {
            let text = json::unquote(raw);
            let inner = text.trim_ascii();
            if json::is_container(inner) && check::is_value(inner) {
                return self.value(inner, steps, sink);
            }
            python::to_json(inner).map_or(Ok(()), |json| self.value(&json, steps, sink))
        }
    }

    fn object(&self, raw: &str, step: &Step, rest: &[Step], sink: &mut Sink<'_>) -> Result<()> {
        let mut values = json::members(raw).map(|(_, value)| value);
        match step {
            Step::Key(name) => {
                let hidden = || {
                    json::members(raw).find_map(|(key, value)| {
                        let key = json::unquote(key);
                        (self.root.masks.is_masked(&key) && self.root.masks.equals(&key, name)?)
                            .then_some(value)
                    })
                };
                let found = json::member(raw, name).or_else(hidden);
                found.map_or(Ok(()), |value| self.value(value, rest, sink))
            }
            Step::Union(choices) => choices.iter().try_for_each(|choice| {
                self.spend(raw.len())?;
                self.object(raw, choice, rest, sink)
            }),
            Step::Descend => {
                self.value(raw, rest, sink)?;
                values.try_for_each(|value| self.child(value, step, rest, sink))
            }
            Step::All | Step::Filter(_) => {
                values.try_for_each(|value| self.child(value, step, rest, sink))
            }
            Step::Index(_) | Step::Slice { .. } => Ok(()),
        }
    }

    pub(crate) fn list(
        &self,
        items: &Items<'_, '_>,
        step: &Step,
        rest: &[Step],
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let position = |at: i64| match usize::try_from(at) {
            Ok(at) => Some(at),
            Err(_) => items().count().checked_sub(usize::try_from(at.unsigned_abs()).ok()?),
        };
        let (start, end, stride) = match step {
            Step::Key(name) => {
                return name
                    .parse()
                    .map_or(Ok(()), |at| self.list(items, &Step::Index(at), rest, sink));
            }
            Step::Union(choices) => {
                self.spend(
                    items().map(|item| item.len()).sum::<usize>().saturating_mul(choices.len() / 4),
                )?;
                return choices.iter().try_for_each(|choice| self.list(items, choice, rest, sink));
            }
            Step::Index(at) => position(*at).map_or((0, 0, 1), |at| (at, at.saturating_add(1), 1)),
            Step::Slice { start, end, stride } => {
                let end = end.map_or(Some(usize::MAX), position).unwrap_or(0);
                (start.and_then(position).unwrap_or(0), end, *stride)
            }
            Step::Descend => {
                rest.split_first()
                    .map_or(Ok(()), |(next, after)| self.list(items, next, after, sink))?;
                (0, usize::MAX, 1)
            }
            Step::All | Step::Filter(_) => (0, usize::MAX, 1),
        };
        items()
            .take(end)
            .skip(start)
            .step_by(stride)
            .try_for_each(|item| self.child(&item, step, rest, sink))
    }

    /// Goes on from a value that `step` has reached.
    fn child(&self, raw: &str, step: &Step, rest: &[Step], sink: &mut Sink<'_>) -> Result<()> {
        match step {
            Step::Filter(filter) if !self.passes(raw, filter, rest)? => Ok(()),
            Step::Descend if raw.starts_with('{') => self.object(raw, step, rest, sink),
            Step::Descend if raw.starts_with('[') => {
                let items = || Box::new(json::members(raw).map(|(_, item)| item.into())) as Box<_>;
                self.spend(raw.len())?;
                self.list(&items, step, rest, sink)
            }
            Step::Descend => Ok(()),
            _ => self.value(raw, rest, sink),
        }
    }
}

pub(crate) const NONE_PASSES: &str = "nothing passes its filter";

/// Why `step` finds nothing in `raw`.
pub(crate) fn explain_miss(raw: &str, step: &Step) -> String {
    let mut names = Vec::new();
    super::field::collect_names(raw, "", &mut names);
    match step {
        Step::Key(name) if raw.starts_with('[') => {
            format!("`{name}` is asked of a list; put `[*]` or an index before it")
        }
        Step::Key(name) if raw.starts_with('{') => {
            format!("there is no `{name}`; {}", suggest(name, &names))
        }
        Step::Filter(filter) => match filter.fields().find(|field| !field.seen.get()) {
            Some(field) if !names.is_empty() => {
                format!("no item has `{}`; {}", field.text, suggest(&field.text, &names))
            }
            _ => NONE_PASSES.to_owned(),
        },
        _ if raw.starts_with('[') => format!("the list has {} items", json::members(raw).count()),
        _ if raw.starts_with('{') => format!("it reaches an object; {}", suggest("", &names)),
        _ => format!("it goes past the value {}", cut::clip(raw, 60)),
    }
}
