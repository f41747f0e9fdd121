//! How a parameter's value is spelt in a path, a query or a header.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::document::{is_set, text};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A string's own text, and any other value's JSON, in which numbers are as they were written.
pub(crate) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// One value whose items are joined by this separator.
    Joined(&'static str),
    /// A value for each item, or `name=value` for each property.
    Exploded,
    Label {
        explode: bool,
    },
    Matrix {
        explode: bool,
    },
    Deep,
    Json,
}

impl Style {
    /// The style that a parameter or an encoding object declares.
    pub(crate) fn of(declared: &Value, explodes_by_default: bool) -> Self {
        let explode = is_set(declared, "explode");
        match text(declared, "style").or_else(|| text(declared, "collectionFormat")) {
            _ if declared.get("content").is_some() => Self::Json,
            _ if text(declared, "contentType").is_some_and(|it| it.contains("json")) => Self::Json,
            Some("label") => Self::Label { explode },
            Some("matrix") => Self::Matrix { explode },
            Some("deepObject") => Self::Deep,
            _ if explode => Self::Exploded,
            Some("multi") => Self::Exploded,
            Some("spaceDelimited" | "ssv") => Self::Joined(" "),
            Some("pipeDelimited" | "pipes") => Self::Joined("|"),
            Some("tsv") => Self::Joined("\t"),
            _ if explodes_by_default && declared.get("explode").is_none() => Self::Exploded,
            _ => Self::Joined(","),
        }
    }

    /// The value as one piece of a path or a header.
    pub(crate) fn single(self, name: &str, value: &Value, escape: fn(&str) -> String) -> String {
        let join = |between: &str, within: &str| match value {
            Value::Array(items) => {
                items.iter().map(|it| escape(&plain(it))).collect::<Vec<_>>().join(between)
            }
            Value::Object(keys) => {
                let pair = |(key, it): (&String, _)| escape(key) + within + &escape(&plain(it));
                keys.iter().map(pair).collect::<Vec<_>>().join(between)
            }
            _ => escape(&plain(value)),
        };
        match self {
            Self::Json => escape(&value.to_string()),
            Self::Joined(",") | Self::Deep => join(",", ","),
            Self::Joined(separator) => join(&escape(separator), &escape(separator)),
            Self::Exploded => join(",", "="),
            Self::Label { explode: true } => format!(".{}", join(".", "=")),
            Self::Label { explode: false } => format!(".{}", join(",", ",")),
            Self::Matrix { explode: true } if value.is_object() => format!(";{}", join(";", "=")),
            Self::Matrix { explode } => {
                let start = format!(";{}=", escape(name));
                start.clone() + &join(if explode { &start } else { "," }, ",")
            }
        }
    }

    /// The value as escaped names and values of a query, a form or a cookie.
    pub(crate) fn pairs(self, name: &str, value: &Value) -> Vec<(String, String)> {
        let pair = |name: &str, value: &Value| (escape(name), escape(&plain(value)));
        let nested = |key: &str, it| self.pairs(&format!("{name}[{key}]"), it);
        match (self, value) {
            (_, Value::Null) => Vec::new(),
            (Self::Exploded, Value::Array(items)) => {
                items.iter().map(|it| pair(name, it)).collect()
            }
            (Self::Exploded, Value::Object(keys)) => {
                let spread = |(key, it): (&String, &Value)| match it {
                    Value::Object(_) => vec![pair(key, it)],
                    _ => self.pairs(key, it),
                };
                keys.iter().flat_map(spread).collect()
            }
            (Self::Deep, Value::Object(keys)) => {
                keys.iter().flat_map(|(key, it)| nested(key, it)).collect()
            }
            (Self::Deep, Value::Array(items)) => {
                items.iter().enumerate().flat_map(|(at, it)| nested(&at.to_string(), it)).collect()
            }
            _ => vec![(escape(name), self.single(name, value, escape))],
        }
    }
}

pub(crate) fn join(pairs: &[(String, String)], separator: &str) -> String {
    let pairs: Vec<_> = pairs.iter().map(|(name, value)| format!("{name}={value}")).collect();
    pairs.join(separator)
}
