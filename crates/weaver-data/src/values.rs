//! Counts of values. Parsed, each takes about [`VALUE_BYTES`] however short it is, so a limit on
//! the bytes of a text does not limit memory.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{QueryError, Result};

/// Roughly the memory of one parsed value.
pub const VALUE_BYTES: usize = 100;
/// The most values in JSON that a caller wrote.
pub const MAX_WRITTEN: usize = 2_000_000;
/// The most values that a query may build.
pub const MAX_BUILT: usize = 5_000_000;

/// About how many values `json` holds, without parsing it. An object counts as four and a list as
/// three, since each starts with room for several.
pub fn in_text(json: &[u8]) -> usize {
    let (mut bytes, mut count, mut is_quoted) = (json.iter(), 1, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\\' => _ = bytes.next(),
            b',' if !is_quoted => count += 1,
            b'[' if !is_quoted => count += 3,
            b'{' if !is_quoted => count += 4,
            _ => {}
        }
    }
    count
}

/// How many values `value` holds, itself included.
pub fn in_tree(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(in_tree).sum(),
        Value::Object(members) => members.values().map(in_tree).sum(),
        _ => 0,
    }
}

/// Whether `json` holds more than [`MAX_WRITTEN`] values.
pub fn are_too_many(json: &str) -> bool {
    json.len() > MAX_WRITTEN / 4 && in_text(json.as_bytes()) > MAX_WRITTEN
}

/// Reads JSON that a caller wrote inside a string, unless it holds too many values.
pub fn read_quoted<T: DeserializeOwned>(json: &str) -> Option<T> {
    if are_too_many(json) { None } else { serde_json::from_str(json).ok() }
}

/// Builds the values of one query's result, and no more than [`MAX_BUILT`].
#[derive(Default)]
pub(crate) struct Builder(usize);

impl Builder {
    pub(crate) fn build(&mut self, json: &str) -> Result<Value> {
        self.0 += in_text(json.as_bytes());
        match self.0 <= MAX_BUILT {
            true => Ok(crate::json::to_value(json)),
            false => Err(too_large()),
        }
    }
}

pub(crate) fn too_large() -> QueryError {
    QueryError::new("the result would be over 5,000,000 values or 512 MiB; select less of the data")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_and_text_does_not() {
        let many = "1,".repeat(MAX_WRITTEN);
        assert_eq!(read_quoted::<Value>(&format!(r#"["\\", {many}1]"#)), None);
        assert!(read_quoted::<Value>(&format!(r#"["\"{many}"]"#)).is_some());
    }

    #[test]
    fn a_query_builds_only_so_many() {
        let mut builder = Builder(MAX_BUILT - 8);
        assert!(builder.build("[1,2]").is_ok());
        assert!(builder.build("[3]").is_err());
    }
}
