//! Keeps a narrowed token from reaching, through a Handle or a placeholder, what it could not have
//! read for itself. Both belong to the principal, whom a token shares with its ancestors.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use weaver_mask::{Hidden, Placeholder};

use super::{Authority, authority::Link};
use crate::{
    CallError, ErrorKind, FLOW_SERVER, Globs, Kernel,
    handles::Maker,
    resource::Source,
    store::{Exposure, StoreError, StoredHandle},
    vault::{Giver, Holdings},
};

/// Longer arguments are not kept with a Handle.
const LONGEST_KEPT: usize = 64 << 10;

/// Where a Handle came from. It is kept encrypted.
#[derive(Serialize, Deserialize)]
struct Origin {
    /// The tokens whose constraints the call satisfied.
    satisfied: Vec<String>,
    /// As JSON; empty if they were long, or held placeholders or Handles.
    arguments: String,
    declared: Vec<String>,
    is_read: bool,
    /// For a flow's output, all that it could be made from. They stand in for its capability.
    #[serde(default)]
    sources: Vec<String>,
    /// All that its maker had taken in, since any of it may have passed into the result.
    exposures: Vec<Exposure>,
}

impl Authority {
    pub(super) fn constrained(&self) -> impl Iterator<Item = &Link> {
        self.0.terms.chain.iter().filter(|link| !link.limits.constraints.is_empty())
    }

    /// The names under which the vault keeps what this token reads: the principal, then each token
    /// of the chain that has constraints. It may restore only what is under the last.
    fn holders(&self) -> impl Iterator<Item = String> {
        let fenced =
            self.constrained().map(|link| format!("{} within {}", self.principal(), link.token_id));
        [self.principal().to_string()].into_iter().chain(fenced)
    }

    /// Whether narrowing has left it any tool of `server`. A flow's literals are its author's own.
    fn reaches(&self, server: &str) -> bool {
        let head = |glob: &String| match (glob.split_once('.'), glob.split_once('*')) {
            (Some((server, _)), _) => server.to_owned(),
            (None, Some((start, _))) => format!("{start}*"),
            (None, None) => glob.clone(),
        };
        server == FLOW_SERVER
            || self.0.terms.chain.iter().skip(1).all(|link| {
                Globs::new(link.scope.iter().map(head)).is_ok_and(|heads| heads.matches(server))
            })
    }
}

impl Kernel {
    /// Stores what masking hid from `authority`.
    pub(crate) async fn keep_hidden(
        &self,
        authority: &Authority,
        source: &Source,
        hidden: Vec<Hidden>,
        giver: Giver,
    ) -> Result<(), CallError> {
        if hidden.is_empty() {
            return Ok(());
        }
        let quota = self.settings().quotas.placeholders;
        for holder in authority.holders().skip(1) {
            self.0.vault.keep(&holder, source, hidden.clone(), giver, quota, self.now()).await?;
        }
        self.0.vault.keep(authority.principal(), source, hidden, giver, quota, self.now()).await
    }

    /// Those of `wanted` that `authority` may restore.
    pub(crate) async fn holdings(
        &self,
        authority: &Authority,
        wanted: HashSet<Placeholder>,
    ) -> Result<Holdings, CallError> {
        let holder = authority.holders().last().unwrap_or_default();
        let mut held = self.0.vault.look_up(&holder, wanted).await?;
        let sources = held.values().flat_map(|held| &held.sources);
        let mut servers: HashSet<String> = sources.map(|from| from.server.clone()).collect();
        servers.retain(|server| authority.reaches(server));
        held.retain(|_, held| held.sources.iter().any(|from| servers.contains(&from.server)));
        Ok(held)
    }

    /// What to keep with a new Handle.
    pub(crate) async fn seal_origin(
        &self,
        authority: &Authority,
        handle_id: &str,
        maker: Maker<'_>,
    ) -> Result<Vec<u8>, CallError> {
        let made_by = maker.call();
        let kept = made_by.filter(|call| call.is_plain && call.written.len() <= LONGEST_KEPT);
        let origin = Origin {
            satisfied: authority.constrained().map(|link| link.token_id.clone()).collect(),
            arguments: kept.map(|call| call.written.clone()).unwrap_or_default(),
            declared: kept.map(|call| call.entry.schema().properties().into()).unwrap_or_default(),
            is_read: authority.is_read_only()
                || made_by.is_some_and(|call| call.entry.tool.read_only),
            sources: if let Maker::Flow(sources) = maker { sources.into() } else { Vec::new() },
            exposures: self.exposures(authority).await?,
        };
        let json = serde_json::to_vec(&origin).map_err(StoreError::new)?;
        Ok(self.0.keys.seal(&format!("origin {handle_id}"), &json)?)
    }

    fn origin_of(&self, handle: &StoredHandle) -> Result<Origin, CallError> {
        let opened = self.0.keys.open(&format!("origin {}", handle.id), &handle.origin)?;
        let mut origin: Origin = serde_json::from_slice(&opened).map_err(StoreError::new)?;
        if origin.sources.is_empty() {
            origin.sources.push(handle.capability.clone());
        }
        Ok(origin)
    }

    /// The capabilities that a token must cover to open this Handle.
    pub(crate) async fn sources_of(&self, id: &str) -> Result<Vec<String>, CallError> {
        match self.0.store.handle(id, self.now()).await? {
            Some(handle) => Ok(self.origin_of(&handle)?.sources),
            None => Err(ErrorKind::NotFound.because(format!("The Handle {id} has expired."))),
        }
    }

    /// Refuses a Handle whose call `authority` could not have made, and passes on its labels.
    pub(crate) async fn admit_handle(
        &self,
        authority: &Authority,
        handle: &StoredHandle,
    ) -> Result<(), CallError> {
        let origin = self.origin_of(handle)?;
        let mut unproven = authority
            .constrained()
            .filter(|link| !origin.satisfied.contains(&link.token_id))
            .flat_map(|link| &link.limits.constraints);
        let arguments = serde_json::from_str(&origin.arguments).unwrap_or_default();
        let view = self.unchecked_view(authority);
        let is_barred = |id: &&String| {
            let entry = self.0.catalog.read().get(id).cloned();
            !authority.chain_covers(id)
                || self.settings().policy.deny.matches(id)
                || entry.is_some_and(|entry| view.is_denied(&entry.tool))
        };
        let is_beyond_limits = (authority.is_read_only() && !origin.is_read)
            || !unproven.all(|constraint| constraint.holds(&arguments, &origin.declared));
        let barred = origin.sources.iter().find(is_barred);
        if let Some(id) = barred.or(is_beyond_limits.then_some(&handle.capability)) {
            return Err(ErrorKind::Denied
                .because(format!("That Handle came from a call of {id} that you may not make.")));
        }
        self.take_in(authority, &origin.exposures).await
    }
}
