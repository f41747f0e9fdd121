//! JSON-RPC as a client writes it. Whatever cannot be read still gets an answer.

use serde::Serialize;
use serde_json::{Value, json};
use weaver_contracts::Object;
use weaver_drivers::protocol::{
    CAPABILITIES_KEY, LOG_LEVEL_KEY, LOG_LEVELS, Message, Refusal, STATELESS, VERSION_KEY,
};
pub(super) use weaver_drivers::protocol::{
    HANDSHAKES, INTERNAL_ERROR, METHOD_NOT_FOUND, about, notification,
};
use weaver_kernel::{CallError, ErrorKind, repair_surrogates};

pub(super) const LARGEST_REQUEST: usize = 64 << 20;
const LARGE_REQUEST: usize = 64 << 10;
pub(super) const INVALID_REQUEST: i64 = -32600;

pub(super) const INVALID_PARAMS: i64 = -32602;

pub(super) const MISSING_CAPABILITY: i64 = -32021;

pub(super) type Outcome = Result<Object, Fault>;

/// A JSON-RPC error, and the HTTP status that carries it.
#[derive(Debug, Serialize)]
pub(super) struct Fault {
    pub(super) code: i64,
    pub(super) message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) data: Option<Box<Value>>,
    #[serde(skip)]
    pub(super) status: u16,
}

impl Fault {
    pub(super) fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: None, status: 200 }
    }

    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub(super) fn too_long() -> Self {
        let message = "A request may have at most 64 MB; pass large data as a Handle.";
        Self::new(INVALID_REQUEST, message).status(413)
    }

    pub(super) fn data(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    pub(super) fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }
}

impl From<CallError> for Fault {
    fn from(error: CallError) -> Self {
        let (code, status) = match error.kind {
            ErrorKind::Token => (INVALID_REQUEST, 401),
            ErrorKind::Invalid | ErrorKind::NotFound => (INVALID_PARAMS, 200),
            _ => (INTERNAL_ERROR, 200),
        };
        let details = json!({"weaver/error": details(&error)});
        Self::new(code, error.message).data(details).status(status)
    }
}

/// What a program needs of a refusal.
pub(super) fn details(error: &CallError) -> Value {
    json!({"kind": error.kind.as_str(), "approval": error.approval.as_ref().map(|asked| &asked.id)})
}

pub(super) struct Response {
    pub(super) id: Value,
    pub(super) outcome: Outcome,
}

impl Response {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        #[derive(Serialize)]
        struct Written<'a> {
            jsonrpc: &'a str,
            id: &'a Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            result: Option<&'a Object>,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<&'a Fault>,
        }
        let (result, error) = (self.outcome.as_ref().ok(), self.outcome.as_ref().err());
        let mut bytes = Vec::with_capacity(1024);
        let _ = serde_json::to_writer(
            &mut bytes,
            &Written { jsonrpc: "2.0", id: &self.id, result, error },
        );
        bytes
    }
}

pub(super) enum Incoming {
    Request(Request),
    Notification {
        method: String,
        params: Object,
    },
    Answer {
        id: Value,
        outcome: Result<Value, Refusal>,
    },
    /// It cannot be read, and this says why.
    Refused(Response),
}

pub(super) struct Request {
    pub(super) id: Value,
    pub(super) method: String,
    /// Without `_meta`.
    pub(super) params: Object,
    pub(super) meta: Object,
}

/// What a stateless request says in place of a handshake.
pub(super) struct Envelope {
    pub(super) capabilities: Object,
    pub(super) log_level: Option<usize>,
}

/// A large message is parsed on another thread, so that it holds up no other request.
pub(super) async fn read(bytes: Vec<u8>) -> Incoming {
    if bytes.len() < LARGE_REQUEST {
        return parse(bytes);
    }
    tokio::task::spawn_blocking(|| parse(bytes)).await.unwrap_or_else(|_| {
        let fault = Fault::new(INTERNAL_ERROR, "The message could not be read.");
        Incoming::Refused(Response { id: Value::Null, outcome: Err(fault) })
    })
}

fn parse(mut bytes: Vec<u8>) -> Incoming {
    let refuse =
        |id, fault: Fault| Incoming::Refused(Response { id, outcome: Err(fault.status(400)) });
    repair_surrogates(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if text.starts_with('[') {
        let fault =
            Fault::new(INVALID_REQUEST, "Batches are not supported; send each message by itself.");
        return refuse(Value::Null, fault);
    }
    let message: Message<'_> = match serde_json::from_str(text) {
        Ok(message) => message,
        Err(error) => {
            return refuse(Value::Null, Fault::new(-32700, format!("Parse error: {error}")));
        }
    };
    if weaver_data::values::are_too_many(text) {
        let outcome = Err(Fault::new(INVALID_REQUEST, crate::http::TOO_MANY_VALUES).status(413));
        return Incoming::Refused(Response { id: message.id.unwrap_or_default(), outcome });
    }
    let params =
        message.params.map_or(Ok(Object::new()), |params| serde_json::from_str(params.get()));
    match (message.id, message.method, params) {
        (Some(id), Some(method), Ok(mut params)) => {
            let meta = params.shift_remove("_meta").map(object).unwrap_or_default();
            Incoming::Request(Request { id, method, params, meta })
        }
        (Some(id), Some(_), Err(error)) => {
            refuse(id, Fault::invalid(format!("The request cannot be read: {error}")))
        }
        (None, Some(method), params) => {
            Incoming::Notification { method, params: params.unwrap_or_default() }
        }
        (id, None, _) if message.result.is_some() || message.error.is_some() => {
            let result = message.result.and_then(|json| serde_json::from_str(json.get()).ok());
            let unreadable = || Refusal::new(INTERNAL_ERROR, "The answer cannot be read.");
            let outcome =
                result.ok_or_else(|| message.error.map_or_else(unreadable, Refusal::read));
            Incoming::Answer { id: id.unwrap_or_default(), outcome }
        }
        (id, None, _) => refuse(
            id.unwrap_or_default(),
            Fault::new(INVALID_REQUEST, "The message has no `method`."),
        ),
    }
}

impl Request {
    /// The revision that it names, unless it relies on a handshake.
    pub(super) fn version(&self) -> Option<&str> {
        let version = self.meta.get(VERSION_KEY)?.as_str().unwrap_or_default();
        (!HANDSHAKES.contains(&version)).then_some(version)
    }

    /// The tool, prompt or resource that it is about.
    pub(super) fn subject(&self) -> Option<&str> {
        match self.method.as_str() {
            "tools/call" | "prompts/get" => self.params.get("name")?.as_str(),
            "resources/read" => self.params.get("uri")?.as_str(),
            _ => None,
        }
    }

    pub(super) fn envelope(&self) -> Result<Envelope, Fault> {
        let (Some(version), Some(Value::Object(declared))) =
            (self.version(), self.meta.get(CAPABILITIES_KEY))
        else {
            let message = format!(
                "A stateless request needs {VERSION_KEY} and {CAPABILITIES_KEY} in its `_meta`."
            );
            return Err(Fault::invalid(message).status(400));
        };
        if version != STATELESS {
            let versions = json!({"supported": versions(), "requested": version});
            return Err(Fault::new(-32022, "Unsupported protocol version")
                .data(versions)
                .status(400));
        }
        let log_level = self.meta.get(LOG_LEVEL_KEY).and_then(log_level);
        Ok(Envelope { capabilities: forwardable(declared), log_level })
    }
}

pub(super) fn versions() -> Vec<&'static str> {
    [STATELESS].into_iter().chain(HANDSHAKES).collect()
}

/// Those of a client's capabilities that a server can use through the gateway.
pub(super) fn forwardable(declared: &Object) -> Object {
    let member =
        |key: &str| Some((key.to_owned(), declared.get(key).filter(|it| it.is_object())?.clone()));
    ["elicitation", "sampling", "roots"].into_iter().filter_map(member).collect()
}

pub(super) fn log_level(name: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|level| name == level)
}

/// The members of `value`; none unless it is an object.
pub(super) fn object(value: Value) -> Object {
    if let Value::Object(members) = value { members } else { Object::new() }
}

pub(super) fn text<'a>(members: &'a Object, key: &str) -> Result<&'a str, Fault> {
    let found = members.get(key).and_then(Value::as_str);
    found.ok_or_else(|| Fault::invalid(format!("`{key}` must be given, as a string.")))
}
