//! Runs as a list or a report shows them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use weaver_contracts::{Timestamp, port::Failure};
use weaver_flow::StepRecord;
use weaver_flow_runner::{RunInfo, RunResult, Status, Waiting};
use weaver_kernel::{Authority, CallError};

use super::explain;
use crate::Gateway;

/// A run in a list.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunSummary {
    /// Names the run.
    pub run_id: String,
    /// The saved flow's name, or `inline` for an agent's own document.
    pub flow: String,
    /// Who started it.
    pub principal: String,
    /// When.
    pub started_at: Timestamp,
    /// Where it stands. One that is `interrupted` goes on when it is resumed.
    #[schemars(extend("enum" = ["running", "interrupted", "needs_approval", "needs_decision", "succeeded", "failed"]))]
    pub status: &'static str,
}

/// A run as far as its journal goes. All of it is masked.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunReport {
    /// Its line in a list.
    #[serde(flatten)]
    pub summary: RunSummary,
    /// Whether it ran to its end.
    pub success: bool,
    /// The flow's output; null unless it succeeded.
    pub final_output: Value,
    /// Why it failed.
    pub error: Option<Failure>,
    /// The calls that wait for a person.
    pub waiting: Vec<Waiting>,
    /// Its steps so far, in the plan's order.
    pub execution_log: Vec<StepRecord>,
}

impl Gateway {
    /// The latest runs of one principal or of all, newest first.
    pub async fn run_summaries(
        &self,
        principal: Option<&str>,
        limit: usize,
    ) -> Result<Vec<RunSummary>, CallError> {
        let runs = match principal {
            Some(principal) => {
                self.0.flows.journal.list_of(principal, limit).await.map_err(explain)
            }
            None => self.flow_runs(limit).await,
        };
        let mut summaries = Vec::new();
        for info in runs? {
            summaries.push(self.summarise(info).await);
        }
        Ok(summaries)
    }

    async fn summarise(&self, info: RunInfo) -> RunSummary {
        let status = self.run_state(&info).await;
        let started_at = Timestamp::from_unix_micros(info.started_unix_micros);
        let RunInfo { run_id, flow, principal, .. } = info;
        RunSummary { run_id, flow, principal, started_at, status }
    }

    /// Shows a run to one who could resume it, or to an administrator. It runs nothing.
    pub async fn show_run(
        &self,
        authority: &Authority,
        run_id: &str,
    ) -> Result<RunReport, CallError> {
        match authority.is_admin() {
            true => self.kernel().check_admin(authority).await?,
            false => drop(self.own_run(authority, run_id).await?),
        }
        let seat = self.seat(authority).await.map_err(explain)?;
        let (info, _, result) = self.inspect_seated(run_id, Some(seat)).await?;
        let RunResult { success, final_output, error, mut waiting, execution_log, .. } = result;
        let summary = self.summarise(info).await;
        // A write that is in flight is in no doubt.
        waiting.retain(|_| summary.status != Status::Running.as_str());
        Ok(RunReport { summary, success, final_output, error, waiting, execution_log })
    }
}
