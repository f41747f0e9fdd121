//! Reads a query as the things that it asks for.

use std::borrow::Cow;

use crate::english::{file_kind, is_stop_word, opens_clause};

/// Each costs a pass of the model.
const MAX_CLAUSES: usize = 12;
const CONJUNCTIONS: [&str; 5] = ["and", "then", "also", "plus", "&"];
const WRITING: [&str; 9] =
    ["sav", "writ", "creat", "generat", "make", "stor", "export", "output", "put"];
const READING: [&str; 4] = ["read", "open", "load", "from"];

pub(crate) struct Intents {
    /// The query, with each path and URL replaced by what kind of thing it is.
    pub(crate) whole: String,
    /// Its clauses and the steps that it implies; none when it asks for one thing.
    pub(crate) parts: Vec<String>,
}

impl Intents {
    pub(crate) fn of(query: &str) -> Self {
        let (mut whole, mut parts, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for sentence in sentences(query) {
            let mut verb = "read";
            let mut words = Vec::new();
            for word in sentence {
                let (text, file) = generalised(word);
                verb = direction(word).unwrap_or(verb);
                let step = file.map(|file| format!("{verb} {file}"));
                steps.extend(step.filter(|step| !steps.contains(step)));
                words.push(text);
            }
            parts.extend(clauses(&words));
            whole.extend(words);
        }
        parts.truncate(MAX_CLAUSES.saturating_sub(steps.len()));
        parts.extend(steps.into_iter().take(MAX_CLAUSES));
        if parts.len() == 1 {
            parts.clear();
        }
        Self { whole: whole.join(" "), parts }
    }
}

/// The words of each sentence.
fn sentences(query: &str) -> Vec<Vec<&str>> {
    let mut sentences = Vec::new();
    for line in query.split(['\n', '。', '？', '！', '；']).flat_map(|line| line.split(" + ")) {
        let words: Vec<_> = line.split_whitespace().collect();
        let ends = |word: &&str| {
            let abbreviated =
                ["e.g.", "i.e.", "vs.", "Mr.", "Mrs.", "Ms.", "Dr.", "St."].contains(word);
            word.ends_with(['.', '?', '!', ';']) && !abbreviated
        };
        sentences.extend(words.split_inclusive(ends).map(<[_]>::to_vec));
    }
    sentences
}

/// Splits where a conjunction or a comma is followed by a new request: not in "salt and pepper".
fn clauses(words: &[Cow<str>]) -> Vec<String> {
    let plain: Vec<_> = words.iter().map(|word| bare(word).to_lowercase()).collect();
    let weight = |word: &str| usize::from(word.len() > 1 && !is_stop_word(word));
    let mut left: usize = plain.iter().map(|word| weight(word)).sum();
    let (mut clauses, mut clause, mut held) = (Vec::new(), Vec::<&str>::new(), 0);
    for (at, (word, lower)) in words.iter().zip(&plain).enumerate() {
        let joins = CONJUNCTIONS.contains(&lower.as_str());
        let next = plain.get(at + 1).map_or("", String::as_str);
        let after_comma = clause.last().is_some_and(|last| last.ends_with(','));
        let breaks = lower == "then"
            || (lower == "as" && next == "well")
            || (joins && opens_clause(next))
            || (after_comma && opens_clause(lower));
        if breaks && held >= 2 && left >= 2 {
            clauses.push(std::mem::take(&mut clause).join(" "));
            held = 0;
        }
        if !(joins && clause.is_empty()) {
            clause.push(word);
        }
        held += weight(lower);
        left -= weight(lower);
    }
    clauses.extend((held > 0).then(|| clause.join(" ")));
    clauses
}

fn bare(word: &str) -> &str {
    word.trim_start_matches(['\'', '"', '`', '('])
        .trim_end_matches(['\'', '"', '`', ')', ',', '.', ';', ':', '?', '!'])
}

/// Whether files named after this word are written or read.
fn direction(word: &str) -> Option<&'static str> {
    let word = bare(word).to_ascii_lowercase();
    let is = |stem: &&str| {
        word.strip_prefix(stem)
            .is_some_and(|end| ["", "e", "s", "es", "ed", "ing", "ten"].contains(&end))
    };
    WRITING.iter().any(is).then_some("write").or_else(|| READING.iter().any(is).then_some("read"))
}

/// A path's or a URL's own words are the user's data, and would match tools by accident. Gives
/// the word to search by and, for a file, what a tool that handles it would call it.
fn generalised(word: &str) -> (Cow<'_, str>, Option<String>) {
    let value = bare(word);
    let tail =
        word.get(word.trim_end_matches([',', '.', ';', ':', '?', '!']).len()..).unwrap_or_default();
    // Text in a script without spaces may run straight on from a path.
    if !value.is_ascii() {
        return (word.into(), None);
    }
    if let Some((scheme, rest)) = value.split_once("://") {
        let site = rest.split('/').next().and_then(|host| host.rsplit('.').nth(1));
        let name = if scheme.starts_with("http") { site.unwrap_or_default() } else { scheme };
        return (format!("{name} URL{tail}").into(), None);
    }
    let (folder, name) =
        value.trim_end_matches('/').rsplit_once(['/', '\\']).unwrap_or(("", value));
    let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    let rooted = folder.starts_with(['/', '~', '.']) || folder.contains(":\\");
    // Without a folder, `Node.js` is a product and `git.log` may be a tool.
    let doubtful =
        |extension: &&str| folder.is_empty() && ["js", "log", "go", "env"].contains(extension);
    match extension.as_deref().filter(|extension| !doubtful(extension)).and_then(file_kind) {
        Some((kind, is_text)) => {
            let own =
                if folder.is_empty() { name.split('.').next().unwrap_or_default() } else { "" };
            let file = if is_text { "file".into() } else { format!("{kind} file") };
            (format!("{own} {kind} file{tail}").trim_start().to_owned().into(), Some(file))
        }
        None if rooted && extension.is_some() => (format!("file{tail}").into(), None),
        None if rooted => (format!("{name} directory{tail}").into(), None),
        None => (word.into(), None),
    }
}
