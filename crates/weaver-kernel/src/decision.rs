//! Commits the decision to allow a call. If its caller is cancelled meanwhile, the log must not be
//! left with a decision and no outcome, which is how a call that died in flight looks.

use std::borrow::Cow;

use weaver_contracts::{EventType, Object};

use crate::{
    Authority, Kernel,
    approval::Wish,
    audit::object,
    execution::{CANCELLED, Cost, Sequel},
    store::{Admission, Admitted, Exposure, Rate, Record, Result},
    unstoppable::Unstoppable,
};

/// All that the commit needs, owned, so that it can outlive the call.
pub(crate) struct Decision {
    pub(crate) kernel: Kernel,
    pub(crate) authority: Authority,
    /// Entering a flow runs nothing. Its steps spend the budget.
    pub(crate) enters_flow: bool,
    pub(crate) rates: Vec<Rate>,
    pub(crate) wish: Option<Wish>,
    pub(crate) exposure: Option<Exposure>,
    pub(crate) earlier: Vec<Record>,
    pub(crate) record: Record,
    /// Recorded if the call is admitted.
    pub(crate) later: Vec<Record>,
    pub(crate) trail: Object,
    pub(crate) sync: bool,
}

impl Decision {
    pub(crate) fn commit(mut self) -> Unstoppable<(Admitted, Self)> {
        let commit = async move {
            let admitted = self.admit().await?;
            Ok((admitted, self))
        };
        Unstoppable::new(commit, |answer| Box::pin(Self::cancel(answer)))
    }

    async fn admit(&mut self) -> Result<Admitted> {
        let (kernel, authority) = (&self.kernel, &self.authority);
        let mut allowances = Cow::Borrowed(authority.allowances());
        if self.enters_flow {
            allowances.to_mut().iter_mut().for_each(|allowance| allowance.calls = None);
        }
        let admission = Admission {
            allowances: &allowances,
            rates: &self.rates,
            approval: self.wish.as_ref().map(Wish::claim),
            intake: kernel.intake(authority, self.exposure.as_slice()),
            earlier: &self.earlier,
            record: &self.record,
            sync: self.sync,
            now: kernel.now(),
        };
        let admitted = kernel.timed("admit", kernel.0.store.admit(admission)).await?;
        if let Admitted::Yes { spent } = &admitted {
            self.later.extend(spent.iter().map(|id| {
                let details =
                    object([("token_id", id.as_str().into()), ("reason", "spent".into())]);
                kernel.record(EventType::TokenInvalidated, authority.principal(), None, details)
            }));
            if !self.later.is_empty() {
                kernel.0.store.append(&self.later).await?;
            }
        }
        Ok(admitted)
    }

    /// Records that the call, if it was admitted, was never sent.
    async fn cancel((admitted, decision): (Admitted, Self)) -> Result<()> {
        let Self { kernel, authority, enters_flow, record, trail, .. } = &decision;
        let allowed = record.event.capability_id.get().zip(record.event.decision_id.get());
        let is_owed = !enters_flow && matches!(admitted, Admitted::Yes { .. });
        let Some((capability, decision_id)) = allowed.filter(|_| is_owed) else { return Ok(()) };
        let principal = authority.principal();
        let sequel = Sequel { kernel, principal, capability, decision_id, trail };
        kernel.0.store.append(&[sequel.executed(Cost::default(), Some(CANCELLED))]).await
    }
}
