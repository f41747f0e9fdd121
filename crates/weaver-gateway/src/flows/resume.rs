//! What a principal may do with a run that is in the journal: resume, cancel or replay it.

use std::sync::Arc;

use weaver_flow::Flow;
use weaver_flow_runner::{Decision, Replay, RunError, RunInfo, RunResult, Status};
use weaver_kernel::{Authority, Call, CallError, ErrorKind, InRun};

use super::{FlowError, explain, memo::Memo, port::Port};
use crate::Gateway;

impl Gateway {
    /// Continues a run that was suspended or whose process died. `decision` settles a write whose
    /// outcome is unknown: take it only from a person.
    pub async fn resume_flow(
        &self,
        authority: &Authority,
        run_id: &str,
        decision: Option<Decision>,
    ) -> Result<RunResult, CallError> {
        self.resume_flow_as(authority, run_id, decision, &Call::default()).await
    }

    /// The same, with the attachment of `call` on each step.
    pub async fn resume_flow_as(
        &self,
        authority: &Authority,
        run_id: &str,
        decision: Option<Decision>,
        call: &Call,
    ) -> Result<RunResult, CallError> {
        Ok(self.continue_flow(authority, run_id, decision, call).await?.1)
    }

    pub(super) async fn continue_flow(
        &self,
        authority: &Authority,
        run_id: &str,
        decision: Option<Decision>,
        call: &Call,
    ) -> Result<(Arc<Port>, RunResult), CallError> {
        let reach = self.reach()?;
        if let Some(used) =
            call.run.as_ref().and_then(InRun::used_approval).filter(|_| reach.is_none())
        {
            return Err(self.refuse_flow(authority, "weaver.approval", used).await);
        }
        let (info, memo) = self.own_run(authority, run_id).await?;
        if !info.status.has_ended() {
            match memo.bounds.check_unrevoked(self.kernel()).await {
                Err(error) if error.kind == ErrorKind::Token => {
                    let error = error.kind.because(format!(
                        "The token that started this run was revoked. End the run with `weaver flow resume {run_id} --cancel`."
                    ));
                    return Err(self.refuse_flow(authority, &memo.id, error).await);
                }
                checked => checked?,
            }
            match self.hindrance(authority, run_id, &memo).await {
                Some(held) if held.kind == ErrorKind::Denied => {
                    return Err(self.refuse_flow(authority, &memo.id, held).await);
                }
                Some(down) => return Err(down),
                None => {}
            }
        }
        let seat = self.seat_unless(&reach, authority).await?;
        let port = Port::continuing(self, authority, run_id, memo, call).await?;
        let result = match &reach {
            Some(reach) => self.resume_on_workers(reach, &port, decision).await?,
            None => {
                // Its journal may be of any size.
                port.bulk.note();
                let (runner, run_id) = (self.seated(&port, seat), run_id.to_owned());
                let resume = async move { runner.resume(&run_id, decision).await };
                port.bulk.carry(resume).await?.map_err(explain)?
            }
        };
        Ok((port.clone(), port.finish(result).await))
    }

    /// What would fail a run for good if it went on now, where waiting loses nothing: a server that
    /// is missing or down, or a tool that is held.
    pub(super) async fn hindrance(
        &self,
        authority: &Authority,
        run_id: &str,
        memo: &Memo,
    ) -> Option<CallError> {
        if let Err(missing) = self.require_servers(memo) {
            return Some(missing);
        }
        if let Some((_, down)) = self.start_servers_of(authority, &memo.scope).await.pop() {
            return Some(down);
        }
        let held = |id: &String| self.kernel().visible_tool(authority, id)?.held.clone();
        let why = memo.scope.iter().find_map(held)?;
        Some(
            ErrorKind::Denied.because(format!("{why} The run {run_id} can be resumed after that.")),
        )
    }

    pub(super) fn require_servers(&self, memo: &Memo) -> Result<(), CallError> {
        let Some(id) = self.missing_server(memo) else { return Ok(()) };
        Err(ErrorKind::Unavailable.because(format!(
            "The run uses {id}, whose server is not configured here. Resume it with the configuration or program that started it."
        )))
    }

    /// A tool of the run whose server is not configured here.
    pub(super) fn missing_server<'a>(&self, memo: &'a Memo) -> Option<&'a String> {
        memo.scope.iter().find(|id| {
            let server = id.split('.').next().unwrap_or_default();
            !id.starts_with("flow.")
                && self.0.servers.get(server).is_none()
                && !self.kernel().has_tool(id)
        })
    }

    /// Ends for good a run that is suspended, interrupted or on Temporal, and gives its status. It
    /// shows no result, so any token of the run's principal that covers its tools will do.
    pub async fn cancel_flow(
        &self,
        authority: &Authority,
        run_id: &str,
    ) -> Result<Status, CallError> {
        let (_, memo) = self.covered_run(authority, run_id).await?;
        let port = Port::reading(self, authority, run_id, memo, None);
        let status = self.runner(&port).cancel(run_id).await.map_err(explain)?.status;
        self.nudge(run_id).await;
        Ok(status)
    }

    /// Runs a run's flow, or an `edited` one, on the recorded answers. It calls no tool.
    pub async fn replay_flow(
        &self,
        authority: &Authority,
        run_id: &str,
        edited: Option<&Flow>,
    ) -> Result<Replay, FlowError> {
        let (_, memo) = self.own_run(authority, run_id).await?;
        let saved = self.saved_flows();
        let replay = async |tools| {
            let seat = self.seat(authority).await?;
            let port = Port::reading(self, authority, run_id, memo.clone(), tools);
            let edited = edited.map(|flow| (flow, &saved[..]));
            let mut replay = self.runner(&port).seated(seat).replay(run_id, edited).await?;
            port.spellings.restore(&mut replay.result.final_output);
            Ok(replay)
        };
        let replayed = match (replay(None).await, edited) {
            // The edit may call a tool that the journal does not describe.
            (Err(RunError::Flow(_)), Some(flow)) => {
                replay(Some(self.catalogue_for(authority, flow, &saved).await?)).await
            }
            (replayed, _) => replayed,
        };
        replayed.map_err(|error| match error {
            RunError::Flow(findings) => findings.into(),
            error => explain(error).into(),
        })
    }

    /// The latest runs of every principal, newest first.
    pub async fn flow_runs(&self, limit: usize) -> Result<Vec<RunInfo>, CallError> {
        self.0.flows.journal.list(limit).await.map_err(explain)
    }

    /// A run's journal holds its results, so it is only for one who could have got them.
    pub(super) async fn own_run(
        &self,
        authority: &Authority,
        run_id: &str,
    ) -> Result<(RunInfo, Memo), CallError> {
        let (info, memo) = self.covered_run(authority, run_id).await?;
        if memo.bounds.fit(authority) {
            return Ok((info, memo));
        }
        let error = ErrorKind::Denied.because(format!(
            "The run {run_id} was started with other roles or limits than your token has. Use the token that started it, \
             or end it with `weaver flow resume {run_id} --cancel`."
        ));
        Err(self.refuse_flow(authority, &memo.id, error).await)
    }

    async fn covered_run(
        &self,
        authority: &Authority,
        run_id: &str,
    ) -> Result<(RunInfo, Memo), CallError> {
        self.kernel().view(authority).await?;
        let (info, memo) = self.any_run(run_id).await?;
        let refusal = if *info.principal != **authority.principal() {
            format!(
                "The run {run_id} belongs to {:?}. Give a token of that principal in WEAVER_TOKEN.",
                info.principal
            )
        } else if let Some(id) = memo.scope.union(&memo.drawn).find(|id| !authority.covers(id)) {
            format!("The run {run_id} uses {id}, which your token does not cover.")
        } else {
            return Ok((info, memo));
        };
        Err(self.refuse_flow(authority, &memo.id, ErrorKind::Denied.because(refusal)).await)
    }
}
