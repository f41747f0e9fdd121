//! Checkpoints, retention and quotas, all off the call path.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout_at},
};

use crate::{CallError, Kernel, store::StoreError};

const INTERVAL: Duration = Duration::from_secs(5);
/// Calls get the store between two turns of tidying.
const PAUSE: Duration = Duration::from_millis(2);
/// A process that is ending leaves a longer backlog to the next.
const LAST_ROUND: Duration = Duration::from_secs(1);
/// So many bytes are not left until the next round.
const BURST: usize = 128 << 10;

/// Calls for tidying early when much is stored, so that a burst cannot outrun a quota.
#[derive(Default)]
pub(crate) struct Influx {
    bytes: AtomicUsize,
    is_large: Notify,
}

impl Influx {
    pub(crate) fn add(&self, bytes: usize) {
        if self.bytes.fetch_add(bytes, Relaxed) + bytes >= BURST {
            self.bytes.store(0, Relaxed);
            self.is_large.notify_one();
        }
    }
}

/// Does a round every few seconds, and one after another while there is a backlog, for as long as
/// the kernel lives.
pub(crate) fn keep_up(kernel: &Kernel) {
    let (shared, influx) = (Arc::downgrade(&kernel.0), kernel.0.vault.influx.clone());
    tokio::spawn(async move {
        let (mut reported, mut seen, mut is_behind) = (Vec::new(), None, false);
        loop {
            let due = Instant::now() + if is_behind { PAUSE } else { INTERVAL };
            while Instant::now() < due && timeout_at(due, influx.is_large.notified()).await.is_ok()
            {
                let Some(kernel) = shared.upgrade().map(Kernel) else { return };
                // The round meets the same error, and reports it.
                let _ = kernel.tidy(due.saturating_duration_since(Instant::now())).await;
            }
            let Some(kernel) = shared.upgrade().map(Kernel) else { return };
            let last = kernel.0.store.last_entry().await.ok().flatten().map(|last| last.position);
            let is_idle = last.is_some() && last == std::mem::replace(&mut seen, last);
            let signed = if is_idle { Ok(()) } else { kernel.checkpoint().await.map(drop) };
            // A damaged log must not let the disk fill, so each part goes on without the others.
            let tidied = kernel.tidy(INTERVAL).await;
            is_behind = tidied.as_ref().is_ok_and(|is_behind| *is_behind);
            let outcomes = [signed, tidied.map(drop).map_err(Into::into), kernel.retain().await];
            let mut errors: Vec<_> =
                outcomes.into_iter().filter_map(Result::err).map(|error| error.message).collect();
            errors.dedup();
            for error in errors.iter().filter(|error| !reported.contains(*error)) {
                tracing::error!("{error}");
            }
            if !errors.is_empty() {
                reported = errors;
            }
        }
    });
}

impl Kernel {
    /// Signs a checkpoint, and applies the retention and the quotas. This happens by itself every few
    /// seconds; call it once more before the process ends.
    pub async fn tend_audit(&self) -> Result<(), CallError> {
        let signed = self.checkpoint().await;
        self.tidy(LAST_ROUND).await?;
        signed?;
        self.retain().await
    }

    /// Says whether there is more to do after `time`.
    async fn tidy(&self, time: Duration) -> Result<bool, StoreError> {
        let began = Instant::now();
        loop {
            let (now, quotas) = (self.now(), self.settings().quotas);
            let tidied = self.0.store.tidy(now, quotas).await?;
            self.0.vault.note_removal(tidied.pages_removed_to, now);
            if !tidied.is_behind || began.elapsed() >= time {
                return Ok(tidied.is_behind);
            }
            sleep(PAUSE).await;
        }
    }
}
