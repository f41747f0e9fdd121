//! Runs on Temporal, as their caller sees them: it hands a run over, and follows its journal.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::time::{Instant, sleep};
use weaver_config::Temporal;
use weaver_flow::Plan;
use weaver_flow_runner::{
    Decision, JournalError, RunError, RunResult, Start,
    remote::{Standing, Watch},
};
use weaver_kernel::{CallError, ErrorKind};

use super::{explain, port::Port};
use crate::Gateway;

const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// How often a caller that waits asks whether the workflow is still there.
const CHECK_EVERY: Duration = Duration::from_secs(10);
const LONGEST_QUEUED: Duration = Duration::from_secs(60);

/// All that the gateway needs of Temporal. The runs themselves are in the journal.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Has the run's workflow look at the journal, and starts one if there is none.
    async fn wake(&self, at: &Temporal, run_id: &str) -> Result<(), String>;

    /// Whether the run has a workflow that has not closed.
    async fn is_open(&self, at: &Temporal, run_id: &str) -> Result<bool, String>;
}

/// What to tell whoever needs Temporal of a program that lacks it.
pub const WITHOUT_TEMPORAL: &str = "This build of Weaver has no Temporal support, and runs no flow while `[temporal]` is configured. \
     Build one with `cargo install --locked --path crates/weaver --features temporal` (it needs protoc), \
     or remove `[temporal]` to run flows in this process.";

/// An engine, and where it is.
pub(super) struct Reach(Arc<dyn Engine>, Temporal);

impl Gateway {
    /// Gives the gateway the means to follow `[temporal]`. Without it, that setting refuses flows.
    pub fn use_engine(&self, engine: Arc<dyn Engine>) {
        self.0.flows.engine.get_or_init(|| engine);
    }

    /// `None` if flows run in this process.
    pub(super) fn reach(&self) -> Result<Option<Reach>, CallError> {
        let Some(at) = self.settings().temporal.clone() else { return Ok(None) };
        let engine = self.0.flows.engine.get();
        let engine = engine.ok_or_else(|| ErrorKind::Invalid.because(WITHOUT_TEMPORAL))?;
        Ok(Some(Reach(engine.clone(), at)))
    }

    /// Has each answer to an approval, from whichever face, wake the run that waits for it.
    pub(crate) fn wake_runs_on_answers(self) -> Self {
        let shared = Arc::downgrade(&self.0);
        self.kernel().on_answer(Box::new(move |run_id| {
            let gateway = shared.upgrade().map(Self);
            Box::pin(async move {
                if let Some(gateway) = gateway {
                    gateway.nudge(&run_id).await;
                }
            })
        }));
        self
    }

    /// A workflow that waits also looks by itself, so a failure here only delays it.
    pub(super) async fn nudge(&self, run_id: &str) {
        let Ok(Some(Reach(engine, at))) = self.reach() else { return };
        let mut watch = Watch::default();
        if watch.look(&*self.0.flows.journal, run_id).await.is_ok()
            && watch.was_handed_over()
            && let Err(cause) = engine.wake(&at, run_id).await
        {
            tracing::warn!("the run {run_id} will notice this within five minutes: {cause}");
        }
    }

    /// Whether some process, or a workflow, is running this run now.
    pub(crate) async fn is_flow_running(&self, run_id: &str) -> bool {
        let journal = &*self.0.flows.journal;
        if matches!(journal.claim(run_id).await, Err(JournalError::Claimed(_))) {
            return true;
        }
        match (Watch::default().look(journal, run_id).await, self.reach()) {
            (Ok(Standing::Queued | Standing::Going), Ok(Some(Reach(engine, at)))) => {
                engine.is_open(&at, run_id).await.unwrap_or(true)
            }
            (standing, _) => matches!(standing, Ok(Standing::Queued | Standing::Going)),
        }
    }

    pub(super) async fn start_on_workers(
        &self,
        reach: &Reach,
        port: &Arc<Port>,
        plan: &Plan,
        start: Start,
    ) -> Result<RunResult, CallError> {
        // Asked first, so that an outage leaves no run behind.
        let reached = reach.0.is_open(&reach.1, &port.run_id).await;
        reached.map_err(|why| ErrorKind::Unavailable.because(format!("No step has run: {why}")))?;
        self.runner(port).queue(plan, start, port.pass()?).await.map_err(explain)?;
        self.follow(reach, port).await
    }

    pub(super) async fn resume_on_workers(
        &self,
        reach: &Reach,
        port: &Arc<Port>,
        decision: Option<Decision>,
    ) -> Result<RunResult, CallError> {
        let queued = self.runner(port).queue_again(&port.run_id, decision, port.pass()?).await;
        queued.map_err(explain)?;
        self.follow(reach, port).await
    }

    /// Waits until the run ends or needs a person. The run goes on if this is dropped.
    async fn follow(&self, reach: &Reach, port: &Arc<Port>) -> Result<RunResult, CallError> {
        let (Reach(engine, at), run_id) = (reach, &*port.run_id);
        let leave = |why: String| {
            ErrorKind::Unavailable.because(format!(
                "{why}. Do not start the flow again: `weaver flow resume {run_id}{}` gives the run's result.",
                self.resume_flags()
            ))
        };
        let (mut watch, runner) = (Watch::default(), self.runner(port));
        if watch.look(&*self.0.flows.journal, run_id).await != Ok(Standing::Ended) {
            engine.wake(at, run_id).await.map_err(leave)?;
        }
        let began = Instant::now();
        let (mut checked, mut answered, mut is_closed) = (began, began, false);
        let result = loop {
            let looked = async {
                let standing = watch.look(&*self.0.flows.journal, run_id).await?;
                let has_stopped = matches!(standing, Standing::Stopped | Standing::Ended);
                Ok((standing, if has_stopped { runner.outcome(run_id).await? } else { None }))
            };
            let standing = match looked.await {
                Ok((_, Some(result))) => break result,
                Ok((standing, None)) => {
                    answered = Instant::now();
                    Some(standing)
                }
                Err(RunError::Journal(_)) if answered.elapsed() < LONGEST_QUEUED => None,
                Err(error @ RunError::Journal(_)) => return Err(leave(error.to_string())),
                Err(error) => return Err(explain(error)),
            };
            let is_queued = standing == Some(Standing::Queued);
            let unserved = || {
                format!(
                    "No worker has taken up the run; start `weaver worker` for the task queue `{}`",
                    at.task_queue
                )
            };
            if is_closed && is_queued {
                return Err(leave(format!(
                    "The workflow ended without finding the run; all workers of the task queue `{}` must share this store",
                    at.task_queue
                )));
            } else if is_closed {
                return Err(leave("The run's workflow was ended in Temporal".into()));
            } else if is_queued && began.elapsed() >= LONGEST_QUEUED {
                return Err(leave(unserved()));
            } else if checked.elapsed() >= CHECK_EVERY {
                // It may have closed because the run has just ended, so look once more.
                is_closed = engine.is_open(at, run_id).await == Ok(false);
                if is_queued && !is_closed && checked == began {
                    tracing::warn!("{}", unserved());
                }
                checked = Instant::now();
            }
            sleep((began.elapsed() / 20).clamp(Duration::from_millis(10), LONGEST_PAUSE)).await;
        };
        for id in result.waiting.iter().filter_map(|waiting| waiting.approval.as_ref()) {
            let asked = self.kernel().refusal_awaiting(id).await?;
            port.asked.lock().insert(id.clone(), asked);
        }
        Ok(result)
    }
}
