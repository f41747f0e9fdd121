//! Swapping found values for placeholders, in a way that restoring undoes exactly.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use crate::{
    Hidden, Kind, MaskKey, Placeholder, Rules, ScanError,
    bytes::slice,
    forms::{Choice, Forms},
    hidden::Form,
    key::{Seen, is_ordinary},
    ledger::Ledger,
    mail,
    restore::{Format, is_inert},
    scan::Span,
};

/// How many placeholders are looked up together.
const BATCH: usize = 32;
const LONGEST_PLACEHOLDER: usize = "[[national_id:]]".len() + 12;

/// A value whose placeholder depends on what surrounds it.
struct Delicate<'t> {
    /// The placeholder and any domain, in the masked text.
    place: Range<usize>,
    /// The placeholder that the value has if its form is the usual one.
    usual: Placeholder,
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
        // Hashing in a loop of its own lets the processor work on several values at once.
        let usuals: Vec<_> =
            spans.iter().map(|span| self.key.placeholder(span.kind, span.value(text))).collect();
        let mut copied = 0;
        for (index, (span, &usual)) in spans.iter().zip(&usuals).enumerate() {
            if index % BATCH == 0 {
                self.ledger.warm(usuals.iter().skip(index).take(BATCH));
            }
            let (kind, value) = (span.kind, span.value(text));
            *self.counts.entry(kind).or_default() += 1;
            out.push_str(slice(text, copied..span.range.start));
            copied = span.range.end;
            if let Some(quote) = span.added_quote() {
                out.push_str(&quote);
                self.keep(usual, value, Form::Number, None)?.push_to(&mut out);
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
                && (mail::passes_for_domain(text, copied, next, &out)
                    || mail::is_parted(slice(text, copied..text.len()), value));
            let start = out.len();
            if span.decoded.is_none() && is_inert(value, out.as_bytes()) && is_ordinary(kind, value)
            {
                self.keep(usual, value, Form::Usual, None)?.push_to(&mut out);
                out.extend(domain);
            } else {
                usual.push_to(&mut out);
                out.extend(domain);
                let spelling = slice(text, span.range.clone());
                delicate.push(Delicate { place: start..out.len(), usual, value, spelling });
            }
            // Restoring would take what follows for the address's domain, so its first mark is masked too.
            if has_false_domain {
                let start = out.len();
                let mark = slice(text, copied..copied + 1);
                let usual = self.key.placeholder(Kind::Literal, mark);
                *self.counts.entry(Kind::Literal).or_default() += 1;
                usual.push_to(&mut out);
                delicate.push(Delicate {
                    place: start..out.len(),
                    usual,
                    value: mark,
                    spelling: mark,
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
        for Delicate { place, usual, value, spelling } in delicate {
            let Choice { value, form, seen } =
                forms.choose(place.clone(), usual.kind(), value, spelling);

            placeholders.push(self.keep(*usual, &value, form, Some(seen))?);
        }
        let mut written = String::new();
        let places = delicate.iter().zip(placeholders);
        for (Delicate { place, .. }, placeholder) in places.filter(|(it, kept)| it.usual != *kept) {
            written.clear();
            placeholder.push_to(&mut written);
            out.replace_range(place.start..place.start + written.len(), &written);
        }
        Ok(())
    }

    /// The placeholder of `value` in this form, which is `usual` if it is ordinary and alone.
    #[inline]
    fn keep(
        &mut self,
        usual: Placeholder,
        value: &str,
        form: Form,
        seen: Option<Seen<'_>>,
    ) -> Result<Placeholder, ScanError> {
        if form == Form::Usual
            && let Some(kept) = self.ledger.enter_usual(&mut self.hidden, usual, value)
        {
            return Ok(kept);
        }
        self.ledger.enter(self.key, &mut self.hidden, (usual.kind(), value), form, seen)
    }
}
