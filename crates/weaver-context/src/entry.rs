//! An event once ingested: its text, and what each size of it costs in each format.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use serde_json::{Value, json};
use weaver_contracts::Frame;
use weaver_data::tokens;

use crate::{Action, Body, Format, Kind, cut, render};

/// Tokens of text that the short form keeps.
const SHORT_HEAD: usize = 48;
/// Tokens of text that even the hardest cut keeps.
const LEAST_HEAD: usize = 8;
/// What the marker and the wrapper of cut arguments cost at most.
const MARKER_COST: usize = 16;

/// How much of an entry to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Size {
    Whole,
    /// Its first lines, and a Frame's Handles.
    Short,
    /// As much as fits this many tokens.
    Cut(usize),
}

/// Token counts, one for each format.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Costs([usize; 3]);

impl Costs {
    pub(crate) fn new(cost: impl FnMut(Format) -> usize) -> Self {
        Self(Format::ALL.map(cost))
    }

    pub(crate) fn get(self, format: Format) -> usize {
        let [text, openai, anthropic] = self.0;
        match format {
            Format::Text => text,
            Format::OpenAi => openai,
            Format::Anthropic => anthropic,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) id: Arc<str>,
    pub(crate) kind: Kind,
    pub(crate) unit: usize,
    pub(crate) text: Arc<str>,
    pub(crate) is_error: bool,
    /// For a call and its results, the id that joins them in a prompt.
    pub(crate) call_id: String,
    /// A call's tool as it was named, and as providers accept it.
    pub(crate) tool: String,
    pub(crate) provider_name: String,
    arguments: String,
    /// The line that names a Frame's Handles. It follows every size of the text.
    handles: String,
    /// The part of the text that the short form draws on: for a Frame, the summary.
    summary_len: usize,
    framing: Costs,
    whole: Costs,
    /// Measured when first needed, which for most turns is never.
    short: OnceLock<Costs>,
    least: usize,
}

impl Entry {
    pub(crate) fn new(id: Arc<str>, body: Body, unit: usize, call_id: String) -> Self {
        let plain = |kind, text: String| Self {
            id,
            kind,
            unit,
            summary_len: text.len(),
            text: text.into(),
            is_error: false,
            call_id,
            tool: String::new(),
            provider_name: String::new(),
            arguments: String::new(),
            handles: String::new(),
            framing: Costs::default(),
            whole: Costs::default(),
            short: OnceLock::new(),
            least: 0,
        };
        let entry = match body {
            Body::System(text) => plain(Kind::System, text),
            Body::User(text) => plain(Kind::User, text),
            Body::Assistant(text) => plain(Kind::Assistant, text),
            Body::Fact(text) => plain(Kind::Fact, text),
            Body::ToolCall(call) => Self {
                provider_name: call.provider_name(),
                tool: call.tool,
                arguments: call.arguments,
                ..plain(Kind::ToolCall, call.text)
            },
            Body::Frame { frame, is_error } => Self {
                is_error: is_error || metadata(&frame, "is_error") == Some(&Value::Bool(true)),
                summary_len: frame.summary.len(),
                handles: frame
                    .handle_refs
                    .iter()
                    .flatten()
                    .map(|id| format!("\n[handle: {id}]"))
                    .collect(),
                ..plain(Kind::Frame, frame_text(&frame))
            },
        };
        entry.measured()
    }

    fn measured(mut self) -> Self {
        let names = tokens::count(&self.call_id) + tokens::count(&self.provider_name);
        self.framing = Costs::new(|format| render::framing(format, self.kind) + names);
        self.least = LEAST_HEAD + MARKER_COST + self.measure(Format::OpenAi, &self.handles);
        self.whole = self.measure_all(&self.whole_body(Format::Text), &self.arguments);
        self
    }

    fn short_costs(&self) -> Costs {
        let has_more_than_summary = self.summary_len < self.text.len();
        if !has_more_than_summary && self.whole.get(Format::Text) <= self.least + SHORT_HEAD {
            return self.whole;
        }
        let arguments = (self.kind == Kind::ToolCall).then(|| self.short_body(Format::OpenAi));
        let short =
            self.measure_all(&self.short_body(Format::Text), &arguments.unwrap_or_default());
        Costs::new(|format| short.get(format).min(self.whole.get(format)))
    }

    /// Most texts are written alike in every format, and are then counted once.
    fn measure_all(&self, text: &str, arguments: &str) -> Costs {
        let mut previous = (Cow::Borrowed(""), 0);
        Costs::new(|format| {
            let body = if self.shows_arguments(format) { arguments } else { text };
            let written = render::as_written(format, self.kind, body);
            if written != previous.0 {
                previous.1 = tokens::count(&written);
                previous.0 = written;
            }
            previous.1
        })
    }

    fn measure(&self, format: Format, body: &str) -> usize {
        tokens::count(&render::as_written(format, self.kind, body))
    }

    /// What it adds to a prompt, framing included: a close estimate that errs high.
    pub(crate) fn cost(&self, format: Format, size: Size) -> usize {
        self.framing.get(format) + self.body_cost(format, size)
    }

    fn body_cost(&self, format: Format, size: Size) -> usize {
        match size {
            Size::Whole => self.whole.get(format),
            Size::Short => self.short.get_or_init(|| self.short_costs()).get(format),
            Size::Cut(cap) => self.whole.get(format).min(cap.max(self.least)),
        }
    }

    pub(crate) fn action(&self, format: Format, size: Size) -> Action {
        match (self.kind, size) {
            _ if self.body_cost(format, size) == self.whole.get(format) => Action::Kept,
            (Kind::Frame, Size::Short) => Action::Shrunk,
            _ => Action::Cut,
        }
    }

    pub(crate) fn handles(&self) -> &str {
        &self.handles
    }

    /// What a prompt shows: for a call in messages its arguments as JSON, and otherwise text.
    pub(crate) fn body(&self, format: Format, size: Size) -> Cow<'_, str> {
        match size {
            _ if self.action(format, size) == Action::Kept => self.whole_body(format),
            Size::Short => self.short_body(format).into(),
            _ => self.cut_body(format, self.body_cost(format, size)).into(),
        }
    }

    fn shows_arguments(&self, format: Format) -> bool {
        self.kind == Kind::ToolCall && format != Format::Text
    }

    fn whole_body(&self, format: Format) -> Cow<'_, str> {
        match self.handles.as_str() {
            _ if self.shows_arguments(format) => self.arguments.as_str().into(),
            "" => (*self.text).into(),
            handles => format!("{}{handles}", self.text).into(),
        }
    }

    fn short_body(&self, format: Format) -> String {
        self.shortened(format, self.text.get(..self.summary_len).unwrap_or_default(), SHORT_HEAD)
    }

    fn cut_body(&self, format: Format, cap: usize) -> String {
        let mut keep = cap - self.least + LEAST_HEAD;
        loop {
            let body = self.shortened(format, &self.text, keep);
            let cost = self.measure(format, &body);
            if cost <= cap || keep == 0 {
                return body;
            }
            // Escaping for JSON made it dearer than the plain text.
            keep = keep * cap / cost;
        }
    }

    fn shortened(&self, format: Format, text: &str, keep: usize) -> String {
        match self.kind {
            _ if self.shows_arguments(format) => {
                json!({"input": cut::head(&self.arguments, keep)}).to_string()
            }
            Kind::Frame | Kind::ToolCall => cut::head(text, keep) + &self.handles,
            _ => cut::ends(text, keep),
        }
    }
}

fn metadata<'a>(frame: &'a Frame, key: &str) -> Option<&'a Value> {
    frame.metadata.as_ref()?.get(key)
}

/// The summary, and whatever the Frame's other fields add to it.
fn frame_text(frame: &Frame) -> String {
    let mut text = frame.summary.to_string();
    let data = frame.structured_data.get().map(|data| Value::Object(data.clone()));
    if let Some(data) = data.filter(|data| !repeats(data, &text)) {
        text = format!("{text}\n{data}");
    }
    // Weaver's firewall words its note for the model; other producers have only `redaction_notes`.
    let note = metadata(frame, "note").and_then(Value::as_str).or(frame.redaction_notes.as_deref());
    if let Some(note) = note.filter(|note| !text.contains(note)) {
        text = format!("{text}\n{note}");
    }
    text
}

/// Whether `data` is the summary again: parsed, or wrapped in an object of one field.
fn repeats(data: &Value, summary: &str) -> bool {
    let parsed = weaver_data::values::read_quoted::<Value>(summary);
    let is_summary = |value: &Value| {
        parsed.as_ref() == Some(value)
            || value.as_str().is_some_and(|text| text.trim() == summary.trim())
    };
    is_summary(data)
        || data
            .as_object()
            .is_some_and(|fields| fields.len() <= 1 && fields.values().all(is_summary))
}
