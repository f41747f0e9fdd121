//! How much one listener takes on. Only a caller with a token is given any of it.

use std::{
    collections::BTreeMap,
    error::Error,
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    http::{Extensions, StatusCode},
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore, watch},
    time::{Instant, sleep},
};
use weaver_data::values;
use weaver_kernel::Authority;

use super::{Rejection, deadline::TooSlow};
use crate::telemetry::Telemetry;

pub(crate) const TOO_MANY_VALUES: &str =
    "A request may hold at most 2,000,000 values; pass large data as a Handle.";
/// The values of a larger body count too, as the memory that they take when parsed.
const SMALL_BODY: usize = 16 << 10;
/// Each can hold a request's head in memory.
const MOST_NEWCOMERS: usize = 4096;
/// How long a new connection is safe from the next ones.
const GRACE: Duration = Duration::from_millis(250);

/// What a listener takes on, and how long it waits.
#[derive(Debug, Clone)]
pub struct Limits {
    /// Calls in flight.
    pub calls: usize,
    /// Streams that stay open for notifications.
    pub streams: usize,
    /// The memory of all requests in flight: their bytes, and their parsed values.
    pub bytes: usize,
    /// Open connections. A third of them are for those that have shown no token yet.
    pub connections: usize,
    /// For the head of a connection's first request.
    pub head_timeout: Duration,
    /// For the head of each later one. Balancers commonly reuse a connection for up to a minute.
    pub idle_timeout: Duration,
    /// For a request's body.
    pub body_timeout: Duration,
    /// How long calls are still taken once readiness fails, so that a balancer can turn away.
    pub drain_delay: Duration,
    /// How long calls in flight have after that.
    pub drain_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            calls: 1024,
            streams: 16_384,
            bytes: 256 << 20,
            connections: 49_152,
            head_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(75),
            body_timeout: Duration::from_secs(30),
            drain_delay: Duration::ZERO,
            drain_timeout: Duration::from_secs(25),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Serving,
    /// Readiness fails, and calls are still taken.
    Leaving,
    /// Calls in flight finish, and streams end.
    Draining,
    /// What still runs is cancelled.
    Closed,
}

pub(super) struct Room {
    pub(super) limits: Limits,
    pub(super) phase: watch::Sender<Phase>,
    calls: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    /// Connections that have shown a token.
    members: Arc<Semaphore>,
    /// The others, oldest first, with when each came and how to close it.
    newcomers: Mutex<BTreeMap<u64, (Instant, Arc<Notify>)>>,
    most_newcomers: usize,
    telemetry: Option<Arc<Telemetry>>,
}

impl Room {
    pub(super) fn new(limits: Limits, telemetry: Option<Arc<Telemetry>>) -> Arc<Self> {
        let permits = |most: usize| Arc::new(Semaphore::new(most));
        let most_newcomers = (limits.connections / 3).clamp(1, MOST_NEWCOMERS);
        let members = limits.connections.saturating_sub(most_newcomers);
        Arc::new(Self {
            phase: watch::Sender::new(Phase::Serving),
            calls: permits(limits.calls),
            // Each stream holds a connection, and some must be left for calls.
            streams: permits(limits.streams.min(members / 2)),
            bytes: permits(limits.bytes),
            members: permits(members),
            newcomers: Mutex::default(),
            most_newcomers,
            limits,
            telemetry,
        })
    }

    fn take(
        &self,
        from: &Arc<Semaphore>,
        count: usize,
        of: &str,
    ) -> Result<OwnedSemaphorePermit, Rejection> {
        let taken = from.clone().try_acquire_many_owned(count.try_into().unwrap_or(u32::MAX));
        taken.map_err(|_| {
            self.telemetry.as_deref().and_then(Telemetry::metrics).inspect(|all| all.shed());
            unavailable(&format!("is at its limit of {of}"))
        })
    }

    pub(super) fn has_reached(&self, phase: Phase) -> bool {
        *self.phase.borrow() >= phase
    }

    pub(super) fn reaches(&self, phase: Phase) -> impl Future<Output = ()> + use<> {
        let mut current = self.phase.subscribe();
        async move { drop(current.wait_for(|current| *current >= phase).await) }
    }

    pub(super) fn calls_in_flight(&self) -> usize {
        self.limits.calls - self.calls.available_permits()
    }

    /// Returns once another connection fits, if need be in place of one that has shown no token.
    pub(super) async fn make_way(&self) {
        loop {
            let oldest = {
                let newcomers = self.newcomers.lock();
                let is_full = newcomers.len() >= self.most_newcomers;
                newcomers.values().next().filter(|_| is_full).map(|(since, _)| *since)
            };
            match oldest {
                None => return,
                Some(since) if since.elapsed() >= GRACE => drop(self.dismiss_newcomer()),
                Some(_) => sleep(GRACE / 50).await,
            }
        }
    }

    /// Closes the oldest connection that has shown no token. Says whether there was one.
    pub(super) fn dismiss_newcomer(&self) -> bool {
        self.newcomers.lock().pop_first().map(|(_, (_, close))| close.notify_one()).is_some()
    }
}

/// One connection's place in the room. The listener puts it among each request's extensions.
pub(super) struct Visit {
    pub(super) room: Arc<Room>,
    pub(super) dismissed: Arc<Notify>,
    number: u64,
    member: OnceLock<OwnedSemaphorePermit>,
}

impl Visit {
    pub(super) fn new(room: Arc<Room>, number: u64) -> Arc<Self> {
        let dismissed = Arc::new(Notify::new());
        room.newcomers.lock().insert(number, (Instant::now(), dismissed.clone()));
        Arc::new(Self { room, dismissed, number, member: OnceLock::new() })
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.room.newcomers.lock().remove(&self.number);
    }
}

/// What one request holds of its listener's [`Limits`]. Keep it until the work is done.
pub struct Seat {
    room: Arc<Room>,
    work: Option<OwnedSemaphorePermit>,
    bytes: Option<OwnedSemaphorePermit>,
}

fn unavailable(why: &str) -> Rejection {
    let message = format!("This gateway {why}. Nothing has run; send the request again.");
    Rejection::new(StatusCode::SERVICE_UNAVAILABLE, message)
}

impl Seat {
    /// For a request that has been authenticated. One that did not come through
    /// [`serve`](super::serve) shares its limits with no other.
    pub fn new(request: &Extensions, _caller: &Authority) -> Result<Self, Rejection> {
        let room = match request.get::<Arc<Visit>>() {
            Some(visit) => {
                if visit.member.get().is_none() {
                    let _ =
                        visit.member.set(visit.room.take(&visit.room.members, 1, "connections")?);
                    visit.room.newcomers.lock().remove(&visit.number);
                }
                visit.room.clone()
            }
            None => Room::new(Limits::default(), None),
        };
        Ok(Self { room, work: None, bytes: None })
    }

    /// The whole body, of at most `largest` bytes. They count as they arrive, so that a length which
    /// is only declared keeps nobody out.
    pub async fn read(&mut self, body: Body, largest: usize) -> Result<Vec<u8>, Rejection> {
        let too_long = || {
            let megabytes = largest >> 20;
            let message =
                format!("A request may have at most {megabytes} MB; pass large data as a Handle.");
            Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        if body.size_hint().lower() > largest as u64 {
            return Err(too_long());
        }
        let (mut whole, mut parts) = (Vec::new(), body.into_data_stream());
        while let Some(part) = parts.next().await {
            let part = part.map_err(|error| unreadable(&error))?;
            if whole.len() + part.len() > largest {
                return Err(too_long());
            }
            self.hold(part.len())?;
            whole.extend_from_slice(&part);
        }
        if whole.len() <= SMALL_BODY {
            return Ok(whole);
        }
        let counted = tokio::task::spawn_blocking(move || (values::in_text(&whole), whole)).await;
        let (count, whole) = counted.map_err(|_| unavailable("is shutting down"))?;
        if count > values::MAX_WRITTEN {
            return Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, TOO_MANY_VALUES));
        }
        self.hold(count * values::VALUE_BYTES)?;
        Ok(whole)
    }

    fn hold(&mut self, bytes: usize) -> Result<(), Rejection> {
        let more = self.room.take(&self.room.bytes, bytes, "buffered requests")?;
        match &mut self.bytes {
            Some(held) => held.merge(more),
            None => self.bytes = Some(more),
        }
        Ok(())
    }

    /// Counts the request as a call in flight, which a drain waits for.
    pub fn begin_call(&mut self) -> Result<(), Rejection> {
        self.begin(self.room.take(&self.room.calls, 1, "calls in flight")?)
    }

    /// Counts it as a stream, which takes no room from calls.
    pub(crate) fn begin_stream(&mut self) -> Result<(), Rejection> {
        self.bytes = None;
        self.begin(self.room.take(&self.room.streams, 1, "open streams")?)
    }

    /// The permit is taken before the phase is read, so that a drain misses no call.
    fn begin(&mut self, permit: OwnedSemaphorePermit) -> Result<(), Rejection> {
        if self.room.has_reached(Phase::Draining) {
            return Err(unavailable("is shutting down"));
        }
        self.work = Some(permit);
        Ok(())
    }

    pub(crate) fn reaches(&self, phase: Phase) -> impl Future<Output = ()> + use<> {
        self.room.reaches(phase)
    }
}

fn unreadable(error: &(dyn Error + 'static)) -> Rejection {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    match causes.any(|cause| cause.is::<TooSlow>()) {
        true => Rejection::new(StatusCode::REQUEST_TIMEOUT, TooSlow),
        false => Rejection::new(StatusCode::BAD_REQUEST, "The request's body was cut short."),
    }
}
