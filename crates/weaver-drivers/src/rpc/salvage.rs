//! Finds the messages in a line that is not exactly one JSON-RPC message.

use std::{borrow::Cow, collections::HashMap};

use serde_json::value::RawValue;

use super::Peer;

/// Each try may read the whole line, so they are counted.
const MOST_FALSE_STARTS: usize = 16;
const NOT_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

impl Peer {
    /// Takes in what messages `line` holds. The rest is the server talking to its log.
    pub(super) fn salvage(&self, line: &str) {
        let (found, noise) = messages(line);
        let unread = found.into_iter().filter_map(|message| self.take_in(message).err()).count();
        let is_broken_answer = noise.starts_with('{')
            && noise.contains("\"jsonrpc\"")
            && (noise.contains("\"result\"") || noise.contains("\"error\""));
        if unread > 0 || is_broken_answer {
            self.note_stray(None);
        }
        self.listener.log(&noise);
    }
}

/// The messages in `line`, each now valid JSON, and the text around them.
fn messages(line: &str) -> (Vec<String>, String) {
    let (mut found, mut noise, mut rest) = (Vec::new(), String::new(), line);
    let mut false_starts = 0;
    while let Some((before, from)) = rest.find('{').and_then(|at| rest.split_at_checked(at))
        && false_starts < MOST_FALSE_STARTS
    {
        if !before.trim_matches(['[', ',', ' ', '\r', '\n', '\t']).is_empty() {
            noise.push_str(before);
        }
        let (json, length) = match mended_object(from) {
            Some(object) => object,
            // What lies inside a message that was cut off is data, whatever it looks like.
            None if from.starts_with("{\"") && noise.is_empty() => (String::new(), from.len()),
            None => (String::new(), 1),
        };
        let (taken, after) = from.split_at_checked(length).unwrap_or((from, ""));
        match serde_json::from_str::<HashMap<Cow<'_, str>, &RawValue>>(&json) {
            Ok(members) if is_message(&members, noise.is_empty()) => found.push(json.to_string()),
            _ => {
                false_starts += usize::from(json.is_empty());
                noise.push_str(taken);
            }
        }
        rest = after;
    }
    if rest.trim() != "]" {
        noise.push_str(rest);
    }
    (found, noise)
}

/// After other text it may be the server's log of what it was sent, which must not be acted on.
fn is_message(members: &HashMap<Cow<'_, str>, &RawValue>, stands_alone: bool) -> bool {
    let member = |name: &str| members.get(name).map(|value| value.get());
    let could_be_ours =
        member("result") == Some("{}") || member("id").and(member("method")).is_some();
    member("jsonrpc").is_some() && (stands_alone || !could_be_ours)
}

/// The object that `text` starts with, and its length there. Numbers that JSON lacks become `null`,
/// and control characters in strings are escaped.
fn mended_object(text: &str) -> Option<(String, usize)> {
    let (mut json, mut depth, mut is_quoted) = (String::new(), 0_usize, false);
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (character, is_quoted) {
            ('"', _) => is_quoted = !is_quoted,
            ('\\', true) => {
                json.extend([character, characters.next()?.1]);
                continue;
            }
            ('\0'..' ', true) => {
                json.push_str(&format!("\\u{:04x}", u32::from(character)));
                continue;
            }
            ('{', false) => depth += 1,
            ('}', false) if depth == 1 => return Some((json + "}", at + 1)),
            ('}', false) => depth = depth.checked_sub(1)?,
            ('N' | 'I' | '-', false) => {
                let from = text.get(at..)?;
                if let Some(word) = NOT_NUMBERS.iter().find(|word| from.starts_with(**word)) {
                    characters.nth(word.len() - 2);
                    json.push_str("null");
                    continue;
                }
            }
            _ => {}
        }
        json.push(character);
    }
    None
}
