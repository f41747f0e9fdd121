//! A tool's arguments, in far fewer tokens than their schema.

use serde_json::Value;
use weaver_contracts::Tool;

use crate::card::one_line;

const MAX_CHOICES: usize = 8;
const MAX_CHOICES_BYTES: usize = 100;
const MAX_ARGUMENTS: usize = 24;
const MAX_NESTED_FIELDS: usize = 8;
const FEW_OPTIONAL: usize = 4;
/// Schemas may refer to themselves, so each argument gets only so many looks.
const MAX_STEPS: usize = 64;

/// The arguments of `tool`, required ones first: `(path: string, mode?: "a"|"b", edits?:
/// {old: string, new: string}[])`. Objects show one level of their shape; `…` marks a cut.
pub fn signature(tool: &Tool) -> String {
    Signature::of(tool).text(Detail::Full)
}

/// How much of a signature to show, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detail {
    Full,
    OptionalNames,
    FewOptionalNames,
    Required,
    RequiredNames,
    Count,
}

pub(crate) struct Signature {
    arguments: Vec<Argument>,
    /// How many more there are.
    omitted: usize,
}

struct Argument {
    name: String,
    required: bool,
    kind: String,
}

impl Signature {
    pub(crate) fn of(tool: &Tool) -> Self {
        let root = tool.schema();
        Reader { root: &root, steps: MAX_STEPS }.object(&root, false)
    }

    pub(crate) fn text(&self, detail: Detail) -> String {
        format!("({})", self.list(detail))
    }

    fn list(&self, detail: Detail) -> String {
        let required = self.arguments.iter().filter(|argument| argument.required).count();
        let shown = match detail {
            Detail::Full | Detail::OptionalNames => self.arguments.len(),
            Detail::FewOptionalNames => required + FEW_OPTIONAL,
            Detail::Required | Detail::RequiredNames => required,
            Detail::Count => 0,
        };
        let parts =
            self.arguments.iter().take(shown).map(
                |Argument { name, required, kind }| match required {
                    true if detail < Detail::RequiredNames => format!("{name}: {kind}"),
                    true => name.clone(),
                    false if detail == Detail::Full => format!("{name}?: {kind}"),
                    false => format!("{name}?"),
                },
            );
        let more = self.arguments.len().saturating_sub(shown) + self.omitted;
        parts.chain((more > 0).then(|| format!("…{more} more"))).collect::<Vec<_>>().join(", ")
    }
}

struct Reader<'a> {
    root: &'a Value,
    steps: usize,
}

impl<'a> Reader<'a> {
    fn step(&mut self) -> bool {
        self.steps = self.steps.saturating_sub(1);
        self.steps > 0
    }

    fn target(&self, schema: &Value) -> Option<&'a Value> {
        self.root.pointer(schema.get("$ref")?.as_str()?.strip_prefix('#')?)
    }

    /// Gathers the properties of a schema and of those that it is made from.
    fn gather(
        &mut self,
        schema: &'a Value,
        binding: bool,
        fields: &mut Vec<(&'a str, &'a Value)>,
        required: &mut Vec<&'a str>,
    ) {
        if !self.step() {
            return;
        }
        let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        fields.extend(properties.map(|(name, property)| (name.as_str(), property)));
        required.extend(list(schema, "required").filter(|_| binding).filter_map(Value::as_str));
        for part in self.target(schema).into_iter().chain(list(schema, "allOf")) {
            self.gather(part, binding, fields, required);
        }
        for alternative in list(schema, "anyOf").chain(list(schema, "oneOf")) {
            self.gather(alternative, false, fields, required);
        }
    }

    fn object(&mut self, schema: &'a Value, nested: bool) -> Signature {
        let (mut fields, mut required) = (Vec::new(), Vec::new());
        self.gather(schema, true, &mut fields, &mut required);
        fields.extend(required.iter().map(|&name| (name, &Value::Null)));
        let mut seen = std::collections::HashSet::new();
        fields.retain(|&(name, _)| seen.insert(name));
        required.sort_unstable();
        let is_required = |name: &str| required.binary_search(&name).is_ok();
        fields.sort_by_key(|(name, _)| !is_required(name));
        let most = if nested { MAX_NESTED_FIELDS } else { MAX_ARGUMENTS };
        let arguments = fields.iter().take(most).map(|&(name, property)| {
            if !nested {
                self.steps = MAX_STEPS;
            }
            Argument {
                name: one_line(name, 64),
                required: is_required(name),
                kind: self.kind(property, nested),
            }
        });
        Signature { arguments: arguments.collect(), omitted: fields.len().saturating_sub(most) }
    }

    fn kind(&mut self, schema: &'a Value, nested: bool) -> String {
        let kinds = self.kinds(schema, nested);
        if kinds.is_empty() { "any".into() } else { union(&kinds) }
    }

    /// The alternatives that a schema allows, but for null.
    fn kinds(&mut self, schema: &'a Value, nested: bool) -> Vec<String> {
        if !self.step() {
            return Vec::new();
        }
        let choices =
            list(schema, "enum").chain(schema.get("const")).filter(|choice| !choice.is_null());
        let choices: Vec<_> = choices.take(MAX_CHOICES + 1).map(Value::to_string).collect();
        if !choices.is_empty() {
            return choices;
        }
        let mut names: Vec<_> =
            list(schema, "type").chain(schema.get("type")).filter_map(Value::as_str).collect();
        if names.is_empty() && schema.get("properties").is_some() {
            names.push("object");
        }
        let mut kinds = Vec::new();
        for name in names.iter().take(MAX_CHOICES).filter(|name| **name != "null") {
            kinds.push(self.named(name, schema, nested));
        }
        if names.is_empty() {
            let parts = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|key| list(schema, key));
            for part in self.target(schema).into_iter().chain(parts) {
                for kind in self.kinds(part, nested) {
                    if !kinds.contains(&kind) {
                        kinds.push(kind);
                    }
                }
            }
        }
        kinds
    }

    fn named(&mut self, name: &str, schema: &'a Value, nested: bool) -> String {
        match name {
            "array" => {
                match self.kinds(schema.get("items").unwrap_or(&Value::Null), nested).as_slice() {
                    [] => "array".into(),
                    [only] => format!("{}[]", union(std::slice::from_ref(only))),
                    several => format!("({})[]", union(several)),
                }
            }
            "object" if !nested => match self.object(schema, true) {
                shape if shape.arguments.is_empty() => "object".into(),
                shape => format!("{{{}}}", shape.list(Detail::Full)),
            },
            "string" => match schema.get("format").and_then(Value::as_str) {
                Some(format @ ("date" | "date-time")) => format.into(),
                _ => "string".into(),
            },
            other => one_line(other, 16),
        }
    }
}

/// The first few alternatives. A literal is shown whole or not at all, since a cut one is invalid.
fn union(kinds: &[String]) -> String {
    let mut bytes = 0;
    let fitting = kinds.iter().take(MAX_CHOICES).take_while(|kind| {
        let first_shape =
            bytes == 0 && !kind.starts_with('"') && kind.len() < 4 * MAX_CHOICES_BYTES;
        bytes += kind.len();
        first_shape || bytes <= MAX_CHOICES_BYTES
    });
    let mut shown: Vec<_> = fitting.map(String::as_str).collect();
    if shown.len() < kinds.len() {
        shown.push("…");
    }
    shown.join("|")
}

fn list<'a>(schema: &'a Value, key: &str) -> std::slice::Iter<'a, Value> {
    schema.get(key).and_then(Value::as_array).map_or(&[][..], Vec::as_slice).iter()
}
