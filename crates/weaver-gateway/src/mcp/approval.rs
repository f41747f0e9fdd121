//! Asks the person for approval in their client, by elicitation.
//!
//! A server's own questions take the same way to the client, but each answer goes only to the
//! question that it was given for, and a server's always open with its name.

use serde_json::{Value, json};
use weaver_contracts::Object;
use weaver_kernel::{Answer, ApprovalRequest, CallError};

use super::line::{ELICIT, Line};
use crate::describe_request;

const QUESTION: &str = "weaver_approval";

/// Asks for the approval that `refusal` waits for, if any. Gives its id once the person has
/// approved or rejected, and nothing if the client cannot ask or they closed the dialogue.
pub(super) async fn ask<'a>(line: &Line, refusal: &'a CallError) -> Option<&'a str> {
    let request = refusal.approval.as_deref()?;
    let question = json!({"method": ELICIT, "params": question(request)});
    line.lacks(&question).is_ok_and(|lacking| lacking.is_none()).then_some(())?;
    let answers = line.put(Object::from_iter([(QUESTION.into(), question)])).await.ok()?;
    let answer = read_answer(answers.get(QUESTION)?)?;
    // If the person answered on a terminal meanwhile, that answer stands.
    if let Err(error) = line.face.gateway.kernel().answer(&request.id, answer, "elicitation").await
    {
        tracing::warn!("{error}");
    }
    Some(&request.id)
}

/// The refusal for a client that has no `call_write`: an approved call also runs when it is repeated.
pub(super) fn say_repeat(mut refusal: CallError) -> CallError {
    if let Some(at) = refusal.approval.as_ref().and(refusal.message.rfind("call call_write with")) {
        refusal.message.replace_range(at.., "make exactly the same call again.");
    }
    refusal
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
