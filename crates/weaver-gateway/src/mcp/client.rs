//! What is kept of one client between its requests.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::{
    sync::{Notify, oneshot},
    time::{Instant, sleep_until},
};
use weaver_contracts::Object;
use weaver_drivers::protocol::Refusal;
use weaver_kernel::{Authority, CallError};

use super::{
    Face,
    interest::Interest,
    session::{FRESH, Record, Session},
};

pub(super) type Answer = Result<Value, Refusal>;

/// A longer request id is not passed on to other replicas.
const LONGEST_ID: usize = 200;

/// On whose authority a request is made.
#[derive(Clone)]
pub(super) enum Who {
    /// The user who started the gateway.
    Local,
    Bearer(Authority),
}

impl Who {
    pub(super) async fn authority(&self, face: &Face) -> Result<Authority, CallError> {
        match self {
            Self::Local => face.gateway.local_authority().await,
            Self::Bearer(authority) => Ok(authority.clone()),
        }
    }
}

#[derive(Default)]
pub(super) struct Client {
    /// Its session, or on stateless HTTP its token's id.
    pub(super) id: String,
    /// What replicas share of it, if it made a handshake over HTTP.
    pub(super) session: Option<Session>,
    /// What it declared in its handshake.
    pub(super) capabilities: OnceLock<Object>,
    pub(super) log_level: Mutex<Option<usize>>,
    pub(super) interest: Arc<Interest>,
    /// How to cancel each of its requests, by the JSON of the id.
    running: Mutex<HashMap<String, Arc<Notify>>>,
    /// The gateway's own requests to it.
    questions: Mutex<HashMap<String, oneshot::Sender<Answer>>>,
}

/// A request that can be cancelled, until this is dropped.
pub(super) struct Running {
    client: Arc<Client>,
    key: String,
    cancelled: Arc<Notify>,
    /// When to look next for a cancellation that another replica was given.
    next_look: Option<Instant>,
}

impl Client {
    pub(super) fn new(id: String, session: Option<Session>) -> Arc<Self> {
        Arc::new(Self { id, session, ..Self::default() })
    }

    pub(super) fn run(self: &Arc<Self>, id: &Value) -> Running {
        let (key, cancelled) = (id.to_string(), Arc::new(Notify::new()));
        self.running.lock().insert(key.clone(), cancelled.clone());
        // A standing stream has no id, and catches up at its own pace.
        let next_look = (self.session.is_some() && !id.is_null()).then(|| Instant::now() + FRESH);
        Running { client: self.clone(), key, cancelled, next_look }
    }

    /// Takes the JSON of a request's id, and gives whether that request runs here.
    pub(super) fn cancel(&self, id: &str) -> bool {
        self.running.lock().get(id).map(|cancelled| cancelled.notify_one()).is_some()
    }

    /// Takes in what other replicas were told. Says whether its session, if any, is still open.
    pub(super) async fn catch_up(&self) -> Result<bool, CallError> {
        match &self.session {
            Some(session) => session.catch_up(self).await,
            None => Ok(true),
        }
    }

    /// Tells the other replicas.
    pub(super) async fn share(&self, change: impl Fn(&mut Record)) -> Result<(), CallError> {
        match &self.session {
            Some(session) => Box::pin(session.edit(change)).await,
            None => Ok(()),
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.running.lock().is_empty()
    }

    /// Cancels all that it has asked for.
    pub(super) fn end(&self) {
        self.running.lock().values().for_each(|cancelled| cancelled.notify_one());
    }

    pub(super) fn expect_answer(&self, id: &str) -> oneshot::Receiver<Answer> {
        let (sender, receiver) = oneshot::channel();
        self.questions.lock().insert(id.into(), sender);
        receiver
    }

    /// Gives whether the question was still open.
    pub(super) fn settle(&self, id: &str, answer: Answer) -> bool {
        self.questions.lock().remove(id).map(|sender| sender.send(answer)).is_some()
    }

    /// Hands an answer to its question, here or on another replica.
    pub(super) async fn answered(&self, id: &str, answer: Answer) -> Result<(), CallError> {
        let asker = self.questions.lock().remove(id);
        match (asker, &self.session) {
            (Some(asker), _) => drop(asker.send(answer)),
            (None, Some(session)) => session.relay(id, answer).await?,
            (None, None) => {}
        }
        Ok(())
    }

    /// The answer to a question, if the client gives it to another replica.
    pub(super) async fn relayed(&self, id: &str) -> Answer {
        match &self.session {
            Some(session) => Box::pin(session.relayed(id)).await,
            None => std::future::pending().await,
        }
    }

    pub(super) async fn notified(&self, face: &Face, method: &str, params: &Object) {
        match method {
            "notifications/initialized" => face.gateway.warm_up(),
            "notifications/cancelled" => {
                let id = params.get("requestId").filter(|id| !id.is_null()).map(Value::to_string);
                if let Some(id) = id.filter(|id| !self.cancel(id) && id.len() <= LONGEST_ID)
                    && let Err(error) = self.share(|record| record.cancel(id.clone())).await
                {
                    tracing::warn!("a cancellation was not passed on: {error}");
                }
            }
            "notifications/roots/list_changed" => face.clients().roots_changed(),
            _ => {}
        }
    }
}

impl Running {
    /// Completes once the request is cancelled, on any replica. It is cancel-safe.
    pub(super) async fn cancelled(&mut self) {
        while let Some(next_look) = self.next_look {
            tokio::select! {
                biased;
                () = self.cancelled.notified() => return,
                () = sleep_until(next_look) => {}
            }
            let _ = Box::pin(self.client.catch_up()).await;
            self.next_look = Some(Instant::now() + FRESH);
        }
        self.cancelled.notified().await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut running = self.client.running.lock();
        if running.get(&self.key).is_some_and(|latest| Arc::ptr_eq(latest, &self.cancelled)) {
            running.remove(&self.key);
        }
    }
}
