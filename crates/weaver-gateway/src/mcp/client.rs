//! What is kept of one client between its requests.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, oneshot};
use weaver_contracts::Object;
use weaver_drivers::Refusal;
use weaver_kernel::{Authority, CallError};

use super::{Face, interest::Interest};

type Answer = Result<Value, Refusal>;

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
    pub(super) cancelled: Arc<Notify>,
}

impl Client {
    pub(super) fn new(id: String) -> Arc<Self> {
        Arc::new(Self { id, ..Self::default() })
    }

    pub(super) fn run(self: &Arc<Self>, id: &Value) -> Running {
        let (key, cancelled) = (id.to_string(), Arc::new(Notify::new()));
        self.running.lock().insert(key.clone(), cancelled.clone());
        Running { client: self.clone(), key, cancelled }
    }

    pub(super) fn cancel(&self, id: &Value) {
        self.running.lock().get(&id.to_string()).inspect(|cancelled| cancelled.notify_one());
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

    pub(super) fn notified(&self, face: &Face, method: &str, params: &Object) {
        match method {
            "notifications/initialized" => face.gateway.warm_up(),
            "notifications/cancelled" => {
                params.get("requestId").filter(|id| !id.is_null()).inspect(|id| self.cancel(id));
            }
            "notifications/roots/list_changed" => face.clients().roots_changed(),
            _ => {}
        }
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
