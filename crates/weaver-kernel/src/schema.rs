//! Checks arguments against a tool's schema.

use jsonschema::{PatternOptions, Validator};
use serde_json::{Value, json};
use weaver_contracts::Tool;

const PROBLEMS_SHOWN: usize = 5;

pub(crate) struct Schema {
    /// Absent when the schema does not compile. The tool then judges its arguments by itself.
    validator: Option<Validator>,
    properties: Vec<String>,
}

impl Schema {
    pub(crate) fn of(tool: &Tool) -> Self {
        let mut schema = tool.schema();
        admit_null(&mut schema);
        let options = jsonschema::options()
            .should_validate_formats(false)
            .with_pattern_options(PatternOptions::regex());
        let properties = schema.get("properties").and_then(Value::as_object);
        Self {
            validator: is_finite(&schema).then(|| options.build(&schema).ok()).flatten(),
            properties: properties.into_iter().flat_map(|named| named.keys().cloned()).collect(),
        }
    }

    pub(crate) fn properties(&self) -> &[String] {
        &self.properties
    }

    pub(crate) fn declares(&self, property: &str) -> bool {
        self.properties.iter().any(|name| name == property)
    }

    /// What is wrong with `arguments`, without their values; `None` if nothing is.
    pub(crate) fn problems(&self, arguments: &Value) -> Option<String> {
        let validator = self.validator.as_ref()?;
        if !is_finite(arguments) {
            return Some("a number is too large to check; pass it as a string".into());
        }
        if validator.is_valid(arguments) {
            return None;
        }
        let problems = validator.iter_errors(arguments).take(PROBLEMS_SHOWN).map(|error| {
            let place = error.instance_path().to_string();
            let subject = place.strip_prefix('/').unwrap_or("arguments");
            format!("{:.300}", error.masked_with(format!("`{subject}`")).to_string())
        });
        Some(problems.collect::<Vec<_>>().join("; "))
    }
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
fn is_finite(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some(),
        Value::Array(items) => items.iter().all(is_finite),
        Value::Object(members) => members.values().all(is_finite),
        _ => true,
    }
}
