//! Following the brackets that give a value rules of their own: `${…}` and YAML's flow collections.

use super::{
    layer::{Dialect, Layer, Quote},
    line::{Opening, WINDOW},
};
use crate::bytes::{Bytes, is_blank, is_identifier};

/// Reads a text once, from left to right, and tells which `${name…}` is open.
#[derive(Default)]
pub(super) struct Expansions {
    position: usize,
    /// The layer of each open `${`, if an operator follows its name.
    open: Vec<Option<Layer>>,
}

impl Expansions {
    pub(super) fn at(&mut self, text: &[u8], at: usize) -> Option<Layer> {
        while self.position < at {
            if self.open.is_empty() {
                let Some(skip) = memchr::memchr(b'$', text.part(self.position..at)) else {
                    self.position = at;
                    break;
                };
                self.position += skip;
            }
            match text.tail(self.position) {
                [b'$', b'{', rest @ ..] => {
                    let outer = self.open.last().copied().flatten();
                    self.open.push(operator(rest).or(outer));
                }
                [b'\\', ..] => self.position += 1,
                [b'}', ..] => drop(self.open.pop()),
                [b'\n', ..] => self.open.clear(),
                _ => {}
            }
            self.position += 1;
        }
        self.open.last().copied().flatten()
    }
}

/// The layer of the word in an expansion whose name begins `text`.
fn operator(text: &[u8]) -> Option<Layer> {
    let end = text.run_within(1, WINDOW, |byte| is_identifier(byte) || b".[@*]".contains(&byte));
    match text.at(end) {
        b':' | b'-' | b'=' | b'+' | b'?' => Some(Layer::new(Quote::Brackets, Dialect::Unknown)),
        b'/' | b'#' | b'%' => Some(Layer::new(Quote::Brackets, Dialect::Command)),
        _ => None,
    }
}

/// Reads YAML once, from left to right, and tells whether a collection in brackets is open.
#[derive(Default)]
pub(super) struct Flow {
    position: usize,
    line_start: usize,
    depth: usize,
    /// Whether a plain scalar has begun, in which quotes and brackets open nothing.
    is_in_scalar: bool,
}

impl Flow {
    /// If `at` is in a collection and outside quotes, whether a value begins there. In text that
    /// may not be YAML, only the value of a key opens a collection.
    pub(super) fn at(&mut self, text: &[u8], at: usize, is_yaml: bool) -> Option<bool> {
        while self.position < at {
            self.position = self.step(text, is_yaml);
        }
        (self.depth > 0 && self.position == at).then_some(!self.is_in_scalar)
    }

    fn step(&mut self, text: &[u8], is_yaml: bool) -> usize {
        let (at, is_open) = (self.position, self.depth > 0);
        let line_end = |from| text.run(from, |byte| byte != b'\n');
        let is_apart = text.at(at + 1) <= b' ';
        match text.at(at) {
            b'\n' => {
                self.line_start = at + 1;
                self.is_in_scalar &= is_open;
            }
            b' ' | b'\t' | b'\r' => {}
            b'#' if text.before(at) <= b' ' => return line_end(at),
            b':' if is_apart || !self.is_in_scalar => self.is_in_scalar = false,
            b',' if is_open => self.is_in_scalar = false,
            b']' | b'}' if is_open => (self.depth, self.is_in_scalar) = (self.depth - 1, false),
            b'[' if let Some(end) = placeholder_end(text, at) => {
                self.is_in_scalar = true;
                return end;
            }
            b'[' | b'{' if is_open => (self.depth, self.is_in_scalar) = (self.depth + 1, false),
            _ if self.is_in_scalar => {}
            b'[' | b'{' if is_yaml || self.follows_key(text) => self.depth = 1,
            b'-' if is_apart || text.part(at..at + 2) == b"--" && !is_open => {}
            b'?' if is_apart => {}
            b'&' | b'!' => return text.run(at, |byte| byte > b' ' && !b",[]{}".contains(&byte)),
            b'"' | b'\'' if is_yaml || is_open => return string_end(text, at),
            b'|' | b'>' if !is_open => {
                let indent = |start| text.run(start, is_blank) - start;
                let (outer, mut end) = (indent(self.line_start), line_end(at));
                while end < text.len()
                    && (indent(end + 1) > outer || text.at(end + 1 + indent(end + 1)) < b' ')
                {
                    end = line_end(end + 1);
                }
                return end;
            }
            _ => self.is_in_scalar = true,
        }
        at + 1
    }

    fn follows_key(&self, text: &[u8]) -> bool {
        self.position - self.line_start < WINDOW
            && matches!(
                Opening::of(text, self.line_start),
                Opening::Member { value, is_sure: true } if value == self.position
            )
    }
}

/// The brackets of a placeholder are not YAML's.
fn placeholder_end(text: &[u8], at: usize) -> Option<usize> {
    let colon = text.run_within(at + 2, 32, |byte| is_identifier(byte) || byte == b'-');
    let end = text.run_within(colon + 1, 32, |byte| byte.is_ascii_hexdigit());
    (text.at(at + 1) == b'[' && text.at(colon) == b':' && text.tail(end).starts_with(b"]]"))
        .then_some(end + 2)
}

/// The position after the string that opens at `open`. A doubled quote reads as two strings.
fn string_end(text: &[u8], open: usize) -> usize {
    let (mark, mut at) = (text.at(open), open + 1);
    while at < text.len() && text.at(at) != mark {
        at += if mark == b'"' && text.at(at) == b'\\' { 2 } else { 1 };
    }
    at + 1
}
