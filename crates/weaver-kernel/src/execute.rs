//! Runs an authorized call, and sees its output through the firewall and onto the record.

use std::time::Instant;

use serde_json::Value;
use weaver_contracts::{Nullable, Object};
use weaver_data::tokens;

use crate::{
    Authority, Call, CallError, DriverError, ErrorKind, Kernel, Masked, RawOutput, Reply,
    execution::Execution,
    handles::Maker,
    leaves::Sketch,
    observe::{Given, Watch},
    store::{Beside, Record},
};

const ERROR_TOKENS: usize = 500;

/// A call whose output is masked and whose events are not yet committed.
struct Finished {
    execution: Execution,
    masked: Masked,
    size: usize,
    executed: Record,
}

impl Kernel {
    /// Authorizes and runs `call`, and gives its result within the budget. A failure that the tool
    /// itself reports is a [`Reply`] too.
    pub async fn call(&self, authority: &Authority, mut call: Call) -> Result<Reply, CallError> {
        let mut watch = self.watch(authority, &mut call);
        let reply = self.run_and_frame(authority, &mut call, &mut watch).await;
        end(watch, &reply, |reply| Given { is_error: reply.is_error(), frame_bytes: reply.size() });
        reply
    }

    async fn run_and_frame(
        &self,
        authority: &Authority,
        call: &mut Call,
        watch: &mut Watch,
    ) -> Result<Reply, CallError> {
        let Finished { execution, masked, size, mut executed } =
            self.run(authority, call, watch).await?;
        let entry = &execution.authorized.entry;
        let budget = if call.raw { usize::MAX } else { self.budget(call.budget, &entry.rule) };
        let masks = mask_counts(&masked);
        let maker = Maker::Call(&execution.authorized);
        let (reply, mut records) = match self
            .frame_and_store(authority, &entry.tool.id, masked, size, budget, maker)
            .await
        {
            Ok(framed) => framed,
            Err(error) => {
                execution.commit(vec![executed]).await?;
                return Err(ErrorKind::Withheld
                    .because(format!("The tool ran, but its result was not kept. {error}")));
            }
        };

        let frame_id = Nullable::Is(reply.frame().frame_id.to_string());
        let mut filtered =
            execution.filtered([("frame_bytes", reply.size().into())].into_iter().chain(masks));
        filtered.beside = Some(Beside::Frame(reply.frame().clone()));
        (executed.event.frame_id, filtered.event.frame_id) = (frame_id.clone(), frame_id.clone());
        for stored in &mut records {
            (stored.event.decision_id, stored.event.frame_id) =
                (executed.event.decision_id.clone(), frame_id.clone());
            stored
                .event
                .metadata
                .get_or_insert_default()
                .extend(execution.authorized.trail.clone());
        }
        records.splice(..0, [executed, filtered]);
        execution.commit(records).await?;
        Ok(reply)
    }

    /// As [`call`](Self::call), but gives the complete masked result, for a program and not a model.
    pub async fn call_whole(
        &self,
        authority: &Authority,
        mut call: Call,
    ) -> Result<Masked, CallError> {
        let mut watch = self.watch(authority, &mut call);
        let masked = async {
            let Finished { execution, masked, executed, .. } =
                self.run(authority, &mut call, &mut watch).await?;
            let details =
                [("masked_bytes", masked.size().into())].into_iter().chain(mask_counts(&masked));
            let filtered = execution.filtered(details);
            execution.commit(vec![executed, filtered]).await?;
            Ok(masked)
        };
        let masked = masked.await;
        end(watch, &masked, |masked| Given { is_error: masked.is_error(), frame_bytes: 0 });
        masked
    }

    async fn run(
        &self,
        authority: &Authority,
        call: &mut Call,
        watch: &mut Watch,
    ) -> Result<Finished, CallError> {
        let arrived = Instant::now();
        let sketch =
            call.run.is_none().then(|| Sketch::of_arguments(&self.0.keys, &call.arguments));
        let (mut permit, authorized) = self.authorize(authority, call).await?;
        permit.trace = watch.as_mut().map(|watch| watch.dispatched()).unwrap_or_default();
        let driver = authorized.entry.driver.clone();
        let mut execution = Execution::begin(self, authority, authorized, arrived);
        let (raw, failure) = match driver.call(permit).await {
            Ok(raw) => (raw, None),
            Err(DriverError::Unavailable(why)) => {
                (RawOutput::error(why), Some(ErrorKind::Unavailable))
            }
            Err(DriverError::OutcomeUnknown(why)) => {
                (RawOutput::error(why), Some(ErrorKind::OutcomeUnknown))
            }
            Err(DriverError::Unreadable(why)) => (RawOutput::error(why), Some(ErrorKind::Withheld)),
        };
        execution.note_answer();
        let size = raw.size();
        watch.iter_mut().for_each(|watch| watch.answered(size));
        if call.run.is_some() && !call.reads_only {
            Box::pin(self.outlast_outage()).await;
        }
        let screened = self.screen(authority, &execution.authorized, raw, call.raw).await;
        let error = match (screened, failure) {
            (Ok(masked), None) => {
                let mut executed = execution
                    .executed(size, masked.is_error().then_some("the tool reported a failure"));
                let leaves = sketch.and_then(|sketch| sketch.seal(&self.0.keys, &masked));
                executed.event.metadata.get_or_insert_default().extend(leaves);
                return Ok(Finished { execution, masked, size, executed });
            }
            (Ok(masked), Some(kind)) => kind.because(tokens::prefix(&masked.text(), ERROR_TOKENS)),
            (Err(error), kind) => CallError { kind: kind.unwrap_or(ErrorKind::Withheld), ..error },
        };
        let record = execution.executed(size, Some(error.kind.as_str()));
        execution.commit(vec![record]).await?;
        Err(error)
    }
}

fn end<T>(watch: Watch, outcome: &Result<T, CallError>, given: impl FnOnce(&T) -> Given) {
    if let Some(mut watch) = watch {
        watch.ended(outcome.as_ref().map(given).map_err(|error| error.kind));
    }
}

fn mask_counts(masked: &Masked) -> Option<(&'static str, Value)> {
    let counts: Object =
        masked.counts().iter().map(|(kind, count)| (kind.to_string(), (*count).into())).collect();
    (!counts.is_empty()).then(|| ("masks", counts.into()))
}
