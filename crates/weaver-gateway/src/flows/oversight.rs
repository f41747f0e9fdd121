//! What an administrator may do with any principal's runs.

use std::time::Duration;

use weaver_contracts::{EventType, Object};
use weaver_flow::Flow;
use weaver_flow_runner::{Decision, Recorded, RunError, RunInfo, RunResult, Seat, Status};
use weaver_kernel::{Authority, CallError, Decider, ErrorKind, TokenRequest};

use super::{explain, memo::Memo, port::Port};
use crate::Gateway;

const STAND_IN_LIFE: Duration = Duration::from_secs(12 * 3600);

impl Gateway {
    /// A run's status in one word, which is `interrupted` if its process has died.
    pub async fn run_state(&self, run: &RunInfo) -> &'static str {
        let is_dead = run.status == Status::Running && !self.is_flow_running(&run.run_id).await;
        if is_dead { "interrupted" } else { run.status.as_str() }
    }

    /// Any run's flow and masked steps so far. Show them only to an administrator.
    pub async fn inspect_run(&self, run_id: &str) -> Result<(RunInfo, Flow, RunResult), CallError> {
        self.inspect_seated(run_id, None).await
    }

    pub(super) async fn inspect_seated(
        &self,
        run_id: &str,
        seat: Option<Seat>,
    ) -> Result<(RunInfo, Flow, RunResult), CallError> {
        let (info, memo) = self.any_run(run_id).await?;
        let onlooker = self.kernel().onlooker(&info.principal, &[])?;
        let port = Port::reading(self, &onlooker, run_id, memo, None);
        let (runner, run_id) = (self.seated(&port, seat), run_id.to_owned());
        port.bulk.note();
        let inspect = async move { runner.inspect(&run_id).await };
        let (flow, mut result) = port.bulk.carry(inspect).await?.map_err(explain)?;
        port.spellings.restore(&mut result.final_output);
        Ok((info, flow, result))
    }

    /// Continues any run as its own principal, with the tools, roles and limits that it began with.
    pub async fn resume_for_owner(
        &self,
        run_id: &str,
        decision: Option<Decision>,
        by: Decider<'_>,
    ) -> Result<RunResult, CallError> {
        let (info, memo) = self.any_run(run_id).await?;
        if !memo.bounds.are_transferable() {
            return Err(ErrorKind::Denied.because(format!(
                "The run began on a token with constraints or a count of calls, so only that token can continue it: \
                 run `weaver flow resume {run_id}` with it in WEAVER_TOKEN."
            )));
        }
        // Before the log says that it was resumed.
        self.require_servers(&memo)?;
        let action = match decision {
            None => "resumed",
            Some(Decision::RunAgain) => "resumed, sending the write again",
            Some(Decision::Done(_)) => "resumed as if the write ran",
            Some(Decision::Failed) => "resumed as if the write failed",
        };
        let owner = self.stand_in(&info, &memo, action, by).await?;
        self.resume_flow(&owner, run_id, decision).await
    }

    /// The same with a person's word on the write of `step`, which they were shown. A word that comes
    /// twice or late settles no later write.
    pub async fn settle_for_owner(
        &self,
        run_id: &str,
        step: &str,
        decision: Decision,
        by: Decider<'_>,
    ) -> Result<RunResult, CallError> {
        let (info, _, result) = self.inspect_run(run_id).await?;
        let is_in_doubt =
            result.waiting.iter().any(|call| call.approval.is_none() && call.step_id == step);
        // A write that is in flight is in no doubt.
        if !is_in_doubt || self.run_state(&info).await == Status::Running.as_str() {
            return Err(ErrorKind::Invalid.because("That step does not wait for a decision. The run may have moved on, so look at it again."));
        }
        self.resume_for_owner(run_id, Some(decision), by).await
    }

    /// Ends any suspended or interrupted run for good.
    pub async fn cancel_for_owner(
        &self,
        run_id: &str,
        by: Decider<'_>,
    ) -> Result<Status, CallError> {
        let (info, memo) = self.any_run(run_id).await?;
        self.cancel_flow(&self.stand_in(&info, &memo, "cancelled", by).await?, run_id).await
    }

    pub(super) async fn any_run(&self, run_id: &str) -> Result<(RunInfo, Memo), CallError> {
        let Recorded { info, memo } =
            Recorded::load(&*self.0.flows.journal, run_id).await.map_err(explain)?;
        let memo = serde_json::from_value(memo)
            .map_err(|error| explain(RunError::Unreadable(error.to_string())))?;
        Ok((info, memo))
    }

    /// A token of the run's principal that stays in this process. Who asked for it is recorded.
    async fn stand_in(
        &self,
        info: &RunInfo,
        memo: &Memo,
        action: &str,
        by: Decider<'_>,
    ) -> Result<Authority, CallError> {
        let kernel = self.kernel();
        let details = Object::from_iter([
            ("run_id".to_owned(), info.run_id.as_str().into()),
            ("run_action".to_owned(), action.into()),
        ]);
        let record =
            kernel.record(EventType::TokenIssued, &info.principal, Some(&memo.id), details);
        kernel.store().append(&[by.sign(record)]).await?;
        // The port narrows it to the tools that the run's first token covered.
        let mut request = TokenRequest::new(&info.principal, ["*"], STAND_IN_LIFE);
        memo.bounds.impose(&mut request);
        kernel.issue_in_process(&request, None).await
    }
}
