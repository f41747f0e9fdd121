//! Columns under a telling header: CSV, TSV, Markdown, aligned output and SQL inserts.

use std::ops::Range;

use super::{
    Codec, Page,
    looks::looks_secret,
    name::{Name, is_identifier_label},
    number::count_digits,
    page::{margin, trim},
    value::Written,
};
use crate::bytes::{Bytes, is_blank, is_identifier};

const LONGEST_HEADER: usize = 1 << 14;
/// Two spaces stand for any wider gap.
const SEPARATORS: [&str; 6] = ["|", "│", "\t", ",", ";", "  "];

type Cell = (Range<usize>, Codec);

/// Splits the row at `start` into `cells`, and gives its end. A quoted cell may span lines.
fn split_row(text: &[u8], start: usize, separator: &[u8], cells: &mut Vec<Cell>) -> usize {
    cells.clear();
    let is_space = |byte| byte == b' ';
    let mut at = start;
    loop {
        at = text.run(at, is_space);
        let mut quoted = None;
        if text.at(at) == b'"' {
            let mut close = text.run_within(at + 1, LONGEST_HEADER, |byte| byte != b'"');
            while text.tail(close).starts_with(b"\"\"") {
                close = text.run_within(close + 2, LONGEST_HEADER, |byte| byte != b'"');
            }
            let after = text.tail(close + 1);
            if text.at(close) == b'"' && (after.starts_with(separator) || after.at(0) <= b' ') {
                (quoted, at) = (Some((at + 1..close, Codec::Doubled(b'"'))), close + 1);
            }
        }
        let ends = |&end: &usize| {
            text.at(end) == b'\n'
                || (text.at(end) == separator.at(0)
                    && text.tail(end).starts_with(separator)
                    && text.before(end) != b'\\')
        };
        let end = (at..text.len()).find(ends).unwrap_or(text.len());
        cells.push(quoted.unwrap_or_else(|| {
            let cell = trim(text, at..end);
            let ticks = usize::from(matches!(text.part(cell.clone()), [b'`', _, .., b'`']));
            (cell.start + ticks..cell.end - ticks, Codec::Plain)
        }));
        at = end + separator.len();
        if end == text.len() || text.at(end) == b'\n' {
            return end;
        }
    }
}

fn is_rule(line: &[u8]) -> bool {
    line.iter().all(|&byte| !byte.is_ascii_alphanumeric())
}

impl Page<'_, '_> {
    /// Treats `label` as a header cell if it is one, and says whether it was.
    pub(super) fn table(&mut self, name: Name, label: Range<usize>) -> bool {
        let bytes = self.bytes;
        let after = label.end + usize::from(b"\"`".contains(&bytes.at(label.end)));
        let next = bytes.at(bytes.run_within(after, 64, |byte| b" *".contains(&byte)));
        let may_be_cell =
            b",;|\t\r\n)\0\xe2".contains(&next) || bytes.tail(after).starts_with(b"  ");
        if !may_be_cell || next == 0 {
            return false;
        }
        let line = self.line(label.start);
        if label.start >= self.done.table {
            self.done.table = line.end;
            if self.sql_insert(label.start)
                || (line.len() <= LONGEST_HEADER && self.columns(line.clone()))
            {
                return true;
            }
        }
        // A row of a table of settings: `| password | hunter2 |`.
        let separator = bytes.run_within(after, 64, |byte| b" *".contains(&byte));
        if b"|,\t".contains(&next)
            && (label.start == line.start
                || (next == b'|'
                    && bytes
                        .part(line.start..label.start.min(line.start + 16))
                        .trim_ascii_start()
                        .starts_with(b"|")))
        {
            let end = bytes.part(0..line.end).run_within(separator + 1, 512, |byte| byte != next);
            let cell = trim(bytes, separator + 1..end);
            let ticks = usize::from(matches!(
                bytes.part(cell.clone()),
                [b'`', _, .., b'`'] | [b'"', _, .., b'"']
            ));
            if !self.is_source(separator) {
                let is_plain = looks_secret(bytes.part(cell.clone())) && name == Name::Likely;
                return self.claim(
                    if is_plain { name } else { name.weakened() },
                    cell.start + ticks..cell.end - ticks,
                    Codec::Plain,
                    Written::Bare,
                );
            }
        }
        false
    }

    fn columns(&mut self, line: Range<usize>) -> bool {
        let bytes = self.bytes;
        let start = line.start;
        let indent = margin(bytes.part(start..line.end));
        let has_margin = !bytes.part(start..start + indent).iter().all(|&byte| is_blank(byte));
        let header = bytes.part(start + indent..line.end).trim_ascii_end();
        let separator = SEPARATORS
            .map(str::as_bytes)
            .into_iter()
            .find(|separator| header.windows(separator.len()).any(|window| window == *separator));
        let Some(separator) = separator else { return false };
        let is_drawn = matches!(separator.at(0), b'|' | 0xe2);
        let is_label = |cell: &[u8]| {
            cell.len() <= 64
                && !cell.at(0).is_ascii_digit()
                && cell.split(|&byte| byte == b' ').count() <= 5
                && cell.iter().all(|&byte| {
                    is_identifier(byte) || !byte.is_ascii() || b" -.#/()*?%".contains(&byte)
                })
                && cell.contains(&b'(') == cell.contains(&b')')
        };
        let mut cells = Vec::new();
        let mut end = split_row(
            bytes.part(0..line.end),
            start + if has_margin { indent } else { 0 },
            separator,
            &mut cells,
        );
        let labels = || cells.iter().map(|(cell, _)| bytes.part(cell.clone()));
        let is_list = !is_drawn
            && (header.ends_with(b",")
                || header.ends_with(b";")
                || (indent > 0 && !has_margin && separator == b","));
        if is_list
            || !labels().all(is_label)
            || labels().any(|label| looks_secret(label) && count_digits(label) > 1)
            || (!is_drawn && self.scanner.syntax == super::Syntax::Source)
        {
            return false;
        }
        let names: Vec<_> = labels().map(Name::of).collect();
        // With a drawn table's rule missing, this line is a row and not the header.
        let next = self.line_after(end).map(|next| bytes.part(next));
        let is_spaced_list = header.windows(2).any(|pair| pair == b", ") && separator == b",";
        if (header.starts_with(b"|") || (is_drawn && self.is_source(line.start)))
            && !next.is_some_and(|next| is_rule(next.tail(margin(next))))
            || names.iter().all(Option::is_none)
        {
            return false;
        }
        let (mut misfits, mut rows) = (0, 0);
        while let Some(row) = self.line_after(end).filter(|_| misfits < 2) {
            let skipped = if has_margin { margin(bytes.part(row.clone())) } else { 0 };
            if is_rule(bytes.part(row.start + skipped..row.end)) {
                end = row.end;
                continue;
            }
            end = split_row(bytes, row.start + skipped, separator, &mut cells);
            let fits = cells.len() == names.len()
                || (rows > 0 && cells.len() > 1 && cells.len().abs_diff(names.len()) == 1);
            misfits = if fits {
                0
            } else if rows == 0 {
                2
            } else {
                misfits + 1
            };
            if fits {
                (rows, self.done.table) = (rows + 1, end);
                for (name, (cell, codec)) in names
                    .iter()
                    .zip(cells.drain(..))
                    .filter_map(|(name, cell)| Some(((*name)?, cell)))
                {
                    let is_unsure = is_spaced_list
                        || (separator == b"  " && header.iter().any(u8::is_ascii_lowercase));
                    self.claim(
                        if is_unsure { name.weakened() } else { name },
                        cell,
                        codec,
                        Written::Quoted,
                    );
                }
            }
        }
        rows > 0
    }

    /// `INSERT INTO users (name, password) VALUES ('a', 'x'), ('b', 'y')`.
    fn sql_insert(&mut self, at: usize) -> bool {
        let bytes = self.bytes;
        let in_list = |byte: u8| {
            is_identifier(byte) || byte.is_ascii_whitespace() || b",\"`[]".contains(&byte)
        };
        let skip_space = |at| bytes.run_within(at, 64, |byte| byte.is_ascii_whitespace());
        let close = bytes.run_within(at, 1024, in_list);
        let keyword = skip_space(close + 1);
        if bytes.at(close) != b')' || !bytes.part(keyword..keyword + 6).is_any(&["values"]) {
            return false;
        }
        let list = bytes.part(bytes.run_back(at, 1024, in_list)..close);
        let names: Vec<_> =
            list.split(|&byte| byte == b',').map(|column| Name::of(column.trim_ascii())).collect();
        let (mut at, mut depth, mut column) = (keyword + 6, 0, 0);
        loop {
            at = skip_space(at);
            let name = names.get(column).copied().flatten();
            match bytes.at(at) {
                b'(' if depth == 0 => (depth, column) = (1, 0),
                b',' => column += usize::from(depth == 1),
                _ if depth == 0 || at >= bytes.len() => break,
                b'(' => depth += 1,
                b')' => depth -= 1,
                b'\'' | b'"' => {
                    let Some((content, codec)) = self.quoted(at) else { break };
                    at = content.end;
                    name.map(|name| self.claim(name, content, codec, Written::Quoted));
                }
                b'0'..=b'9' if !is_identifier(bytes.before(at)) && bytes.before(at) != b'$' => {
                    let digits = at..bytes.run(at, |byte| byte.is_ascii_digit());
                    at = digits.end - 1;
                    name.map(|name| self.claim(name, digits, Codec::Plain, Written::Bare));
                }
                _ => {}
            }
            at += 1;
        }
        self.done.table = at;
        true
    }

    /// Whether the text is a table, and `cell` stands in a column of ids.
    pub(super) fn is_in_id_column(&self, cell: Range<usize>) -> bool {
        let bytes = self.bytes;
        let header = bytes.part(0..bytes.run_within(0, 1024, |byte| byte != b'\n'));
        let separator = b"|\t,;".iter().find(|separator| header.contains(separator));
        let Some(separator) = separator.filter(|_| cell.start > header.len()) else { return false };
        let in_row = |byte| byte != b'\n';
        let before = bytes
            .part(bytes.run_back(cell.start, 1024, in_row)..cell.start)
            .split(|byte| byte == separator);
        let mut after = bytes
            .part(cell.end..bytes.run_within(cell.end, 1024, in_row))
            .split(|byte| byte == separator);
        let is_whole =
            [before.clone().next_back(), after.next()].into_iter().flatten().all(is_rule);
        let label = header.split(|byte| byte == separator).nth(before.count() - 1);
        is_whole
            && label
                .is_some_and(|label| label.trim_ascii().len() < 32 && is_identifier_label(label))
    }
}
