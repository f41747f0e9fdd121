//! A web server that answers as a test tells it to, and keeps what it was sent.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::Request,
    http::HeaderMap,
    response::Response,
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, sync::mpsc};

use crate::harness::World;

pub(super) struct Mock {
    pub(super) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _runtime: Runtime,
}

#[derive(Clone, Debug)]
pub(super) struct Seen {
    pub(super) method: String,
    /// The path and the query.
    pub(super) target: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
    pub(super) json: Value,
}

impl Mock {
    pub(super) fn new(answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (seen, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let kept = seen.clone();
        let handle = move |request: Request| async move {
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap().to_vec();
            let json = serde_json::from_slice(&body).unwrap_or_default();
            let (method, target) = (head.method.to_string(), head.uri.to_string());
            let seen = Seen { method, target, headers: head.headers, body, json };
            kept.lock().unwrap().push(seen.clone());
            tokio::task::block_in_place(|| answer(&seen))
        };
        runtime.spawn(async { axum::serve(listener, Router::new().fallback(handle)).await });
        Self { url, seen, _runtime: runtime }
    }

    /// A world in which this is the server `far`, and may write. `more` goes in its table.
    pub(super) fn world(&self, path: &str, more: &str) -> World {
        World::new(&format!(
            "[policy]\nallow = ['far.*']\n[servers.far]\nurl = '{}{path}'\n{more}",
            self.url
        ))
    }

    pub(super) fn seen(&self, is_wanted: impl Fn(&Seen) -> bool) -> Vec<Seen> {
        self.seen.lock().unwrap().iter().filter(|seen| is_wanted(seen)).cloned().collect()
    }

    pub(super) fn count(&self, rpc: &str) -> usize {
        self.seen(|seen| seen.rpc() == rpc).len()
    }
}

impl Seen {
    pub(super) fn rpc(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    pub(super) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The argument `how` of a tool call.
    pub(super) fn how(&self) -> &str {
        self.json["params"]["arguments"]["how"].as_str().unwrap_or_default()
    }

    pub(super) fn result(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.json["id"], "result": result})
    }

    pub(super) fn text(&self, text: &str) -> Value {
        self.result(json!({"content": [{"type": "text", "text": text}]}))
    }

    /// What a sound server of 2025 with the tools `read` and `write` says, if anything.
    pub(super) fn usual(&self) -> Option<Value> {
        let schema = json!({"type": "object"});
        Some(match self.rpc() {
            "initialize" => self.result(json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "mock", "version": "1"},
            })),
            "tools/list" => self.result(json!({"tools": [
                {"name": "read", "inputSchema": schema, "annotations": {"readOnlyHint": true}},
                {"name": "write", "inputSchema": schema},
            ]})),
            "tools/call" => self.text("done"),
            _ if self.json["id"].is_null() || self.rpc().is_empty() => return None,
            _ => {
                json!({"jsonrpc": "2.0", "id": self.json["id"], "error": {"code": -32601, "message": "Unknown"}})
            }
        })
    }

    /// The same on streamable HTTP, in the session `one`.
    pub(super) fn as_usual(&self) -> Response {
        match self.usual() {
            Some(message) => with("mcp-session-id", "one", data(200, message)),
            None => reply(if self.method == "GET" { 405 } else { 202 }, "", ""),
        }
    }
}

pub(super) fn reply(status: u16, media_type: &str, body: impl Into<Body>) -> Response {
    let response = Response::builder().status(status).body(body.into()).unwrap();
    if media_type.is_empty() { response } else { with("content-type", media_type, response) }
}

pub(super) fn data(status: u16, value: Value) -> Response {
    reply(status, "application/json", value.to_string())
}

pub(super) fn with(name: &'static str, value: &str, mut response: Response) -> Response {
    response.headers_mut().insert(name, value.parse().unwrap());
    response
}

pub(super) fn redirect(status: u16, place: &str) -> Response {
    with("location", place, reply(status, "", ""))
}

pub(super) fn events(body: impl Into<Body>) -> Response {
    reply(200, "text/event-stream", body)
}

/// Drops the connection without a word.
pub(super) fn hang_up() -> Response {
    std::panic::resume_unwind(Box::new(()))
}

/// A body that breaks off after `text`.
pub(super) fn cut_after(text: String) -> Body {
    let cut = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        Err(io::Error::other("cut"))
    };
    Body::from_stream(stream::iter([Ok(text)]).chain(stream::once(cut)))
}

/// A body that arrives in pieces of `size` bytes.
pub(super) fn in_pieces(text: &str, size: usize) -> Body {
    let pieces: Vec<_> =
        text.as_bytes().chunks(size).map(|piece| io::Result::Ok(piece.to_vec())).collect();
    Body::from_stream(stream::iter(pieces))
}

/// A body that stays open while its sender is kept. The sender is closed once the client goes.
pub(super) fn live() -> (mpsc::UnboundedSender<String>, Body) {
    let (sender, mut receiver) = mpsc::unbounded_channel::<String>();
    let pieces = stream::poll_fn(move |context| receiver.poll_recv(context));
    (sender, Body::from_stream(pieces.map(io::Result::Ok)))
}

/// A value that no rule takes for a secret by its looks.
pub(super) fn credential(kind: &str, number: usize) -> String {
    format!("{kind}-q{number}x7-{}", "zk".repeat(4))
}
