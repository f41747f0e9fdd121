//! MCP on stdio. Unlike rmcp's own transport, it answers a message that it cannot read.

use std::{io, sync::Arc};

use rmcp::{
    RoleServer,
    model::{
        ClientJsonRpcMessage, ClientRequest, CustomRequest, RequestId, RequestMetaObject,
        ServerJsonRpcMessage,
    },
    transport::{
        Transport,
        io::{StdioReader, StdioWriter, stdio_pipes},
    },
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::AsyncWriteExt,
    sync::{Notify, mpsc},
};
use weaver_contracts::Object;
use weaver_drivers::{Line, Lines};
use weaver_kernel::repair_surrogates;

use super::handler::CALL_TOOL;

const LARGEST_REQUEST: usize = 64 << 20;

pub(super) struct Stdio {
    lines: Lines<StdioReader>,
    outbound: Option<mpsc::UnboundedSender<Vec<u8>>>,
    flushed: Arc<Notify>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

impl Stdio {
    pub(super) fn new() -> Self {
        let ((reader, writer), (outbound, queue)) = (stdio_pipes(), mpsc::unbounded_channel());
        let flushed = Arc::new(Notify::new());
        tokio::spawn(write_messages(writer, queue, flushed.clone()));
        Self { lines: Lines::new(reader, LARGEST_REQUEST), outbound: Some(outbound), flushed }
    }

    fn queue(&self, message: &impl serde::Serialize) -> io::Result<()> {
        let message = serde_json::to_vec(message)?;
        self.outbound
            .as_ref()
            .and_then(|queue| queue.send(message).ok())
            .ok_or(io::ErrorKind::BrokenPipe.into())
    }

    fn refuse(&self, id: Option<Value>, code: i32, message: String) {
        let _ = self.queue(
            &json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}),
        );
    }

    fn read(&self, mut line: Vec<u8>) -> Option<ClientJsonRpcMessage> {
        repair_surrogates(&mut line);
        let line = String::from_utf8_lossy(&line);
        let line =
            Some(line.trim_start_matches('\u{feff}').trim()).filter(|line| !line.is_empty())?;
        let envelope: Envelope<'_> = serde_json::from_str(line)
            .map_err(|error| self.refuse(None, -32700, format!("Parse error: {error}")))
            .ok()?;
        let read = match (&envelope.id, envelope.method.as_deref()) {
            (Some(id), Some("tools/call")) => tool_call(id, envelope.params),
            _ => serde_json::from_str(line),
        };
        match (read, envelope) {
            (Ok(message), _) => return Some(message),
            (Err(error), Envelope { id: id @ Some(_), method: Some(_), .. }) => {
                self.refuse(id, -32602, format!("The request cannot be read: {error}"));
            }
            (Err(_), _) => {}
        }
        None
    }
}

/// A call travels as a custom request, since rmcp's types are slow to parse and would drop what
/// they do not know from the result.
fn tool_call(id: &Value, params: Option<&RawValue>) -> serde_json::Result<ClientJsonRpcMessage> {
    let mut params: Object = serde_json::from_str(params.map_or("{}", RawValue::get))?;
    let meta = params
        .shift_remove("_meta")
        .filter(Value::is_object)
        .map(serde_json::from_value::<RequestMetaObject>);
    let mut request = CustomRequest::new(CALL_TOOL, Some(params.into()));
    if let Some(meta) = meta {
        request.extensions.insert(meta?);
    }
    Ok(ClientJsonRpcMessage::request(
        ClientRequest::CustomRequest(request),
        RequestId::deserialize(id)?,
    ))
}

async fn write_messages(
    mut writer: StdioWriter,
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    flushed: Arc<Notify>,
) {
    while let Some(mut batch) = queue.recv().await {
        batch.push(b'\n');
        while let Ok(message) = queue.try_recv() {
            batch.extend(message);
            batch.push(b'\n');
        }
        if writer.write_all(&batch).await.and(writer.flush().await).is_err() {
            break;
        }
    }
    flushed.notify_one();
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.queue(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            match self.lines.next().await? {
                Line::Whole(line) => {
                    if let Some(message) = self.read(line) {
                        return Some(message);
                    }
                }
                Line::TooLong(_) => {
                    self.refuse(
                        None,
                        -32600,
                        "A request may have at most 64 MB; pass large data as a Handle.".into(),
                    );
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        if self.outbound.take().is_some() {
            self.flushed.notified().await;
        }
        Ok(())
    }
}
