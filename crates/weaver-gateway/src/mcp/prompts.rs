//! Gets prompts, and completes the arguments of prompts and resource templates.

use std::sync::Arc;

use serde_json::{Value, json};
use weaver_contracts::Object;

use super::{
    directory::{Entry, Kind},
    forward::Forward,
    line::Line,
    resources,
    wire::{self, Fault, METHOD_NOT_FOUND, Outcome},
};
use crate::servers::Slot;

/// The server that has the prompt, and the name by which it knows it.
async fn locate(line: &Line, name: &str) -> Result<(Arc<Slot>, String), Fault> {
    let (face, authority) = (&line.face, line.authority().await?);
    let find = |entries: &[Entry]| {
        let entry = entries.iter().find(|entry| entry.shown == name)?;
        Some((face.gateway.0.servers.get(&entry.server)?, entry.own.clone()))
    };
    let found = match find(&face.directory.last_shown(&authority, Kind::Prompts)) {
        None => find(&face.gather(&authority, Kind::Prompts).await?.0),
        found => found,
    };
    found.ok_or_else(|| {
        Fault::invalid(format!("No prompt is called `{name:.100}`. Use one from prompts/list."))
    })
}

pub(super) async fn get(line: &Arc<Line>, mut params: Object) -> Outcome {
    let (slot, own) = locate(line, wire::text(&params, "name")?).await?;
    params.retain(|key, value| key == "arguments" && !value.is_null());
    params.insert("name".into(), own.into());
    let mut result = Forward::to(slot, None).send(line, "prompts/get", params).await?;
    result.shift_remove("content");
    result.entry("messages").or_insert_with(|| json!([]));
    Ok(result)
}

pub(super) async fn complete(line: &Arc<Line>, mut params: Object) -> Outcome {
    let reference = params.remove("ref").map(wire::object).unwrap_or_default();
    let (slot, reference) = if wire::text(&reference, "type")? == "ref/prompt" {
        let (slot, own) = locate(line, wire::text(&reference, "name")?).await?;
        (slot, json!({"type": "ref/prompt", "name": own}))
    } else {
        let (slot, own) = resources::locate(line, wire::text(&reference, "uri")?).await?;
        (slot, json!({"type": "ref/resource", "uri": own}))
    };
    params.retain(|key, _| key == "argument" || key == "context");
    params.insert("ref".into(), reference);
    let mut result = match Forward::to(slot, None).send(line, "completion/complete", params).await {
        // The gateway declares completions for all servers, and this one has none.
        Err(Fault { code: METHOD_NOT_FOUND, .. }) => Object::new(),
        outcome => outcome?,
    };
    result.shift_remove("content");
    if !result.get("completion").and_then(|it| it.get("values")).is_some_and(Value::is_array) {
        result.insert("completion".into(), json!({"values": []}));
    }
    Ok(result)
}
