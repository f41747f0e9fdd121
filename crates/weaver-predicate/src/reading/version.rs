//! Versions such as `1.10`, `v2.0.1-rc.1` and `go1.21.3`.

use std::cmp::Ordering;

const PRE_RELEASES: [&str; 11] =
    ["a", "alpha", "b", "beta", "rc", "pre", "preview", "dev", "snapshot", "canary", "nightly"];

const LANGUAGES: [&str; 8] = ["go", "python", "php", "ruby", "node", "java", "perl", "lua"];

#[derive(Debug, Clone)]
pub(crate) struct Version {
    /// The word before the numbers, unless it is only `v`.
    pub(crate) label: String,
    /// Whether a `v`, a language or an `.x` shows that it is a version.
    is_marked: bool,
    numbers: Vec<u64>,
    suffix: Vec<Token>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Token {
    Number(u64),
    Word(String),
}

impl Version {
    pub(crate) fn read(text: &str) -> Option<Self> {
        let (prefix, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        let label = prefix.trim_end_matches(['-', ' ', ':', '/', '@']);
        let has_v = matches!(label, "v" | "V" | "^" | "~");
        let is_label = !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphabetic());
        if !(prefix.is_empty() || has_v || is_label) {
            return None;
        }
        let end = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
        let (numbers, suffix) = rest.split_at(end);
        let is_suffix = suffix.bytes().all(|b| b.is_ascii_alphanumeric() || b"-+._~".contains(&b));
        if !is_suffix || !has_v && !numbers.contains('.') && numbers.len() < text.len() {
            return None;
        }
        let numbers_end_open = numbers.ends_with('.') && suffix.eq_ignore_ascii_case("x");
        let numbers = numbers.trim_end_matches('.').split('.').map(|number| number.parse().ok());
        Some(Self {
            label: if has_v { String::new() } else { label.to_owned() },
            is_marked: has_v || LANGUAGES.contains(&label) || numbers_end_open,
            numbers: numbers.collect::<Option<_>>()?,
            suffix: tokens(suffix.split_once('+').map_or(suffix, |(before_build, _)| before_build)),
        })
    }

    /// Whether the text could not be a decimal number.
    pub(crate) fn is_sure(&self) -> bool {
        self.is_marked || self.numbers.len() > 2
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }

    /// `1.2` is `1.2.0`. A pre-release comes before its release, and any other suffix after.
    fn key(&self) -> (&[u64], bool, &[Token]) {
        let mut numbers = self.numbers.as_slice();
        while let [rest @ .., 0] = numbers {
            numbers = rest;
        }
        let is_early = |token: &Token| matches!(token, Token::Word(word) if PRE_RELEASES.contains(&word.as_str()));
        (numbers, !self.suffix.first().is_some_and(is_early), &self.suffix)
    }
}

/// The runs of digits and of letters, so that `rc10` follows `rc9`.
fn tokens(suffix: &str) -> Vec<Token> {
    let is_same_run = |a: &u8, b: &u8| {
        a.is_ascii_digit() && b.is_ascii_digit()
            || a.is_ascii_alphabetic() && b.is_ascii_alphabetic()
    };
    let runs = suffix.as_bytes().chunk_by(is_same_run).map(String::from_utf8_lossy);
    runs.filter(|run| run.starts_with(char::is_alphanumeric))
        .map(|run| run.parse().map_or_else(|_| Token::Word(run.to_lowercase()), Token::Number))
        .collect()
}
