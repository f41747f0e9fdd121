//! Flows as a model meets them: it gives a name or a document, and gets only the output.

use std::path::PathBuf;

use serde_json::Value;
use weaver_config::Locations;
use weaver_contracts::Object;
use weaver_flow::{Findings, Flow, Plan, StepRecord};
use weaver_flow_runner::{RunResult, Waiting};
use weaver_kernel::{Authority, Call, CallError, ErrorKind, FLOW_SERVER, Masked, Reply};

use super::{FlowError, memo::Origin, port::Port};
use crate::{Gateway, rules};

/// What `run_flow`'s description says before it teaches the syntax.
pub(crate) const RUN_FLOW: &str =
    "Run several reads in one turn (with writes: call_write). `flow`:";
const STEPS_NAMED: usize = 20;

impl Gateway {
    /// Whether `call` resumes a run, or names a saved flow by its id or its bare name.
    pub(crate) fn is_flow_call(&self, authority: &Authority, call: &Call) -> bool {
        match call.tool.split_once('.') {
            _ if call.run.is_some() => true,
            Some((server, _)) => server == FLOW_SERVER,
            None => (self.kernel().visible_tool(authority, &call.tool))
                .is_some_and(|tool| tool.server == FLOW_SERVER),
        }
    }

    /// Runs a call for which [`is_flow_call`](Self::is_flow_call) holds.
    pub(crate) async fn call_flow(
        &self,
        authority: &Authority,
        call: Call,
    ) -> Result<Reply, CallError> {
        if let Some(run) = &call.run {
            let (port, result) = self.continue_flow(authority, &run.id, None, &call).await?;
            return self.present(authority, &port, result, call.budget).await;
        }
        let flow = self.permitted_flow(authority, &call.tool).await?;
        self.run_for_a_model(authority, &flow, Origin::Saved, call).await
    }

    async fn permitted_flow(&self, authority: &Authority, id: &str) -> Result<Flow, CallError> {
        let name = id.strip_prefix("flow.").unwrap_or(id);
        // The refusal comes first and on the record, so that no finding shows what the flow holds.
        if !self.kernel().could_show(authority, &format!("flow.{name}")) {
            let entry = Call::new(&format!("flow.{name:.200}"), Value::Null);
            self.kernel().enter_flow(authority, entry, "").await?;
        }
        self.saved_flow(name)
    }

    /// Reads what an agent gave as a flow: a saved flow's name, or its own document, which is never
    /// trusted as a person's, whatever name it claims.
    async fn read_document(
        &self,
        authority: &Authority,
        document: &Value,
    ) -> Result<(Flow, Origin), FlowError> {
        let is_name = |text: &&str| !text.contains([':', '{', '\n']);
        Ok(match document.as_str().map(str::trim).filter(is_name) {
            Some(name) => (self.permitted_flow(authority, name).await?, Origin::Saved),
            None => (Flow::from_value(document)?, Origin::Model),
        })
    }

    /// As [`check_flow`](Self::check_flow), for an agent's document or a saved flow's name.
    pub async fn check_document(
        &self,
        authority: &Authority,
        document: &Value,
        input: Option<&Object>,
    ) -> Result<Plan, FlowError> {
        let (flow, _) = self.read_document(authority, document).await?;
        self.check_flow(authority, &flow, input).await
    }

    /// Runs an agent's document, or a saved flow by name, on the arguments of `call`. The result
    /// is masked but has no budget, so it is for a program and not a model.
    pub async fn run_document(
        &self,
        authority: &Authority,
        document: &Value,
        call: Call,
        dry_run: bool,
    ) -> Result<RunResult, FlowError> {
        let (flow, origin) = self.read_document(authority, document).await?;
        Ok(self.start_flow(authority, &flow, origin, call, dry_run).await?.1)
    }

    /// Runs a flow that a model wrote, as an object or as text, on the arguments of `call`.
    pub(crate) async fn call_document(
        &self,
        authority: &Authority,
        document: &Value,
        call: Call,
    ) -> Result<Reply, CallError> {
        match self.read_document(authority, document).await {
            Ok((flow, origin)) => self.run_for_a_model(authority, &flow, origin, call).await,
            Err(FlowError::Findings(findings)) => {
                Err(self.unfit(authority, &findings, Origin::Model))
            }
            Err(FlowError::Call(error)) => Err(error),
        }
    }

    async fn run_for_a_model(
        &self,
        authority: &Authority,
        flow: &Flow,
        origin: Origin,
        call: Call,
    ) -> Result<Reply, CallError> {
        let budget = call.budget;
        match self.start_flow(authority, flow, origin, call, false).await {
            Ok((port, result)) => self.present(authority, &port, result, budget).await,
            Err(FlowError::Findings(findings)) => Err(self.unfit(authority, &findings, origin)),
            Err(FlowError::Call(error)) => Err(error),
        }
    }

    fn unfit(&self, authority: &Authority, findings: &Findings, origin: Origin) -> CallError {
        let next = match origin {
            Origin::Model => "Fix these and send the flow again",
            _ => "Fix the input, or tell your user if the saved flow is at fault",
        };
        let findings = self.kernel().scrub_for(authority.principal(), &findings.to_string());
        ErrorKind::Invalid.because(format!("No step has run. {next}:\n{findings}"))
    }

    pub(super) async fn refuse_writing_flow(
        &self,
        authority: &Authority,
        name: &str,
        origin: Origin,
        call: &Call,
    ) -> CallError {
        let error = ErrorKind::Denied.because(match origin {
            Origin::Model => {
                "No step has run: the flow writes. Give the same `flow` and `input` to call_write."
                    .to_owned()
            }
            _ => format!("flow.{name} has steps that write. Call it with call_write."),
        });
        let call = Call { tool: format!("flow.{name}"), ..call.clone() };
        self.kernel().deny(Some(authority), &call, None, error).await
    }

    async fn present(
        &self,
        authority: &Authority,
        port: &Port,
        result: RunResult,
        budget: Option<usize>,
    ) -> Result<Reply, CallError> {
        let RunResult { run_id, final_output, error, waiting, execution_log, .. } = result;
        if let Some(waiting) = waiting.first() {
            return Err(self.suspended(port, waiting));
        }
        let is_error = error.is_some();
        let caveat = StepRecord::caveat(&execution_log);
        let text = port.bulk.carry(async move {
            match (error, final_output) {
                (Some(error), _) => {
                    format!("The flow failed: {error}\n{}Run: {run_id}", finished(&execution_log))
                }
                (None, Value::String(text)) => text,
                (None, output) => output.to_string(),
            }
        });
        let text = text.await?;
        let usable = |id: &&String| self.kernel().could_show(authority, id);
        let mut sources: Vec<_> =
            port.memo.scope.union(&port.memo.drawn).filter(usable).cloned().collect();
        if sources.is_empty() {
            // The output is made of what the caller wrote, so it is theirs whatever their scope.
            sources.extend(authority.token().scope.iter().map(ToString::to_string));
        }
        let tool = port.memo.id.clone();
        let call = Call { tool, budget, audit: port.trail(None), ..Call::default() };
        let mut output = Masked::derived(text, is_error);
        output.advice.caveat = caveat;
        self.kernel().frame_output(authority, &call, &sources, output).await
    }

    /// The person's terminal does not know the files that only the client was told of.
    pub(super) fn resume_flags(&self) -> String {
        let (settings, standard) = (self.settings(), Locations::standard().ok());
        let is_own = |file: &&PathBuf| standard.as_ref().is_none_or(|it| it.config_file != **file);
        let file = settings.files.first().filter(is_own).map(|file| file.to_string_lossy());
        let config =
            file.and_then(|file| Some(format!(" --config {}", shlex::try_quote(&file).ok()?)));
        config.unwrap_or_default() + &rules::approve_flags(&self.0.servers.host.state)
    }

    fn suspended(&self, port: &Port, waiting: &Waiting) -> CallError {
        let Waiting { step_id, capability, approval, reason, .. } = waiting;
        match approval.as_ref().and_then(|id| port.asked.lock().remove(id)) {
            Some(asked) => CallError {
                message: format!(
                    "The flow is paused at `{step_id}`; do not start it again. {} That resumes the flow.",
                    asked.message
                ),
                ..asked
            },
            None => ErrorKind::OutcomeUnknown.because(format!(
                "The flow is paused at `{step_id}`: {capability} may or may not have run ({reason}). Do not start it again. \
                 Ask your user to find out, and to run `weaver flow resume {}{}` in their own terminal.",
                port.run_id,
                self.resume_flags(),
            )),
        }
    }
}

/// What a model must know before it runs a failed flow again.
fn finished(log: &[StepRecord]) -> String {
    let ran = |record: &&StepRecord| record.success && !record.skipped;
    let steps = log.iter().filter_map(|step| match step.items.iter().filter(ran).count() {
        0 => ran(&step).then(|| step.step_id.to_string()),
        items => Some(format!("{} ({items} items)", step.step_id)),
    });
    let steps: Vec<_> = steps.collect();
    let more = if steps.len() > STEPS_NAMED { "…, " } else { "" };
    match steps.get(steps.len().saturating_sub(STEPS_NAMED)..) {
        Some(last @ [_, ..]) => format!("Done, and not undone: {more}{}.\n", last.join(", ")),
        _ => String::new(),
    }
}
