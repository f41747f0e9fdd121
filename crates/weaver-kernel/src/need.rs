//! Why a call waits for a person, and what the person is shown.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weaver_contracts::{Object, Timestamp};
use weaver_mask::{Class, Placeholder, placeholders};

use crate::{
    Authority, CallError, Kernel,
    arguments::{collect_references, read_reference},
    offload::offload,
    scrub::spell_out_invisible,
    vault::Holdings,
};

const RESULTS_TOLD: usize = 3;
/// How many characters of a Handle's content a person is shown.
const PREVIEW: usize = 2000;

/// One reason why a call waits for a person.
#[derive(
    Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// The policy asks before this tool runs.
    Tool {
        /// The rule, in words.
        reason: String,
        /// What an "always" is tied to, so that it answers no other rule.
        rule: String,
    },
    /// A secret would go somewhere that it was not read from. This can never be "always".
    Secret {
        /// Its placeholder.
        placeholder: String,
        /// Where it was read.
        from: String,
        /// Where it would go.
        to: String,
    },
    /// Personal data would go to another server.
    Personal {
        /// The servers that it was read from.
        from: Vec<String>,
        /// The server that would get it.
        to: String,
    },
    /// The caller has read both private and untrusted data, and the tool can send data out. An
    /// approval covers this pair of servers for as long as the caller's labels last.
    Sending {
        /// The server that gave private data.
        from: String,
        /// The server that could get it.
        to: String,
        /// The private results, each as a tool and the decision that first let it run.
        private: Vec<String>,
        /// The untrusted results, likewise.
        untrusted: Vec<String>,
    },
    /// A write names Weaver's configuration or a flow's file. This can never be "always".
    Settings,
}

impl Need {
    /// What a person allows by approving it, without the wording.
    pub(crate) fn substance(&self) -> Value {
        match self {
            Self::Tool { rule, .. } => json!(["tool", rule]),
            Self::Secret { placeholder, to, .. } => json!(["secret", placeholder, to]),
            Self::Personal { from, to } => json!(["personal", from, to]),
            Self::Sending { from, to, .. } => json!(["sending", from, to]),
            Self::Settings => json!(["settings"]),
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let some = |results: &[String]| match results.split_at_checked(RESULTS_TOLD) {
            Some((first, rest)) if !rest.is_empty() => {
                format!("{} and {} more", first.join(", "), rest.len())
            }
            _ => results.join(", "),
        };
        match self {
            Self::Tool { reason, .. } => f.write_str(reason),
            Self::Settings => f.write_str(
                "it could change Weaver's configuration or a saved flow, which are trusted as a person's own",
            ),
            Self::Secret { placeholder, from, to } => {
                write!(f, "the secret {placeholder} would go from {from} to {to}")
            }
            Self::Personal { from, to } => {
                write!(f, "personal data would go from {} to {to}", from.join(" or "))
            }
            Self::Sending { from, to, private, untrusted } => write!(
                f,
                "private data could go from {from} to {to}, as the caller has read private data \
                 from {} and untrusted text from {}; approving opens {from} to {to} for this session",
                some(private),
                some(untrusted),
            ),
        }
    }
}

/// What a person is asked to allow. It can hold personal data, so it is never for a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ApprovalRequest {
    /// What to give to `approve` or `reject`.
    pub id: String,
    /// Who wants to call.
    pub principal: String,
    /// The tool.
    pub capability_id: String,
    /// The arguments as JSON, as the caller wrote them. Secrets that Weaver restores stay placeholders.
    pub arguments: String,
    /// What each `$handle` among them stands for: its source, its size and how it starts.
    pub handles: Vec<String>,
    /// Why it waits.
    pub needs: Vec<Need>,
    /// When the request lapses.
    pub expires_at: Timestamp,
}

impl ApprovalRequest {
    /// Whether [`Answer::Always`](crate::Answer::Always) would do more than approve it once.
    pub fn allows_always(&self) -> bool {
        self.needs.iter().any(|need| matches!(need, Need::Tool { .. } | Need::Personal { .. }))
    }
}

/// The JSON that a caller wrote, whole, since masking it could hide what the call does. Only the
/// secrets that Weaver restores stay placeholders: a person must see who a mail goes to, and what a
/// flow's author had `written` in the clear.
pub(crate) fn for_a_person(
    json: &str,
    restored: &Holdings,
    written: Option<&BTreeSet<Placeholder>>,
) -> String {
    let mut shown = String::new();
    let mut copied = 0;
    for (place, placeholder) in placeholders(json) {
        let is_shown = placeholder.kind().class() == Class::Personal
            || written.is_some_and(|written| written.contains(&placeholder));
        let Some(held) = restored.get(&placeholder).filter(|_| is_shown) else { continue };
        let quoted = Value::from(held.hidden.part_at(json, &place)).to_string();
        shown.extend(json.get(copied..place.start));
        shown.extend(quoted.get(1..quoted.len() - 1));
        copied = place.end;
    }
    shown.extend(json.get(copied..));
    spell_out_invisible(&shown)
}

impl Kernel {
    pub(crate) async fn describe_handles(
        &self,
        authority: &Authority,
        arguments: Object,
        restored: &Holdings,
    ) -> Result<Vec<String>, CallError> {
        let (mut arguments, mut references) = (Value::Object(arguments), Vec::new());
        collect_references(&mut arguments, &mut references);
        let mut descriptions = Vec::new();
        for reference in references {
            let (id, path) = read_reference(reference)?;
            let (handle, text) = self.open_handle(authority, &id).await?;
            let file = handle.file_name.as_ref().map(|name| format!(" ({name})"));
            let name = path.as_ref().map_or(id.clone(), |path| format!("{path} of {id}"));
            let (size, start) = offload(text.len(), move || {
                let part =
                    path.map(|path| weaver_data::select(&text, &path, handle.file_name.as_deref()));
                let part = part.and_then(Result::ok).map(|part| part.to_string());
                let whole = part.as_ref().unwrap_or(&text);
                Ok((whole.len(), format!("{whole:.PREVIEW$}")))
            })
            .await?;
            descriptions.push(format!(
                "{name} is {size} bytes from {}{}, {}: {}",
                handle.capability,
                file.unwrap_or_default(),
                if start.len() < size { "which start" } else { "in full" },
                for_a_person(&start, restored, None),
            ));
        }
        Ok(descriptions)
    }
}
