//! Checks and runs flows through the kernel.

mod agent;
mod bulk;
mod catalogue;
mod engine;
mod memo;
mod oversight;
mod port;
mod resume;
mod runs;
mod saved;
mod spellings;
mod suggest;
mod worker;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::Value;
use weaver_contracts::Object;
use weaver_flow::{Checker, Findings, Flow, Plan};
use weaver_flow_runner::{
    Capacity, Journal, JournalError, Load, RunError, RunResult, Runner, Seat, Start, new_run_id,
};
use weaver_kernel::{Authority, Call, CallError, ErrorKind};

pub(crate) use self::agent::RUN_FLOW;
pub use self::engine::{Engine, WITHOUT_TEMPORAL};
pub use self::runs::{RunReport, RunSummary};
use self::{
    engine::Reach,
    memo::{Memo, Origin},
    port::Port,
};
use crate::Gateway;

const CROWDED_PAUSE: Duration = Duration::from_secs(5);

/// What the gateway keeps for flows.
pub(crate) struct Flows {
    journal: Arc<dyn Journal>,
    capacity: Arc<Capacity>,
    folder: Mutex<saved::Folder>,
    engine: OnceLock<Arc<dyn Engine>>,
}

impl Flows {
    pub(crate) fn new(journal: Arc<dyn Journal>) -> Self {
        Self {
            journal,
            capacity: Arc::default(),
            folder: Mutex::default(),
            engine: OnceLock::new(),
        }
    }
}

/// Why a flow gave no result.
#[derive(Debug)]
pub enum FlowError {
    /// The checker refused it, so no step ran.
    Findings(Findings),
    /// Anything else.
    Call(CallError),
}

impl From<Findings> for FlowError {
    fn from(findings: Findings) -> Self {
        Self::Findings(findings)
    }
}

impl From<CallError> for FlowError {
    fn from(error: CallError) -> Self {
        Self::Call(error)
    }
}

fn explain(error: impl Into<RunError>) -> CallError {
    let error = error.into();
    let kind = match &error {
        RunError::Journal(JournalError::NotFound(_)) => ErrorKind::NotFound,
        RunError::Journal(JournalError::Claimed(_)) => ErrorKind::Unavailable,
        RunError::Journal(_) | RunError::Unreadable(_) | RunError::Interrupted { .. } => {
            ErrorKind::Store
        }
        RunError::OnWorkers(id) => {
            return ErrorKind::Invalid.because(format!(
                "The run {id} is on Temporal. Resume it with a configuration that has `[temporal]`."
            ));
        }
        RunError::Crowded(cause) => {
            let error = ErrorKind::Denied.because(format!(
                "The gateway is busy: {cause}. Nothing was changed. Try again when other runs have ended, or work in smaller batches."
            ));
            return CallError { retry_after: Some(CROWDED_PAUSE), ..error };
        }
        // A client that is told its token is at fault gets another, and starts the flow again.
        RunError::Postponed(_) => ErrorKind::Denied,
        RunError::Port(_) | RunError::Flow(_) | RunError::NothingToDecide => ErrorKind::Invalid,
    };
    // A run is resumed. To try again would start another.
    CallError { retry_after: None, ..kind.because(error) }
}

impl Gateway {
    /// The plan for `flow`, or all that is wrong with it. Only the servers that it names start.
    pub async fn check_flow(
        &self,
        authority: &Authority,
        flow: &Flow,
        input: Option<&Object>,
    ) -> Result<Plan, FlowError> {
        let saved = self.saved_flows();
        let tools = self.catalogue_for(authority, flow, &saved).await?;
        let mut checker = Checker::new(&tools, &saved);
        Ok(match input {
            Some(input) => checker.check_with_input(flow, input)?,
            None => checker.check(flow)?,
        })
    }

    /// Runs a flow that a person chose, until it ends or needs a person. Personal data crosses
    /// servers in it without asking, so never give it a model's document.
    pub async fn run_flow(
        &self,
        authority: &Authority,
        flow: &Flow,
        input: Object,
        dry_run: bool,
    ) -> Result<RunResult, FlowError> {
        let call = Call { arguments: input, ..Call::default() };
        self.run_flow_as(authority, flow, call, dry_run).await
    }

    /// The same, on the arguments of `call`, whose attachment each step carries.
    pub async fn run_flow_as(
        &self,
        authority: &Authority,
        flow: &Flow,
        call: Call,
        dry_run: bool,
    ) -> Result<RunResult, FlowError> {
        let is_saved = self.saved_flows().iter().any(|saved| saved.name() == flow.name());
        let is_capability = is_saved && authority.covers(&format!("flow.{}", flow.name()));
        let origin = if is_capability { Origin::Saved } else { Origin::File };
        Ok(self.start_flow(authority, flow, origin, call, dry_run).await?.1)
    }

    async fn start_flow(
        &self,
        authority: &Authority,
        flow: &Flow,
        origin: Origin,
        mut call: Call,
        dry_run: bool,
    ) -> Result<(Arc<Port>, RunResult), FlowError> {
        // A model's document may claim any name, that of a saved flow included.
        let name = if origin == Origin::Model { "inline" } else { flow.name() };
        if authority.token().single_use == Some(true) || call.raw {
            let error = ErrorKind::Denied.because(match call.raw {
                true => "A flow's steps see masked results, so it has no raw output. Call it without that.",
                false => "A flow makes several calls, so it cannot run on a single-use token. The token is not spent. Use one made with `--calls N`.",
            });
            return Err(self.refuse_flow(authority, &format!("flow.{name}"), error).await.into());
        }
        let reach = self.reach()?;
        let mut input = Value::Object(std::mem::take(&mut call.arguments));
        let drawn =
            self.kernel().draw_input(authority, &format!("flow.{name}"), &mut input).await?;
        let Value::Object(input) = input else {
            return Err(ErrorKind::Invalid.because("A flow's input must be an object.").into());
        };
        let plan = self.check_flow(authority, flow, Some(&input)).await?;
        if call.reads_only && !plan.is_read_only() {
            return Err(self.refuse_writing_flow(authority, name, origin, &call).await.into());
        }

        let seat = self.seat_unless(&reach, authority).await?;
        let run_id = new_run_id().map_err(explain)?;
        let mut memo = Memo::new(authority, &plan, name, origin);
        memo.drawn = drawn;
        let port = Port::starting(self, authority, &run_id, memo, &call).await?;
        if !port.memo.drawn.is_empty() {
            port.bulk.note();
        }
        let start = Start {
            input,
            principal: authority.principal().to_string(),
            name: Some(name.into()),
            run_id: Some(run_id),
            dry_run,
            ..Start::default()
        };
        let result = match &reach {
            Some(reach) => self.start_on_workers(reach, &port, &plan, start).await?,
            None => {
                let runner = self.seated(&port, seat);
                let run = async move { runner.run(&plan, start).await };
                port.bulk.carry(run).await?.map_err(explain)?
            }
        };
        Ok((port.clone(), port.finish(result).await))
    }

    /// Records a refusal under the flow's id, and gives it back.
    async fn refuse_flow(&self, authority: &Authority, id: &str, error: CallError) -> CallError {
        self.kernel().deny(Some(authority), &Call::new(id, Value::Null), None, error).await
    }

    /// A place among the runs in progress, for as long as a run is in this process's memory.
    async fn seat(&self, authority: &Authority) -> Result<Seat, RunError> {
        let runs = &self.settings().runs;
        let data = runs.data.try_into().unwrap_or(usize::MAX);
        let most = Load { runs: runs.at_once as usize, data };
        self.0.flows.capacity.seat(authority.principal(), most).await
    }

    /// A run on workers takes none.
    async fn seat_unless(
        &self,
        reach: &Option<Reach>,
        authority: &Authority,
    ) -> Result<Option<Seat>, CallError> {
        match reach {
            Some(_) => Ok(None),
            None => self.seat(authority).await.map(Some).map_err(explain),
        }
    }

    fn seated(&self, port: &Arc<Port>, seat: Option<Seat>) -> Runner {
        seat.into_iter().fold(self.runner(port), Runner::seated)
    }

    fn runner(&self, port: &Arc<Port>) -> Runner {
        Runner::new(port.clone(), self.0.flows.journal.clone())
    }
}
