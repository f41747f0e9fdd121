//! Which method does what, in each revision.

use std::sync::Arc;

use serde_json::{Value, json};
use weaver_contracts::Object;

use super::{
    Expose, Face, approval,
    client::Who,
    directory::Kind,
    interest,
    line::Line,
    prompts, resources, tools,
    wire::{self, Fault, HANDSHAKES, METHOD_NOT_FOUND, Outcome, Request},
};
use crate::meta_tools::INSTRUCTIONS;

/// The most bytes of JSON, since a session keeps them.
const LARGEST_CAPABILITIES: usize = 16 << 10;

pub(super) async fn handle(line: Arc<Line>, request: Request) -> Outcome {
    let Request { id, method, params, .. } = request;
    // Servers start only once the client has its first answer, since they compete for the CPU.
    if !["initialize", "server/discover"].contains(&&*method) {
        line.face.gateway.warm_up();
    }
    if let (Some(binding), Some(Value::String(state))) = (&line.binding, params.get("requestState"))
    {
        Box::pin(approval::resume(&line, binding, state)).await?;
    }
    if method == "tools/call" {
        return tools::call(&line, params).await;
    }
    // Boxed, so that a call's future has no room to keep for these.
    Box::pin(handle_other(&line, id, &method, params)).await
}

async fn handle_other(line: &Arc<Line>, id: Value, method: &str, params: Object) -> Outcome {
    match (method, line.envelope.is_some()) {
        ("tools/list", _) => tools::list(line).await,
        ("resources/list", _) => line.list(Kind::Resources).await,
        ("resources/templates/list", _) => line.list(Kind::Templates).await,
        ("prompts/list", _) => line.list(Kind::Prompts).await,
        ("resources/read", _) => resources::read(line, wire::text(&params, "uri")?).await,
        ("prompts/get", _) => prompts::get(line, params).await,
        ("completion/complete", _) => prompts::complete(line, params).await,
        ("server/discover", true) => {
            let mut result = introduce(&line.face);
            result.insert("supportedVersions".into(), wire::versions().into());
            Ok(result)
        }
        ("subscriptions/listen", true) => interest::listen(line, id, &params).await,
        ("initialize", false) => initialize(line, &params).await,
        ("ping", false) => Ok(Object::new()),
        ("logging/setLevel", false) => {
            let level = params.get("level").and_then(wire::log_level);
            let level = level
                .ok_or_else(|| Fault::invalid("`level` must be a log level, such as info."))?;
            line.client.share(|record| record.log_level = Some(level)).await?;
            *line.client.log_level.lock() = Some(level);
            Ok(Object::new())
        }
        ("resources/subscribe", false) => {
            let uri = wire::text(&params, "uri")?;
            line.client.interest.subscribe(line, uri).await?;
            line.client.share(|record| record.subscriptions.extend([uri.into()])).await?;
            Ok(Object::new())
        }
        ("resources/unsubscribe", false) => {
            let uri = wire::text(&params, "uri")?;
            line.client.share(|record| record.subscriptions.retain(|it| it != uri)).await?;
            line.client.interest.unsubscribe(uri);
            Ok(Object::new())
        }
        (_, is_stateless) => {
            let fault = Fault::new(METHOD_NOT_FOUND, format!("Method not found: {method:.100}"));
            // In a session, 404 would say that the session is gone.
            Err(fault.status(if is_stateless { 404 } else { 200 }))
        }
    }
}

/// Servers are not started yet, so everything that one could offer is declared.
fn introduce(face: &Face) -> Object {
    let mut result = wire::object(json!({"capabilities": {
        "tools": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": true},
        "prompts": {"listChanged": true},
        "completions": {},
        "logging": {},
    }}));
    result.extend(
        (face.expose == Expose::Search).then(|| ("instructions".into(), INSTRUCTIONS.into())),
    );
    result
}

async fn initialize(line: &Line, params: &Object) -> Outcome {
    let declared = params.get("capabilities").and_then(Value::as_object);
    let mut capabilities = declared.map(wire::forwardable).unwrap_or_default();
    if !line.face.is_local {
        capabilities.remove("roots");
    }
    if let Who::Local = line.who {
        line.face.clients().declare(capabilities.clone());
    }
    if let Some(session) = &line.client.session {
        if json!(capabilities).to_string().len() > LARGEST_CAPABILITIES {
            return Err(Fault::invalid("A client's `capabilities` may have at most 16 KB."));
        }
        session.create(capabilities.clone()).await?;
    }
    let _ = line.client.capabilities.set(capabilities);
    let asked = params.get("protocolVersion").and_then(Value::as_str);
    let version = asked.filter(|asked| HANDSHAKES.contains(asked)).unwrap_or(HANDSHAKES[0]);
    let mut result = wire::object(json!({"protocolVersion": version, "serverInfo": wire::about()}));
    result.extend(introduce(&line.face));
    Ok(result)
}
