//! Globs over capability ids and tools' names, as scopes, policies and filters write them.

use std::fmt;

use globset::{GlobBuilder, GlobSet};

/// Why globs cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {fix}")]
pub struct GlobError {
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: &'static str,
}

/// A list of globs, ready to match. The default matches nothing.
#[derive(Clone, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// Compiles globs with `*`, `?`, `[a-z]` and `{a,b}`.
    pub fn new(patterns: impl IntoIterator<Item = impl ToString>) -> Result<Self, GlobError> {
        let patterns: Vec<String> = patterns.into_iter().map(|it| it.to_string()).collect();
        let fault = |cause: &str, fix| GlobError { cause: cause.into(), fix };
        // The glob compiler recurses once for each level of braces.
        if patterns.iter().any(|pattern| pattern.len() > 1024 || pattern.matches('{').count() > 8) {
            return Err(fault("a glob has over 1024 bytes or 8 braces", "split it up"));
        }
        let globs =
            patterns.iter().map(|glob| GlobBuilder::new(glob).backslash_escape(true).build());
        let globs = globs.collect::<Result<Vec<_>, _>>().map_err(|error| {
            fault(&error.to_string(), "use `*`, `?`, `[a-z]` and `{a,b}`, and close each bracket")
        })?;
        let set = GlobSet::new(globs).map_err(|_| {
            fault("there are too many globs in one list", "use fewer and wider ones")
        })?;
        Ok(Self { patterns, set })
    }

    /// The glob that matches `name` and nothing else.
    pub fn escape(name: &str) -> String {
        globset::escape(name).replace('\\', "[\\]")
    }

    /// Whether any of them matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.set.is_match(name)
    }

    /// The first of them that matches.
    pub fn first_match(&self, name: &str) -> Option<&str> {
        self.patterns.get(*self.set.matches(name).first()?).map(String::as_str)
    }

    /// The globs as written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for Globs {}

impl fmt::Debug for Globs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.patterns.fmt(f)
    }
}
