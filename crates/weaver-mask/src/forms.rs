//! Choosing the form in which a value is kept, so that restoring gives its spelling back.

use std::{borrow::Cow, ops::Range};

use crate::{
    Kind,
    bytes::slice,
    hidden::Form,
    key::{Seen, is_ordinary},
    restore::{Contexts, Format, Origin, Place, Places, is_mild},
    sections,
};

/// How one value is kept.
pub(crate) struct Choice<'v> {
    /// What a reader of the text gets.
    pub(crate) value: Cow<'v, str>,
    pub(crate) form: Form,
    pub(crate) seen: Seen<'v>,
}

/// Chooses the forms in one masked text, from left to right.
pub(crate) struct Forms<'t> {
    text: &'t str,
    format: Format,
    contexts: Contexts<'t>,
    /// Made only once a value needs them.
    views: Option<Views<'t>>,
}

/// The text as restoring sees it without a name, and as the files that it shows.
struct Views<'t> {
    unnamed: Places<'t>,
    /// The files still ahead, last first.
    files: Vec<(Range<usize>, Format)>,
    /// The reader of the last of `files`.
    file: Option<Places<'t>>,
}

impl<'t> Forms<'t> {
    pub(crate) fn new(text: &'t str, format: Format) -> Self {
        Self { text, format, contexts: Contexts::new(text), views: None }
    }

    /// The placeholder at `range` replaced `spelling`, which the scanner decoded as `scanned`.
    pub(crate) fn choose<'v>(
        &mut self,
        range: Range<usize>,
        kind: Kind,
        scanned: &'v str,
        spelling: &'v str,
    ) -> Choice<'v> {
        let context = self.contexts.at(range.clone());
        let seen = Seen { context, spelling };
        let is_implied = context.implies(scanned, spelling);
        if is_implied && is_mild(scanned) {
            return Choice { value: scanned.into(), form: Form::Usual, seen };
        }

        let views = self.views.get_or_insert_with(|| Views::new(self.text, self.format));
        let unnamed = views.unnamed.at(range.clone());
        let named = views.in_file(self.text, range);
        let place = named.as_ref().unwrap_or(&unnamed);
        let value = place.value_of(spelling, scanned);
        let is_usual =
            place.implies(&value, spelling) && (named.is_none() || unnamed.gives(&value, spelling));
        let form = match is_ordinary(kind, &value) {
            false if is_usual => Form::Portable,
            true if is_usual && is_implied && value == scanned => Form::Usual,
            _ => Form::Quoted(Box::new(Origin::new(&value, spelling, place, &unnamed))),
        };
        Choice { value, form, seen }
    }
}

impl<'t> Views<'t> {
    fn new(text: &'t str, format: Format) -> Self {
        let files = if format.is_known() {
            vec![(0..text.len(), format)]
        } else {
            let shown = sections(text).into_iter().rev();
            shown.map(|section| (section.range, Format::of_file(section.path))).collect()
        };
        Self { unnamed: Places::new(text, Format::default()), files, file: None }
    }

    fn in_file(&mut self, text: &'t str, range: Range<usize>) -> Option<Place<'t>> {
        while self.files.pop_if(|(file, _)| file.end < range.end).is_some() {
            self.file = None;
        }
        let (file, format) = self.files.last().filter(|(file, _)| file.start <= range.start)?;
        let places =
            self.file.get_or_insert_with(|| Places::new(slice(text, file.clone()), *format));
        Some(places.at(range.start - file.start..range.end - file.start))
    }
}
