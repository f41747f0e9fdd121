//! Swapping found values for placeholders, in a way that restoring undoes exactly.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use crate::{
    Hidden, Kind, MaskKey, Placeholder, Rules, ScanError,
    bytes::slice,
    forms::{Choice, Forms},
    hidden::Form,
    key::is_ordinary,
    ledger::Ledger,
    mail,
    restore::{Format, is_inert},
    scan::Span,
};

const LONGEST_PLACEHOLDER: usize = "[[national_id:]]".len() + 12;

/// A value whose placeholder depends on what surrounds it.
struct Delicate<'t> {
    /// The placeholder and any domain, in the masked text.
    place: Range<usize>,
    kind: Kind,
    value: &'t str,
    spelling: &'t str,
}

/// Writes the placeholders of one result, and collects the values behind them.
#[derive(Debug)]
pub(crate) struct Swapper<'a> {
    key: &'a MaskKey,
    shows_domains: bool,
    /// What the name of the result's file says, if it has one.
    pub(crate) format: Format,
    ledger: Ledger,
    pub(crate) hidden: Vec<Hidden>,
    pub(crate) counts: BTreeMap<Kind, usize>,
}

impl<'a> Swapper<'a> {
    pub(crate) fn new(key: &'a MaskKey, rules: &Rules) -> Self {
        Self {
            key,
            shows_domains: !rules.hides_domains,
            format: Format::default(),
            ledger: Ledger::default(),
            hidden: Vec::new(),
            counts: BTreeMap::new(),
        }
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
        let mut out = String::with_capacity(text.len() + spans.len() * LONGEST_PLACEHOLDER);
        let mut delicate = Vec::new();
        self.ledger.reserve(spans.len());
        self.hidden.reserve(spans.len());
        let mut copied = 0;
        for (index, span) in spans.iter().enumerate() {
            let (kind, value) = (span.kind, span.value(text));
            *self.counts.entry(kind).or_default() += 1;
            out.push_str(slice(text, copied..span.range.start));
            copied = span.range.end;
            if let Some(quote) = span.added_quote() {
                out.push_str(&quote);
                self.keep(kind, value, Form::Number)?.push_to(&mut out);
                out.push_str(&quote);
                continue;
            }

            let is_address = kind == Kind::Email;
            let domain = (is_address && self.shows_domains)
                .then(|| mail::shown_domain(value, text, &span.range, &out))
                .flatten();
            let next = spans.get(index + 1).map_or(usize::MAX, |next| next.range.start);
            let has_false_domain = is_address
                && domain.is_none()
                && next > copied
                && mail::passes_for_domain(text, copied, next, &out);
            let start = out.len();
            if span.decoded.is_none() && is_inert(value, out.as_bytes()) && is_ordinary(kind, value)
            {
                self.keep(kind, value, Form::Usual)?.push_to(&mut out);
                out.extend(domain);
            } else {
                Placeholder::new(kind, [0; 6]).push_to(&mut out);
                out.extend(domain);
                let spelling = slice(text, span.range.clone());
                delicate.push(Delicate { place: start..out.len(), kind, value, spelling });
            }
            // Restoring would move the address to what follows this `@`, so the `@` is masked too.
            if has_false_domain {
                let (start, kind) = (out.len(), Kind::Literal);
                *self.counts.entry(kind).or_default() += 1;
                Placeholder::new(kind, [0; 6]).push_to(&mut out);
                delicate.push(Delicate {
                    place: start..out.len(),
                    kind,
                    value: "@",
                    spelling: "@",
                });
                copied += 1;
            }
        }
        out.push_str(slice(text, copied..text.len()));
        self.fill_in(&mut out, &delicate)?;
        Ok(Cow::Owned(out))
    }

    /// Gives each delicate value the placeholder of the form that brings its spelling back.
    fn fill_in(&mut self, out: &mut String, delicate: &[Delicate<'_>]) -> Result<(), ScanError> {
        let mut forms = Forms::new(out, self.format);
        let mut placeholders = Vec::with_capacity(delicate.len());
        for Delicate { place, kind, value, spelling } in delicate {
            let Choice { value, form, seen } = forms.choose(place.clone(), *kind, value, spelling);

            placeholders.push(self.ledger.enter(
                self.key,
                &mut self.hidden,
                (*kind, &value),
                form,
                Some(seen),
            )?);
        }
        let mut written = String::new();
        for (Delicate { place, .. }, placeholder) in delicate.iter().zip(placeholders) {
            written.clear();
            placeholder.push_to(&mut written);
            out.replace_range(place.start..place.start + written.len(), &written);
        }
        Ok(())
    }

    fn keep(&mut self, kind: Kind, value: &str, form: Form) -> Result<Placeholder, ScanError> {
        self.ledger.enter(self.key, &mut self.hidden, (kind, value), form, None)
    }
}
