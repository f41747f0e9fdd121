//! A port whose calls take a second, and a journal that can crash.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use weaver_contracts::{Object, Tool, port::*};
use weaver_flow::{Checker, Flow, Plan};
use weaver_flow_runner::*;

pub(crate) const ADDRESS: &str = "ada@example.com";

#[derive(Default)]
pub(crate) struct State {
    /// The append that fails, and whether it is stored first.
    pub(crate) crash: Option<(usize, bool)>,
    /// Set by a crash. While it is, no claim is given.
    pub(crate) is_down: bool,
    pub(crate) is_approved: bool,
    /// How many more calls of `limited` are put off for ten seconds.
    pub(crate) refusals: usize,
    /// Calls that ran to their end.
    pub(crate) calls: usize,
    pub(crate) events: Vec<Value>,
    writes: Vec<String>,
    pub(crate) appends: usize,
    is_synced: bool,
}

#[derive(Clone, Default)]
pub(crate) struct World {
    pub(crate) journal: MemoryJournal,
    state: Arc<Mutex<State>>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(crate) fn writes(&self) -> Vec<String> {
        self.state().writes.clone()
    }

    pub(crate) fn runner(&self) -> Runner {
        Runner::new(Arc::new(self.clone()), Arc::new(self.clone()))
    }

    pub(crate) async fn run(&self, text: &str) -> Result<RunResult, RunError> {
        let (plan, start) = self.plan(text)?;
        self.runner().run(&plan, start).await
    }

    pub(crate) fn plan(&self, text: &str) -> Result<(Plan, Start), RunError> {
        let saved = [
            "{name: sub, steps: [{tool_name: write}]}",
            "{name: many, steps: [{tool: read, for_each: list}]}",
        ];
        let plan = Checker::new(self, &saved.map(|text| Flow::parse(text).unwrap()))
            .check(&Flow::parse(text)?)?;
        let input = Object::from_iter([("to".to_owned(), ADDRESS.into())]);
        Ok((plan, Start { input, run_id: Some("r".into()), ..Start::default() }))
    }

    fn is_approved(&self, call: Call<'_>) -> bool {
        call.approval == Some("a1") && self.state().is_approved
    }
}

impl ToolSource for World {
    fn describe(&self, name: &str) -> Option<Tool> {
        Some(Tool { read_only: matches!(name, "read" | "fail"), ..Tool::new("", name, "") })
    }

    fn ids(&self) -> Vec<String> {
        Vec::new()
    }
}

#[async_trait]
impl ExecutionPort for World {
    async fn call(&self, call: Call<'_>) -> CallOutcome {
        match call.capability {
            "guarded" if !self.is_approved(call) => return CallOutcome::NeedsApproval("a1".into()),
            "limited" if self.state().refusals > 0 => {
                self.state().refusals -= 1;
                let (wait, reason) = (Duration::from_secs(10), "limited".into());
                return CallOutcome::Later { wait, reason, has_run: false };
            }
            "unkept" => {
                return CallOutcome::Later {
                    wait: Duration::ZERO,
                    reason: "".into(),
                    has_run: true,
                };
            }
            "denied" => return CallOutcome::Denied("no".into()),
            "fail" => return CallOutcome::Failed(Failure::new(FailureKind::Tool, "boom")),
            _ => tokio::time::sleep(Duration::from_secs(1)).await,
        }
        let mut state = self.state();
        state.calls += 1;
        if !call.read_only {
            assert!(state.is_synced, "a write follows a synced append");
            state.writes.push(call.step.step_id.to_owned());
        }
        CallOutcome::Done(call.arguments.clone())
    }

    async fn confirm(&self, call: Call<'_>, _: &str) -> CallOutcome {
        if self.is_approved(call) {
            CallOutcome::Done(Value::Null)
        } else {
            CallOutcome::NeedsApproval("a1".into())
        }
    }

    async fn record(&self, event: FlowEvent<'_>) -> Result<(), Failure> {
        self.state().events.push(json!(event.event_type));
        Ok(())
    }

    async fn mask(&self, value: Value) -> Result<Value, Failure> {
        Ok(value.to_string().replace(ADDRESS, "[[email:1]]").parse().unwrap())
    }

    fn is_masked(&self, text: &str) -> bool {
        text.contains("[[email:")
    }

    fn masked_equals(&self, masked: &str, other: &str) -> Option<bool> {
        Some(masked == other.replace(ADDRESS, "[[email:1]]"))
    }
}

struct Fragile(World, Box<dyn Claim>);

#[async_trait]
impl Journal for World {
    async fn create(&self, info: &RunInfo, header: &str) -> Result<Box<dyn Claim>, JournalError> {
        Ok(Box::new(Fragile(self.clone(), self.journal.create(info, header).await?)))
    }

    async fn claim(&self, run_id: &str) -> Result<Box<dyn Claim>, JournalError> {
        if self.state().is_down {
            return Err(JournalError::Storage("down".into()));
        }
        Ok(Box::new(Fragile(self.clone(), self.journal.claim(run_id).await?)))
    }

    async fn load(&self, run_id: &str) -> Result<StoredRun, JournalError> {
        self.journal.load(run_id).await
    }

    async fn list(&self, limit: usize) -> Result<Vec<RunInfo>, JournalError> {
        self.journal.list(limit).await
    }
}

#[async_trait]
impl Claim for Fragile {
    async fn append(&mut self, entries: &[String], sync: bool) -> Result<(), JournalError> {
        let crash = {
            let mut state = self.0.state();
            (state.appends, state.is_synced) = (state.appends + 1, sync);
            let crash = state.crash.filter(|(position, _)| position + 1 == state.appends);
            state.is_down = crash.is_some();
            crash
        };
        if crash.is_none_or(|(_, is_stored)| is_stored) {
            self.1.append(entries, sync).await?;
        }
        crash.map_or(Ok(()), |_| Err(JournalError::Storage("crash".into())))
    }

    async fn set_status(&mut self, status: Status) -> Result<(), JournalError> {
        self.1.set_status(status).await
    }
}
