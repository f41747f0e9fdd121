//! Applies the firewall with what the vault knows, and keeps what it hid or left out.

use std::{collections::HashSet, sync::Arc};

use weaver_contracts::Text;
use weaver_firewall::{Naming, Screen};
use weaver_mask::{Hidden, Known};

use crate::{
    Authority, CallError, ErrorKind, Kernel, Masked, RawOutput, Reply, Rule,
    authorize::Authorized,
    handles::Maker,
    observe::saving,
    offload::offload,
    resource::{Resource, Source},
    store::Record,
    vault::{Giver, Sorted},
};

/// The most tokens that a caller may ask for, unless the configured budget is higher.
const LARGEST_BUDGET: usize = 100_000;

impl Kernel {
    /// Passes output that was produced elsewhere, such as in a transcript, through the firewall.
    pub async fn filter(
        &self,
        authority: &Authority,
        origin: &Text,
        raw: RawOutput,
        budget: Option<usize>,
    ) -> Result<Reply, CallError> {
        self.filter_by(authority, origin, raw, Arc::default(), budget).await
    }

    /// The same, under `rule`.
    pub async fn filter_by(
        &self,
        authority: &Authority,
        origin: &Text,
        raw: RawOutput,
        rule: Arc<Rule>,
        budget: Option<usize>,
    ) -> Result<Reply, CallError> {
        let size = raw.size();
        let source = Source {
            server: origin.split('.').next().unwrap_or_default().into(),
            resource: Resource::Vague(origin.to_string()),
        };
        let (masked, hidden) = self.mask(authority, raw, &rule, &source, None).await?;
        self.keep_hidden(authority, &source, hidden.into_all(), Giver::Caller).await?;
        let (reply, records) = self
            .frame_and_store(
                authority,
                origin,
                masked,
                size,
                self.budget(budget, &rule),
                Maker::Other,
            )
            .await?;
        if !records.is_empty() {
            self.0.store.append(&records).await?;
        }
        Ok(reply)
    }

    pub(crate) fn budget(&self, asked: Option<usize>, rule: &Rule) -> usize {
        let configured = rule.budget.unwrap_or_else(|| self.settings().budget);
        asked.map_or(configured, |asked| asked.min(LARGEST_BUDGET.max(configured)))
    }

    pub(crate) async fn screen(
        &self,
        authority: &Authority,
        authorized: &Authorized,
        raw: RawOutput,
        unmasked: bool,
    ) -> Result<Masked, CallError> {
        let Authorized { entry, source, file_name, written, restored, .. } = authorized;
        let (masked, mut hidden) =
            self.mask(authority, raw, &entry.rule, source, file_name.clone()).await?;
        if unmasked {
            return masked
                .unmask(&hidden.into_all())
                .map_err(|error| ErrorKind::Withheld.because(error));
        }
        if hidden.tool_secrets().next().is_some() {
            let (written, restored) = (written.clone(), restored.clone());
            hidden = offload(written.len() + hidden.by_tool.len() * 64, move || {
                hidden.credit_arguments(&written, &restored);
                Ok(hidden)
            })
            .await?;
        }
        self.keep_hidden(authority, source, hidden.by_tool, Giver::Tool).await?;
        self.keep_hidden(authority, source, hidden.by_caller, Giver::Caller).await?;
        Ok(masked)
    }

    pub(crate) async fn mask(
        &self,
        authority: &Authority,
        raw: RawOutput,
        rule: &Arc<Rule>,
        source: &Source,
        file_name: Option<String>,
    ) -> Result<(Masked, Sorted), CallError> {
        self.0.vault.refresh().await?;
        let own = self.0.vault.supplied_by(authority.principal(), Some(source));
        let (known, authority, rule) =
            (self.0.vault.known(Some(source)), authority.clone(), rule.clone());
        let (masked, hidden) = offload(raw.size(), move || {
            let mask_with = |raw: RawOutput, own: &[Arc<Known>]| {
                let known: Vec<_> = known.iter().chain(own).map(Arc::as_ref).collect();
                let screen = Screen {
                    key: authority.mask_key(),
                    rule: &rule,
                    known: &known,
                    file_name: file_name.as_deref(),
                };
                screen.mask(raw).map_err(|error| ErrorKind::Withheld.because(error))
            };
            let copy = (!own.is_empty()).then(|| raw.clone());
            let (masked, hidden) = mask_with(raw, &own)?;
            let mut hidden = Sorted::new(hidden);
            // What is a secret only on the caller's word stays the caller's, whichever tool shows it.
            if let Some(copy) = copy.filter(|_| hidden.tool_secrets().next().is_some()) {
                let (_, anyway) = mask_with(copy, &[])?;
                let anyway: HashSet<&str> = anyway.iter().map(Hidden::value).collect();
                hidden.credit_caller(|value| !anyway.contains(value));
            }
            Ok((masked, hidden))
        })
        .await?;
        self.observer().inspect(|observer| observer.masked(masked.counts()));
        Ok((masked, hidden))
    }

    /// Makes the Frame and stores its Handles, and gives their events.
    pub(crate) async fn frame_and_store(
        &self,
        authority: &Authority,
        capability: &Text,
        masked: Masked,
        size: usize,
        budget: usize,
        maker: Maker<'_>,
    ) -> Result<(Reply, Vec<Record>), CallError> {
        let (frame_id, handle_id) = (self.new_id("frm"), self.0.keys.id("h", 12));
        let naming =
            Naming { capability: capability.clone(), frame_id, handle_id, now: self.timestamp() };
        let observer = self.0.observer.get().cloned();
        let frame = move || {
            let (reply, artifacts) = masked.frame(budget, naming);
            if let Some(observer) = observer.filter(|_| !artifacts.is_empty()) {
                let (bytes, tokens) = saving(&reply, &artifacts, size);
                observer.saved(bytes, tokens);
            }
            Ok((reply, artifacts))
        };
        let (reply, artifacts) = offload(size, frame).await?;
        let mut records = Vec::new();
        for artifact in artifacts {
            records.push(self.store_handle(authority, capability, artifact, maker).await?);
        }
        Ok((reply, records))
    }
}
