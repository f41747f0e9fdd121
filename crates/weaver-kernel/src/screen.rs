//! Applies the firewall with what the vault knows, and keeps what it hid or left out.

use std::{collections::HashSet, sync::Arc};

use weaver_contracts::Text;
use weaver_firewall::{Memory, Naming, Screen};
use weaver_mask::{Sighting, Sightings};

use crate::{
    Authority, CallError, ErrorKind, Kernel, LOCAL_PRINCIPAL, Masked, RawOutput, Reply, Rule,
    authorize::Authorized,
    handles::Maker,
    observe::saving,
    offload::offload,
    store::Record,
    target::Target,
    vault::{Audience, Giver, Recalled, Sorted},
};

/// The most tokens that a caller may ask for, unless the configured budget is higher.
const LARGEST_BUDGET: usize = 100_000;

/// A masked result, with what masking found in it.
pub(crate) struct Scanned {
    pub(crate) masked: Masked,
    pub(crate) hidden: Sorted,
    pub(crate) sightings: Vec<Sighting>,
    /// What earlier views of its files had hidden.
    pub(crate) recalled: Recalled,
}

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
        let target = Target::vague(origin.split('.').next().unwrap_or_default(), origin);
        let Scanned { masked, hidden, .. } = self.mask(authority, raw, &rule, &target, &[]).await?;
        self.keep_hidden(authority, &target.source, hidden.into_all(), Giver::Caller).await?;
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
        let Authorized { entry, target, placed, .. } = authorized;
        self.learn_from_arguments(authority, authorized).await?;
        let mut scanned = self.mask(authority, raw, &entry.rule, target, &placed.sightings).await?;
        if unmasked {
            let real = scanned.masked.unmask(&scanned.hidden.into_all());
            return real.map_err(|error| ErrorKind::Withheld.because(error));
        }
        let hidden = scanned.hidden.by_tool.iter().chain(&scanned.hidden.by_caller);
        let path = target.local_file.as_deref().or(target.path());
        let damaged = self.damaged_file(authority, &scanned.masked, hidden, path).await;
        scanned.masked.advice.damaged_file = damaged;
        self.learn_from_result(authority, authorized, scanned).await
    }

    /// As [`scan`](Self::scan), for a result that somebody will see.
    pub(crate) async fn mask(
        &self,
        authority: &Authority,
        raw: RawOutput,
        rule: &Arc<Rule>,
        target: &Target,
        sent: &[Sighting],
    ) -> Result<Scanned, CallError> {
        let scanned = self.scan(authority, raw, rule, target, sent).await?;
        self.observer().inspect(|observer| observer.masked(scanned.masked.counts()));
        Ok(scanned)
    }

    /// Masks `raw` with all that is known, and stores nothing. A result may repeat what was `sent`.
    pub(crate) async fn scan(
        &self,
        authority: &Authority,
        raw: RawOutput,
        rule: &Arc<Rule>,
        target: &Target,
        sent: &[Sighting],
    ) -> Result<Scanned, CallError> {
        let (size, principal) = (raw.size(), authority.principal());
        let (raw, files) = offload(size, move || Ok(raw.files())).await?;
        let recalled = self.recall(principal, target, files).await?;
        self.0.vault.refresh().await?;
        let audience = Audience::Principal(principal);
        let matching = self.0.vault.matching(audience, Some(&target.source.server), &rule.masks);
        let further =
            [self.0.vault.views.numbers(principal), self.0.vault.unplaced(&target.source)];
        let file_name = target.file_name().map(str::to_owned);
        let (authority, rule, sent) = (authority.clone(), rule.clone(), sent.to_vec());
        offload(size + sent.len() * 64, move || {
            let mut echoes = Sightings::default();
            sent.iter().for_each(|sighting| _ = echoes.insert(sighting));
            let screen = Screen {
                key: authority.mask_key(),
                rule: &rule,
                known: &matching.sets(),
                file_name: file_name.as_deref(),
            };
            let sightings: Vec<_> = recalled
                .sets()
                .chain(further.iter().flatten().map(Arc::as_ref))
                .chain([&echoes])
                .collect();
            let memory = Memory { sightings: &sightings, forgotten: &matching.forgotten };
            let (masked, found) = screen
                .mask_after(raw, memory)
                .map_err(|error| ErrorKind::Withheld.because(error))?;
            let mut hidden = Sorted::new(found.hidden);
            // What is a secret only on the caller's word stays the caller's, whichever tool shows it.
            if let Some(own) = matching.own.filter(|_| hidden.tool_secrets().next().is_some()) {
                let named: HashSet<&str> = found.sightings.iter().map(Sighting::value).collect();
                hidden.credit_caller(|value| own.contains(value) && !named.contains(value));
            }
            Ok(Scanned { masked, hidden, sightings: found.sightings, recalled })
        })
        .await
    }

    /// Makes the Frame and stores its Handles, and gives their events.
    pub(crate) async fn frame_and_store(
        &self,
        authority: &Authority,
        capability: &Text,
        mut masked: Masked,
        size: usize,
        budget: usize,
        maker: Maker<'_>,
    ) -> Result<(Reply, Vec<Record>), CallError> {
        let (frame_id, handle_id) = (self.new_id("frm"), self.0.keys.id("h", 12));
        let naming =
            Naming { capability: capability.clone(), frame_id, handle_id, now: self.timestamp() };
        if !masked.counts().is_empty() {
            masked.advice.flags.clone_from(&self.settings().approve_flags);
            let principal =
                Some(authority.principal()).filter(|name| name.as_str() != LOCAL_PRINCIPAL);
            masked.advice.principal =
                principal.and_then(|name| Some(shlex::try_quote(name).ok()?.into()));
        }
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
