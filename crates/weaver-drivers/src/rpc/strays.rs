//! Answers that name no request: the id is wrong or null, or the message cannot be read.
//!
//! Their content is never passed on, since it could be another call's. But once no more requests
//! are left unanswered than there were such answers, those requests will never get theirs.

use std::{collections::BTreeSet, sync::atomic::Ordering, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use super::{Peer, RpcError};

/// How long the true answer has to follow a stray one.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Strays {
    state: Mutex<State>,
    arrived: Notify,
}

#[derive(Default)]
struct State {
    count: usize,
    /// The requests that were out when they came.
    suspects: BTreeSet<u64>,
    /// Notifications sent since the last true answer. Some servers answer each with an error.
    excuses: usize,
    /// A request that is meant to stay unanswered.
    standing: Option<u64>,
}

impl Strays {
    pub(super) fn notified(&self) {
        self.state.lock().excuses += 1;
    }

    pub(super) fn requested(&self, id: u64, method: &str) {
        if method == "subscriptions/listen" {
            self.state.lock().standing = Some(id);
        }
    }

    pub(super) fn answered(&self) {
        self.state.lock().excuses = 0;
    }
}

impl Peer {
    fn unanswered(&self) -> BTreeSet<u64> {
        self.waiting.lock().iter().flat_map(|waiting| waiting.keys().copied()).collect()
    }

    /// Notes an answer for which nobody waits. A late or repeated one is no stray.
    pub(super) fn note_stray(&self, id: Option<u64>) {
        if id.is_some_and(|id| (1..self.next_id.load(Ordering::Relaxed)).contains(&id)) {
            return;
        }
        let (mut out, mut state) = (self.unanswered(), self.strays.state.lock());
        out.retain(|id| Some(*id) != state.standing);
        if id.is_none() && state.excuses > 0 {
            state.excuses -= 1;
        } else if !out.is_empty() {
            state.count += 1;
            state.suspects.extend(out);
            self.strays.arrived.notify_one();
        }
    }

    /// Fails the requests whose answers went astray. It never ends.
    pub(crate) async fn settle_strays(&self) {
        loop {
            self.strays.arrived.notified().await;
            sleep(PATIENCE).await;
            let lost = {
                let (out, mut state) = (self.unanswered(), self.strays.state.lock());
                state.suspects.retain(|id| out.contains(id));
                if state.suspects.len() > state.count {
                    self.strays.arrived.notify_one();
                    continue;
                }
                state.count = 0;
                std::mem::take(&mut state.suspects)
            };
            for id in lost {
                let why = "The server's answer was not valid JSON-RPC, or had the wrong id. The \
                           tool may have run, so check before you repeat it, and tell your user.";
                self.fail(id, RpcError::Refused(why.into()));
            }
        }
    }
}
