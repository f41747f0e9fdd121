//! Data-flow rules: whoever has taken in both private and untrusted data must ask before sending.
//!
//! A result is noted when its call is admitted, before any of it exists. So whatever a later call's
//! arguments were made from is already on record, however calls overlap.

use std::collections::BTreeMap;

use crate::{
    Authority, CallError, Globs, Kernel, Need,
    store::{Exposure, Intake},
};

/// How long labels are kept for a session whose end is not known.
const LONGEST_SESSION: i64 = 366 * 24 * 3600 * 1_000_000;

/// What a tool means for the flow of data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Labels {
    /// Its results should not leave.
    pub private: bool,
    /// Its results may hold a stranger's instructions.
    pub untrusted: bool,
    /// It can send data out.
    pub outbound: bool,
}

impl Labels {
    /// Those that are set, as the configuration writes them.
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        let all =
            [(self.private, "private"), (self.untrusted, "untrusted"), (self.outbound, "outbound")];
        all.into_iter().filter_map(|(is_set, word)| is_set.then_some(word))
    }
}

/// Labels for some tools of one server.
#[derive(Debug, Clone)]
pub struct Labelled {
    /// The server.
    pub server: String,
    /// Globs over its tools' names.
    pub tools: Globs,
    /// What they mean.
    pub labels: Labels,
}

impl Kernel {
    /// The labelled results that the holder of `authority` has taken in.
    pub(crate) async fn exposures(
        &self,
        authority: &Authority,
    ) -> Result<Vec<Exposure>, CallError> {
        if self.settings().policy.labels.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.0.store.exposures(authority.sessions()).await?)
    }

    pub(crate) fn intake<'a>(
        &self,
        authority: &'a Authority,
        exposures: &'a [Exposure],
    ) -> Intake<'a> {
        let now = self.now();
        let expires_at = authority.session_end().unwrap_or(now + LONGEST_SESSION);
        Intake { sessions: authority.sessions(), exposures, now, expires_at }
    }

    /// Notes results that reach the holder by another way than a call, such as a Handle.
    pub(crate) async fn take_in(
        &self,
        authority: &Authority,
        exposures: &[Exposure],
    ) -> Result<(), CallError> {
        if !exposures.is_empty() {
            self.0.store.take_in(self.intake(authority, exposures)).await?;
        }
        Ok(())
    }

    /// What a person must allow before the holder may send anything to the server `to`.
    pub(crate) async fn sending_needs(
        &self,
        authority: &Authority,
        to: &str,
    ) -> Result<Vec<Need>, CallError> {
        let exposures = self.exposures(authority).await?;
        let told = |one: &Exposure| format!("{} ({})", one.capability, one.decision_id);
        let untrusted: Vec<_> = exposures.iter().filter(|one| one.is_untrusted).map(told).collect();
        let mut sources: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for one in &exposures {
            if one.is_private && one.server != to && !untrusted.is_empty() {
                sources.entry(&one.server).or_default().push(told(one));
            }
        }
        let needs = sources.into_iter().map(|(from, private)| Need::Sending {
            from: from.into(),
            to: to.into(),
            private,
            untrusted: untrusted.clone(),
        });
        Ok(needs.collect())
    }
}
