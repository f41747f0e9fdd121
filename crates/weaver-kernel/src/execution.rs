//! Sees that a call which was allowed gets its event, even when its future is dropped.

use std::time::{Duration, Instant};

use serde_json::Value;
use weaver_contracts::{EventType, Nullable, Object, Outcome, Text};

use crate::{
    Authority, CallError, ErrorKind, Kernel, authorize::Authorized, error::OUTAGE_PAUSE,
    kernel::micros, store::Record, unstoppable::Unstoppable,
};

pub(crate) const CANCELLED: &str = "cancelled";

/// What a call took.
#[derive(Default)]
pub(crate) struct Cost {
    check: Duration,
    tool: Duration,
    /// The tool and masking together.
    whole: Duration,
    result_bytes: usize,
}

/// What each event after a call's decision says of the call.
pub(crate) struct Sequel<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) principal: &'a str,
    pub(crate) capability: &'a str,
    pub(crate) decision_id: &'a str,
    pub(crate) trail: &'a Object,
}

impl Sequel<'_> {
    fn record(
        &self,
        event_type: EventType,
        details: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Record {
        let mut trail = self.trail.clone();
        trail.extend(details.into_iter().map(|(key, value)| (key.to_owned(), value)));
        let mut record =
            self.kernel.record(event_type, self.principal, Some(self.capability), trail);
        record.event.decision_id = Nullable::Is(self.decision_id.into());
        record
    }

    pub(crate) fn executed(&self, cost: Cost, failure: Option<&str>) -> Record {
        let details = [
            ("duration_us", micros(cost.whole).into()),
            ("check_us", micros(cost.check).into()),
            ("tool_us", micros(cost.tool).into()),
            ("result_bytes", cost.result_bytes.into()),
        ];
        let mut record = self.record(EventType::CapabilityExecuted, details);
        if let Some(failure) = failure {
            record.event.outcome = Some(Outcome::Failure);
            record.event.error_message = Nullable::Is(failure.into());
        }
        record
    }
}

/// A call from its dispatch until its events are committed.
pub(crate) struct Execution {
    kernel: Kernel,
    principal: Text,
    pub(crate) authorized: Authorized,
    arrived: Instant,
    started: Instant,
    /// How long the driver took, once it has answered.
    answered: Option<Duration>,
    is_recorded: bool,
}

impl Execution {
    pub(crate) fn begin(
        kernel: &Kernel,
        authority: &Authority,
        authorized: Authorized,
        arrived: Instant,
    ) -> Self {
        Self {
            kernel: kernel.clone(),
            principal: authority.principal().clone(),
            authorized,
            arrived,
            started: Instant::now(),
            answered: None,
            is_recorded: false,
        }
    }

    pub(crate) fn note_answer(&mut self) {
        self.answered = Some(self.started.elapsed());
    }

    fn sequel(&self) -> Sequel<'_> {
        let Self { kernel, principal, authorized, .. } = self;
        let Authorized { entry, decision_id, trail, .. } = authorized;
        Sequel { kernel, principal, capability: &entry.tool.id, decision_id, trail }
    }

    /// The `firewall_applied` event.
    pub(crate) fn filtered(
        &self,
        details: impl IntoIterator<Item = (&'static str, Value)>,
    ) -> Record {
        self.sequel().record(EventType::FirewallApplied, details)
    }

    pub(crate) fn executed(&self, result_bytes: usize, failure: Option<&str>) -> Record {
        let (check, whole) = (self.started - self.arrived, self.started.elapsed());
        let tool = self.answered.unwrap_or(whole);
        self.sequel().executed(Cost { check, tool, whole, result_bytes }, failure)
    }

    pub(crate) async fn commit(mut self, records: Vec<Record>) -> Result<(), CallError> {
        self.is_recorded = true;
        let kernel = self.kernel.clone();
        let append = async move { kernel.timed("append", kernel.0.store.append(&records)).await };
        Unstoppable::new(append, |()| Box::pin(async { Ok(()) })).await.map_err(|error| CallError {
            retry_after: Some(OUTAGE_PAUSE),
            ..ErrorKind::Withheld
                .because(format!("The tool ran, but its result is withheld. {error}"))
        })
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.is_recorded, tokio::runtime::Handle::try_current()) {
            let (store, record) = (self.kernel.0.store.clone(), self.executed(0, Some(CANCELLED)));
            runtime.spawn(async move {
                if let Err(error) = store.append(&[record]).await {
                    tracing::error!("a cancelled call was not recorded: {error}");
                }
            });
        }
    }
}
