//! `${VAR}` and `${VAR:-default}`. Before a brace, `$$` is a plain dollar sign.

use crate::{ConfigError, error::Result};

const DEEPEST_DEFAULT: usize = 8;

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Splits what follows `${` at its closing brace.
pub(crate) fn close(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0_usize;
    for (at, brace) in text.match_indices(['{', '}']) {
        match (brace, depth) {
            ("}", 0) => return Some((text.get(..at)?, text.get(at + 1..)?)),
            ("}", _) => depth -= 1,
            (_, DEEPEST_DEFAULT) => return None,
            _ => depth += 1,
        }
    }
    None
}

/// Expands `text`. `lookup` is told whether the reference has a default to fall back on.
pub(crate) fn expand(
    text: &str,
    lookup: &mut dyn FnMut(&str, bool) -> Option<String>,
) -> Result<String> {
    let malformed = || {
        ConfigError::new(
            "`${` does not start a variable here",
            "write `${NAME}` or `${NAME:-default}`, or `$${` for a plain `${`",
        )
    };
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let plain = before.trim_end_matches('$');
        let dollars = before.len() - plain.len() + 1;
        expanded.push_str(plain);
        expanded.push_str(&"$".repeat(dollars / 2));
        if dollars.is_multiple_of(2) {
            expanded.push('{');
            rest = after;
            continue;
        }
        let (inside, after) = close(after).ok_or_else(malformed)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(a, b)| (a, Some(b)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        if !is_name(name) {
            return Err(malformed());
        }
        match (lookup(name, default.is_some()), default) {
            (Some(value), None) => expanded.push_str(&value),
            (Some(value), Some(_)) if !value.is_empty() => expanded.push_str(&value),
            (_, Some(default)) => expanded.push_str(&expand(default, lookup)?),
            (None, None) => {
                return Err(ConfigError::new(
                    format!("the variable {name} is not set"),
                    format!(
                        "set {name} where Weaver starts (in a client, under `env` in Weaver's \
                         entry), or give a default with `${{{name}:-value}}`"
                    ),
                ));
            }
        }
        rest = after;
    }
    Ok(expanded + rest)
}

/// Builds text that [`expand`] reads back as its plain parts and its references.
#[derive(Default)]
pub(crate) struct Template(String);

impl Template {
    pub(crate) fn of(plain: &str) -> String {
        let mut template = Self::default();
        template.plain(plain);
        template.finish()
    }

    pub(crate) fn plain(&mut self, text: &str) {
        for character in text.chars() {
            if character == '{' {
                self.double_trailing_dollars();
            }
            self.0.push(character);
        }
    }

    /// `default` is itself a template.
    pub(crate) fn variable(&mut self, name: &str, default: Option<&str>) {
        self.double_trailing_dollars();
        self.0 += &match default {
            Some(default) => format!("${{{name}:-{default}}}"),
            None => format!("${{{name}}}"),
        };
    }

    pub(crate) fn finish(self) -> String {
        self.0
    }

    fn double_trailing_dollars(&mut self) {
        let dollars = self.0.len() - self.0.trim_end_matches('$').len();
        self.0.push_str(&"$".repeat(dollars));
    }
}
