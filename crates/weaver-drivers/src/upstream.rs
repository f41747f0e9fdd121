//! One MCP server, started when it is needed and again when it dies.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};
use weaver_contracts::{Object, Tool};
use weaver_kernel::{Driver, DriverError, Permit, RawOutput};

use crate::{Connection, Limits, RpcError, Transport};

const PROTOCOL_VERSION: &str = "2025-11-25";
const MOST_PAGES: usize = 10_000;
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// Hears what a server says outside any call.
pub trait Listener: Send + Sync {
    /// Text from its log. It is not masked yet.
    fn log(&self, text: &str);
    /// Its tools may have changed, so list them again.
    fn tools_changed(&self);
}

/// An MCP server, kept alive between calls.
pub struct McpUpstream {
    name: String,
    transport: Box<dyn Transport>,
    limits: Limits,
    listener: Arc<dyn Listener>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    connection: Option<Arc<dyn Connection>>,
    failed_starts: u32,
    /// Why the last start failed, and when the next may be tried.
    backoff: Option<(String, Instant)>,
}

impl McpUpstream {
    /// Nothing starts until it is used.
    pub fn new(
        name: &str,
        transport: impl Transport + 'static,
        listener: Arc<dyn Listener>,
    ) -> Self {
        let (limits, transport) = (transport.limits(), Box::new(transport));
        Self { name: name.into(), transport, limits, listener, state: Mutex::default() }
    }

    /// Every tool that it lists, less any that cannot be read. An error is not masked yet.
    pub async fn tools(&self) -> Result<Vec<Tool>, String> {
        let connection = self.connect().await?;
        let listed = timeout(self.limits.start_timeout, self.list(&*connection)).await;
        listed.unwrap_or_else(|_| {
            Err(format!("it did not list its tools within {:?}", self.limits.start_timeout))
        })
    }

    /// Whether the server runs, so that a call would not start it.
    pub async fn is_connected(&self) -> bool {
        self.state.lock().await.connection.as_ref().is_some_and(|open| !open.peer().is_closed())
    }

    /// Ends the server and its own children.
    pub async fn stop(&self) {
        if let Some(connection) = self.state.lock().await.connection.take() {
            connection.stop().await;
        }
    }

    async fn list(&self, connection: &dyn Connection) -> Result<Vec<Tool>, String> {
        #[derive(Deserialize)]
        struct Page<'a> {
            #[serde(borrow)]
            tools: Option<Vec<&'a RawValue>>,
            #[serde(default, rename = "nextCursor")]
            next: Value,
        }
        let (mut tools, mut params) = (Vec::new(), json!({}));
        let mut seen = std::collections::HashSet::new();
        for _ in 0..MOST_PAGES {
            let response = match connection.peer().request("tools/list", &params).await {
                Ok(response) => response,
                Err(error) => {
                    return Err(format!(
                        "it did not list its tools: {}",
                        explain(error, connection).await
                    ));
                }
            };
            let page: Page<'_> = serde_json::from_str(response.json())
                .map_err(|error| format!("its list of tools cannot be read: {error}"))?;
            for entry in page.tools.unwrap_or_default() {
                match Tool::from_mcp(&self.name, entry.get()) {
                    Ok(tool) => tools.push(tool),
                    Err(error) => {
                        self.listener.log(&format!("one of its tools was left out: {error}"))
                    }
                }
            }
            if page.next.is_null() || page.next == "" || !seen.insert(page.next.to_string()) {
                break;
            }
            params = json!({"cursor": page.next});
        }
        Ok(tools)
    }

    async fn connect(&self) -> Result<Arc<dyn Connection>, String> {
        let mut state = self.state.lock().await;
        if let Some(connection) =
            state.connection.as_ref().filter(|connection| !connection.peer().is_closed())
        {
            return Ok(connection.clone());
        }
        if let Some((why, _)) = state.backoff.as_ref().filter(|(_, until)| Instant::now() < *until)
        {
            return Err(why.clone());
        }
        match self.start().await {
            Ok(connection) => {
                if state.connection.is_some() {
                    self.listener.tools_changed();
                }
                *state = State { connection: Some(connection.clone()), ..State::default() };
                Ok(connection)
            }
            Err(why) => {
                let wait =
                    (FIRST_BACKOFF * (1 << state.failed_starts.min(10))).min(LONGEST_BACKOFF);
                state.failed_starts += 1;
                state.backoff = Some((why.clone(), Instant::now() + wait));
                Err(why)
            }
        }
    }

    async fn start(&self) -> Result<Arc<dyn Connection>, String> {
        let connection = self.transport.connect(self.listener.clone()).await?;
        let client = json!({"name": "weaver", "version": env!("CARGO_PKG_VERSION")});
        let params =
            json!({"protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client});
        match timeout(self.limits.start_timeout, connection.peer().request("initialize", &params))
            .await
        {
            Ok(Ok(response)) => {
                let answer: Value = serde_json::from_str(response.json()).unwrap_or_default();
                let version = answer.get("protocolVersion").and_then(Value::as_str);
                connection.peer().set_version(version.or(Some(PROTOCOL_VERSION)));
                connection.peer().notify("notifications/initialized", json!({}));
            }
            Ok(Err(error)) => {
                return Err(format!("it did not start: {}", explain(error, &*connection).await));
            }
            Err(_) => {
                return Err(format!(
                    "it did not answer within {:?} of starting",
                    self.limits.start_timeout
                ));
            }
        }
        Ok(connection)
    }

    async fn call_once(&self, permit: &Permit) -> Result<RawOutput, Attempt> {
        #[derive(Serialize)]
        struct Params<'a> {
            name: &'a str,
            arguments: &'a Object,
        }
        let (name, limit) = (&self.name, self.limits.call_timeout);
        let connection = self.connect().await.map_err(|why| {
            Attempt::Final(DriverError::Unavailable(format!(
                "The server {name} is not available; tell your user why: {why}"
            )))
        })?;
        connection.prepare(permit.tool());
        let params = Params { name: &permit.tool().name, arguments: permit.arguments() };
        match timeout(limit, connection.peer().request("tools/call", &params)).await {
            Ok(Ok(response)) => Ok(RawOutput::mcp_within(response.message, response.result)),
            Ok(Err(RpcError::Refused(text))) => Ok(RawOutput::error(text)),
            Ok(Err(RpcError::NotSent)) => Err(Attempt::NotSent),
            Ok(Err(RpcError::Undelivered(why))) => Err(Attempt::Final(DriverError::Unavailable(
                format!("The server {name} did not take the call; tell your user why: {why}"),
            ))),
            Ok(Err(RpcError::Unanswered(why))) => Err(Attempt::Lost(format!("failed: {why}"))),
            Ok(Err(RpcError::Lost)) => {
                Err(Attempt::Lost(format!("stopped during the call ({})", connection.stop().await)))
            }
            Ok(Err(RpcError::TooLong)) => Err(Attempt::Final(DriverError::Unreadable(format!(
                "The tool ran, but its result is over the limit of {} bytes. Ask it for a smaller part.",
                self.limits.max_message
            )))),
            Err(_) => Err(Attempt::Final(
                self.interrupted(permit.tool(), &format!("did not answer within {limit:?}")),
            )),
        }
    }

    fn interrupted(&self, tool: &Tool, what_happened: &str) -> DriverError {
        let Self { name, .. } = self;
        match tool.read_only {
            true => DriverError::Unavailable(format!(
                "Try again, or tell your user: the server {name} {what_happened}."
            )),
            false => DriverError::OutcomeUnknown(format!(
                "Outcome unknown: {} may have run. Check before you repeat it, or ask your user. The server {name} {what_happened}.",
                tool.id
            )),
        }
    }
}

enum Attempt {
    NotSent,
    Lost(String),
    Final(DriverError),
}

#[async_trait]
impl Driver for McpUpstream {
    async fn call(&self, permit: Permit) -> Result<RawOutput, DriverError> {
        let tool = permit.tool();
        let (outcome, was_sent) = match self.call_once(&permit).await {
            Err(Attempt::NotSent) => (self.call_once(&permit).await, false),
            Err(Attempt::Lost(_)) if tool.read_only || tool.idempotent => {
                (self.call_once(&permit).await, true)
            }
            outcome => (outcome, false),
        };
        outcome.map_err(|attempt| match attempt {
            Attempt::Lost(how) => self.interrupted(tool, &how),
            Attempt::NotSent | Attempt::Final(DriverError::Unavailable(_)) if was_sent => {
                self.interrupted(tool, "stopped during the call")
            }
            Attempt::NotSent => DriverError::Unavailable(format!(
                "The server {} keeps stopping. Tell your user.",
                self.name
            )),
            Attempt::Final(error) => error,
        })
    }
}

async fn explain(error: RpcError, connection: &dyn Connection) -> String {
    match error {
        RpcError::Refused(text) | RpcError::Undelivered(text) | RpcError::Unanswered(text) => text,
        RpcError::TooLong => "its answer is too long".into(),
        RpcError::NotSent | RpcError::Lost => connection.stop().await,
    }
}
