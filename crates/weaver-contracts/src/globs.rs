//! Globs over tool names.

use std::fmt;

use globset::{Glob, GlobSet};

use crate::ConfigError;

/// A list of globs, ready to match. The default matches nothing.
#[derive(Clone, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// Compiles globs with `*`, `?`, `[a-z]` and `{a,b}`.
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, ConfigError> {
        let patterns: Vec<String> = patterns.into_iter().map(Into::into).collect();
        let fix = "use `*`, `?`, `[a-z]` and `{a,b}`, and close each bracket";
        // The glob compiler recurses once for each level of braces.
        if patterns.iter().any(|pattern| pattern.len() > 1024 || pattern.matches('{').count() > 8) {
            return Err(ConfigError::new("a glob has over 1024 bytes or 8 braces", "split it up"));
        }
        let globs: Result<Vec<Glob>, _> = patterns.iter().map(|glob| Glob::new(glob)).collect();
        let set = globs.and_then(GlobSet::new);
        Ok(Self { set: set.map_err(|error| ConfigError::new(error.to_string(), fix))?, patterns })
    }

    /// The glob that matches `name` and nothing else.
    pub fn escape(name: &str) -> String {
        globset::escape(name).replace('\\', "[\\]")
    }

    /// Whether any of them matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.set.is_match(name)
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
