//! The configured servers: known from a cache, started on first use, and kept registered.
//!
//! [`upstream`] reaches each kind of server. A [`Slot`] is one configured server, and holds an
//! [`instance`] for each principal.

mod cache;
mod instance;
mod log;
mod pins;
mod pool;
mod remote;
mod slot;
mod upstream;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout, timeout_at},
};
use weaver_config::{Server, Settings};
use weaver_drivers::Clients;
use weaver_kernel::Kernel;

pub(crate) use self::{
    cache::{Stamp, stamp},
    instance::Lease,
    log::failure as log_failure,
    remote::config_flag,
    slot::Slot,
    upstream::{Listing, Upstream},
};

/// How long a search waits for starting servers after the last of them started or answered.
const PATIENCE: Duration = Duration::from_secs(8);
/// How long a changed server waits for its former self to let go of its ports and locks.
const HANDOVER: Duration = Duration::from_secs(2);

/// What all servers share.
pub(crate) struct Host {
    pub(crate) kernel: Kernel,
    pub(crate) state: PathBuf,
    pub(crate) clients: Arc<Clients>,
    /// Ticks whenever the catalogue, or who may see what in it, has changed.
    pub(crate) catalog: watch::Sender<()>,
    /// When a server whose tools were unknown last started, answered or failed.
    progress: Mutex<Instant>,
}

/// One server's settings, among the others.
pub(crate) struct Config {
    pub(crate) settings: Arc<Settings>,
    pub(crate) server: Server,
}

pub(crate) struct Servers {
    pub(crate) host: Arc<Host>,
    slots: RwLock<BTreeMap<String, Arc<Slot>>>,
    /// Removed or changed, and still finishing their calls.
    leaving: Arc<Mutex<Vec<Arc<Slot>>>>,
}

impl Servers {
    pub(crate) fn new(kernel: Kernel, state: PathBuf) -> Self {
        let (catalog, progress) = (watch::Sender::new(()), Mutex::new(Instant::now()));
        let host = Arc::new(Host { kernel, state, clients: Arc::default(), catalog, progress });
        Self { host, slots: RwLock::default(), leaving: Arc::default() }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Slot>> {
        self.slots.read().get(name).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Slot>> {
        self.slots.read().values().cloned().collect()
    }

    /// Adds, changes and removes servers. One that is reached as before keeps its connections.
    pub(crate) async fn configure(&self, settings: &Arc<Settings>) {
        let (mut old, mut new) = (self.slots.read().clone(), BTreeMap::new());
        for server in &settings.servers {
            let config = Config { settings: settings.clone(), server: server.clone() };
            let is_kept = |slot: &&Arc<Slot>| upstream::is_built_alike(&slot.config(), &config);
            let slot = match old.get(&server.name).filter(is_kept).cloned() {
                Some(kept) => {
                    old.remove(&server.name);
                    kept.reconfigure(config).await;
                    kept
                }
                None => Slot::new(self.host.clone(), config),
            };
            new.insert(server.name.clone(), slot);
        }
        let mut endings = Vec::new();
        for slot in old.into_values() {
            slot.withdraw().await;
            self.leaving.lock().push(slot.clone());
            endings.push(tokio::spawn(see_off(slot, self.leaving.clone())));
        }
        *self.slots.write() = new;
        let _ = timeout(HANDOVER, join_all(endings)).await;
    }

    /// Registers cached tools and starts the servers that have none, without waiting for them.
    pub(crate) async fn discover(&self) {
        for slot in self.all() {
            slot.discover().await;
        }
    }

    /// Waits for the tools of the servers that are `needed`, but for none that has hung before.
    pub(crate) async fn settle(&self, needed: impl Fn(&str) -> bool) {
        let mut slots = self.all();
        slots.retain(|slot| needed(&slot.name));
        for slot in &slots {
            slot.discover().await;
        }
        let is_blank = slots.iter().all(|slot| slot.listing().is_none());
        for slot in slots.iter().filter(|slot| is_blank || !slot.is_overdue()) {
            let deadline = || *self.host.progress.lock() + PATIENCE;
            while timeout_at(deadline(), slot.settled()).await.is_err() {
                if deadline() <= Instant::now() {
                    slot.stop_waiting().await;
                    break;
                }
            }
        }
    }

    /// Asks the servers that are `wanted` what they offer, however long each may take to start.
    pub(crate) async fn relist(&self, wanted: impl Fn(&Slot) -> bool) {
        let mut slots = self.all();
        for slot in &slots {
            slot.recall().await;
        }
        slots.retain(|slot| wanted(slot));
        join_all(slots.iter().map(|slot| slot.relist())).await;
    }

    /// Asks those whose cached tools are old. In a short run there is no later time for that.
    pub(crate) async fn relist_outdated(&self) {
        let _ = timeout(PATIENCE, self.relist(Slot::is_out_of_date)).await;
    }

    /// Lists again, one at a time and for ever, the servers that were last asked long ago.
    pub(crate) async fn keep_fresh(&self) {
        sleep(Duration::from_secs(2)).await;
        cache::prune(&self.host.state);
        loop {
            for slot in self.all().iter().filter(|slot| slot.is_out_of_date()) {
                let _ = slot.relist().await;
                slot.stop_spare().await;
            }
            sleep(Duration::from_secs(60)).await;
        }
    }

    /// Why the tools of servers that are `relevant` are missing or will not run.
    pub(crate) fn problems(&self, relevant: impl Fn(&str) -> bool) -> Vec<String> {
        let slots = self.all();
        slots.iter().filter(|slot| relevant(&slot.name)).filter_map(|slot| slot.problem()).collect()
    }

    pub(crate) async fn stop(&self) {
        let mut slots = self.all();
        slots.extend(self.leaving.lock().iter().cloned());
        join_all(slots.iter().map(|slot| slot.stop())).await;
        weaver_drivers::Login::settle_all().await;
    }
}

async fn see_off(slot: Arc<Slot>, leaving: Arc<Mutex<Vec<Arc<Slot>>>>) {
    while slot.is_in_use() {
        sleep(Duration::from_millis(100)).await;
    }
    slot.stop().await;
    leaving.lock().retain(|other| !Arc::ptr_eq(other, &slot));
}
