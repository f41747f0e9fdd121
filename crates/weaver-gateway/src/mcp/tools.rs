//! Lists and calls tools: the gateway's own, and those that are shown by name.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use weaver_contracts::{Object, Tool};
use weaver_kernel::{Authority, Call, CallError, ErrorKind};

use super::{
    Expose, Face, approval,
    client::Who,
    line::Line,
    names::{self, Own},
    wire::{self, Outcome},
};
use crate::{
    Gateway,
    meta_tools::{Output, definitions, read_arguments},
};

/// Stateless clients give up on a request after some rounds of questions, the official one after 10.
const MOST_ROUNDS: usize = 8;

/// The tools that are shown by name, whoever may see them.
type Table = BTreeMap<String, Arc<Tool>>;

pub(super) struct Cache {
    /// The names of the gateway's own tools.
    own: Vec<String>,
    table: Mutex<(watch::Receiver<()>, Arc<Table>)>,
}

impl Cache {
    pub(super) fn new(gateway: &Gateway) -> Self {
        let mut changes = gateway.catalog_changes();
        changes.mark_changed();
        let own =
            definitions().into_iter().filter_map(|tool| Some(tool.get("name")?.as_str()?.into()));
        Self { own: own.collect(), table: Mutex::new((changes, Arc::default())) }
    }
}

impl Face {
    fn shows_by_name(&self) -> bool {
        let is_pinning = |server: &weaver_config::Server| server.tools.iter().any(|(_, it)| it.pin);
        self.expose == Expose::All || self.gateway.settings().servers.iter().any(is_pinning)
    }

    /// A flow that waits for approval must go on from there, and not be called again.
    fn resumes_flows(&self) -> bool {
        self.expose == Expose::All && self.gateway.settings().flows.is_some()
    }

    fn table(&self) -> Arc<Table> {
        let (changes, table) = &mut *self.tools.table.lock();
        if changes.has_changed().unwrap_or_default() {
            changes.mark_unchanged();
            let settings = self.gateway.settings();
            let servers: HashMap<_, _> = settings.servers.iter().map(|it| (&it.name, it)).collect();
            let mut tools = self.gateway.kernel().tools();
            tools.retain(|tool| {
                self.expose == Expose::All
                    || servers.get(&tool.server).is_some_and(|server| server.tool(&tool.name).pin)
            });
            let all = tools.iter().map(|tool| Own {
                server: &tool.server,
                name: &tool.name,
                is_prefixed: servers.get(&tool.server).is_none_or(|server| server.prefix),
            });
            let reserved: Vec<&str> = self.tools.own.iter().map(String::as_str).collect();
            let names = names::assign(&all.collect::<Vec<_>>(), &reserved);
            *table = Arc::new(names.into_iter().zip(tools).collect());
        }
        table.clone()
    }

    /// Whether any client may be shown a tool of this name.
    pub(super) fn has_tool(&self, name: &str) -> bool {
        self.tools.own.iter().any(|own| own == name) || self.table().contains_key(name)
    }

    /// The tools that `who` is shown by name just now.
    pub(super) async fn named_tools(
        &self,
        who: &Who,
    ) -> Result<Vec<(String, Arc<Tool>)>, CallError> {
        if !self.shows_by_name() {
            return Ok(Vec::new());
        }
        let view = self.gateway.kernel().view(&who.authority(self).await?).await?;
        let table = self.table();
        let shown = table.iter().filter(|(_, tool)| view.shows(tool));
        Ok(shown.map(|(name, tool)| (name.clone(), tool.clone())).collect())
    }

    /// Waits until the tools of the servers that show any by name are known.
    pub(super) async fn settle_tools(&self, authority: &Authority) {
        if self.expose == Expose::All {
            return self.gateway.wait_for(authority, None).await;
        }
        let settings = self.gateway.settings();
        for server in
            settings.servers.iter().filter(|it| it.tools.iter().any(|(_, table)| table.pin))
        {
            self.gateway.wait_for(authority, Some(&server.name)).await;
        }
    }

    async fn named(&self, authority: &Authority, name: &str) -> Option<Arc<Tool>> {
        if self.tools.own.iter().any(|own| own == name) {
            return None;
        }
        if !self.table().contains_key(name) {
            self.settle_tools(authority).await;
        }
        self.table().get(name).cloned()
    }
}

pub(super) async fn list(line: &Line) -> Outcome {
    let face = &line.face;
    if face.shows_by_name() {
        face.settle_tools(&line.authority().await?).await;
    }
    let named = face.named_tools(&line.who).await?;
    line.saw("tools", &named);
    let mut tools = definitions();
    tools.retain(|own| {
        face.expose == Expose::Search || own.get("name").is_some_and(|it| it == "expand")
    });
    tools.extend(face.resumes_flows().then(|| json!({
        "name": "call_write",
        "description": "Go on with the call that your user just approved.",
        "inputSchema": {"type": "object", "properties": {"approval": {"type": "string"}}, "required": ["approval"]},
        "annotations": {"readOnlyHint": false},
    })));
    let gateway = face.gateway.clone();
    let define =
        move || named.iter().map(|(name, tool)| define(name, &gateway.masked(tool))).collect();
    let named: Vec<Value> = tokio::task::spawn_blocking(define)
        .await
        .map_err(|error| ErrorKind::Unavailable.because(error))?;
    tools.extend(named);
    Ok(Object::from_iter([("tools".into(), tools.into())]))
}

/// A tool as MCP lists it. It has no `outputSchema`, which a mask or a digest would break.
fn define(name: &str, tool: &Tool) -> Value {
    let annotations =
        tool.annotations.as_ref().and_then(|json| serde_json::from_str(json.get()).ok());
    let mut annotations: Object = annotations.unwrap_or_default();
    // One value of the wrong type makes a client drop the whole list.
    annotations.retain(|key, value| match key.as_str() {
        "title" => value.is_string(),
        hint => !hint.ends_with("Hint") || value.is_boolean(),
    });
    annotations.insert("readOnlyHint".into(), tool.read_only.into());
    annotations.extend(tool.idempotent.then(|| ("idempotentHint".into(), true.into())));
    let description = if tool.description.is_empty() { &tool.name } else { &tool.description };
    let mut listed = wire::object(json!({
        "name": name,
        "description": description,
        "inputSchema": acceptable(wire::object(tool.schema())),
        "annotations": annotations,
    }));
    listed.extend((!tool.title.is_empty()).then(|| ("title".into(), tool.title.as_str().into())));
    listed.into()
}

/// The schema, in the shape that clients insist on.
fn acceptable(mut schema: Object) -> Object {
    schema.insert("type".into(), "object".into());
    schema.retain(|key, value| match key.as_str() {
        "properties" => value.is_object(),
        "required" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
        _ => true,
    });
    if let Value::Object(properties) = schema.entry("properties").or_insert_with(|| json!({})) {
        properties.values_mut().filter(|it| !it.is_object()).for_each(|it| *it = json!({}));
    }
    schema
}

pub(super) async fn call(line: &Arc<Line>, params: Object) -> Outcome {
    let mut result = match run(line, params).await {
        Ok(Output::Text(text)) => text_result(text, false),
        Ok(Output::Reply(reply)) => {
            let capability = reply.frame().capability_id.clone();
            let result = reply.into_mcp();
            line.face.note_links(&line.client.id, &capability, &result).await;
            result
        }
        Err(error) if error.kind == ErrorKind::Token && matches!(line.who, Who::Bearer(_)) => {
            return Err(error.into());
        }
        Err(mut error) => {
            if line.face.expose == Expose::All && !line.face.resumes_flows() {
                error = approval::say_repeat(error);
            }
            let details = json!({"weaver/error": wire::details(&error)});
            let mut result = text_result(error.message, true);
            result.insert("_meta".into(), details);
            result
        }
    };
    if result.get("isError") == Some(&Value::Bool(true))
        && let Some(fault) = line.missing_capability()
    {
        return Err(fault);
    }
    // Only the stateless revision allows structured content that is not an object.
    if line.envelope.is_none() && result.get("structuredContent").is_some_and(|it| !it.is_object())
    {
        let data = result.shift_remove("structuredContent").unwrap_or_default();
        if let Some(blocks) =
            result.get_mut("content").and_then(Value::as_array_mut).filter(|all| all.is_empty())
        {
            blocks.push(json!({"type": "text", "text": data.to_string()}));
        }
    }
    Ok(result)
}

async fn run(line: &Arc<Line>, mut params: Object) -> Result<Output, CallError> {
    let (face, mut authority) = (&line.face, line.authority().await?);
    let mut arguments =
        read_arguments(params.get_mut("arguments").map(Value::take).unwrap_or_default())?;
    let mut name = params.get("name").and_then(Value::as_str).unwrap_or_default();
    let mut named = face.named(&authority, name).await;
    if named.is_none()
        && face.expose == Expose::All
        && !face.tools.own.iter().any(|own| own == name)
    {
        let lines =
            [format!("This gateway has no tool `{name:.100}`. Use one from its current list.")];
        let lines: Vec<_> = lines.into_iter().chain(face.gateway.problems(&authority)).collect();
        return Err(ErrorKind::NotFound.because(lines.join("\n")));
    }
    let (mut asked, rounds) =
        line.resumed.get().map_or((None, 0), |it| (Some(it.approval.clone()), it.rounds));
    loop {
        if let Some(id) = &asked {
            (name, named) = ("call_write", None);
            arguments = Object::from_iter([("approval".into(), id.as_str().into())]);
        }
        let arguments = std::mem::take(&mut arguments);
        let outcome = match named.take() {
            Some(tool) => {
                // A client may have let it through unasked because it was listed as a read.
                let call = Call {
                    tool: tool.id.to_string(),
                    arguments,
                    reads_only: tool.read_only,
                    ..line.call()
                };
                face.gateway
                    .call(&authority, call)
                    .await
                    .map(|reply| Output::Reply(Box::new(reply)))
            }
            None => face.gateway.meta_tool(&authority, name, arguments, line.call()).await,
        };
        let Err(refusal) = &outcome else { return outcome };
        if refusal.approval.as_ref().is_none_or(|request| Some(&request.id) == asked.as_ref()) {
            return outcome;
        }
        if rounds >= MOST_ROUNDS {
            let mut refusal = refusal.clone();
            refusal.message += " Or make that call now, and your user is asked in this client.";
            return Err(refusal);
        }
        let Some(id) = Box::pin(approval::ask(line, refusal)).await else { return outcome };
        asked = Some(id.to_owned());
        // The local user's token may have lapsed while the question waited.
        authority = line.authority().await?;
    }
}

fn text_result(text: String, is_error: bool) -> Object {
    let content = json!([{"type": "text", "text": text}]);
    Object::from_iter([("content".to_owned(), content), ("isError".to_owned(), is_error.into())])
}
