//! Searching lines and JSON values.

use std::collections::BTreeSet;

use weaver_predicate::Masks;

use super::cursor::Position;
use super::page::{Item, Window};
use super::pattern::{self, Pattern, Verdict};
use crate::cut::{self, slice};
use crate::error::Result;
use crate::json;

/// A longer line is shown only around its matches.
const LONG_LINE: usize = 500;
const MAX_EXCERPTS: usize = 100;
const MAX_CONTEXT: usize = 500;
/// A longer record is not shown whole; the values in it that match are.
const LONG_RECORD: usize = 4000;

pub(crate) struct Grep<'m> {
    pub(crate) pattern: Pattern<'m>,
    /// A pattern with a quote may span a key and its value.
    reads_syntax: bool,
}

/// The placeholders in `text` that stand for the pattern, or for one of its alternatives.
pub(crate) fn aliases(pattern: &str, text: &str, masks: &dyn Masks) -> Vec<String> {
    let choices = pattern::plain_choices(pattern).take(8);
    let values: BTreeSet<_> = choices.chain([pattern.to_owned()]).collect();
    let stands_for = |found: &&str| {
        masks.is_masked(found)
            && values.iter().any(|value| masks.equals(found, value) == Some(true))
    };
    let found: BTreeSet<_> =
        cut::placeholders(text).map(|span| slice(text, span)).filter(stands_for).collect();
    found.into_iter().filter(|found| !pattern.contains(found)).map(str::to_owned).collect()
}

impl<'m> Grep<'m> {
    /// With `is_strict`, a search tells when its answer depends on a masked value.
    pub(crate) fn new(
        pattern: &str,
        aliases: &[String],
        data: &str,
        masks: &'m dyn Masks,
        is_strict: bool,
    ) -> Result<Self> {
        let reads_syntax = pattern.contains('"');
        Ok(Self { pattern: Pattern::new(pattern, aliases, data, masks, is_strict)?, reads_syntax })
    }

    /// Whether any value matches, or with `keys`, any key.
    pub(crate) fn judge_record(&self, raw: &str, keys: bool) -> Verdict {
        let mut verdict = Verdict::No;
        if self.reads_syntax {
            verdict = self.pattern.judge(raw).max(self.pattern.judge(&json::compact(raw)));
        }
        json::scalars(raw, &mut |text, is_key| {
            if keys || !is_key {
                verdict = verdict.max(self.pattern.judge(&json::unquote(text)));
            }
            verdict != Verdict::Yes
        });
        verdict
    }

    /// Gives each match in a document: a record of the main list whole, any other value with its path.
    pub(crate) fn document(
        &self,
        raw: &str,
        list: Option<&str>,
        path: &mut String,
        sink: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let in_list = list.is_some_and(|list| std::ptr::eq(list, raw));
        let parent = path.len();
        for (index, (key, value)) in json::members(raw).enumerate() {
            if in_list && value.len() <= LONG_RECORD {
                let record = crate::format::keyed_record(key, value);
                if self.judge_record(&record, true) == Verdict::Yes {
                    sink(&record)?;
                }
                continue;
            }
            let name = json::unquote(key);
            path.push_str(&if key.is_empty() {
                format!("[{index}]")
            } else {
                json::path_step(&cut::clip(&name, 300))
            });
            let spans_both = || {
                self.reads_syntax
                    && [":", ": "]
                        .iter()
                        .any(|colon| self.pattern.matches(&[key, colon, value].concat()))
            };
            let is_short = value.len() <= LONG_LINE;
            let located = |rest: &str| format!("{{\"_path\":{},{rest}}}", json::quote(path));
            if !key.is_empty() && self.pattern.matches(&name)
                || is_short
                    && !json::is_container(value)
                    && (self.pattern.matches(&json::unquote(value)) || spans_both())
            {
                let shown = if is_short {
                    format!("\"value\":{}", json::compact(value))
                } else {
                    format!("\"bytes\":{}", value.len())
                };
                sink(&located(&shown))?;
                if is_short {
                    path.truncate(parent);
                    continue;
                }
            }
            if json::is_container(value) {
                self.document(value, list, path, sink)?;
            } else if !is_short {
                for (number, line) in
                    cut::lines(&json::unquote(value)).filter(|(_, line)| self.pattern.matches(line))
                {
                    sink(&located(&format!(
                        "\"line\":{number},\"text\":{}",
                        json::quote(&self.excerpts(line))
                    )))?;
                }
            }
            path.truncate(parent);
        }
        Ok(())
    }

    /// The matching lines of `text[start.byte..start.end]`, and how many there are from there on.
    /// With `counted`, reading stops when the window is full.
    pub(crate) fn lines(
        &self,
        text: &str,
        start: &Position,
        context: usize,
        window: Window,
        counted: bool,
    ) -> (Vec<Item>, usize) {
        let context = context.min(MAX_CONTEXT);
        let text = slice(text, start.byte..start.end);
        let (mut items, mut total, mut bytes) = (Vec::<Item>::new(), 0, 0);
        // The first byte and line that no item has shown, and how many more the last item is owed.
        let (mut unshown, mut owed, mut at) = ((0, start.line), 0, 0);
        for (number, raw) in (start.line..).zip(cut::raw_lines(text)) {
            let line = raw.trim_end_matches(['\n', '\r']);
            let before = slice(text, unshown.0..at);
            at += raw.len();
            if self.pattern.matches(line) {
                total += 1;
                owed = 0;
                if total > window.skip && !window.is_full(items.len(), bytes) {
                    let earlier = (1..=context).zip(before.lines().rev());
                    let mut shown: Vec<_> =
                        earlier.map(|(back, line)| context_line(number - back, line)).collect();
                    shown.reverse();
                    shown.push(format!("{number}:{}", self.excerpts(line)));
                    let text = shown.join("\n");
                    bytes += text.len();
                    items.push(Item { text, byte: start.byte + unshown.0, line: unshown.1 });
                    owed = context;
                } else if counted {
                    break;
                }
                unshown = (at, number + 1);
            } else if let Some(item) = items.last_mut().filter(|_| owed > 0) {
                item.text.extend(["\n", &context_line(number, line)]);
                (unshown, owed) = ((at, number + 1), owed - 1);
            }
        }
        (items, total)
    }

    fn excerpts(&self, line: &str) -> String {
        if line.len() <= LONG_LINE {
            return line.to_owned();
        }
        let (mut out, mut shown) = (String::new(), 0);
        for _ in 0..MAX_EXCERPTS {
            // The earliest end is found without reading on, which keeps this linear.
            let Some(found) =
                (shown < line.len()).then(|| self.pattern.first_end(line, shown)).flatten()
            else {
                return if shown < line.len() { out + "…" } else { out };
            };
            let from = cut::floor(line, found.saturating_sub(LONG_LINE * 2 / 5)).max(shown);
            let to = cut::next(line, (found + LONG_LINE * 2 / 5).min(line.len() - 1));
            out.extend([if from > shown { "…" } else { "" }, slice(line, from..to)]);
            shown = to;
        }
        out + "… (further matches in this line are not shown)"
    }
}

fn context_line(number: usize, line: &str) -> String {
    format!("{number}-{}", cut::clip(line, LONG_LINE))
}
