//! Takes what a server says on its own to the client that it is meant for.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, mpsc, watch},
    task::AbortHandle,
};
use weaver_contracts::Object;

use crate::{
    Caller, Clients, Origin, Refusal,
    protocol::{self, INTERNAL_ERROR, METHOD_NOT_FOUND},
    subscriptions::Watchers,
};

const ROOTS: &str = "roots/list";
/// Well above what one client may leave unanswered, or it would block the server's other questions.
const MOST_QUESTIONS: usize = 4096;

pub(crate) struct Switchboard {
    server: String,
    clients: Arc<Clients>,
    watchers: Arc<Watchers>,
    outbound: mpsc::UnboundedSender<Vec<u8>>,
    /// The calls that are out, by their progress token.
    seats: Mutex<BTreeMap<u64, Seat>>,
    next_seat: AtomicU64,
    seated: Notify,
    /// The server's open requests, by the JSON of their id.
    questions: watch::Sender<HashMap<String, AbortHandle>>,
    was_asked: AtomicBool,
    pub(crate) acknowledged: Notify,
}

struct Seat {
    principal: String,
    tool: String,
    caller: Option<Arc<dyn Caller>>,
    open_questions: usize,
}

/// A call's place at the switchboard, until it is dropped.
pub(crate) struct Seated<'a> {
    board: &'a Switchboard,
    pub(crate) number: u64,
}

impl Drop for Seated<'_> {
    fn drop(&mut self) {
        self.board.seats.lock().remove(&self.number);
    }
}

struct Addressee {
    caller: Arc<dyn Caller>,
    origin: Origin,
    seat: Option<u64>,
}

impl Switchboard {
    pub(crate) fn new(
        server: &str,
        clients: Arc<Clients>,
        watchers: Arc<Watchers>,
        outbound: mpsc::UnboundedSender<Vec<u8>>,
    ) -> Self {
        Self {
            server: server.into(),
            clients,
            watchers,
            outbound,
            seats: Mutex::default(),
            next_seat: AtomicU64::new(1),
            seated: Notify::new(),
            questions: watch::Sender::default(),
            was_asked: AtomicBool::new(false),
            acknowledged: Notify::new(),
        }
    }

    pub(crate) fn seat(
        &self,
        principal: &str,
        tool: &str,
        caller: Option<Arc<dyn Caller>>,
    ) -> Seated<'_> {
        let number = self.next_seat.fetch_add(1, Ordering::Relaxed);
        let seat =
            Seat { principal: principal.into(), tool: tool.into(), caller, open_questions: 0 };
        self.seats.lock().insert(number, seat);
        self.seated.notify_waiters();
        Seated { board: self, number }
    }

    pub(crate) fn has_had_calls(&self) -> bool {
        self.next_seat.load(Ordering::Relaxed) > 1
    }

    pub(crate) fn origin(&self, tool: &str) -> Origin {
        Origin { server: self.server.clone(), tool: tool.into() }
    }

    fn at(&self, number: u64, seat: &Seat) -> Option<Addressee> {
        let origin = self.origin(&seat.tool);
        Some(Addressee { caller: seat.caller.clone()?, origin, seat: Some(number) })
    }

    fn sole(&self) -> Option<Addressee> {
        Some(Addressee { caller: self.clients.sole()?, origin: self.origin(""), seat: None })
    }

    /// A server's message does not name the call that it belongs to. Where the calls that are out
    /// leave any doubt about the client, it goes to nobody.
    fn addressee(&self) -> Option<Addressee> {
        let seats = self.seats.lock();
        let Some(first) = seats.values().next() else { return self.sole() };
        if seats.values().any(|seat| seat.principal != first.principal) {
            return None;
        }
        // A call that already waits for an answer is the less likely one.
        let fewest = seats.values().map(|seat| seat.open_questions).min()?;
        let mut likely = seats.iter().rev().filter(|(_, seat)| seat.open_questions == fewest);
        let (number, latest) = likely.next()?;
        let is_alone = likely.all(|(_, seat)| seat.client_id() == latest.client_id());
        is_alone.then(|| self.at(*number, latest)).flatten().or_else(|| self.sole())
    }

    pub(crate) fn hear(&self, method: &str, params: Object) {
        let addressee = match method {
            "notifications/progress" => {
                let token = params.get("progressToken");
                let number = token.and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
                number.and_then(|number| self.at(number, self.seats.lock().get(&number)?))
            }
            "notifications/message" | "notifications/elicitation/complete" => self.addressee(),
            _ => return self.take_note(method, &params),
        };
        if let Some(Addressee { caller, origin, .. }) = addressee {
            caller.tell(&origin, method, params);
        }
    }

    fn take_note(&self, method: &str, params: &Object) {
        match method {
            "notifications/resources/list_changed" => {
                self.clients.announce(&self.server, "resources")
            }
            "notifications/prompts/list_changed" => self.clients.announce(&self.server, "prompts"),
            "notifications/resources/updated" => {
                self.watchers.updated(params.get("uri").and_then(Value::as_str).unwrap_or_default())
            }
            "notifications/subscriptions/acknowledged" => self.acknowledged.notify_waiters(),
            "notifications/cancelled" => {
                let id = params.get("requestId").map(Value::to_string).unwrap_or_default();
                self.close_question(&id).inspect(AbortHandle::abort);
            }
            _ => {}
        }
    }

    /// Answers a request of the server's, in a task of its own.
    pub(crate) fn serve(self: &Arc<Self>, id: Value, method: String, params: Object) {
        if self.questions.borrow().len() >= MOST_QUESTIONS {
            return self
                .answer(&id, Err(Refusal::new(INTERNAL_ERROR, "Too many requests are open.")));
        }
        self.was_asked.store(true, Ordering::Relaxed);
        let addressee =
            if method == ROOTS { self.sole() } else { None }.or_else(|| self.addressee());
        let asking = Asking::new(self.clone(), addressee);
        self.questions.send_modify(|open| {
            let key = id.to_string();
            let task = tokio::spawn(async move {
                let board = asking.board.clone();
                board.answer(&id, asking.ask(method, params).await);
                board.close_question(&id.to_string());
            });
            open.insert(key, task.abort_handle());
        });
    }

    fn close_question(&self, id: &str) -> Option<AbortHandle> {
        let mut task = None;
        self.questions.send_modify(|open| task = open.remove(id));
        task
    }

    fn answer(&self, id: &Value, outcome: Result<Value, Refusal>) {
        self.send(protocol::answer(id, outcome));
    }

    fn send(&self, message: Value) {
        let _ = self.outbound.send(message.to_string().into_bytes());
    }

    pub(crate) fn roots_changed(&self) {
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"}));
    }

    pub(crate) fn was_asked(&self) -> bool {
        self.was_asked.load(Ordering::Relaxed)
    }

    /// Waits until no request of the server's is open.
    pub(crate) async fn all_answered(&self) {
        let _ = self.questions.subscribe().wait_for(HashMap::is_empty).await;
    }

    /// Withdraws every open request, since the server is gone.
    pub(crate) fn hang_up(&self) {
        self.questions.send_replace(HashMap::new()).values().for_each(AbortHandle::abort);
    }
}

impl Seat {
    fn client_id(&self) -> Option<&str> {
        self.caller.as_ref().map(|caller| caller.client_id())
    }
}

/// One open request, counted against the call that it was put down to.
struct Asking {
    board: Arc<Switchboard>,
    addressee: Option<Addressee>,
}

impl Asking {
    fn new(board: Arc<Switchboard>, addressee: Option<Addressee>) -> Self {
        let asking = Self { board, addressee };
        asking.count(1);
        asking
    }

    fn count(&self, change: isize) {
        let number = self.addressee.as_ref().and_then(|addressee| addressee.seat);
        let mut seats = self.board.seats.lock();
        if let Some(seat) = number.and_then(|number| seats.get_mut(&number)) {
            seat.open_questions = seat.open_questions.saturating_add_signed(change);
        }
    }

    async fn ask(mut self, method: String, params: Object) -> Result<Value, Refusal> {
        let board = self.board.clone();
        if method == ROOTS && !board.clients.capabilities().contains_key("roots") {
            return Err(Refusal::new(METHOD_NOT_FOUND, "The client offers no roots."));
        }
        // A stateless client can be asked only during a call, and servers want roots as they start.
        while method == ROOTS && self.addressee.is_none() {
            let seated = board.seated.notified();
            self = Self::new(board.clone(), board.addressee());
            if self.addressee.is_none() {
                seated.await;
            }
        }
        let Some(Addressee { caller, origin, .. }) = &self.addressee else {
            return Err(Refusal::new(
                METHOD_NOT_FOUND,
                "The gateway cannot tell which client to ask.",
            ));
        };
        let question = json!({"method": method, "params": params});
        let mut answers =
            caller.ask(origin, Object::from_iter([("input".into(), question)])).await?;
        answers
            .remove("input")
            .ok_or_else(|| Refusal::new(INTERNAL_ERROR, "The client gave no answer."))
    }
}

impl Drop for Asking {
    fn drop(&mut self) {
        self.count(-1);
    }
}
