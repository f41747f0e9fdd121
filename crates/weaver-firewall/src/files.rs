//! Which files a result shows.

use std::{borrow::Cow, collections::BTreeSet};

use weaver_mask::{Placeholder, placeholders, sections};

use crate::{Masked, RawOutput, json, raw::Source};

/// The keys under which code hosts name the file of a patch.
const FILE_KEYS: [&str; 4] = [r#""filename""#, r#""path""#, r#""new_path""#, r#""old_path""#];
/// JSON without one of these is not searched for files.
const JSON_MARKS: [&str; 3] = ["@@ -", r#""stdout""#, r#""output""#];

impl RawOutput {
    /// The paths of the files that a diff, a search or a read of several files shows. They are not
    /// masked, and serve only to find what earlier views of those files hid.
    pub fn files(self) -> (Self, BTreeSet<String>) {
        let size = self.size();
        let mut parts = self.into_parts();
        let mut files = BTreeSet::new();
        for text in parts.texts_mut() {
            note_files(text, &mut files);
        }
        (Self(Source::Parsed { parts: Box::new(parts), size }), files)
    }
}

fn note_files(text: &str, files: &mut BTreeSet<String>) {
    if !matches!(
        text.trim_start().as_bytes(),
        [b'{', ..] | [b'[', b'{' | b'"' | b'[' | b' ' | b'\n', ..]
    ) {
        return note_headings(text, files);
    }
    let has = |mark: &&str| memchr::memmem::find(text.as_bytes(), mark.as_bytes()).is_some();
    if !JSON_MARKS.iter().any(has) {
        return;
    }
    let mut previous = "";
    for string in json::tokens(text).filter(|token| token.starts_with('"')) {
        let is_path = FILE_KEYS.contains(&std::mem::replace(&mut previous, string));
        match (is_path || string.contains("\\n")).then(|| serde_json::from_str(string)) {
            Some(Ok(path)) if is_path => _ = files.insert(path),
            Some(Ok(inner)) => note_headings(&inner, files),
            _ => {}
        }
    }
}

fn note_headings(text: &str, files: &mut BTreeSet<String>) {
    let plain = without_colours(text);
    files.extend(sections(&plain).into_iter().map(|section| unescaped(section.path)));
    // A diff also has a renamed file's old name, and may put another letter before each name.
    let starts = memchr::memmem::find_iter(plain.as_bytes(), b"\n--- ").map(|at| at + 1);
    for start in [0].into_iter().chain(starts) {
        let line = plain.get(start..).and_then(|rest| rest.strip_prefix("--- ")?.lines().next());
        let path = line.and_then(|line| line.split('\t').next()?.trim_matches('"').split_once('/'));
        files.extend(path.filter(|(prefix, _)| prefix.len() == 1).map(|(_, path)| unescaped(path)));
    }
}

fn without_colours(text: &str) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once("\x1b[") else { return text.into() };
    let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
    let shown = rest.split("\x1b[").map(|part| part.trim_start_matches(is_parameter).get(1..));
    [first].into_iter().chain(shown.flatten()).collect::<String>().into()
}

/// Git writes the bytes of a name beyond ASCII in octal, as in `caf\303\251`.
fn unescaped(path: &str) -> String {
    let mut parts = path.split('\\');
    let mut bytes: Vec<u8> = parts.next().into_iter().flat_map(str::bytes).collect();
    for part in parts {
        let octal = part.split_at_checked(3).filter(|_| part.starts_with(['2', '3']));
        let escape =
            octal.and_then(|(digits, rest)| Some((u8::from_str_radix(digits, 8).ok()?, rest)));
        let (byte, rest) = escape.unwrap_or((b'\\', part));
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).unwrap_or_else(|_| path.into())
}

impl Masked {
    /// Each file that the text shows, in order, with the placeholders in it.
    pub fn files(&self) -> Vec<(&str, Vec<Placeholder>)> {
        let texts = self.parts.blocks.iter().filter(|block| block.is_text());
        let files = texts.flat_map(|block| {
            sections(&block.body).into_iter().map(|section| {
                let shown = block.body.get(section.range).unwrap_or_default();
                (section.path, placeholders(shown).map(|(_, found)| found).collect())
            })
        });
        files.collect()
    }
}
