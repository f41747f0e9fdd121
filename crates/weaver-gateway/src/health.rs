//! Starts each server to see whether it works.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use weaver_contracts::Tool;

use crate::Gateway;

/// Many runtimes starting together could make a healthy server miss its `start_timeout`.
const AT_ONCE: usize = 16;

/// How one server answered.
#[derive(Debug, Clone)]
pub struct Health {
    /// Its name.
    pub server: String,
    /// How long it took to start and list its tools, or to fail.
    pub took: Duration,
    /// Every tool as it listed it, before the configuration applies, or why not, masked.
    pub tools: Result<Vec<Tool>, String>,
}

impl Gateway {
    /// Asks every server for its tools, in the order of their names.
    pub async fn check_servers(&self) -> Vec<Health> {
        let checks = stream::iter(self.0.servers.all()).map(|slot| async move {
            let started = Instant::now();
            let tools = slot.relist().await.map(|listing| listing.tools.clone());
            Health { server: slot.name.clone(), took: started.elapsed(), tools }
        });
        let mut all: Vec<Health> = checks.buffer_unordered(AT_ONCE).collect().await;
        all.sort_by(|a, b| a.server.cmp(&b.server));
        all
    }
}
