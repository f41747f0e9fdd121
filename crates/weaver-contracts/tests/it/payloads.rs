//! Seeded payloads made from a JSON Schema, and every small way of breaking one.

use serde_json::{Map, Value, json};

const TIMES: [&str; 7] = [
    "2026-03-08T06:00:00Z",
    "2024-02-29t23:59:59.123456789012z",
    "1969-12-31T23:59:59-23:59",
    "0000-01-01T00:00:00+00:00",
    "9999-12-31T23:59:59Z",
    "1998-12-31T23:59:60Z",
    "1998-12-31T15:59:60.5-08:00",
];

pub(crate) const BAD_TIMES: [&str; 18] = [
    "2026-03-08",
    "2026-03-08T06:00:00",
    "2026-03-08 06:00:00Z",
    "2026-03-08T06:00Z",
    "2026-02-29T06:00:00Z",
    "2026-13-01T06:00:00Z",
    "2026-03-08T24:00:00Z",
    "2026-03-08T06:60:00Z",
    "2026-03-08T06:00:60Z",
    "2026-03-08T06:00:00.Z",
    "2026-03-08T06:00:00,5Z",
    "2026-03-08T06:00:00+0100",
    "2026-03-08T06:00:00+24:00",
    "2026-03-08T06:00:00+01:60",
    "2026-03-08T06:00:00Z ",
    "2026-3-8T06:00:00Z",
    "20260308T060000Z",
    "2026-03-0৪T06:00:00Z",
];

pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}

/// `schema` with each `$ref` replaced by what it names.
pub(crate) fn inlined(schema: &Value, resolve: &dyn Fn(&str) -> Value) -> Value {
    match schema {
        Value::Object(keywords) => match keywords.get("$ref") {
            Some(Value::String(name)) => inlined(&resolve(name), resolve),
            _ => keywords
                .iter()
                .filter(|(key, _)| !key.starts_with('$'))
                .map(|(key, value)| (key.clone(), inlined(value, resolve)))
                .collect(),
        },
        Value::Array(values) => values.iter().map(|value| inlined(value, resolve)).collect(),
        other => other.clone(),
    }
}

/// A payload whose every field is valid by itself. A `full` one has each field, and no nulls.
pub(crate) fn generate(schema: &Value, dice: &mut Dice, full: bool) -> Value {
    let mut choose = |choices: &Value| match choices {
        Value::Array(choices) if full => choices[0].clone(),
        Value::Array(choices) => dice.pick(choices).clone(),
        only => only.clone(),
    };
    if let Some(words) = schema.get("enum") {
        return choose(words);
    }
    let Some(types) = schema.get("type") else {
        return generate(&choose(&schema["anyOf"]), dice, full);
    };
    match choose(types).as_str().unwrap() {
        "null" => Value::Null,
        "boolean" => json!(full || dice.below(2) == 0),
        "integer" => json!(dice.below(5000)),
        "number" => json!(dice.below(101) as f64 / 100.0),
        "string" if schema["format"] == "date-time" => json!(dice.pick(&TIMES)),
        "string" => match schema["pattern"].as_str() {
            Some(pattern) => {
                let length = pattern.split(['{', '}']).nth(1).unwrap().parse().unwrap();
                json!((0..length).map(|_| dice.pick(&['0', '9', 'a', 'f'])).collect::<String>())
            }
            None => json!(dice.pick(&["a", " ", "files.read", "名前", "two\nlines", "\u{0}"])),
        },
        "array" => {
            let least = schema["minItems"].as_u64().unwrap_or(0) as usize;
            let length = if full { 1 } else { least + dice.below(3) };
            (0..length).map(|_| generate(&schema["items"], dice, full)).collect()
        }
        _ => object(schema, dice, full),
    }
}

fn object(schema: &Value, dice: &mut Dice, full: bool) -> Value {
    let mut fields = Map::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
        if full || is_required || dice.below(2) == 0 {
            fields.insert(name.clone(), generate(property, dice, full));
        }
    }
    if fields.contains_key("candidate_type") && full {
        fields.insert("candidate_type".into(), json!("flow"));
    }
    if full || dice.below(2) == 0 {
        fields.insert("x_other".into(), json!("kept"));
    }
    fields.into()
}

/// Values of every type, on both sides of each limit, and every word that `schema` knows.
pub(crate) fn replacements(schema: &Value) -> Vec<Value> {
    let mut values: Vec<Value> = serde_json::from_str(
        r#"[null, true, false, 0, -0.0, 1, -1, 2, 2.0, 1e2, 0.5, 1.01, -0.01, 18446744073709551616,
            "", "a", "ALLOW", [], [""], ["a"], [1], [null], [{}], {}, {"a": 1}, {"allow": null}]"#,
    )
    .unwrap();
    for length in [15, 16, 17, 31, 32, 33, 85, 86, 87] {
        values.push(json!("a".repeat(length)));
    }
    for (text, length) in [("A", 16), ("g", 32), ("-", 86), ("+", 86)] {
        values.push(json!(text.repeat(length)));
    }
    values.extend(TIMES.iter().chain(&BAD_TIMES).map(|time| json!(time)));
    for pointer in pointers(schema).iter().filter(|pointer| pointer.ends_with("/enum")) {
        values.extend(schema.pointer(pointer).unwrap().as_array().unwrap().iter().cloned());
    }
    values
}

/// `payload` with one value replaced, one field removed, or one list at or over 20 long.
/// Of the replacements, one in `rarity` is tried.
pub(crate) fn mutations(
    payload: &Value,
    with: &[Value],
    dice: &mut Dice,
    rarity: usize,
) -> Vec<Value> {
    let mut mutated = Vec::new();
    for pointer in pointers(payload) {
        let mut changes: Vec<Value> =
            with.iter().filter(|_| dice.below(rarity) == 0).cloned().collect();
        match payload.pointer(&pointer).unwrap() {
            Value::Object(fields) => changes.extend(fields.keys().map(|gone| {
                fields.clone().into_iter().filter(|(key, _)| key != gone).collect::<Value>()
            })),
            Value::Array(list) if !list.is_empty() => {
                changes.extend([20, 21].map(|length| json!(vec![&list[0]; length])));
            }
            _ => {}
        }
        for change in changes {
            let mut copy = payload.clone();
            *copy.pointer_mut(&pointer).unwrap() = change;
            mutated.push(copy);
        }
    }
    mutated
}

/// The JSON Pointer of `value` and of everything in it.
pub(crate) fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, child)| (key.clone(), child)).collect(),
        Value::Array(list) => list.iter().enumerate().map(|(i, v)| (i.to_string(), v)).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(key, child)| {
        let key = key.replace('~', "~0").replace('/', "~1");
        pointers(child).into_iter().map(move |rest| format!("/{key}{rest}"))
    });
    std::iter::once(String::new()).chain(below).collect()
}
