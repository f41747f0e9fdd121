//! The sessions of clients that made a handshake. Many never end theirs, so the oldest give way.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use weaver_kernel::Authority;

use crate::mcp::{
    client::Client,
    wire::{Fault, INTERNAL_ERROR, INVALID_REQUEST},
};

const MOST_FOR_ONE_PRINCIPAL: usize = 1000;
const MOST: usize = 20_000;
const LONGEST_IDLE: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    principal: String,
    client: Arc<Client>,
    used: Instant,
}

impl Sessions {
    pub(super) fn open(&self, id: String, authority: &Authority) -> Result<Arc<Client>, Fault> {
        let (principal, now, mut all) =
            (authority.principal().to_string(), Instant::now(), self.0.lock());
        all.retain(|_, session| now - session.used < LONGEST_IDLE || session.client.is_busy());
        let is_over_share =
            all.values().filter(|it| it.principal == principal).count() >= MOST_FOR_ONE_PRINCIPAL;
        if is_over_share || all.len() >= MOST {
            let idle = all.iter().filter(|(_, it)| {
                (!is_over_share || it.principal == principal) && !it.client.is_busy()
            });
            let oldest = idle.min_by_key(|(_, session)| session.used).map(|(id, _)| id.clone());
            let full = || {
                Fault::new(INTERNAL_ERROR, "Too many sessions are in use. End some first.")
                    .status(429)
            };
            all.remove(&oldest.ok_or_else(full)?);
        }
        let client = Client::new(id.clone());
        all.insert(id, Session { principal, client: client.clone(), used: now });
        Ok(client)
    }

    /// Another principal's session is as unknown as one from before a restart. 404 has a client
    /// make a new one, where 401 would have its user log in again.
    pub(super) fn get(&self, id: &str, authority: &Authority) -> Result<Arc<Client>, Fault> {
        let mut all = self.0.lock();
        let session =
            all.get_mut(id).filter(|session| *session.principal == **authority.principal());
        let unknown = || {
            Fault::new(INVALID_REQUEST, "Session not found. Send `initialize` again.").status(404)
        };
        let session = session.ok_or_else(unknown)?;
        session.used = Instant::now();
        Ok(session.client.clone())
    }

    pub(super) fn end(&self, id: &str, authority: &Authority) -> Result<(), Fault> {
        self.get(id, authority)?.end();
        self.0.lock().remove(id);
        Ok(())
    }
}
