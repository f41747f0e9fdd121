//! A text that is queried more than once, and what the first query learnt of it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::source::offset_in;
use super::{ExpandOptions, Page, Query};
use crate::cut::slice;
use crate::error::Result;
use crate::format::check::MainList;
use crate::format::table::{Table, Types};
use crate::format::{self, Document, Format, Syntax};
use crate::json;

/// The places of rows that are shorter on average would take too much memory beside the text.
const SHORTEST_ROW: usize = 32;

/// A text whose JSON is checked, or whose columns are typed, once, however often it is queried.
#[derive(Debug)]
pub struct StoredText {
    text: Arc<String>,
    /// Where the JSON is, and its main list. No file name changes how such a text is read.
    json: OnceLock<(Range<usize>, Option<MainList>)>,
    /// Where the main list's items are in it.
    rows: OnceLock<Vec<Range<usize>>>,
    /// The types of its columns, if it is a table.
    types: OnceLock<Arc<Types>>,
}

impl StoredText {
    /// Reads nothing yet.
    pub fn new(text: Arc<String>) -> Self {
        Self { text, json: OnceLock::new(), rows: OnceLock::new(), types: OnceLock::new() }
    }

    /// The text itself.
    pub fn text(&self) -> &Arc<String> {
        &self.text
    }

    /// The page that [`expand`](crate::expand) gives for the text.
    pub fn expand(&self, query: &Query, options: &ExpandOptions<'_>) -> Result<Page> {
        super::page_of(&self.text, Some(self), query, options)
    }

    pub(super) fn format(&self, file_name: Option<&str>) -> Format<'_> {
        if let Some((span, list)) = self.json.get() {
            let text = slice(&self.text, span.clone()).into();
            return Format::Json(Document {
                syntax: Syntax::Json,
                text,
                list: list.clone(),
                around: ["", ""],
            });
        }
        let format = format::detect(&self.text, file_name);
        if let Format::Json(Document { text: Cow::Borrowed(json), list, around: ["", ""], .. }) =
            &format
            && let Some(start) = offset_in(&self.text, json)
        {
            self.json.get_or_init(|| (start..start + json.len(), list.clone()));
        }
        format
    }

    /// The types of `table`, which must be the whole text.
    pub(super) fn types(&self, table: &Table<'_>) -> Arc<Types> {
        Arc::clone(self.types.get_or_init(|| table.survey(table.rows())))
    }

    /// Where the items of `list` are, if it is the text's main list.
    pub(super) fn rows(&self, list: &str) -> Option<&[Range<usize>]> {
        let (span, Some(main)) = self.json.get()? else { return None };
        let is_main = std::ptr::eq(list, slice(slice(&self.text, span.clone()), main.span.clone()));
        if !is_main || !list.starts_with('[') || list.len() < main.count * SHORTEST_ROW {
            return None;
        }
        let place = |(_, row): (_, &str)| offset_in(list, row).map(|at| at..at + row.len());
        Some(self.rows.get_or_init(|| json::members(list).filter_map(place).collect()))
    }
}
