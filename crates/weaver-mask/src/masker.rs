//! Masking the parts of one result.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, hash_map::Entry},
    hash::{BuildHasherDefault, Hasher},
    ops::Range,
};

use crate::{
    Hidden, Kind, Known, MaskKey, Placeholder, Rules, ScanError,
    bytes::slice,
    hidden::Form,
    restore::{Contexts, is_inert},
    scan::{Scanner, SecretFile, Span, Syntax, is_worth_learning, settle},
};

/// The tag in the placeholder of a value that was a JSON number.
const NUMBER_TAG: u8 = 1;
const LONGEST_PLACEHOLDER: usize = "[[national_id:]]".len() + 12;

/// What a [`Masker`] hid.
#[derive(Debug, Clone, Default)]
pub struct Found {
    /// One entry for each distinct placeholder.
    pub hidden: Vec<Hidden>,
    /// How many placeholders of each kind were written, repeats included.
    pub counts: BTreeMap<Kind, usize>,
}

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

/// Masks the texts of one result.
#[derive(Debug)]
pub struct Masker<'a> {
    key: &'a MaskKey,
    rules: &'a Rules,
    known: Vec<&'a Known>,
    syntax: Syntax,
    secret_file: Option<SecretFile>,
    /// Values recognised by what stood around them, to be masked also where they stand bare.
    learned: Known,
    /// Where each placeholder is in `found`.
    positions: HashMap<Id, u32, BuildHasherDefault<Id>>,
    found: Found,
}

impl<'a> Masker<'a> {
    /// Starts on a result. Values in the `known` sets are masked wherever they turn up.
    pub fn new(key: &'a MaskKey, rules: &'a Rules, known: &[&'a Known]) -> Self {
        Self {
            key,
            rules,
            known: known.iter().copied().filter(|set| !set.is_empty()).collect(),
            syntax: Syntax::Unknown,
            secret_file: None,
            learned: Known::default(),
            positions: HashMap::default(),
            found: Found::default(),
        }
    }

    /// Names the file that the result came from, which tells source code from configuration.
    #[must_use]
    pub fn file_name(mut self, path: &str) -> Self {
        self.syntax = Syntax::of_file(path);
        self.secret_file = SecretFile::named(path).filter(|_| !self.rules.reveals(Kind::Secret));
        self
    }

    /// Masks any text. Valid JSON or JSON Lines stays valid.
    pub fn mask_text<'t>(&mut self, text: &'t str) -> Result<Cow<'t, str>, ScanError> {
        let spans = self.detect(text)?;
        self.replace(text, spans)
    }

    /// Masks several texts together, so that a secret named in one is masked in all.
    pub fn mask_all<'t>(&mut self, texts: &[&'t str]) -> Result<Vec<Cow<'t, str>>, ScanError> {
        if let [text] = texts {
            return Ok(vec![self.mask_text(text)?]);
        }
        let spans: Vec<_> = texts.iter().map(|text| self.detect(text)).collect::<Result<_, _>>()?;
        texts.iter().zip(spans).map(|(text, spans)| self.replace(text, spans)).collect()
    }

    /// Gives what was hidden.
    pub fn finish(self) -> Found {
        self.found
    }

    fn detect(&mut self, text: &str) -> Result<Vec<Span>, ScanError> {
        let mut spans = Scanner::new(Some(self.rules), &self.known, self.syntax).scan(text)?;
        if let Some(file) = self.secret_file {
            spans.append(&mut file.secrets(text));
            settle(&mut spans);
        }
        for span in spans.iter().filter(|span| span.is_contextual) {
            let value = span.value(text);
            if is_worth_learning(value) {
                self.learned.insert(value, span.kind);
            }
        }
        Ok(spans)
    }

    fn replace<'t>(
        &mut self,
        text: &'t str,
        mut spans: Vec<Span>,
    ) -> Result<Cow<'t, str>, ScanError> {
        if !self.learned.is_empty() {
            spans.append(&mut Scanner::new(None, &[&self.learned], self.syntax).scan(text)?);
            settle(&mut spans);
        }
        if spans.is_empty() {
            return Ok(Cow::Borrowed(text));
        }
        let covered: usize = spans.iter().map(|span| span.range.len()).sum();
        let mut out =
            String::with_capacity(text.len() - covered + spans.len() * LONGEST_PLACEHOLDER);
        let mut delicate = Vec::new();
        self.positions.reserve(spans.len());
        self.found.hidden.reserve(spans.len());
        let mut copied = 0;
        for span in &spans {
            let value = span.value(text);
            let placeholder = self.key.placeholder(span.kind, value);
            *self.found.counts.entry(span.kind).or_default() += 1;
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
                entry.insert(self.found.hidden.len().try_into().or(Err(ScanError::TooComplex))?);
                self.found.hidden.push(Hidden { placeholder, value: value.into(), form });
            }
            Entry::Occupied(entry) => {
                let held = self.found.hidden.get(*entry.get() as usize);
                held.filter(|held| held.value() == value && held.form == form)
                    .ok_or(ScanError::Collision)?;
            }
        }
        Ok(placeholder)
    }
}
