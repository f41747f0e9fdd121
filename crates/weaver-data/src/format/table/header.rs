//! Which rows name a table's columns, and what the names are.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use weaver_predicate::{Column, Survey};

use crate::cut;

pub(super) type Cells<'a> = Vec<Cow<'a, str>>;

/// No header has more rows.
const MAX_ROWS: usize = 3;
/// Fewer values do not show what a column holds.
const ENOUGH_VALUES: usize = 2;

const LONG_TABLE: usize = 20;
/// What a record may say in place of a number.
const NO_VALUE: [&str; 12] = [
    "x",
    "tbd",
    "tba",
    "dnf",
    "dns",
    "unknown",
    "absent",
    "missing",
    "pending",
    "free",
    "unlimited",
    "inf",
];

fn column_of<'a>(cells: impl IntoIterator<Item = &'a str>) -> Column {
    let mut survey = Survey::default();
    cells.into_iter().for_each(|cell| survey.add_text(cell));
    survey.finish("", None)
}

fn cell<'a>(row: &'a Cells<'_>, index: usize) -> &'a str {
    row.get(index).map_or("", |cell| cell)
}

fn is_year(cell: &str) -> bool {
    cell.parse::<u16>().is_ok_and(|year| (1800..2200).contains(&year))
}

/// Whether a cell is a unit such as `(000s)`, `£'000` or `(1,000s)`.
fn is_thousands(cell: &str) -> bool {
    let digits: String = cell.chars().filter(char::is_ascii_digit).collect();
    digits == "000" && cell.contains("000") && cell != "000" && !cell.contains(['.', ','])
        || digits == "1000" && cell.ends_with("000s)")
}

/// The columns in which all of `rows` have amounts, times, versions, booleans or blanks.
fn typed_columns(rows: &[&Cells<'_>], width: usize) -> Vec<(usize, Column)> {
    let typed = |index| {
        let cells = || rows.iter().map(|row| cell(row, index));
        let column = column_of(cells());
        let values = || cells().filter(|cell| !column.is_blank(cell));
        let is_typed = !column.is_text()
            && values().count() >= ENOUGH_VALUES
            && values().all(|cell| is_value(&column, cell));
        is_typed.then_some((index, column))
    };
    (0..width).filter_map(typed).collect()
}

fn is_value(column: &Column, cell: &str) -> bool {
    column.measure(cell).is_some() || column.summand(cell).is_ok_and(|number| number.is_some())
}

/// Whether a row names columns, as opposed to being data, prose or code.
pub(super) fn is_header(cells: &Cells<'_>, below: &[&Cells<'_>]) -> bool {
    let is_data = |cell: &str| {
        cell.bytes().filter(u8::is_ascii_digit).count() * 2 > cell.len() && !is_year(cell)
            || cell.contains("://")
            || cut::placeholders(cell).next().is_some()
    };
    let longest = if cells.len() > 3 { 300 } else { 40 };
    let is_name = |cell: &str| {
        cell.len() <= longest && !cell.contains(['{', '}', '=']) && !cell.starts_with("//")
    };
    let first = cell(cells, 0);
    // Later columns may be named by dates, so among them only a bare number gives data away.
    let is_number = |cell: &str| is_data(cell) && column_of([cell]).summand(cell).is_ok();
    let has_data =
        is_data(first) || first.matches(':').count() > 1 || cells.iter().any(|it| is_number(it));
    let is_plain = !has_data && cells.iter().all(|cell| is_name(cell));
    if is_plain && !cells.iter().any(|cell| is_year(cell)) {
        return true;
    }
    // A word above nothing but numbers is a name, whatever stands beside it.
    let typed = typed_columns(below, cells.len());
    let is_named = |(index, column): &(usize, Column)| {
        let name = cell(cells, *index);
        !column.is_blank(name) && !is_value(column, name) && !name.starts_with(['#', '/'])
    };
    let named = typed.iter().filter(|typed| is_named(typed)).count();
    if is_plain {
        let holds_years = |index| below.iter().all(|row| is_year(cell(row, index)));
        let continues =
            |(index, _): &(usize, Column)| is_year(cell(cells, *index)) && holds_years(*index);
        return named > 0 || !typed.iter().any(continues);
    }
    let has_wide_rows = below.len() > 5 && below.iter().all(|row| row.len() == cells.len());
    has_wide_rows && (named * 2 > typed.len() || named > 0 && !has_data || counts_up(cells))
}

/// Whether columns are named `0,1,2`, as in a matrix.
fn counts_up(cells: &Cells<'_>) -> bool {
    let numbers: Vec<u32> = cells.iter().filter_map(|cell| cell.parse().ok()).collect();
    let is_run = numbers.array_windows().all(|[a, b]| a.checked_add(1) == Some(*b));
    is_run && numbers.len() > 2 && numbers.first() <= Some(&1)
}

/// The columns that a row does not name by itself: each is empty or shares its name.
fn spanned(row: &Cells<'_>) -> Vec<usize> {
    let mut seen = HashSet::new();
    let is_spanned = |index: &usize| {
        let name = cell(row, *index);
        if name.is_empty() { !seen.is_empty() } else { !seen.insert(name) }
    };
    (0..row.len()).filter(is_spanned).collect()
}

/// Whether the row above a header names groups of its columns, which the header needs.
pub(super) fn names_groups(above: &Cells<'_>, header: &Cells<'_>) -> bool {
    let mut seen = HashSet::new();
    let is_incomplete = header.iter().any(|name| name.is_empty() || !seen.insert(name));
    let groups = above.iter().filter(|name| !name.is_empty()).count();
    is_incomplete && groups > 1 && above.len() <= header.len()
}

/// How many of the rows below a header's first go on with it, giving units or narrower names.
pub(super) fn further_rows(top: &Cells<'_>, below: &[&Cells<'_>]) -> usize {
    let continues = |count: &usize| {
        let Some((rows, data)) = below.split_at_checked(*count) else { return false };
        let typed = typed_columns(data, top.len());
        rows.iter().enumerate().all(|(at, row)| goes_on(top, row, data, &typed, at > 0))
    };
    // An exact copy of the first row is a joined file's header, and names nothing new.
    let most = below.iter().take(MAX_ROWS - 1).take_while(|row| **row != top).count();
    (1..=most).rfind(continues).unwrap_or(0)
}

fn goes_on(
    top: &Cells<'_>,
    row: &Cells<'_>,
    data: &[&Cells<'_>],
    typed: &[(usize, Column)],
    is_third: bool,
) -> bool {
    // A name that is merged down over two rows is saved in both.
    let repeats = |index| !cell(row, index).is_empty() && cell(row, index) == cell(top, index);
    if repeats(0) && repeats(1) {
        return true;
    }
    let spanned = spanned(top);
    let fills_spans = !spanned.is_empty() && spanned.iter().all(|&at| !cell(row, at).is_empty());
    let lacks_key = cell(row, 0).is_empty() && data.iter().all(|other| !cell(other, 0).is_empty());
    let mut words = Vec::new();
    for (index, column) in typed {
        let name = cell(row, *index);
        let below = || data.iter().map(|other| cell(other, *index));
        let years = below().filter(|cell| is_year(cell)).count();
        // One amount can look like a year by chance, but hardly all those of a row.
        let names_year = is_year(name) && (years == 0 || typed.len() > 1 && years * 2 < data.len());
        let names_date =
            column.summand(name).is_err() && below().all(|cell| column.summand(cell).is_ok());
        let names_period = (fills_spans || lacks_key) && (names_year || names_date);
        if is_value(column, name) && !names_period && !is_thousands(name) {
            return false;
        }
        // `<5` and `#DIV/0!` are faulty values.
        if name.starts_with(['<', '>', '#']) && name.len() > 1 {
            return false;
        }
        words.extend((!column.is_blank(name)).then_some(name));
    }
    let is_missing = |word: &&str| NO_VALUE.iter().any(|it| word.eq_ignore_ascii_case(it));
    let is_unit = |word: &&str| {
        word.starts_with(['(', '[']) || word.chars().count() <= 3 || is_thousands(word)
    };
    // In a long table, words that stand only in the first row are unlikely to be there by chance.
    let are_names =
        data.len() >= LONG_TABLE && !words.iter().any(|it| it.contains(char::is_numeric));
    match words.as_slice() {
        [] => fills_spans && lacks_key && !typed.is_empty(),
        _ if fills_spans || lacks_key || repeats(0) || is_third => true,
        _ if words.iter().any(is_missing) => false,
        _ if words.iter().all(is_unit) => true,
        [first, rest @ ..] => {
            words.len() == typed.len() && (are_names || rest.iter().any(|word| word != first))
        }
    }
}

/// A name for each column. A header's first row names a column if it can, and lower rows add
/// to a name that several columns share.
pub(super) fn names(rows: &[&Cells<'_>], width: usize) -> Vec<String> {
    let Some((top, lower)) = rows.split_first() else { return (0..width).map(unnamed).collect() };
    let mut group = "";
    let groups: Vec<_> = (0..width)
        .map(|index| {
            // A group's name stands above each of its columns, or only above the first.
            group = Some(cell(top, index)).filter(|own| !own.is_empty()).unwrap_or(group);
            group
        })
        .collect();
    let mut sizes = HashMap::<&str, usize>::new();
    groups.iter().for_each(|group| *sizes.entry(group).or_default() += 1);
    let mut seen = HashSet::new();
    let name = |(index, group): (usize, &&str)| {
        let own = cell(top, index);
        let is_shared = own.is_empty() || sizes.get(group) > Some(&1);
        let narrower = lower.iter().map(|row| cell(row, index)).find(|name| !name.is_empty());
        let name = match narrower.filter(|_| is_shared) {
            Some(narrower) => format!("{group} {narrower}").trim_start().to_owned(),
            None if own.is_empty() => unnamed(index),
            None => own.to_owned(),
        };
        let mut unique = name;
        while !seen.insert(unique.clone()) {
            unique = format!("{unique}_{}", index + 1);
        }
        unique
    };
    groups.iter().enumerate().map(name).collect()
}

pub(super) fn unnamed(index: usize) -> String {
    format!("column_{}", index + 1)
}
