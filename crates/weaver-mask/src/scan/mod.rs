//! Finding what to mask.

mod span;

use std::sync::LazyLock;

use regex::Regex;
pub(crate) use span::{Span, settle};

use crate::{Kind, Known, Rules, placeholder::lookalikes};

/// Why a text could not be masked. The caller must withhold it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScanError {
    /// Two values hashed to the same placeholder.
    #[error(
        "two different values got the same placeholder; ask the tool for a smaller part of the result"
    )]
    Collision,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Syntax {
    Unknown,
}

impl Syntax {
    pub(crate) fn of_file(_path: &str) -> Self {
        Self::Unknown
    }
}

static SHAPES: LazyLock<Vec<(Regex, Kind)>> = LazyLock::new(|| {
    [
        (r"(?-u)\b([\w.+-]+@[a-z0-9.-]+\.[a-z]{2,})", Kind::Email),
        (r"(?-u)\b(ghp_\w{36}|AKIA\w{16})", Kind::Secret),
        (r#"(?i-u)(?:password|secret|api_key|token)\\?"? ?[:=] ?\\?"?([\w!#+/-]*[a-z][\w!#+/-]*)"#, Kind::Secret),
    ]
    .into_iter()
    .filter_map(|(pattern, kind)| Some((Regex::new(pattern).ok()?, kind)))
    .collect()
});

pub(crate) struct Scanner<'a> {
    rules: Option<&'a Rules>,
    known: &'a [&'a Known],
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(rules: Option<&'a Rules>, known: &'a [&'a Known], _syntax: Syntax) -> Self {
        Self { rules, known }
    }

    pub(crate) fn scan(self, text: &str) -> Result<Vec<Span>, ScanError> {
        let mut spans = Vec::new();
        for known in self.known {
            known.find(text.as_bytes(), usize::MAX, |range, kind| {
                spans.push(Span::shaped(range, kind))
            });
        }
        if let Some(rules) = self.rules {
            spans.extend(lookalikes(text).map(|(range, _)| Span::shaped(range, Kind::Literal)));
            for (pattern, kind) in
                SHAPES.iter().filter(|(_, kind)| !rules.reveals(*kind)).chain(&rules.patterns)
            {
                let matches = pattern
                    .captures_iter(text)
                    .filter_map(|groups| groups.get(1).or(groups.get(0)));
                spans.extend(matches.map(|found| Span {
                    is_contextual: true,
                    ..Span::shaped(found.range(), *kind)
                }));
            }
        }
        settle(&mut spans);
        Ok(spans)
    }
}
