//! What went wrong, where, and how to mend it.

use std::{
    fmt,
    path::{Path, PathBuf},
};

pub(crate) type Result<T> = std::result::Result<T, ConfigError>;

/// A configuration that cannot be used. It names keys and variables, and never a value that
/// could be a credential.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    /// The file at fault, if there is one.
    pub file: Option<PathBuf>,
    /// The line at fault, counted from 1.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl ConfigError {
    pub(crate) fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { file: None, line: None, cause: cause.into(), fix: fix.into() }
    }

    pub(crate) fn at(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: self.file.or_else(|| Some(file.to_owned())), ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        write!(f, "{}\n  fix: {}", self.cause, self.fix)
    }
}

/// Advice for a `word` that is not among `choices`: the nearest one, or else all of them.
pub(crate) fn suggest(word: &str, choices: &[&str]) -> String {
    let word: String = word.chars().take(64).collect::<String>().to_lowercase();
    let nearest = choices
        .iter()
        .map(|choice| (strsim::jaro_winkler(&word, &choice.to_lowercase()), choice))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, choice)) => format!("did you mean `{choice}`?"),
        None => format!("use one of: {}", choices.join(", ")),
    }
}
