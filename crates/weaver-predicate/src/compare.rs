//! Equality, order and membership, which never guess about a masked value.

use std::{borrow::Cow, cmp::Ordering};

use serde_json::{Map, Number, Value};

use crate::{EvalError, Masks, number::compare_digits, tree::Dialect};

type Answer<T> = Result<T, EvalError>;

/// Null, false, zero and empty text, lists and objects are false. Everything else is true.
pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(value) => *value,
        Value::Number(number) => compare_digits(number.as_str(), "0").is_ne(),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// A value's type as messages name it, such as "a number".
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// Booleans count as 0 and 1.
pub(crate) fn digits(value: &Value) -> Option<&str> {
    match value {
        Value::Bool(value) => Some(if *value { "1" } else { "0" }),
        Value::Number(number) => Some(number.as_str()),
        _ => None,
    }
}

pub(crate) fn hidden(action: &str) -> EvalError {
    EvalError::Masked(format!(
        "cannot {action}: the answer depends on a masked value; test it against a whole value \
         with `==`, or use another field"
    ))
}

/// True if any answer is, whatever the others are. Otherwise the first unknown answer, or false.
pub(crate) fn any(answers: impl Iterator<Item = Answer<bool>>) -> Answer<bool> {
    let mut result = Ok(false);
    for answer in answers {
        match answer {
            Ok(true) => return Ok(true),
            Err(_) if result.is_ok() => result = answer,
            _ => {}
        }
    }
    result
}

pub(crate) fn all(answers: impl Iterator<Item = Answer<bool>>) -> Answer<bool> {
    any(answers.map(|answer| answer.map(|holds| !holds))).map(|fails| !fails)
}

#[derive(Clone, Copy)]
pub(crate) struct Comparer<'a> {
    pub(crate) masks: &'a dyn Masks,
    pub(crate) dialect: Dialect,
}

impl Comparer<'_> {
    pub(crate) fn equal(self, a: &Value, b: &Value) -> Answer<bool> {
        match (a, b) {
            (Value::Null, Value::Null) => Ok(true),
            (Value::String(a), Value::String(b)) => self.equal_text(a, b),
            // Masking turns a number, such as a card's, into text.
            (Value::String(text), Value::Number(number))
            | (Value::Number(number), Value::String(text))
                if self.masks.is_masked(text) =>
            {
                self.equal_text(text, number.as_str())
            }
            (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
                all(a.iter().zip(b).map(|(a, b)| self.equal(a, b)))
            }
            (Value::Object(a), Value::Object(b)) if a.len() == b.len() => all(a
                .iter()
                .map(|(key, a)| self.entry(b, key)?.map_or(Ok(false), |b| self.equal(a, b)))),
            _ => Ok(self.order_numbers(a, b).is_some_and(Ordering::is_eq)),
        }
    }

    fn equal_text(self, a: &str, b: &str) -> Answer<bool> {
        let answer = if a == b {
            Some(true)
        } else if self.masks.is_masked(a) {
            self.masks.equals(a, b)
        } else if self.masks.is_masked(b) {
            self.masks.equals(b, a)
        } else {
            Some(false)
        };
        answer.ok_or_else(|| hidden("compare"))
    }

    /// The value under `key`, where either the key or the object's keys may be masked.
    pub(crate) fn entry<'v>(
        self,
        object: &'v Map<String, Value>,
        key: &str,
    ) -> Answer<Option<&'v Value>> {
        let mut found = object.get(key);
        if found.is_none() {
            any(object.iter().map(|(name, value)| {
                found = self.equal_text(name, key)?.then_some(value);
                Ok(found.is_some())
            }))?;
        }
        Ok(found)
    }

    fn order_numbers(self, a: &Value, b: &Value) -> Option<Ordering> {
        Some(compare_digits(&self.numeral(a)?, &self.numeral(b)?))
    }

    fn numeral(self, value: &Value) -> Option<Cow<'_, str>> {
        match value {
            Value::String(text) if self.dialect == Dialect::Filter => {
                Some(text.trim().parse::<Number>().ok()?.to_string().into())
            }
            other => digits(other).map(Cow::Borrowed),
        }
    }

    /// `None` where a filter meets null, which is neither smaller nor greater.
    pub(crate) fn order(self, a: &Value, b: &Value) -> Answer<Option<Ordering>> {
        let filter = self.dialect == Dialect::Filter;
        let is_masked = |value: &Value| value.as_str().is_some_and(|t| self.masks.is_masked(t));
        match (a, b) {
            (Value::Null, _) | (_, Value::Null) if filter => Ok(None),
            _ if is_masked(a) || is_masked(b) => Err(hidden("order")),
            (Value::String(one), Value::String(other)) => {
                Ok(self.order_numbers(a, b).or_else(|| Some(one.cmp(other))))
            }
            // An empty cell in a column of numbers.
            (Value::String(text), Value::Number(_)) | (Value::Number(_), Value::String(text))
                if filter && text.is_empty() =>
            {
                Ok(None)
            }
            (Value::Array(a), Value::Array(b)) => {
                for (a, b) in a.iter().zip(b) {
                    if !self.equal(a, b)? {
                        return self.order(a, b);
                    }
                }
                Ok(Some(a.len().cmp(&b.len())))
            }
            _ => self.order_numbers(a, b).map(Some).ok_or_else(|| {
                EvalError::Type(format!(
                    "cannot order {} against {}; compare numbers with numbers and strings with \
                     strings",
                    type_name(a),
                    type_name(b)
                ))
            }),
        }
    }

    pub(crate) fn contains(self, container: &Value, item: &Value) -> Answer<bool> {
        let filter = self.dialect == Dialect::Filter;
        match (container, item) {
            (Value::Array(items), _) => any(items.iter().map(|other| self.equal(other, item))),
            (Value::Object(object), Value::String(key)) => Ok(self.entry(object, key)?.is_some()),
            (Value::Object(_), Value::Null | Value::Bool(_) | Value::Number(_)) => Ok(false),
            (Value::String(text), Value::String(part)) => self.contains_text(text, part),
            (Value::String(text), Value::Number(part)) if filter => {
                self.contains_text(text, part.as_str())
            }
            (Value::Null, _) | (_, Value::Null) if filter => Ok(false),
            _ => Err(EvalError::Type(format!(
                "cannot look for {} in {}; look for an item in a list, a key in an object or a \
                 string in a string",
                type_name(item),
                type_name(container)
            ))),
        }
    }

    fn contains_text(self, text: &str, part: &str) -> Answer<bool> {
        let found = if self.masks.is_masked(part) {
            text.contains(part)
        } else if self.masks.is_masked(text) {
            visible_pieces(text).any(|piece| piece.contains(part))
        } else {
            return Ok(text.contains(part));
        };
        if found || self.equal_text(text, part) == Ok(true) {
            return Ok(true);
        }
        Err(hidden("search the text"))
    }
}

/// The text around placeholders, whose own letters are not the tool's.
fn visible_pieces(text: &str) -> impl Iterator<Item = &str> {
    let mut pieces = text.split("[[");
    let first = pieces.next();
    first.into_iter().chain(pieces.map(|piece| piece.split_once("]]").map_or(piece, |p| p.1)))
}
