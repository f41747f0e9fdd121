//! Values that indentation ties to a name: block scalars, lists, maps and Kubernetes Secrets.

use std::ops::Range;

use super::{
    Codec, Page,
    expression::is_expression,
    name::Name,
    page::{margin, trim},
    value::Written,
};
use crate::bytes::{Bytes, is_identifier};

/// One line that is not blank.
struct Entry {
    /// The column of the content, after any `- `.
    column: usize,
    is_item: bool,
    content: Range<usize>,
}

fn is_assignment(line: &[u8]) -> bool {
    let name = line.run(0, is_identifier);
    name > 2 && line.at(name) == b'=' && line.at(name + 1) > b' ' && line.at(name + 1) != b'='
}

impl Page<'_, '_> {
    fn entry(&self, line: Range<usize>) -> Option<Entry> {
        let text = self.bytes.part(line.clone());
        let indent = margin(text);
        let is_item = text.tail(indent).starts_with(b"- ");
        let column = indent + 2 * usize::from(is_item);
        let content = trim(self.bytes, line.start + column..line.end);
        (!content.is_empty()).then_some(Entry { column, is_item, content })
    }

    /// The lines under the key at `at`.
    fn children(&mut self, at: usize) -> Vec<Entry> {
        let mut line = self.line(at);
        let column = self.entry(line.clone()).map_or(0, |entry| entry.column);
        let mut children = Vec::new();
        while let Some(next) = self.line_after(line.end).filter(|_| self.scanner.budget > 0) {
            line = next;
            match self.entry(line.clone()) {
                Some(entry) if entry.column <= column => break,
                entry => children.extend(entry),
            }
        }
        children
    }

    /// The key and the value of `key: value` or `key = value`.
    fn member(&self, content: Range<usize>) -> Option<(Range<usize>, Range<usize>)> {
        let text = self.bytes.part(content.clone());
        let is_mark =
            |&at: &usize| text.at(at) == b':' || (text.at(at) == b'=' && text.before(at) == b' ');
        let mark =
            content.start + (0..text.len()).filter(is_mark).find(|&at| text.at(at + 1) <= b' ')?;
        Some((trim(self.bytes, content.start..mark), trim(self.bytes, mark + 1..content.end)))
    }

    fn scalar(&mut self, name: Name, value: Range<usize>) {
        if self.literal(name, value.start).is_none() {
            let text = self.bytes.part(value.clone());
            let length = text.windows(2).position(|pair| pair == b" #").unwrap_or(text.len());
            if !is_expression(text) {
                self.claim(
                    name,
                    trim(self.bytes, value.start..value.start + length),
                    Codec::Plain,
                    Written::Bare,
                );
            }
        }
    }

    pub(super) fn block_scalar(&mut self, name: Name, label: Range<usize>) {
        if label.start < self.done.block {
            return;
        }
        let children = self.children(label.start);
        if let (Some(first), Some(last)) = (children.first(), children.last()) {
            let body = first.content.start..last.content.end;
            self.done.block = body.end;
            // Lines of `NAME=value` are each found by their own name.
            let is_list = children.len() > 1
                && children.iter().all(|line| is_assignment(self.bytes.part(line.content.clone())));
            if is_list && name != Name::Opaque {
                return;
            }
            let is_sure = matches!(name, Name::Password | Name::Credential);
            self.claim(
                if is_sure { Name::Opaque } else { name },
                body,
                Codec::Plain,
                Written::Quoted,
            );
            if !is_sure && name != Name::Opaque && children.len() > 1 {
                // Without blanks in its lines, it is one value that was wrapped.
                let is_wrapped = matches!(name, Name::Likely | Name::Token)
                    && children
                        .iter()
                        .all(|line| !self.bytes.part(line.content.clone()).contains(&b' '));
                let name = if is_wrapped { name } else { name.weakened() };
                children.into_iter().for_each(|line| self.scalar(name, line.content));
            }
        }
    }

    /// What stands on the lines after a name that ends its own.
    pub(super) fn nested_values(&mut self, name: Name, label: Range<usize>) {
        if label.start < self.done.block {
            return;
        }
        let is_source = self.is_source(label.start);
        let children = self.children(label.start);
        let column = children.first().map_or(0, |first| first.column);
        let is_alone = children.len() == 1;
        let line = self.line(label.start);
        // A form or a message may put the value on the next line without indenting it.
        if let Some(next) = self.line_after(line.end).filter(|next| {
            children.is_empty()
                && !is_source
                && !self.bytes.part(next.clone()).iter().any(|byte| b":=<(".contains(byte))
        }) {
            self.scalar(name.weakened(), trim(self.bytes, next));
        }
        for entry in children.into_iter().filter(|entry| entry.column == column) {
            match self.member(entry.content.clone()) {
                _ if is_source && is_alone => {
                    self.literal(name.weakened(), entry.content.start);
                }
                _ if is_source => {}
                Some((key, value)) => {
                    if let Some(name) = name.for_member(self.bytes.part(key)) {
                        self.scalar(name, value);
                    }
                }
                None if entry.is_item => self.scalar(name.in_list(), entry.content),
                None => self.scalar(name.weakened(), entry.content),
            }
        }
    }

    /// Masks all data of the manifest whose `kind: Secret` is at `at`.
    pub(super) fn secret_manifest(&mut self, at: usize) {
        let mut line = self.line(at);
        let Some(kind) = self.entry(line.clone()).filter(|_| at >= self.done.manifest) else {
            return;
        };
        let is_divider = |page: &Self, line: &Range<usize>| {
            page.bytes.part(line.clone()).trim_ascii_end().ends_with(b"---") && line.len() < 16
        };
        let is_first = |entry: Entry| {
            entry.column < kind.column || (entry.column == kind.column && entry.is_item)
        };
        while line.start > self.done.manifest
            && !is_divider(self, &line)
            && !self.entry(line.clone()).is_some_and(is_first)
        {
            line = self.line(line.start - 1);
        }
        loop {
            let member = self
                .entry(line.clone())
                .filter(|entry| entry.column == kind.column)
                .and_then(|entry| self.member(entry.content));
            if member.is_some_and(|(key, _)| self.bytes.part(key).is_any(&["data", "stringData"])) {
                self.secret_data(line.start);
            }
            self.done.manifest = line.end;
            match self.line_after(line.end) {
                Some(next)
                    if next.start <= at
                        || !(is_divider(self, &next)
                            || self.entry(next.clone()).is_some_and(is_first)) =>
                {
                    line = next
                }
                _ => return,
            }
        }
    }

    fn secret_data(&mut self, at: usize) {
        let children = self.children(at);
        let column = children.first().map_or(0, |first| first.column);
        for entry in children.into_iter().filter(|entry| entry.column == column) {
            match self.member(entry.content).filter(|(key, _)| self.bytes.at(key.start) != b'#') {
                Some((key, value)) if b"|>".contains(&self.bytes.at(value.start)) => {
                    let done = std::mem::take(&mut self.done.block);
                    self.block_scalar(Name::Opaque, key);
                    self.done.block = self.done.block.max(done);
                }
                // A template's own lines may hold a colon too.
                Some((key, _)) if self.bytes.at(key.start) == b'{' => {}
                Some((_, value)) => self.scalar(Name::Opaque, value),
                None => {}
            }
        }
    }
}
