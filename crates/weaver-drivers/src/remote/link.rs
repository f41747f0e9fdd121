//! One connection to a remote server: the task that sends each message, and what they share.

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::Response;
use serde_json::Value;
use tokio::{
    sync::{Notify, mpsc, watch},
    task::{AbortHandle, JoinSet},
    time::timeout,
};
use url::Url;
use weaver_contracts::Tool;

use super::{
    endpoint::Endpoint,
    events::Parser,
    legacy,
    outgoing::{MIRRORED, Outgoing},
    streamable,
};
use crate::{Connection, Line, Listener, Peer, Remote, RpcError, web::Fault};

/// A message longer than this is parsed on another thread.
const LARGE_MESSAGE: usize = 256 << 10;
/// How long a server gets to accept a message that has no answer.
const NOTICE_PATIENCE: Duration = Duration::from_secs(10);
/// A server that floods us with requests would otherwise have a connection opened for each answer.
const MOST_NOTICES: usize = 1024;
/// How long it gets for the last cancellations, and then for the end of the session.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Link {
    pub(super) endpoint: Endpoint,
    pub(super) peer: Peer,
    pub(super) max_message: usize,
    pub(super) may_fall_back: bool,
    pub(super) session_id: OnceLock<String>,
    /// Where messages are posted, if the server speaks the legacy transport.
    pub(super) legacy_url: OnceLock<Url>,
    pub(super) is_listening: AtomicBool,
    /// The schemas that have arguments repeated in headers, by tool.
    pub(super) mirroring: Mutex<HashMap<String, Arc<Value>>>,
    /// The tasks that read what the server sends outside any request.
    pub(super) readers: Mutex<JoinSet<()>>,
    /// Why the server's side is over.
    ending: OnceLock<String>,
    stop: Notify,
}

/// Dropping it ends the connection.
pub(super) struct Session {
    pub(super) link: Arc<Link>,
    /// Its sender goes when all is over.
    running: watch::Receiver<()>,
}

impl Session {
    pub(super) fn start(endpoint: Endpoint, remote: &Remote, listener: Arc<dyn Listener>) -> Self {
        let ((outbound, queue), (alive, running)) = (mpsc::unbounded_channel(), watch::channel(()));
        let link = Arc::new(Link {
            endpoint,
            peer: Peer::new(outbound, listener),
            max_message: remote.limits.max_message,
            may_fall_back: remote.dialect.is_none(),
            session_id: OnceLock::new(),
            legacy_url: OnceLock::new(),
            is_listening: AtomicBool::new(false),
            mirroring: Mutex::default(),
            readers: Mutex::default(),
            ending: OnceLock::new(),
            stop: Notify::new(),
        });
        let session = Self { link: link.clone(), running };
        tokio::spawn(async move {
            link.run(queue).await;
            drop(alive);
        });
        session
    }
}

#[async_trait]
impl Connection for Session {
    fn peer(&self) -> &Peer {
        &self.link.peer
    }

    fn prepare(&self, tool: &Tool) {
        let schema = tool.input_schema.as_ref().filter(|schema| schema.get().contains(MIRRORED));
        match schema.and_then(|schema| serde_json::from_str(schema.get()).ok()) {
            Some(schema) => {
                self.link.mirroring.lock().insert(tool.name.to_string(), Arc::new(schema))
            }
            None => self.link.mirroring.lock().remove(&*tool.name),
        };
    }

    async fn stop(&self) -> String {
        self.link.stop.notify_one();
        let _ = self.running.clone().changed().await;
        self.link.ending.get().map_or("the connection was closed", String::as_str).into()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.link.stop.notify_one();
    }
}

impl Link {
    async fn run(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Vec<u8>>) {
        let (mut requests, mut notices) = (JoinSet::new(), JoinSet::new());
        let mut by_id = HashMap::<u64, (AbortHandle, bool)>::new();
        loop {
            // What was queued before the stop, such as a cancellation, still goes out.
            let message = tokio::select! {
                biased;
                Some(done) = requests.join_next() => {
                    done.into_iter().for_each(|id| drop(by_id.remove(&id)));
                    continue;
                }
                Some(_) = notices.join_next() => continue,
                Some(bytes) = queue.recv() => Outgoing::new(bytes, self.peer.version()),
                () = self.stop.notified() => break,
            };
            if let Some(id) = message.request_id() {
                // Without a session, hanging up is the cancellation.
                let needs_notice = !message.is_stateless() || self.legacy_url.get().is_some();
                by_id.insert(id, (requests.spawn(self.clone().request(id, message)), needs_notice));
            } else if message.method == "notifications/initialized" {
                if self.legacy_url.get().is_none() {
                    self.readers.lock().spawn(streamable::listen(self.clone()));
                }
                // A server may refuse any request that overtakes this.
                self.clone().notify(message).await;
            } else {
                let cancelled = message.params.cancelled.and_then(|id| by_id.remove(&id));
                cancelled.iter().for_each(|(task, _)| task.abort());
                let is_surplus = message.method.is_empty() && notices.len() >= MOST_NOTICES;
                if cancelled.is_none_or(|(_, needs_notice)| needs_notice) && !is_surplus {
                    notices.spawn(self.clone().notify(message));
                }
            }
        }
        self.peer.close();
        requests.shutdown().await;
        let _ = timeout(GRACE, notices.join_all()).await;
        drop(std::mem::take(&mut *self.readers.lock()));
        if self.ending.get().is_none() {
            let _ = timeout(GRACE, streamable::end_session(&self)).await;
        }
    }

    async fn request(self: Arc<Self>, id: u64, message: Outgoing) -> u64 {
        let outcome = match self.legacy_url.get() {
            _ if self.ending.get().is_some() => Err(RpcError::NotSent),
            Some(url) => legacy::post(&self, url, &message).await,
            None => streamable::request(&self, id, &message).await,
        };
        if let Err(error) = outcome {
            self.peer.fail(id, error);
        }
        id
    }

    async fn notify(self: Arc<Self>, message: Outgoing) {
        match self.legacy_url.get() {
            Some(url) => drop(timeout(NOTICE_PATIENCE, legacy::post(&self, url, &message)).await),
            None => drop(timeout(NOTICE_PATIENCE, streamable::post(&self, &message)).await),
        }
    }

    pub(super) async fn receive(self: &Arc<Self>, message: Line) {
        match message {
            Line::TooLong(edges) => self.peer.receive_edges(&edges),
            Line::Whole(message) if message.len() < LARGE_MESSAGE => self.peer.receive(message),
            Line::Whole(message) => {
                let link = self.clone();
                let _ = tokio::task::spawn_blocking(move || link.peer.receive(message)).await;
            }
        }
    }

    /// Takes in every message of a stream.
    pub(super) async fn relay(self: &Arc<Self>, parser: &mut Parser, response: &mut Response) {
        while let Ok(Some(message)) = parser.next_message(response).await {
            self.receive(message).await;
        }
    }

    /// Has later calls open a new connection. Each request that is out still learns its own fate,
    /// so a write that was turned away is not taken for one that may have run.
    pub(super) fn retire(&self, why: &str) {
        self.ending.get_or_init(|| why.into());
        self.is_listening.store(false, Ordering::Relaxed);
        self.peer.retire();
    }
}

impl From<Fault> for RpcError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotSent(why) => Self::Undelivered(why),
            Fault::Lost(why) => Self::Unanswered(why),
            Fault::TooLong => Self::TooLong,
        }
    }
}
