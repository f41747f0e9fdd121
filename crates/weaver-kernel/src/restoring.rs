//! Decides whether the values behind a call's placeholders may go to its destination unasked.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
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
        let Some(file) = &to.local_file else {
            return Ok(foreign.into_iter().map(|held| need(held, to, false)).collect());
        };
        // However a value was read, a file that holds it or once gave it gains nothing by getting it.
        let there = Box::pin(self.hidden_in(authority, entry, to, file.clone())).await?;
        let gave = |from: &Source| {
            matches!(&from.resource, Resource::Named(name) if name == file)
                && settings.folders.contains_key(&from.server)
        };
        // A tool that can reach the outside world may take a local path for one somewhere else.
        let is_local = is_closed_world(&entry.tool);
        let needs = foreign.into_iter().filter_map(|held| {
            let is_home = there.contains(held.hidden.value()) || held.sources.iter().any(gave);
            let is_own = held.sources.iter().any(|from| from.server == to.source.server);
            (!is_home || !(is_local || is_own)).then(|| need(held, to, is_home))
        });
        Ok(needs.collect())
    }

    /// The values that reading `file` would hide.
    async fn hidden_in(
        &self,
        authority: &Authority,
        entry: &Entry,
        to: &Target,
        file: String,
    ) -> Result<HashSet<String>, CallError> {
        let Some(text) = offload(usize::MAX, move || Ok(read_local(&file))).await? else {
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

/// `is_home` says that the path is the value's own, and only the tool is in doubt.
fn need(held: &Held, to: &Target, is_home: bool) -> Need {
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
    let doubt = match is_home {
        true => ", by a tool of another server that does not say that it stays on this machine",
        false => "",
    };
    Need::Secret {
        placeholder: placeholder.to_string(),
        from: from.unwrap_or_default(),
        to: to.describe() + doubt,
    }
}

fn is_closed_world(tool: &Tool) -> bool {
    let hints =
        tool.annotations.as_ref().and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
    hints.is_some_and(|hints| hints.get("openWorldHint") == Some(&Value::Bool(false)))
}

fn read_local(file: &str) -> Option<String> {
    // Reading a device, a pipe or one of the system's own files of no size may never end.
    let size = fs::metadata(file).ok().filter(fs::Metadata::is_file)?.len();
    let bytes = (1..=LARGEST_SEARCHED).contains(&size).then(|| fs::read(file).ok())??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
