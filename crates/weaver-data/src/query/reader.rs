//! What the values of some records mean: which are masked, and the type of each field.

use std::cell::Cell;

use weaver_predicate::{Column, Masks, Survey};

use super::field::Field;
use super::path::Sink;
use crate::error::Result;
use crate::format::table::Table;
use crate::json;

/// Gives every record to a sink, as often as it is asked.
pub(crate) type Feed<'a> = dyn Fn(&mut Sink<'_>) -> Result<()> + 'a;

pub(crate) struct Reader<'a> {
    pub(crate) masks: &'a dyn Masks,
    /// The table that the records are from, which already knows its columns.
    pub(crate) table: Option<&'a Table<'a>>,
    feed: &'a Feed<'a>,
    has_surveyed: Cell<bool>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        masks: &'a dyn Masks,
        table: Option<&'a Table<'a>>,
        feed: &'a Feed<'a>,
    ) -> Self {
        Self { masks, table, feed, has_surveyed: Cell::new(false) }
    }

    /// Whether an answer rests on all the records, so that no page can start among them.
    pub(crate) fn has_surveyed(&self) -> bool {
        self.has_surveyed.get()
    }

    /// The field's type. The first call reads all the records, which most queries never need.
    pub(crate) fn column<'f>(&self, field: &'f Field) -> &'f Column {
        let field = field.origin();
        field.column.get_or_init(|| self.table_column(field).unwrap_or_else(|| self.survey(field)))
    }

    fn table_column(&self, field: &Field) -> Option<Column> {
        let table = self.table?;
        // A record of the columns' positions lets the field find its own, however it is spelt.
        let mut positions = String::from("{");
        for (index, name) in table.names.iter().enumerate() {
            json::push_key(&mut positions, name);
            positions.push_str(&index.to_string());
        }
        positions.push('}');
        table.types.columns.get(field.get(&positions)?.parse::<usize>().ok()?).cloned()
    }

    fn survey(&self, field: &Field) -> Column {
        self.has_surveyed.set(true);
        let mut survey = Survey::default();
        // A feed that fails will fail the query too, when the query gets as far.
        _ = (self.feed)(&mut |record| {
            let value = field.or_null(record);
            if value.starts_with('[') {
                json::members(&value).for_each(|(_, item)| add(&mut survey, item));
            } else {
                add(&mut survey, &value);
            }
            Ok(())
        });
        survey.finish(&field.text, None)
    }
}

fn add(survey: &mut Survey, raw: &str) {
    match raw.as_bytes().first() {
        Some(b'"') => survey.add_text(&json::unquote(raw)),
        Some(b't' | b'f') => survey.add_boolean(),
        Some(b'-' | b'0'..=b'9') => survey.add_number(),
        _ => {}
    }
}
