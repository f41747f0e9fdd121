//! Asks the person for approval in their client, by elicitation.

use std::collections::VecDeque;

use parking_lot::Mutex;
use rmcp::{RoleServer, service::RequestContext};
use serde_json::{Value, json};
use weaver_contracts::Object;
use weaver_kernel::{Answer, ApprovalRequest, CallError, ErrorKind, Kernel};

use super::handler::is_stateless;
use crate::describe_request;

const QUESTION: &str = "weaver_approval";
const MOST_OPEN: usize = 1000;

pub(super) enum Asked {
    /// The person approved or rejected.
    Answered,
    /// The question goes out as this result, and the client calls again with the answer.
    InResult(Object),
    /// The client cannot ask, or the person closed the dialogue.
    NotPossible,
}

/// Questions that are out with a stateless client, as a random state and an approval id. The state
/// never reaches the model, and is good for one answer.
#[derive(Default)]
pub(super) struct Dialogues(Mutex<VecDeque<(String, String)>>);

impl Dialogues {
    pub(super) async fn ask(
        &self,
        kernel: &Kernel,
        request: &ApprovalRequest,
        context: &RequestContext<RoleServer>,
    ) -> Asked {
        let elicitation =
            context.client_capabilities().and_then(|capabilities| capabilities.elicitation.clone());
        if elicitation.is_none_or(|modes| modes.form.is_none() && modes.url.is_some()) {
            return Asked::NotPossible;
        }
        if is_stateless(context) {
            let (state, mut open) = (kernel.new_id("ask").to_string(), self.0.lock());
            open.push_front((state.clone(), request.id.clone()));
            open.truncate(MOST_OPEN);
            let questions =
                json!({QUESTION: {"method": "elicitation/create", "params": question(request)}});
            let members = [
                ("resultType", "input_required".into()),
                ("inputRequests", questions),
                ("requestState", state.into()),
            ];
            return Asked::InResult(
                members.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
            );
        }
        let Ok(params) = serde_json::from_value(question(request)) else {
            return Asked::NotPossible;
        };
        let response = context
            .peer
            .create_elicitation(params)
            .await
            .ok()
            .and_then(|given| serde_json::to_value(given).ok());
        match response.as_ref().and_then(read_answer) {
            Some(answer) => {
                record(kernel, &request.id, answer).await;
                Asked::Answered
            }
            None => Asked::NotPossible,
        }
    }

    /// Takes the answer that a repeated call carries, and gives the approval's id.
    pub(super) async fn resume(
        &self,
        kernel: &Kernel,
        params: &Object,
    ) -> Result<Option<String>, CallError> {
        let Some(state) = params.get("requestState").and_then(Value::as_str) else {
            return Ok(None);
        };
        let found = {
            let mut open = self.0.lock();
            open.iter()
                .position(|(known, _)| known == state)
                .and_then(|position| open.remove(position))
        };
        let (_, id) = found.ok_or_else(|| {
            ErrorKind::Invalid.because("That question is no longer open. Make the call again.")
        })?;
        if let Some(answer) =
            params.get("inputResponses").and_then(|given| given.get(QUESTION)).and_then(read_answer)
        {
            record(kernel, &id, answer).await;
        }
        Ok(Some(id))
    }
}

/// If the person answered on a terminal meanwhile, that answer stands.
async fn record(kernel: &Kernel, id: &str, answer: Answer) {
    if let Err(error) = kernel.answer(id, answer, "elicitation").await {
        tracing::warn!("{error}");
    }
}

fn question(request: &ApprovalRequest) -> Value {
    let always =
        json!({"always": {"type": "boolean", "title": "Do not ask again", "default": false}});
    let properties = if request.allows_always() { always } else { json!({}) };
    let message = format!("{}Accept to run it.", describe_request(request));
    json!({"mode": "form", "message": message, "requestedSchema": {"type": "object", "properties": properties}})
}

fn read_answer(response: &Value) -> Option<Answer> {
    match response.get("action")?.as_str()? {
        "accept" if response.pointer("/content/always") == Some(&Value::Bool(true)) => {
            Some(Answer::Always)
        }
        "accept" => Some(Answer::Once),
        "decline" => Some(Answer::Reject),
        _ => None,
    }
}
