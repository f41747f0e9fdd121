use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::{CallError, ErrorKind};

/// Patterns over capability ids or tool names, in which `*` matches anything.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// Compiles the patterns.
    pub fn new(patterns: impl IntoIterator<Item = impl ToString>) -> Result<Self, CallError> {
        let invalid = |error: globset::Error| ErrorKind::Invalid.because(error);
        let patterns: Vec<String> =
            patterns.into_iter().map(|pattern| pattern.to_string()).collect();
        // The glob compiler recurses once for each level of braces.
        if patterns.iter().any(|glob| glob.len() > 1024 || glob.matches('{').count() > 8) {
            return Err(
                ErrorKind::Invalid.because("a glob has over 1024 bytes or 8 braces; split it up")
            );
        }
        let mut builder = GlobSetBuilder::new();
        for pattern in &patterns {
            builder.add(GlobBuilder::new(pattern).backslash_escape(true).build().map_err(invalid)?);
        }
        Ok(Self { set: builder.build().map_err(invalid)?, patterns })
    }

    /// The patterns as written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Whether any pattern matches.
    pub fn matches(&self, id: &str) -> bool {
        self.set.is_match(id)
    }

    /// The first pattern that matches.
    pub fn first_match(&self, id: &str) -> Option<&str> {
        self.patterns.get(*self.set.matches(id).first()?).map(String::as_str)
    }
}
