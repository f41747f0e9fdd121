//! Swapping found values for placeholders, in a way that restoring undoes exactly.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, hash_map::Entry},
    hash::{BuildHasherDefault, Hasher},
    ops::Range,
};

use crate::{
    Hidden, Kind, MaskKey, Placeholder, Rules, ScanError,
    bytes::slice,
    hidden::Form,
    restore::{Contexts, is_inert},
    scan::Span,
};

/// The tag in the placeholder of a value that was a JSON number.
const NUMBER_TAG: u8 = 1;
const LONGEST_PLACEHOLDER: usize = "[[national_id:]]".len() + 12;

/// A placeholder as a map's key, and its own hash: nobody without the key can choose one.
#[derive(Debug, Default, PartialEq, Eq)]
struct Id([u8; 8]);

impl Id {
    fn of(placeholder: Placeholder) -> Self {
        let [a, b, c, d, e, f] = placeholder.id();
        Self([a, b, c, d, e, placeholder.kind() as u8, 0, f])
    }
}

impl std::hash::Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

impl Hasher for Id {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().unwrap_or_default();
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(self.0)
    }
}

/// Writes the placeholders of one result, and collects the values behind them.
#[derive(Debug)]
pub(crate) struct Swapper<'a> {
    key: &'a MaskKey,
    /// Where each placeholder is in `hidden`.
    positions: HashMap<Id, u32, BuildHasherDefault<Id>>,
    pub(crate) hidden: Vec<Hidden>,
    pub(crate) counts: BTreeMap<Kind, usize>,
}

impl<'a> Swapper<'a> {
    pub(crate) fn new(key: &'a MaskKey, _rules: &Rules) -> Self {
        Self { key, positions: HashMap::default(), hidden: Vec::new(), counts: BTreeMap::new() }
    }

    /// Replaces `spans`, which are in order and do not overlap.
    pub(crate) fn swap<'t>(
        &mut self,
        text: &'t str,
        spans: &[Span],
    ) -> Result<Cow<'t, str>, ScanError> {
        if spans.is_empty() {
            return Ok(Cow::Borrowed(text));
        }
        let covered: usize = spans.iter().map(|span| span.range.len()).sum();
        let mut out =
            String::with_capacity(text.len() - covered + spans.len() * LONGEST_PLACEHOLDER);
        let mut delicate = Vec::new();
        self.positions.reserve(spans.len());
        self.hidden.reserve(spans.len());
        let mut copied = 0;
        for span in spans {
            let value = span.value(text);
            let placeholder = self.key.placeholder(span.kind, value);
            *self.counts.entry(span.kind).or_default() += 1;
            out.push_str(slice(text, copied..span.range.start));
            copied = span.range.end;
            if let Some(quote) = span.added_quote() {
                out.push_str(&quote);
                self.keep(placeholder.respelled(NUMBER_TAG), value, Form::Number)?
                    .push_to(&mut out);
                out.push_str(&quote);
            } else if span.decoded.is_none() && is_inert(value, out.as_bytes()) {
                self.keep(placeholder, value, Form::Usual)?.push_to(&mut out);
            } else {
                let start = out.len();
                placeholder.push_to(&mut out);
                delicate.push((start..out.len(), placeholder, span));
            }
        }
        out.push_str(slice(text, copied..text.len()));

        // Restoring escapes a value to suit its place. Where that would not give the original
        // bytes, the spelling is kept under a placeholder of its own.
        let mut contexts = Contexts::new(&out);
        let mut respelled: Vec<(Range<usize>, Placeholder)> = Vec::new();
        for (place, placeholder, span) in delicate {
            let (value, spelling) = (span.value(text), slice(text, span.range.clone()));
            let context = contexts.at(place.clone());
            if context.escape(value).is_ok_and(|escaped| escaped == spelling) {
                self.keep(placeholder, value, Form::Usual)?;
                continue;
            }
            let hash = blake3::Hasher::new()
                .update(&context.to_bytes())
                .update(spelling.as_bytes())
                .finalize();
            let tag = self.key.placeholder(span.kind, &hash.to_hex()).id()[0];
            let form = Form::Spelled(Box::new((context, spelling.to_owned())));
            let mut tags =
                (0..=u8::MAX).map(|step| tag.wrapping_add(step)).filter(|&tag| tag > NUMBER_TAG);
            let kept = tags
                .find_map(|tag| self.keep(placeholder.respelled(tag), value, form.clone()).ok());
            respelled.push((place, kept.ok_or(ScanError::Collision)?));
        }
        for (place, placeholder) in respelled {
            out.replace_range(place, &placeholder.to_string());
        }
        Ok(Cow::Owned(out))
    }

    fn keep(
        &mut self,
        placeholder: Placeholder,
        value: &str,
        form: Form,
    ) -> Result<Placeholder, ScanError> {
        match self.positions.entry(Id::of(placeholder)) {
            Entry::Vacant(entry) => {
                entry.insert(self.hidden.len().try_into().or(Err(ScanError::TooComplex))?);
                self.hidden.push(Hidden { placeholder, value: value.into(), form });
            }
            Entry::Occupied(entry) => {
                let held = self.hidden.get(*entry.get() as usize);
                held.filter(|held| held.value() == value && held.form == form)
                    .ok_or(ScanError::Collision)?;
            }
        }
        Ok(placeholder)
    }
}
