//! Streamable HTTP: each request is a post, answered with JSON or with a stream of events.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use reqwest::{Method, Response, StatusCode, header::HeaderMap};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    endpoint::{Failure, is_about_access},
    events::{EVENT_STREAM, Parser, Position},
    legacy,
    link::Link,
    outgoing::{Outgoing, set},
};
use crate::{
    Line, RpcError,
    protocol::METHOD_NOT_FOUND,
    web::{self, Fault},
};

const SESSION_ID: &str = "mcp-session-id";

/// How often in a row a stream is taken up again in vain.
const MOST_RESUMPTIONS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a stream may go on after its answer. One that ends frees its connection for reuse.
const LINGER: Duration = Duration::from_secs(1);

/// A JSON-RPC error. Servers send those of the transport without the request's id.
#[derive(Deserialize)]
struct Refusal {
    #[serde(default)]
    id: Value,
    error: Value,
}

impl Refusal {
    fn parse(body: &[u8]) -> Option<Self> {
        serde_json::from_slice(body).ok().filter(|refusal: &Self| refusal.code().is_some())
    }

    fn code(&self) -> Option<i64> {
        self.error.get("code")?.as_i64()
    }

    fn answer(self, link: &Link, id: u64) {
        link.peer.receive(
            json!({"jsonrpc": "2.0", "id": id, "error": self.error}).to_string().into_bytes(),
        );
    }
}

fn headers(link: &Link, accept: &str, version: Option<&str>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    set(&mut headers, "accept", accept);
    link.session_id.get().into_iter().for_each(|id| set(&mut headers, SESSION_ID, id));
    version.into_iter().for_each(|version| set(&mut headers, "mcp-protocol-version", version));
    headers
}

pub(super) async fn post(
    link: &Link,
    message: &Outgoing,
) -> Result<Result<Response, Failure>, Fault> {
    let mut headers =
        headers(link, "application/json, text/event-stream", message.version.as_deref());
    if message.is_stateless() {
        headers.remove(SESSION_ID);
    }
    set(&mut headers, "content-type", "application/json");
    let schema =
        message.params.name.as_ref().and_then(|tool| link.mirroring.lock().get(tool).cloned());
    message.describe(schema.as_deref(), &mut headers);
    link.endpoint.send(Method::POST, &link.endpoint.url, headers, &message.bytes).await
}

/// Sends a request, and hands the peer all that comes back for it.
pub(super) async fn request(link: &Arc<Link>, id: u64, message: &Outgoing) -> Result<(), RpcError> {
    let response = match post(link, message).await? {
        Ok(response) => response,
        Err(failure) => return refused(link, id, message, failure).await,
    };
    if let Some(session) =
        web::header(&response, SESSION_ID).filter(|_| message.method == "initialize")
    {
        link.session_id.get_or_init(|| session.into());
    }
    let (status, media_type) = (response.status(), web::media_type(&response));
    if media_type == EVENT_STREAM {
        return streamed(link, id, message, response).await;
    }
    let body = web::body(response, link.max_message).await?;
    if let Some(refusal) = (body.len() < 64 << 10).then(|| Refusal::parse(&body)).flatten() {
        refusal.answer(link, id);
    } else if body.trim_ascii_start().first().is_some_and(|first| b"{[\xef".contains(first)) {
        link.receive(Line::Whole(body)).await;
    }
    // A few servers accept a request here and answer it on their own stream.
    let is_promised = status == StatusCode::ACCEPTED && link.is_listening.load(Ordering::Relaxed);
    if link.peer.awaits(id) && !is_promised {
        let kind = if media_type.is_empty() { "nothing" } else { &media_type };
        return Err(RpcError::Unanswered(format!(
            "it answered {status} with {kind}, and no MCP result"
        )));
    }
    Ok(())
}

async fn streamed(
    link: &Arc<Link>,
    id: u64,
    message: &Outgoing,
    mut response: Response,
) -> Result<(), RpcError> {
    let mut parser = Parser::new(link.max_message, Position::default());
    // Some legacy servers open their stream for any method, and never read what was posted.
    let names_endpoint = message.method == "initialize"
        && link.may_fall_back
        && matches!(parser.peek(&mut response).await, Ok(Some(event)) if event.kind == "endpoint");
    let answer = read_answer(link, id, parser, response, !message.is_stateless());
    if !names_endpoint {
        return Ok(answer.await?);
    }
    let _ = timeout(LINGER, answer).await;
    if !link.peer.awaits(id) {
        return Ok(());
    }
    legacy::post(link, legacy::open(link).await?, message).await
}

async fn refused(
    link: &Arc<Link>,
    id: u64,
    message: &Outgoing,
    failure: Failure,
) -> Result<(), RpcError> {
    let refusal = Refusal::parse(&failure.body);
    if !message.is_stateless() && is_session_gone(link, &failure, refusal.as_ref()) {
        link.retire(&failure.why);
        return Err(RpcError::NotSent);
    }
    let is_mine = refusal.as_ref().is_some_and(|refusal| refusal.id == id);
    let is_turned_away = failure.status.is_client_error() && !is_about_access(failure.status);
    let may_speak_other =
        matches!(failure.status.as_u16(), 400 | 404..=406 | 415 | 501) && !is_mine;
    if message.method == "initialize" && may_speak_other {
        // A refusal, unlike a failure, has the stateless revision tried next.
        if !link.may_fall_back {
            return Err(RpcError::Refused(failure.why));
        }
        return match legacy::open(link).await {
            Ok(url) => legacy::post(link, url, message).await,
            Err(fault) => Err(RpcError::Refused(format!(
                "as streamable HTTP, {}; as SSE, {}",
                failure.why,
                fault.into_text()
            ))),
        };
    }
    match refusal.filter(|_| {
        is_turned_away || is_mine && failure.status == StatusCode::INTERNAL_SERVER_ERROR
    }) {
        Some(refusal) => refusal.answer(link, id),
        None => return Err(failure.into_fault().into()),
    }
    Ok(())
}

/// The specification says 404. Servers also say 400 and 401, and none of them has run the request.
fn is_session_gone(link: &Link, failure: &Failure, refusal: Option<&Refusal>) -> bool {
    let said = String::from_utf8_lossy(&failure.body).to_ascii_lowercase();
    let is_of_transport = refusal.is_none_or(|refusal| !refusal.id.is_number());
    link.session_id.get().is_some()
        && match failure.status {
            StatusCode::NOT_FOUND => refusal.and_then(Refusal::code) != Some(METHOD_NOT_FOUND),
            StatusCode::UNAUTHORIZED | StatusCode::GONE => true,
            StatusCode::BAD_REQUEST => {
                said.contains("valid session")
                    || is_of_transport
                        && (said.contains("session") || said.contains("not initialized"))
            }
            _ => false,
        }
}

async fn read_answer(
    link: &Arc<Link>,
    id: u64,
    mut parser: Parser,
    mut response: Response,
    can_resume: bool,
) -> Result<(), Fault> {
    let (mut began_at, mut failures) = (None, 0);
    loop {
        let fault = loop {
            match parser.next_message(&mut response).await {
                Ok(Some(Line::TooLong(_))) => return Err(Fault::TooLong),
                Ok(Some(message)) => link.receive(message).await,
                Ok(None) => break Fault::Lost("its stream ended before the answer".into()),
                Err(fault) => break fault,
            }
            if !link.peer.awaits(id) {
                let _ = timeout(LINGER, link.relay(&mut parser, &mut response)).await;
                return Ok(());
            }
        };
        let position = parser.position;
        if !can_resume || position.last_id.is_none() {
            return Err(fault);
        }
        // A server that names a pause has its clients poll, for as long as the call takes.
        if position.last_id != began_at || position.retry.is_some() {
            failures = 0;
        }
        response = loop {
            if failures == MOST_RESUMPTIONS {
                return Err(fault);
            }
            sleep(pause(&position, failures)).await;
            failures += 1;
            match open_stream(link, &position).await {
                Ok(response) => break response,
                Err(Some(status)) if status.is_client_error() && status != StatusCode::CONFLICT => {
                    return Err(fault);
                }
                Err(_) => {}
            }
        };
        began_at = position.last_id.clone();
        parser = Parser::new(link.max_message, position);
    }
}

/// Reads what the server sends outside any request, for as long as it offers a stream for that.
pub(super) async fn listen(link: Arc<Link>) {
    let (mut position, mut failures, mut was_open) = (Position::default(), 0, false);
    loop {
        match open_stream(&link, &position).await {
            Ok(mut response) => {
                let (opened, mut parser) =
                    (Instant::now(), Parser::new(link.max_message, position));
                link.is_listening.store(true, Ordering::Relaxed);
                link.relay(&mut parser, &mut response).await;
                link.is_listening.store(false, Ordering::Relaxed);
                (position, was_open) = (parser.position, true);
                if opened.elapsed() > LINGER {
                    failures = 0;
                }
            }
            Err(Some(StatusCode::NOT_FOUND)) if was_open => {
                return link.retire("it ended the session");
            }
            Err(Some(StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS) | None) => {}
            Err(Some(status))
                if status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED => {}
            Err(Some(_)) if position.last_id.is_some() => position.last_id = None,
            Err(Some(_)) => return,
        }
        sleep(pause(&position, failures).max(pause(&Position::default(), failures))).await;
        failures += 1;
    }
}

fn pause(position: &Position, failures: u32) -> Duration {
    position
        .retry
        .unwrap_or(FIRST_PAUSE * (1 << failures.min(10)))
        .clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// A stream from `position` on, or else the status that came in its place.
async fn open_stream(link: &Link, position: &Position) -> Result<Response, Option<StatusCode>> {
    let mut headers = headers(link, EVENT_STREAM, link.peer.version().as_deref());
    position.last_id.iter().for_each(|id| set(&mut headers, "last-event-id", id));
    match link.endpoint.send(Method::GET, &link.endpoint.url, headers, &[]).await {
        Ok(Ok(response)) if web::media_type(&response) == EVENT_STREAM => Ok(response),
        Ok(Ok(response)) => Err(Some(response.status())),
        Ok(Err(failure)) => Err(Some(failure.status)),
        Err(_) => Err(None),
    }
}

pub(super) async fn end_session(link: &Link) {
    if link.session_id.get().is_some() {
        let headers = headers(link, "*/*", link.peer.version().as_deref());
        let _ = link.endpoint.send(Method::DELETE, &link.endpoint.url, headers, &[]).await;
    }
}
