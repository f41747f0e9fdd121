//! Values in XML elements, and pairs that give the name and the value a field each.

use std::ops::Range;

use super::{
    Codec, Page,
    assignment::{in_name, is_quote},
    name::{Name, is_name_field, is_value_field},
    page::{margin, trim},
    value::Written,
};
use crate::bytes::{Bytes, is_blank, is_identifier};

impl Page<'_, '_> {
    /// The text of the element whose opening tag, or whose label's closing tag, holds `label`.
    pub(super) fn element(&mut self, name: Name, label: Range<usize>) {
        let bytes = self.bytes;
        let (mut at, mut tags) = (label.end, 0);
        loop {
            let close = bytes.run_within(at, 200, |byte| byte != b'>' && byte != b'\n');
            if bytes.at(close) != b'>' || bytes.before(close) == b'/' || tags == 4 {
                return;
            }
            (at, tags) =
                (bytes.run_within(close + 1, 200, |byte| byte.is_ascii_whitespace()), tags + 1);
            if bytes.tail(at).starts_with(b"<![CDATA[") {
                let length = bytes.part(at + 9..at + 4096).windows(3).position(|end| end == b"]]>");
                self.claim(
                    name,
                    at + 9..at + 9 + length.unwrap_or(0),
                    Codec::Plain,
                    Written::Quoted,
                );
                return;
            }
            if bytes.at(at) != b'<' || !label.is_empty() {
                break;
            }
        }
        let end = bytes.run_within(at, 1 << 14, |byte| byte != b'<');
        if bytes.tail(end).starts_with(b"</") {
            let codec = if bytes.part(at..end).contains(&b'&') { Codec::Web } else { Codec::Plain };
            self.claim(name, trim(bytes, at..end), codec, Written::Quoted);
        }
    }

    /// Pairs such as `name: DB_PASSWORD` then `value: x`, in YAML, XML attributes or elements.
    pub(super) fn paired_value(&mut self, name: Name, label: Range<usize>) -> bool {
        let bytes = self.bytes;
        if bytes.before(label.start) == b'>' && bytes.tail(label.end).starts_with(b"</") {
            let tag = bytes.part(label.end + 2..bytes.run_within(label.end + 2, 16, in_name));
            self.element(
                if is_name_field(tag) { name } else { name.weakened().weakened() },
                label.end..label.end,
            );
            return true;
        }
        let joint = bytes.run_back(label.start, 6, |byte| is_quote(byte) || b" :=".contains(&byte));
        let field = bytes.part(bytes.run_back(joint, 16, is_identifier)..joint);
        let is_joined = bytes.part(joint..label.start).iter().any(|byte| b":=".contains(byte));
        // Terraform: `variable "db_password" { default = "x" }`.
        let is_block = field == b"variable" && bytes.tail(label.end).starts_with(b"\" {");
        if !(is_joined || is_block)
            || !(is_name_field(field) || field == b"type")
            || b":=".contains(&bytes.at(label.end))
        {
            return false;
        }
        let mut at = label.end + usize::from(is_quote(bytes.at(label.end)));
        if bytes.at(at) == b'>' && field != b"id" {
            let is_wrapped = bytes.part(at + 1..at + 64).trim_ascii_start().starts_with(b"<value");
            self.element(name, if is_wrapped { at..at } else { label });
            return true;
        }
        // Other members, such as a type or a description, may stand between the two.
        for _ in 0..3 {
            at = bytes.run_within(at, 8, |byte| is_blank(byte) || b",\r{".contains(&byte));
            if bytes.at(at) == b'\n' {
                at += 1 + margin(bytes.part(at + 1..at + 256));
            }
            let start = at + usize::from(is_quote(bytes.at(at)));
            let end = bytes.run_within(start, 24, is_identifier);
            let mark = self.skip_blanks(end + usize::from(start > at));
            let key = bytes.part(start..end);
            if !b":=".contains(&bytes.at(mark)) || key.is_empty() || key == field {
                break;
            }
            if is_value_field(key) || key == b"content" {
                self.assigned(name, start..end, mark, mark + 1);
                return true;
            }
            at = match self.quoted(self.skip_blanks(mark + 1)) {
                Some((content, _)) => content.end + 1,
                None => bytes.run_within(mark, 200, |byte| byte != b'\n'),
            };
        }
        false
    }
}
