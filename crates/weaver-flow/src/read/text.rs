//! JSON and YAML text to [`Node`]s.

use std::collections::{BTreeMap, BTreeSet};

use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput};
use serde::{Deserializer, de};
use serde_json::{Number, Value, value::RawValue};

use super::node::{Kind, Node};
use crate::{
    finding::Report,
    limits::{MAX_NESTING, MAX_NODES, MAX_TEXT},
};

const SPLIT: &str = "split the flow into sub-flows, and pass large data as input";

/// `None` if the text cannot be read at all; the report says why.
pub(crate) fn parse(text: &str, report: &mut Report) -> Option<Node> {
    if text.len() > MAX_TEXT {
        report.error(0, format!("the flow is longer than {MAX_TEXT} bytes"), SPLIT);
        return None;
    }
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = Reader { report, text, nodes: 0, bytes: 0, anchors: BTreeMap::new() };
    match serde_json::from_str::<&RawValue>(text) {
        Ok(raw) => {
            let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
            reader.json(raw, &breaks, 1)
        }
        Err(_) => {
            // Any crate in the build can turn comments on, and one would end its list or map.
            let mut options = Options::default();
            options.set_emit_comments(false);
            reader.yaml_document(&mut Parser::new_from_str_with_options(text, options))
        }
    }
}

type Events<'t> = Parser<'t, StrInput<'t>>;

struct Reader<'a> {
    report: &'a mut Report,
    text: &'a str,
    nodes: usize,
    bytes: usize,
    anchors: BTreeMap<usize, Node>,
}

impl Reader<'_> {
    fn fail<T>(&mut self, line: u32, message: impl std::fmt::Display, fix: &str) -> Option<T> {
        self.report.error(line, message, fix);
        None
    }

    fn count(&mut self, line: u32, depth: usize, bytes: usize) -> Option<()> {
        self.nodes += 1;
        self.bytes += bytes;
        if depth > MAX_NESTING {
            return self.fail(
                line,
                format!("values nest deeper than {MAX_NESTING}"),
                "flatten them",
            );
        }
        if self.nodes > MAX_NODES || self.bytes > MAX_TEXT {
            let message = format!("the flow holds over {MAX_NODES} values or {MAX_TEXT} bytes");
            return self.fail(line, message, SPLIT);
        }
        Some(())
    }

    /// Charges for a copy before it is made.
    fn count_copy(&mut self, node: &Node, line: u32, depth: usize) -> Option<()> {
        let keys: usize = node.entries().iter().map(|(key, _)| key.len()).sum();
        self.count(line, depth, keys + node.spelling().map_or(0, str::len))?;
        let mut children = node.items().iter().chain(node.entries().iter().map(|(_, node)| node));
        children.try_for_each(|child| self.count_copy(child, line, depth + 1))
    }

    fn map(&mut self, mut entries: Vec<(String, Node)>, merged: Vec<Node>) -> Kind {
        let mut seen = BTreeSet::new();
        entries.retain(|(key, node)| {
            let first = seen.insert(key.clone());
            if !first {
                self.report.error(node.line, format!("`{key}` is given twice"), "keep one");
            }
            first
        });
        let inherited = merged.iter().flat_map(Node::entries);
        entries.extend(inherited.filter(|(key, _)| seen.insert(key.clone())).cloned());
        Kind::Map(entries)
    }

    fn json(&mut self, raw: &RawValue, breaks: &[usize], depth: usize) -> Option<Node> {
        let text = raw.get();
        let offset = text.as_ptr().addr() - self.text.as_ptr().addr();
        let line = breaks.partition_point(|at| *at < offset) as u32 + 1;
        self.count(line, depth, 0)?;
        let kind = if text.starts_with('{') {
            serde_json::Deserializer::from_str(text).deserialize_map(Entries).map(|entries| {
                let read = |(key, raw)| Some((key, self.json(raw, breaks, depth + 1)?));
                let entries = entries.into_iter().map(read).collect::<Option<_>>()?;
                Some(self.map(entries, Vec::new()))
            })
        } else if text.starts_with('[') {
            serde_json::from_str::<Vec<&RawValue>>(text).map(|items| {
                let items = items.into_iter().map(|raw| self.json(raw, breaks, depth + 1));
                items.collect::<Option<_>>().map(Kind::List)
            })
        } else {
            serde_json::from_str(text).map(|value| Some(Kind::Scalar(value)))
        };
        match kind {
            Ok(kind) => Some(Node { line, kind: kind? }),
            Err(_) => self.fail(line, "a `\\u` escape is half a character", "write the character"),
        }
    }

    fn event<'t>(&mut self, events: &mut Events<'t>) -> Option<(Event<'t>, u32)> {
        match events.next()? {
            Ok((event, span)) => Some((event, span.start.line() as u32)),
            Err(error) => {
                let line = error.marker().line();
                // The parser often notices a line or two after the fault.
                let near = || self.text.lines().take(line).skip(line.saturating_sub(3));
                let source = near().last().unwrap_or_default();
                let fix = if near().any(|it| it.contains('\u{a0}')) {
                    "retype the no-break space on this line or just above"
                } else if near().any(|it| it.trim_start().starts_with("//")) {
                    "start a comment with `#`, not with `//`"
                } else if near().any(|it| it.starts_with("```")) {
                    "remove the lines of the Markdown code fence"
                } else if source.contains("${") {
                    "put quotes around each value that holds a reference, as in \"${name}\""
                } else {
                    "check the indentation (spaces only), brackets and quotes here and just above"
                };
                self.fail(line as u32, format!("not valid YAML or JSON: {}", error.info()), fix)
            }
        }
    }

    fn yaml_document(&mut self, events: &mut Events<'_>) -> Option<Node> {
        let mut root = None;
        loop {
            match self.event(events)? {
                (Event::StreamEnd { .. }, _) => {
                    return root.or_else(|| self.fail(1, "the flow is empty", "add `steps`"));
                }
                (event, line) if event.is_node() => {
                    let node = self.yaml(event, line, events, 1)?;
                    if !node.is_null() && root.replace(node).is_some() {
                        return self.fail(line, "a second document starts", "keep one flow a file");
                    }
                }
                _ => {}
            }
        }
    }

    fn yaml(
        &mut self,
        event: Event<'_>,
        line: u32,
        events: &mut Events<'_>,
        depth: usize,
    ) -> Option<Node> {
        self.count(line, depth, event.scalar().map_or(0, |(text, _)| text.len()))?;
        let is_text = event.tag().is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
        if event.tag().is_some() && !is_text {
            self.report.error(line, "YAML tags are not read", "remove the tag, or quote the value");
        }
        let kind = match &event {
            Event::Alias { anchor_id, .. } => {
                let Some(node) = self.anchors.remove(anchor_id) else {
                    return self.fail(line, "an alias refers to what holds it", "write the value");
                };
                self.count_copy(&node, line, depth)?;
                self.anchors.insert(*anchor_id, node.clone());
                return Some(Node { line, ..node });
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if !is_text => {
                plain(value)
            }
            Event::Scalar { value, .. } => Kind::Scalar(value.as_ref().into()),
            Event::SequenceStart { .. } => {
                let mut items = Vec::new();
                while let Some((event, line)) = Some(self.event(events)?).filter(|e| e.0.is_node())
                {
                    items.push(self.yaml(event, line, events, depth + 1)?);
                }
                Kind::List(items)
            }
            _ => self.yaml_map(events, depth)?,
        };
        let node = Node { line, kind };
        if let Some(id) = event.anchor_id() {
            self.anchors.insert(id, node.clone());
        }
        Some(node)
    }

    fn yaml_map(&mut self, events: &mut Events<'_>, depth: usize) -> Option<Kind> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some((key, line)) = Some(self.event(events)?).filter(|e| e.0.is_node()) {
            let Some((key, style)) = key.scalar() else {
                return self.fail(line, "a key is not text", "put quotes around it");
            };
            let (event, _) = self.event(events)?;
            let node = self.yaml(event, line, events, depth + 1)?;
            match node.kind {
                Kind::Map(_) if key == "<<" && matches!(style, ScalarStyle::Plain { .. }) => {
                    merged.push(node)
                }
                Kind::List(maps) if key == "<<" && maps.iter().all(Node::is_map) => {
                    merged.extend(maps)
                }
                _ => entries.push((key.to_owned(), node)),
            }
        }
        Some(self.map(entries, merged))
    }
}

/// An object's entries in order, repeats included.
struct Entries;

impl<'de> de::Visitor<'de> for Entries {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

/// What an unquoted scalar means, where YAML 1.1 and 1.2 agree.
fn plain(text: &str) -> Kind {
    let ambiguous = || Kind::Ambiguous(text.to_owned());
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Kind::Scalar(Value::Null),
        "true" | "True" | "TRUE" => return Kind::Scalar(true.into()),
        "false" | "False" | "FALSE" => return Kind::Scalar(false.into()),
        "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off" | "OFF" => {
            return ambiguous();
        }
        _ => {}
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    if let Some(number) = text.strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok())
    {
        return Kind::Scalar(number.into());
    }
    if let Ok(number) = text.strip_prefix('+').unwrap_or(text).parse::<Number>() {
        // YAML 1.1 takes an exponent only after a point and with a sign.
        let agreed = text.split_once(['e', 'E']).is_none_or(|(mantissa, exponent)| {
            mantissa.contains('.') && exponent.starts_with(['+', '-'])
        });
        return if agreed { Kind::Scalar(number.into()) } else { ambiguous() };
    }
    if let Some(number) = text.strip_prefix('.').filter(|fraction| is_digits(fraction)) {
        return plain(&format!("0.{number}"));
    }
    let in_radix = |prefix, radix| {
        unsigned.strip_prefix(prefix).is_some_and(|d| u128::from_str_radix(d, radix).is_ok())
    };
    let is_numeral = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && unsigned.replace('_', "").parse::<f64>().is_ok();
    let is_base_60 = !unsigned.starts_with('0')
        && unsigned.split(':').all(is_digits)
        && unsigned.split(':').skip(1).all(|part| part.parse::<u8>().is_ok_and(|n| n < 60));
    let is_special = [".inf", ".nan"].iter().any(|word| unsigned.eq_ignore_ascii_case(word));
    if is_numeral
        || is_base_60
        || is_special
        || in_radix("0o", 8)
        || in_radix("0b", 2)
        || in_radix("0x", 16)
    {
        return ambiguous();
    }
    let day: Vec<_> = text.split(['T', ' ']).next().unwrap_or_default().splitn(3, '-').collect();
    if day.iter().map(|part| part.len()).eq([4, 2, 2]) && day.iter().all(|part| is_digits(part)) {
        return Kind::Date(text.to_owned());
    }
    Kind::Scalar(text.into())
}
