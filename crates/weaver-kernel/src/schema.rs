//! Checks arguments against a tool's schema.

use jsonschema::{PatternOptions, Validator};
use serde_json::Value;
use weaver_contracts::Tool;

const PROBLEMS_SHOWN: usize = 5;

pub(crate) struct Schema {
    /// Absent when the schema does not compile. The tool then judges its arguments by itself.
    validator: Option<Validator>,
    properties: Vec<String>,
}

impl Schema {
    pub(crate) fn of(tool: &Tool) -> Self {
        let schema = tool.schema();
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

/// The validator works in floats, and cannot take a number beyond their range.
fn is_finite(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some(),
        Value::Array(items) => items.iter().all(is_finite),
        Value::Object(members) => members.values().all(is_finite),
        _ => true,
    }
}
