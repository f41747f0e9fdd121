//! The masked copy of a result.

use std::collections::BTreeMap;

use serde_json::Value;
use weaver_mask::{Hidden, Kind, RestoreError, placeholders, restore_exact};

use crate::{
    Advice,
    parts::{self, Block, Coding, Parts, Structured},
};

/// A complete result with its secrets and personal data masked and its field rules applied.
pub struct Masked {
    pub(crate) parts: Parts,
    pub(crate) counts: BTreeMap<Kind, usize>,
    /// The masked result before a field rule removed something.
    pub(crate) withheld: Option<Box<Parts>>,
    pub(crate) file_name: Option<String>,
    /// What its note tells the model to ask of a person.
    pub advice: Advice,
}

impl Masked {
    /// Text that was put together from masked results, as a flow's output is. Masking it again
    /// would hide its placeholders behind new ones.
    pub fn derived(text: String, is_error: bool) -> Self {
        let mut counts = BTreeMap::new();
        for (_, placeholder) in placeholders(&text) {
            *counts.entry(placeholder.kind()).or_default() += 1;
        }
        let parts = Parts::of_text(text, is_error);
        Self { parts, counts, withheld: None, file_name: None, advice: Advice::default() }
    }

    /// The bytes of its blocks.
    pub fn size(&self) -> usize {
        self.parts.blocks.iter().map(|block| block.content().len()).sum()
    }

    /// Whether the tool reported a failure.
    pub fn is_error(&self) -> bool {
        self.parts.is_error
    }

    /// How many placeholders of each kind it holds.
    pub fn counts(&self) -> &BTreeMap<Kind, usize> {
        &self.counts
    }

    /// Its text, with structured content where that says something else.
    pub fn text(&self) -> String {
        text_of(&self.parts)
    }

    /// The whole result as data: its structured content, else the JSON in its text, else the text.
    pub fn to_value(&self) -> Value {
        value_of(&self.parts)
    }

    /// The result as the tool wrote it, for a token that declares raw passthrough.
    pub fn unmask(self, hidden: &[Hidden]) -> Result<Self, RestoreError> {
        let values: BTreeMap<_, _> =
            hidden.iter().map(|value| (value.placeholder(), value)).collect();
        let mut parts = self.withheld.map_or(self.parts, |whole| *whole);
        for text in parts.texts_mut() {
            *text = restore_exact(text, |wanted| values.get(&wanted).copied())?.into_owned();
        }
        Ok(Self { parts, counts: BTreeMap::new(), withheld: None, ..self })
    }

    /// What was done to the result, in words; empty if nothing was.
    pub(crate) fn redaction_notes(&self) -> String {
        if self.counts.is_empty() && self.withheld.is_none() {
            return String::new();
        }
        let masks: Vec<_> =
            self.counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        let masked = (!masks.is_empty()).then(|| format!("masked {}", masks.join(", ")));
        let withheld = self.withheld.is_some().then(|| "withheld fields by rule".to_owned());
        masked.into_iter().chain(withheld).collect::<Vec<_>>().join("; ")
    }
}

pub(crate) fn text_of(parts: &Parts) -> String {
    let blocks = parts.blocks.iter().filter(|block| block.coding != Coding::Media);
    parts::join(&blocks.map(Block::content).chain(parts.distinct_structured()).collect::<Vec<_>>())
}

pub(crate) fn value_of(parts: &Parts) -> Value {
    if let Some(Structured::Own { json, .. }) = &parts.structured {
        return serde_json::from_str(json).unwrap_or_else(|_| json.as_str().into());
    }
    let text = text_of(parts);
    let is_container = text.trim_start().starts_with(['{', '[']);
    let json = is_container.then(|| serde_json::from_str(&text).ok()).flatten();
    let rows = || serde_json::from_str(&weaver_data::python_rows(&text)?).ok();
    json.or_else(rows).unwrap_or(text.into())
}
