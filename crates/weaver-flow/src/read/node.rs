//! A document that remembers its lines.

use serde_json::Value;

/// A value and the line where it, or its key, starts; 0 if it was not read from text.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub(crate) line: u32,
    pub(crate) kind: Kind,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Scalar(Value),
    /// Unquoted text that YAML 1.1 and 1.2 read differently.
    Ambiguous(String),
    /// Unquoted text that YAML 1.1 reads as a date.
    Date(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(crate) fn from_value(value: &Value) -> Self {
        let kind = match value {
            Value::Array(items) => Kind::List(items.iter().map(Self::from_value).collect()),
            Value::Object(map) => {
                Kind::Map(map.iter().map(|(k, v)| (k.clone(), Self::from_value(v))).collect())
            }
            scalar => Kind::Scalar(scalar.clone()),
        };
        Self { line: 0, kind }
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::Ambiguous(text) | Kind::Date(text) => text.as_str().into(),
            Kind::List(items) => items.iter().map(Self::to_value).collect(),
            Kind::Map(entries) => entries.iter().map(|(k, v)| (k.clone(), v.to_value())).collect(),
        }
    }

    /// The value under `key`, unless it is null.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let (_, node) = self.entries().iter().find(|(name, _)| name == key)?;
        Some(node).filter(|node| !node.is_null())
    }

    pub(crate) fn entries(&self) -> &[(String, Self)] {
        if let Kind::Map(entries) = &self.kind { entries } else { &[] }
    }

    pub(crate) fn items(&self) -> &[Self] {
        if let Kind::List(items) = &self.kind { items } else { &[] }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar(Value::Null))
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.kind, Kind::Map(_))
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar(value) => value.as_str(),
            Kind::Ambiguous(text) | Kind::Date(text) => Some(text),
            _ => None,
        }
    }

    /// A string, or a number as written.
    pub(crate) fn spelling(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar(Value::Number(number)) => Some(number.as_str()),
            _ => self.text(),
        }
    }

    /// A number, which may be quoted. `010` is none: YAML's versions disagree on it.
    pub(crate) fn number(&self) -> Option<f64> {
        self.spelling()?.trim().parse::<serde_json::Number>().ok()?.as_f64()
    }

    pub(crate) fn flag(&self) -> Option<bool> {
        if let Kind::Scalar(Value::Bool(flag)) = self.kind {
            return Some(flag);
        }
        match self.spelling()?.to_lowercase().as_str() {
            "1" | "true" | "t" | "yes" | "y" | "on" => Some(true),
            "0" | "false" | "f" | "no" | "n" | "off" => Some(false),
            _ => None,
        }
    }

    /// Seconds, or a number with `ms`, `s`, `m` or `h`.
    pub(crate) fn duration(&self) -> Option<std::time::Duration> {
        let text = self.spelling()?;
        let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
        let (count, unit) =
            units.iter().find_map(|(s, unit)| Some((text.strip_suffix(s)?, unit)))?;
        let seconds = count.trim().parse::<f64>().ok()? * unit;
        std::time::Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero())
    }
}
