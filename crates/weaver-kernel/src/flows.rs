//! What flows need of the kernel beyond calls: entering a flow, masking what its author wrote, and
//! framing its output.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::Value;
use weaver_contracts::{EventType, Nullable, Text, Tool};
use weaver_mask::{Kind, Masker, Placeholder, placeholders};

use crate::{
    Authority, Backlog, Call, CallError, ErrorKind, Functions, Kernel, Masked, Need, Reply, Rule,
    catalog::Entry,
    handles::Maker,
    offload::offload,
    resource::{Resource, Source},
    respell,
    store::{Beside, Record},
    vault::{Audience, Giver},
};

/// The server under which flows are capabilities, and the source of what is written in them.
pub const FLOW_SERVER: &str = "flow";

/// Marks a call as part of a flow's run.
#[derive(Debug, Clone, Default)]
pub struct InRun {
    /// The run. An approval that the call needs serves this run alone, and names it.
    pub id: String,
    /// Placeholders for values that the flow's author wrote in the clear. They go to any tool
    /// without asking, as they would have if they had not been masked.
    pub written: BTreeSet<Placeholder>,
    /// The run's events that are to be committed with the call's decision.
    pub backlog: Backlog,
    /// For the entry into a flow, why it needs approval; empty if it does not say so.
    entry: Option<String>,
    /// Whether the call is by an approval that the run has already used.
    is_used: bool,
}

impl InRun {
    /// A step of the run with this id.
    pub fn new(id: &str, written: BTreeSet<Placeholder>, backlog: Backlog) -> Self {
        Self { id: id.into(), written, backlog, entry: None, is_used: false }
    }

    pub(crate) fn approved(id: String, is_used: bool) -> Self {
        Self { id, is_used, ..Self::default() }
    }

    /// The refusal for a call by an approval that the run has already used.
    pub fn used_approval(&self) -> Option<CallError> {
        self.is_used.then(crate::approval::already_used)
    }
}

impl Call {
    /// Whether restoring `placeholder` needs no judging. Entering a flow sends nothing anywhere.
    pub(crate) fn is_free(&self, placeholder: &Placeholder) -> bool {
        let is_free = |run: &InRun| run.entry.is_some() || run.written.contains(placeholder);
        self.run.as_ref().is_some_and(is_free)
    }

    /// The approval that a flow itself asks for.
    pub(crate) fn confirmation(&self) -> Option<Need> {
        let reason = self.run.as_ref()?.entry.clone().filter(|reason| !reason.is_empty())?;
        Some(Need::Tool { rule: reason.clone(), reason })
    }

    pub(crate) fn take_backlog(&self) -> Vec<Record> {
        self.run.as_ref().map(|run| run.backlog.take()).unwrap_or_default()
    }

    pub(crate) fn enters_flow(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.entry.is_some())
    }
}

impl Kernel {
    /// Waits a while for a store that is down. The answer to a run's write cannot be got again, and
    /// without it a person must decide what happened.
    pub(crate) async fn outlast_outage(&self) {
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);
        let began = tokio::time::Instant::now();
        while self.0.store.ping().await.is_err() && began.elapsed() < PATIENCE {
            tokio::time::sleep(crate::error::OUTAGE_PAUSE / 4).await;
        }
    }

    /// Decides whether the run of `call` may enter the flow that `call` names, and runs nothing.
    /// Each step is judged by itself, so with no rule about the flow, and an empty `reason` to ask
    /// a person, it may.
    pub async fn enter_flow(
        &self,
        authority: &Authority,
        mut call: Call,
        reason: &str,
    ) -> Result<(), CallError> {
        let name = call.tool.split_once('.').map_or(&*call.tool, |(_, name)| name);
        let tool = Tool::new(FLOW_SERVER, name, reason).reading();
        call.run.get_or_insert_default().entry = Some(reason.into());
        let entry = Entry::new(Arc::new(tool), Arc::default(), Arc::new(Functions::default()));
        let admitted = match self.check_unexpired(authority) {
            Ok(()) => self.admit(authority, Arc::new(entry), &mut call).await,
            Err(error) => Err(error),
        };
        match admitted {
            Ok(_) => Ok(()),
            Err(error) => Err(self.deny(Some(authority), &call, None, error).await),
        }
    }

    /// Puts stored data in place of each `{"$handle": ID}` in the input of the flow `id`, and gives
    /// the capabilities that the data came from.
    pub async fn draw_input(
        &self,
        authority: &Authority,
        id: &str,
        input: &mut Value,
    ) -> Result<BTreeSet<String>, CallError> {
        let tool = Arc::new(Tool::new("", id, ""));
        let entry = Entry::new(tool, Arc::default(), Arc::new(Functions::default()));
        let records = match self.draw_handles(authority, &entry, input).await {
            Ok(records) => records,
            Err(error) => return Err(self.refuse(authority, id, error).await),
        };
        if !records.is_empty() {
            self.0.store.append(&records).await?;
        }
        let mut sources = BTreeSet::new();
        for id in records.iter().filter_map(|record| record.event.handle_id.get()) {
            sources.extend(self.sources_of(id).await?);
        }
        Ok(sources)
    }

    /// Masks what a caller wrote, and keeps the values for any process to restore. Each new
    /// placeholder is spelt as `spell` says, and those already there stay as they are. A secret
    /// gains no place that it may go to: only [`InRun::written`] frees one, for one call.
    pub async fn mask_written(
        &self,
        authority: &Authority,
        value: Value,
        rule: Arc<Rule>,
        mut spell: impl FnMut(Placeholder) -> Placeholder + Send,
    ) -> Result<Value, CallError> {
        let cannot = |error: String| {
            ErrorKind::Invalid.because(format!("The flow or its input cannot be masked: {error}"))
        };
        self.0.vault.refresh().await?;
        let (json, holder) = (value.to_string(), authority.clone());
        let audience = Audience::Principal(authority.principal());
        let matching = self.0.vault.matching(audience, None, &rule.masks);
        let found = offload(json.len(), move || {
            let mut masker = Masker::new(holder.mask_key(), &rule.masks, &matching.sets());
            let masked = masker.mask_text(&json).map_err(|error| cannot(error.to_string()))?;
            let hidden = masker.finish().hidden;
            let parsed = (!hidden.is_empty()).then(|| serde_json::from_str::<Value>(&masked));
            let parsed = parsed.transpose().map_err(|error| cannot(error.to_string()))?;
            Ok(parsed.map(|masked| (masked, hidden)))
        });
        let Some((mut masked, hidden)) = found.await? else { return Ok(value) };

        let (old, new): (Vec<_>, Vec<_>) = hidden.into_iter().partition(|hidden| {
            hidden.placeholder().kind() == Kind::Literal
                || placeholders(hidden.value()).next().is_some()
        });
        let old = old.iter().map(|hidden| (hidden.placeholder(), hidden.value().to_owned()));
        let spelt = new.iter().map(|one| (one.placeholder(), spell(one.placeholder()).to_string()));
        let spellings: HashMap<_, _> = old.chain(spelt).collect();
        respell(&mut masked, &mut |placeholder| spellings.get(&placeholder).cloned());

        let resource = Resource::Vague("written in a flow".into());
        let source = Source { server: FLOW_SERVER.into(), resource };
        self.keep_hidden(authority, &source, new, Giver::Caller).await?;
        Ok(masked)
    }

    /// Fits a flow's output, which is made of masked results, to the budget of `call`. Its Frame
    /// and Handles belong to the capability that `call` names, and a Handle opens only for one who
    /// may use all of `sources`.
    pub async fn frame_output(
        &self,
        authority: &Authority,
        call: &Call,
        sources: &[String],
        mut masked: Masked,
    ) -> Result<Reply, CallError> {
        masked.advice.damaged_file = self.damaged_output(authority, &masked).await;
        let (capability, size) = (Text::or(&call.tool, FLOW_SERVER), masked.size());
        let budget = self.budget(call.budget, &Rule::default());
        let (reply, mut records) = self
            .frame_and_store(authority, &capability, masked, size, budget, Maker::Flow(sources))
            .await?;
        let details = crate::audit::object([("frame_bytes", reply.size().into())]);
        let mut framed = self.record(
            EventType::FirewallApplied,
            authority.principal(),
            Some(&capability),
            details,
        );
        framed.beside = Some(Beside::Frame(reply.frame().clone()));
        records.insert(0, framed);
        for record in &mut records {
            record.event.frame_id = Nullable::Is(reply.frame().frame_id.to_string());
            record.event.metadata.get_or_insert_default().extend(call.trail());
        }
        self.0.store.append(&records).await?;
        Ok(reply)
    }
}
