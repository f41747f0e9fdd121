//! One request, and all that is sent to the client because of it.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use weaver_contracts::Object;

use super::{
    Face, approval,
    client::{Client, Running, Who},
    handler, interest,
    line::Line,
    traced::Traced,
    wire::{self, Fault, Outcome, Request, Response},
};

/// How many notifications may wait for a slow client. Further ones are dropped.
const BACKLOG: usize = 1024;

pub(super) enum Event {
    Message(Value),
    /// The parameters of a progress notification, without its token.
    Progress(Object),
    /// Questions for a stateless client, and where its answers go.
    Ask(Object, oneshot::Sender<Object>),
    /// Questions for a stateless client, and the state from which any replica can go on. The work ends.
    Suspend(Object, String),
}

/// The handling of a request. For a stateless client it can span several exchanges.
pub(super) struct Work {
    state: State,
    events: mpsc::Receiver<Event>,
}

enum State {
    Running(BoxFuture<'static, Outcome>),
    Done(Option<Outcome>),
}

pub(super) enum Output {
    /// A notification, or a request of the gateway's own.
    Message(Value),
    Response(Response),
}

pub(super) struct Exchange {
    face: Arc<Face>,
    id: Value,
    progress_token: Option<Value>,
    /// For a stateless request: what a repeat must have in common with it.
    binding: Option<Arc<Binding>>,
    running: Running,
    work: Option<Work>,
}

#[derive(Serialize, PartialEq, Eq)]
pub(super) struct Binding {
    pub(super) client: String,
    pub(super) method: String,
    subject: Option<String>,
}

fn input_required(questions: Object, state: String) -> Object {
    wire::object(
        json!({"resultType": "input_required", "inputRequests": questions, "requestState": state}),
    )
}

impl Work {
    fn new<F: Future<Output = Outcome> + Send + 'static>(
        start: impl FnOnce(mpsc::Sender<Event>) -> F,
    ) -> Self {
        let (sender, events) = mpsc::channel(BACKLOG);
        Self { state: State::Running(start(sender).boxed()), events }
    }

    fn failed(fault: Fault) -> Self {
        Self::new(|_| std::future::ready(Err(fault)))
    }

    fn traced(self, traced: Option<Traced>) -> Self {
        match (self.state, traced) {
            (State::Running(future), Some(traced)) => {
                Self { state: State::Running(traced.around(future)), events: self.events }
            }
            (state, _) => Self { state, events: self.events },
        }
    }

    /// Lets it go on while nobody polls it. Dropping it still stops it.
    pub(super) fn in_background(self) -> Self {
        let State::Running(future) = self.state else { return self };
        let mut task = tokio::task::JoinSet::new();
        task.spawn(future);
        let joined = async move {
            let outcome = task.join_next().await.and_then(Result::ok);
            outcome
                .unwrap_or_else(|| Err(Fault::new(wire::INTERNAL_ERROR, "The call was stopped.")))
        };
        Self { state: State::Running(joined.boxed()), events: self.events }
    }

    /// The next event. After the last one, there is an outcome to take.
    async fn next_event(&mut self) -> Option<Event> {
        if let State::Running(future) = &mut self.state {
            let outcome = tokio::select! {
                biased;
                outcome = future => outcome,
                Some(event) = self.events.recv() => return Some(event),
            };
            self.state = State::Done(Some(outcome));
        }
        self.events.try_recv().ok()
    }
}

impl Exchange {
    pub(super) fn start(
        face: &Arc<Face>,
        client: &Arc<Client>,
        who: Who,
        mut request: Request,
        is_stateless: bool,
    ) -> Self {
        let (id, progress_token) = (request.id.clone(), request.meta.shift_remove("progressToken"));
        let progress_token = progress_token.filter(|token| !token.is_null());
        let binding = is_stateless.then(|| {
            Arc::new(Binding {
                client: client.id.clone(),
                method: request.method.clone(),
                subject: request.subject().map(Into::into),
            })
        });
        let begin = || {
            let envelope = is_stateless.then(|| request.envelope()).transpose()?;
            face.clients().prefer_stateless(is_stateless);
            let answers =
                request.params.shift_remove("inputResponses").map(wire::object).unwrap_or_default();
            let state = request.params.get("requestState").filter(|state| !state.is_null());
            if let (Some(binding), Some(state)) = (&binding, state)
                && !approval::is_state(state)
            {
                return face.parking.resume(state, binding, answers);
            }
            let traced = Traced::start(face, &who, &request);
            let work = Work::new(|events| {
                let mut line = Line::new(face, client, who, events, envelope);
                (line.wants_progress, line.early_answers) =
                    (progress_token.is_some(), answers.into());
                line.binding = binding.clone();
                handler::handle(Arc::new(line), request)
            });
            Ok(work.traced(traced))
        };
        let work = Some(begin().unwrap_or_else(Work::failed));
        Self { face: face.clone(), running: client.run(&id), id, progress_token, binding, work }
    }

    /// The stream on which a client that made a handshake hears what belongs to no request. It
    /// replaces the one before. A client that is `alone` also hears what servers say to nobody.
    pub(super) fn standing(face: &Arc<Face>, client: &Arc<Client>, who: Who, alone: bool) -> Self {
        client.cancel("null");
        let work = Work::new(|events| {
            client.interest.attach(events.clone());
            let line = Arc::new(Line::new(face, client, who, events, None));
            if alone {
                face.clients().set_sole(Some(line.clone()));
            }
            async move { interest::follow(&line, &line.client.interest).await }
        });
        let (id, running) = (Value::Null, client.run(&Value::Null));
        Self {
            face: face.clone(),
            id,
            progress_token: None,
            binding: None,
            running,
            work: Some(work),
        }
    }

    /// Has questions fail from now on, since the client can no longer hear them.
    pub(super) fn stop_listening(&mut self) {
        self.work.iter_mut().for_each(|work| work.events.close());
    }

    /// The next thing to send. A cancelled request ends with no response. It is cancel-safe.
    pub(super) async fn next(&mut self) -> Option<Output> {
        loop {
            let work = self.work.as_mut()?;
            let event = tokio::select! {
                biased;
                () = self.running.cancelled() => {
                    self.work = None;
                    return None;
                }
                event = work.next_event() => event,
            };
            let outcome = match event {
                Some(Event::Message(message)) => return Some(Output::Message(message)),
                Some(Event::Progress(mut params)) => {
                    let Some(token) = self.progress_token.clone() else { continue };
                    params.insert("progressToken".into(), token);
                    return Some(Output::Message(wire::notification(
                        "notifications/progress",
                        params,
                    )));
                }
                Some(Event::Ask(_, reply)) if reply.is_closed() => continue,
                Some(Event::Ask(questions, reply)) => {
                    let (work, binding) = self.work.take().zip(self.binding.clone())?;
                    self.face
                        .park(work, binding, reply)
                        .map(|state| input_required(questions, state))
                }
                Some(Event::Suspend(questions, state)) => {
                    self.work = None;
                    Ok(input_required(questions, state))
                }
                None => match self.work.take()?.state {
                    State::Done(outcome) => outcome?,
                    State::Running(_) => return None,
                },
            };
            return (!self.id.is_null()).then(|| Output::Response(self.respond(outcome)));
        }
    }

    fn respond(&mut self, mut outcome: Outcome) -> Response {
        if let (Ok(result), Some(Binding { method, .. })) = (&mut outcome, self.binding.as_deref())
        {
            let is_complete =
                *result.entry("resultType").or_insert_with(|| "complete".into()) == "complete";
            if is_complete
                && ["/list", "/read", "/discover"].iter().any(|end| method.ends_with(end))
            {
                // What a caller sees depends on its token, and a revocation must hold at once.
                result
                    .extend([("ttlMs".into(), 0.into()), ("cacheScope".into(), "private".into())]);
            }
            if let Value::Object(meta) =
                result.entry("_meta").or_insert_with(|| Object::new().into())
            {
                meta.insert("io.modelcontextprotocol/serverInfo".into(), wire::about());
            }
        }
        Response { id: self.id.take(), outcome }
    }
}
