//! Validators for JSON Schemas, made in one way, so that every layer judges a value alike.

use jsonschema::{PatternOptions, Validator};
use serde_json::{Value, json};

use crate::Invalid;

/// A validator whose patterns run in linear time, and for which `format` is only a note.
// The library's compiler is generic: each crate that called it would add a megabyte of copies.
#[inline(never)]
pub fn validator(schema: &Value) -> Result<Validator, Invalid> {
    let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
    options.should_validate_formats(false).build(schema).map_err(Invalid::because)
}

/// The validator for a tool's arguments. Without one, the tool judges them by itself.
pub fn argument_validator(mut schema: Value) -> Option<Validator> {
    admit_null(&mut schema);
    is_finite(&schema).then(|| validator(&schema).ok()).flatten()
}

/// Servers say that they take null with OpenAPI's `nullable`, or by making it the default.
fn admit_null(schema: &mut Value) {
    let keywords = match schema {
        Value::Array(items) => return items.iter_mut().for_each(admit_null),
        Value::Object(keywords) => keywords,
        _ => return,
    };
    let takes_null = keywords.get("nullable") == Some(&Value::Bool(true))
        || keywords.get("default").is_some_and(Value::is_null);
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("type", name) if takes_null && name.is_string() && *name != "null" => {
                *name = json!([name.take(), "null"]);
            }
            ("type", Value::Array(names)) if takes_null && !names.contains(&json!("null")) => {
                names.push("null".into());
            }
            ("enum", Value::Array(values)) if takes_null && !values.contains(&Value::Null) => {
                values.push(Value::Null);
            }
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(admit_null);
            }
            ("items" | "prefixItems" | "additionalProperties" | "allOf" | "anyOf", inner) => {
                admit_null(inner);
            }
            _ => {}
        }
    }
}

/// The validator works in floats, and cannot take a number beyond their range.
pub fn is_finite(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some(),
        Value::Array(items) => items.iter().all(is_finite),
        Value::Object(members) => members.values().all(is_finite),
        _ => true,
    }
}
