//! Decides whether the values behind a call's placeholders may go to its destination unasked.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use weaver_contracts::Tool;
use weaver_mask::Class;

use crate::{
    Authority, Call, CallError, Kernel, Need, Policy, RawOutput,
    arguments::Prepared,
    catalog::Entry,
    offload::offload,
    resource::{Resource, Source},
    target::Target,
    vault::Held,
};

/// A larger file is not searched for the values that a call would write to it.
const LARGEST_SEARCHED: u64 = 64 << 20;

impl Kernel {
    /// What a person must allow before the restored values may go to the call's destination.
    pub(crate) async fn restoring_needs(
        &self,
        authority: &Authority,
        entry: &Entry,
        prepared: &Prepared,
        call: &Call,
    ) -> Result<BTreeSet<Need>, CallError> {
        let (settings, to) = (self.settings(), &prepared.destination);
        let judged = prepared.restored.iter().filter(|(placeholder, _)| !call.is_free(placeholder));
        let foreign: Vec<&Held> = judged
            .map(|(_, held)| held)
            .filter(|held| !may_go(&settings.policy, held, &to.source, call.in_saved_flow))
            .collect();
        if foreign.is_empty() {
            return Ok(BTreeSet::new());
        }
        // However a value was read, a file that already holds it gains nothing by getting it back.
        let there = Box::pin(self.hidden_at(authority, entry, to)).await?;
        // A tool that can reach the outside world may take a local path for one somewhere else.
        let is_local = is_closed_world(&entry.tool);
        let is_home = |held: &Held| {
            there.contains(held.hidden.value())
                && (is_local || held.sources.iter().any(|from| from.server == to.source.server))
        };
        Ok(foreign.into_iter().filter(|held| !is_home(held)).map(|held| need(held, to)).collect())
    }

    /// The values that reading the destination would hide, if it is a file on this machine.
    async fn hidden_at(
        &self,
        authority: &Authority,
        entry: &Entry,
        to: &Target,
    ) -> Result<HashSet<String>, CallError> {
        let folders = self.settings().folders.get(&to.source.server).cloned();
        let Some((folders, path)) = folders.zip(to.local_path()) else {
            return Ok(HashSet::new());
        };
        let Some(text) = offload(usize::MAX, move || Ok(read_local(&folders, &path))).await? else {
            return Ok(HashSet::new());
        };
        // A file that cannot be masked vouches for nothing, and a person is asked.
        let found = self.scan(authority, RawOutput::text(text), &entry.rule, to, &[]).await;
        let hidden = found.into_iter().flat_map(|found| found.hidden.into_all());
        Ok(hidden.map(|hidden| hidden.value().to_owned()).collect())
    }
}

fn may_go(policy: &Policy, held: &Held, to: &Source, in_saved_flow: bool) -> bool {
    let mut sources = held.sources.iter();
    match held.hidden.placeholder().kind().class() {
        Class::Secret => sources.any(|from| from.is_same_place(to)),
        Class::Personal => {
            in_saved_flow
                || sources
                    .any(|from| from.server == to.server || policy.shares(&from.server, &to.server))
        }
        Class::Harmless => true,
    }
}

fn need(held: &Held, to: &Target) -> Need {
    let placeholder = held.hidden.placeholder();
    if placeholder.kind().class() != Class::Secret {
        let from = held.sources.iter().map(|from| from.server.clone()).collect();
        return Need::Personal { from, to: to.source.server.clone() };
    }
    let surest = held.sources.iter().min_by_key(|from| matches!(from.resource, Resource::Vague(_)));
    let from = surest.map(|from| match from.resource {
        Resource::Vague(_) => format!("somewhere in {from}"),
        Resource::Named(_) | Resource::Server => from.to_string(),
    });
    Need::Secret {
        placeholder: placeholder.to_string(),
        from: from.unwrap_or_default(),
        to: to.describe(),
    }
}

fn is_closed_world(tool: &Tool) -> bool {
    let hints =
        tool.annotations.as_ref().and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
    hints.is_some_and(|hints| hints.get("openWorldHint") == Some(&Value::Bool(false)))
}

/// The text of the file that a server with these `folders` takes `path` for. A relative path must
/// name a file in the first folder and in no other, since only the server knows where it starts.
fn read_local(folders: &[PathBuf], path: &str) -> Option<String> {
    let path = path.strip_prefix("file://").unwrap_or(path);
    let file = match path.strip_prefix("~/") {
        Some(rest) => std::env::home_dir()?.join(rest),
        None if Path::new(path).is_absolute() => path.into(),
        None => {
            let (first, others) = folders.split_first()?;
            others.iter().all(|folder| !folder.join(path).exists()).then(|| first.join(path))?
        }
    };
    // Reading a device, a pipe or one of the system's own files of no size may never end.
    let size = fs::metadata(&file).ok().filter(fs::Metadata::is_file)?.len();
    (1..=LARGEST_SEARCHED).contains(&size).then(|| fs::read_to_string(&file).ok())?
}
