//! Masking the parts of one result.

use std::{borrow::Cow, collections::BTreeMap};

use crate::{
    Hidden, Kind, Known, MaskKey, Rules, ScanError,
    scan::{Scanner, SecretFile, Span, Syntax, is_worth_learning, settle},
    swap::Swapper,
};

/// What a [`Masker`] hid.
#[derive(Debug, Clone, Default)]
pub struct Found {
    /// One entry for each distinct placeholder.
    pub hidden: Vec<Hidden>,
    /// How many placeholders of each kind were written, repeats included.
    pub counts: BTreeMap<Kind, usize>,
}

/// Masks the texts of one result.
#[derive(Debug)]
pub struct Masker<'a> {
    rules: &'a Rules,
    known: Vec<&'a Known>,
    syntax: Syntax,
    secret_file: Option<SecretFile>,
    /// Values recognised by what stood around them, to be masked also where they stand bare.
    learned: Known,
    swapper: Swapper<'a>,
}

impl<'a> Masker<'a> {
    /// Starts on a result. Values in the `known` sets are masked wherever they turn up.
    pub fn new(key: &'a MaskKey, rules: &'a Rules, known: &[&'a Known]) -> Self {
        Self {
            rules,
            known: known.iter().copied().filter(|set| !set.is_empty()).collect(),
            syntax: Syntax::Unknown,
            secret_file: None,
            learned: Known::default(),
            swapper: Swapper::new(key, rules),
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
        Found { hidden: self.swapper.hidden, counts: self.swapper.counts }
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
        self.swapper.swap(text, &spans)
    }
}
