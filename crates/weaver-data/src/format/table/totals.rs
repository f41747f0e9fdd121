//! Telling a row of totals from a record that happens to be called `Total`.

use weaver_predicate::{Column, Survey};

use super::split::{Splitter, cell_text};

/// A label stands in one of this many first cells.
pub(super) const LABEL_CELLS: usize = 3;
/// The share by which rounded figures may miss their total.
const ROUNDING: f64 = 0.001;

/// Whether a cell reads as `Total`, `Subtotal`, `Total north` or `North total` do.
pub(super) fn is_label(cell: &str) -> bool {
    let bytes = cell.trim_end_matches([':', 's', 'S']).as_bytes();
    let is_total = |word: &[u8]| word.eq_ignore_ascii_case(b"total");
    bytes.last_chunk::<5>().is_some_and(|word| is_total(word))
        || bytes.first_chunk::<6>().is_some_and(|word| word.eq_ignore_ascii_case(b"total "))
        || bytes.first_chunk::<8>().is_some_and(|word| word.eq_ignore_ascii_case(b"subtotal"))
}

/// The place and the text of a row's label.
fn label(row: &str, splitter: Splitter) -> Option<(usize, String)> {
    let mut cells = splitter.cells(row).map(cell_text).take(LABEL_CELLS).enumerate();
    cells.find(|(_, cell)| is_label(cell)).map(|(index, cell)| (index, cell.into_owned()))
}

/// Each column's sum over all records so far, and over those since the last label.
struct Sums {
    splitter: Splitter,
    reader: Column,
    columns: Vec<[f64; 2]>,
}

impl Sums {
    fn new(splitter: Splitter) -> Self {
        let reader = Survey::default().finish("", None);
        Self { splitter, reader, columns: vec![[0.0; 2]; splitter.width + 1] }
    }

    fn numbers(&self, row: &str) -> Vec<Option<f64>> {
        let number = |cell: &str| {
            let spelt = || self.reader.summand(cell).ok()??.0.parse().ok();
            cell.parse().ok().or_else(spelt).filter(|number: &f64| number.is_finite())
        };
        self.splitter.cells(row).map(|cell| number(&cell_text(cell))).collect()
    }

    fn add(&mut self, row: &str) {
        for (number, sums) in self.numbers(row).into_iter().zip(&mut self.columns) {
            *sums = sums.map(|sum| sum + number.unwrap_or(0.0));
        }
    }

    fn start_section(&mut self) {
        self.columns.iter_mut().for_each(|[_, section]| *section = 0.0);
    }

    fn are_in(&self, row: &str) -> bool {
        self.numbers(row).into_iter().zip(&self.columns).any(|(number, sums)| {
            let is_near =
                |sum: &f64| number.is_some_and(|it| (it - sum).abs() < sum.abs() * ROUNDING);
            sums.iter().any(is_near)
        })
    }
}

/// Whether a closing row has the sum of a column above it, or else no number at all.
pub(super) fn sums_up(row: &str, above: &str, splitter: Splitter) -> bool {
    let mut sums = Sums::new(splitter);
    let records = splitter.rows(above).filter(|(_, row)| label(row, splitter).is_none());
    records.for_each(|(_, record)| sums.add(record));
    sums.are_in(row) || sums.numbers(row).iter().all(Option::is_none)
}

/// The rows that may be totals of others, each with its label's place and text.
pub(super) fn doubtful<'a>(
    rows: impl Iterator<Item = &'a str>,
    splitter: Splitter,
) -> impl Iterator<Item = (&'a str, usize, String)> {
    let mut sums = Sums::new(splitter);
    let mut rows = rows.peekable();
    std::iter::from_fn(move || {
        loop {
            let row = rows.next()?;
            if let Some((index, label)) = label(row, splitter) {
                let lower = label.to_lowercase();
                let is_closing = rows.peek().is_none() && super::is_closing_label(&lower);
                if is_closing || lower.starts_with("sub") || sums.are_in(row) {
                    sums.start_section();
                    return Some((row, index, label));
                }
            }
            sums.add(row);
        }
    })
}
