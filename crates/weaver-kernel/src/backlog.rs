//! Events that can wait a moment for the next commit, since a commit costs more than an event.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use crate::{Kernel, store::Record};

const LONGEST_WAIT: Duration = Duration::from_millis(5);

/// One run's waiting events. They are committed with the run's next decision, and before it.
#[derive(Debug, Clone, Default)]
pub struct Backlog(Arc<Mutex<Waiting>>);

#[derive(Debug, Default)]
struct Waiting {
    records: Vec<Record>,
    has_timer: bool,
}

impl Backlog {
    /// Adds an event, which is committed by itself if no decision comes soon.
    pub fn push(&self, kernel: &Kernel, record: Record) {
        let mut waiting = self.0.lock();
        waiting.records.push(record);
        if !std::mem::replace(&mut waiting.has_timer, true) {
            let (backlog, kernel) = (self.clone(), kernel.clone());
            tokio::spawn(async move {
                tokio::time::sleep(LONGEST_WAIT).await;
                backlog.0.lock().has_timer = false;
                backlog.commit(&kernel).await;
            });
        }
    }

    /// Commits what waits.
    pub async fn commit(&self, kernel: &Kernel) {
        let records = self.take();
        if !records.is_empty()
            && let Err(error) = kernel.0.store.append(&records).await
        {
            tracing::error!("a flow's events were not recorded: {error}");
        }
    }

    /// Removes what waits, for the caller to commit.
    pub fn take(&self) -> Vec<Record> {
        std::mem::take(&mut self.0.lock().records)
    }

    pub(crate) fn put_back(&self, records: Vec<Record>) {
        self.0.lock().records.splice(..0, records);
    }
}
