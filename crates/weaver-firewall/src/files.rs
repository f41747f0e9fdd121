//! Which files a result shows.

use std::collections::BTreeSet;

use weaver_mask::{Placeholder, placeholders, sections};

use crate::{Masked, RawOutput, json, raw::Source};

/// The keys under which code hosts name the file of a patch.
const FILE_KEYS: [&str; 4] = [r#""filename""#, r#""path""#, r#""new_path""#, r#""old_path""#];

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
    files.extend(sections(text).into_iter().map(|section| section.path.to_owned()));
    let has = |mark: &str| memchr::memmem::find(text.as_bytes(), mark.as_bytes()).is_some();
    if !text.trim_start().starts_with(['{', '[']) || !(has("@@ -") || has(" <==")) {
        return;
    }
    let mut previous = "";
    for string in json::tokens(text).filter(|token| token.starts_with('"')) {
        let is_path = FILE_KEYS.contains(&std::mem::replace(&mut previous, string));
        match (is_path || string.contains("\\n")).then(|| serde_json::from_str(string)) {
            Some(Ok(path)) if is_path => _ = files.insert(path),
            Some(Ok(inner)) => files.extend(sections(&inner).iter().map(|at| at.path.to_owned())),
            _ => {}
        }
    }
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
