//! Turns the arguments that a model wrote into those that the tool gets.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;
use weaver_contracts::Object;
use weaver_data::{tokens, values};
use weaver_mask::{Placeholder, RestoreError, placeholders, restore_into};

use crate::{
    Authority, CallError, ErrorKind, Kernel,
    catalog::Entry,
    learning::Placed,
    offload::offload,
    store::Record,
    target::{self, Target},
    vault::Holdings,
};

const HANDLE_KEY: &str = "$handle";
/// Bytes of stored data that one call's arguments may draw in.
const MOST_DRAWN: usize = 512 << 20;
const SCHEMA_TOKENS: usize = 1500;

/// Arguments that are ready to send. They hold real values.
pub(crate) struct Prepared {
    pub(crate) arguments: Object,
    /// What was restored, and where each value came from.
    pub(crate) restored: Holdings,
    pub(crate) placed: Placed,
    pub(crate) destination: Target,
    /// One for each Handle that was drawn on.
    pub(crate) resolutions: Vec<Record>,
}

impl Kernel {
    pub(crate) async fn prepare(
        &self,
        authority: &Authority,
        entry: &Arc<Entry>,
        arguments: Object,
    ) -> Result<Prepared, CallError> {
        let mut arguments = Value::Object(arguments);
        let resolutions = self.draw_handles(authority, entry, &mut arguments).await?;
        let (mut size, mut has_quoted_reference) = (0, false);
        visit_text(&arguments, &mut |text| {
            size += text.len() + 4;
            has_quoted_reference |= is_quoted_reference(text);
        });
        if has_quoted_reference {
            return Err(ErrorKind::Invalid.because(
                r#"Nothing was sent: a Handle reference is inside a string. Pass {"$handle": ID} as an object, without quotes around it, even where the tool takes a string."#,
            ));
        }
        let (arguments, wanted) = offload(size, move || {
            let wanted = placeholders_in(&arguments);
            Ok((arguments, wanted))
        })
        .await?;
        let restored = match wanted.is_empty() {
            true => Holdings::new(),
            false => self.holdings(authority, wanted).await?,
        };

        let (kernel, entry) = (self.clone(), entry.clone());
        offload(size, move || {
            let mut placed = Placed::default();
            if !restored.is_empty() {
                visit_text(&arguments, &mut |text| placed.note(text, &restored));
            }
            let arguments = kernel.restore_and_check(&entry, arguments, &restored)?;
            let server = &entry.tool.server;
            let folders = kernel.settings().folders.get(server).cloned();
            let destination =
                Target::of(server, folders, &arguments, |key| entry.schema().declares(key));
            Ok(Prepared { arguments, restored, placed, destination, resolutions })
        })
        .await
    }

    /// Puts stored data in place of each `{"$handle": ID, "path"?: JSONPATH}`.
    pub(crate) async fn draw_handles(
        &self,
        authority: &Authority,
        entry: &Entry,
        arguments: &mut Value,
    ) -> Result<Vec<Record>, CallError> {
        let mut references = Vec::new();
        collect_references(arguments, &mut references);
        let (mut records, mut drawn, mut built) = (Vec::new(), 0, 0);
        for reference in references {
            let (id, path) = read_reference(reference)?;
            let (handle, text) = self.open_handle(authority, &id).await?;
            drawn += text.len();
            if drawn > MOST_DRAWN {
                return Err(ErrorKind::Invalid
                    .because("The arguments draw on more than 512 MB of Handles. Pass fewer."));
            }
            records.push(self.resolution(
                authority,
                &handle,
                ("passed_to", entry.tool.id.as_str().into()),
            ));
            *reference = offload(text.len(), move || match path {
                None => Ok(String::clone(&text).into()),
                Some(path) => weaver_data::select(&text, &path, handle.file_name.as_deref())
                    .map_err(|error| ErrorKind::Invalid.because(error)),
            })
            .await?;
            built += values::in_tree(reference);
            if built > values::MAX_BUILT {
                return Err(ErrorKind::Invalid.because(
                    "The arguments draw more than 5,000,000 values from Handles. Pass fewer.",
                ));
            }
        }
        Ok(records)
    }

    fn restore_and_check(
        &self,
        entry: &Entry,
        arguments: Value,
        restored: &Holdings,
    ) -> Result<Object, CallError> {
        let written = arguments.as_object().filter(|_| !restored.is_empty());
        let file = written.and_then(target::written_file);
        let file = file.as_deref();
        // A value that was a number goes back as one, unless this tool wants it as text.
        let has_numbers = restored.values().any(|held| held.hidden.was_number());
        let as_text = has_numbers.then(|| arguments.clone());
        let mut real = restore_value(arguments, restored, file, true).map_err(cannot_restore)?;
        let mut problems = entry.schema().problems(&real);
        if let (Some(arguments), Some(_)) = (as_text, &problems) {
            real = restore_value(arguments, restored, file, false).map_err(cannot_restore)?;
            problems = entry.schema().problems(&real);
        }
        let mut problems = match (real, problems) {
            (Value::Object(real), None) => return Ok(real),
            (_, problems) => problems.unwrap_or_else(|| "the arguments must be an object".into()),
        };
        // A problem can quote a key, and a key can be a restored value.
        for (placeholder, held) in restored.iter().take(1000) {
            problems = problems.replace(held.hidden.value(), &placeholder.to_string());
        }
        let schema = entry.tool.schema().to_string();
        let help = match tokens::fits(&schema, SCHEMA_TOKENS) {
            true => format!("Call it again to fit this schema: {schema}"),
            false => "Get its schema from describe_tool, then call it again.".to_owned(),
        };
        Err(ErrorKind::Invalid
            .because(format!("Invalid arguments for {}: {problems}. {help}", entry.tool.id)))
    }
}

fn cannot_restore(error: RestoreError) -> CallError {
    ErrorKind::Invalid.because(format!("Nothing was sent: {error}."))
}

pub(crate) fn collect_references<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    if value.get(HANDLE_KEY).is_some() {
        return found.push(value);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| collect_references(item, found)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| collect_references(member, found))
        }
        _ => {}
    }
}

pub(crate) fn read_reference(reference: &Value) -> Result<(String, Option<String>), CallError> {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Reference {
        #[serde(rename = "$handle")]
        id: String,
        path: Option<String>,
    }
    let Reference { id, path } = serde::Deserialize::deserialize(reference).map_err(|_| {
        ErrorKind::Invalid.because(r#"Write a reference to stored data as {"$handle": ID} or {"$handle": ID, "path": JSONPATH}."#)
    })?;
    Ok((id, path))
}

/// A reference written as JSON text, which a tool would store in place of the data.
fn is_quoted_reference(text: &str) -> bool {
    text.len() < 1024
        && text.starts_with('{')
        && text.contains(HANDLE_KEY)
        && serde_json::from_str(text).is_ok_and(|value| read_reference(&value).is_ok())
}

fn visit_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| visit_text(item, visit)),
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            visit(key);
            visit_text(member, visit);
        }),
        _ => visit(""),
    }
}

fn placeholders_in(value: &Value) -> HashSet<Placeholder> {
    let mut found = HashSet::new();
    visit_text(value, &mut |text| {
        found.extend(placeholders(text).map(|(_, placeholder)| placeholder))
    });
    found
}

/// An edit's old or new text that is one placeholder stands for the file's own spelling of the value,
/// where any other argument would stand for the value itself.
fn bare_fragment<'h>(key: &str, member: &Value, held: &'h Holdings) -> Option<&'h str> {
    let text = member.as_str().filter(|_| key.starts_with("old") || key.starts_with("new"))?;
    Some(held.get(&text.parse().ok()?)?.hidden.spelling())
}

fn restore_value(
    value: Value,
    held: &Holdings,
    file: Option<&str>,
    as_numbers: bool,
) -> Result<Value, RestoreError> {
    let restore_text = |text: String| -> Result<String, RestoreError> {
        let changed = match restore_into(&text, file, |wanted| Some(&held.get(&wanted)?.hidden))? {
            std::borrow::Cow::Owned(real) => Some(real),
            std::borrow::Cow::Borrowed(_) => None,
        };
        Ok(changed.unwrap_or(text))
    };
    Ok(match value {
        Value::String(text) => {
            let whole =
                text.parse().ok().and_then(|placeholder: Placeholder| held.get(&placeholder));
            let number = whole.filter(|held| as_numbers && held.hidden.was_number());
            match number.and_then(|held| held.hidden.value().parse().ok()) {
                Some(number) => Value::Number(number),
                None => restore_text(text)?.into(),
            }
        }
        Value::Array(items) => Value::Array(
            items
                .into_iter()
                .map(|item| restore_value(item, held, file, as_numbers))
                .collect::<Result<_, _>>()?,
        ),
        Value::Object(members) => {
            let members = members.into_iter().map(|(key, member)| {
                let member = match bare_fragment(&key, &member, held).filter(|_| file.is_some()) {
                    Some(spelling) => spelling.into(),
                    None => restore_value(member, held, file, as_numbers)?,
                };
                Ok((restore_text(key)?, member))
            });
            Value::Object(members.collect::<Result<_, RestoreError>>()?)
        }
        other => other,
    })
}
