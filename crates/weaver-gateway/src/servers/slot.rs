//! One configured server: what is known of its tools, and the driver that the kernel calls.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::future::join_all;
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{OnceCell, watch},
    time::Instant,
};
use weaver_config::{Sharing, Source};
use weaver_contracts::Tool;
use weaver_drivers::unavailable;
use weaver_kernel::{Driver, DriverError, Permit, RawOutput};

use super::{
    Config, Host, Lease, Listing,
    cache::{Cached, Entry},
    instance::Instance,
    log,
    pool::Pool,
};
use crate::rules;

/// How long a server that was started only to list its tools waits for a first call.
const SPARE_LIFE: Duration = Duration::from_secs(120);
const LISTING_LIFE_MICROS: i64 = 6 * 3600 * 1_000_000;

#[derive(Default)]
struct Known {
    listing: Option<Arc<Listing>>,
    /// When the server was last asked, in microseconds since the Unix epoch.
    asked_at: i64,
    /// Why its last start failed, already masked.
    failure: Option<String>,
    /// A search has waited for it in vain, in this run or the last.
    is_overdue: bool,
    /// A listing has reached the kernel.
    is_registered: bool,
}

impl Known {
    fn is_settled(&self) -> bool {
        self.is_registered || self.failure.is_some()
    }
}

pub(crate) struct Slot {
    pub(crate) name: String,
    pub(super) host: Arc<Host>,
    me: Weak<Self>,
    config: RwLock<Arc<Config>>,
    entry: OnceCell<Entry>,
    known: watch::Sender<Known>,
    pool: Mutex<Pool>,
    /// While tools are held, the revision of their pin.
    pub(super) held_at: Mutex<Option<i64>>,
    /// Keeps registrations in order. True once another slot may have taken the name.
    is_withdrawn: tokio::sync::Mutex<bool>,
}

impl Slot {
    pub(super) fn new(host: Arc<Host>, config: Config) -> Arc<Self> {
        Arc::new_cyclic(|me| Self {
            name: config.server.name.clone(),
            host,
            me: me.clone(),
            config: RwLock::new(Arc::new(config)),
            entry: OnceCell::new(),
            known: watch::Sender::default(),
            pool: Mutex::default(),
            held_at: Mutex::default(),
            is_withdrawn: tokio::sync::Mutex::default(),
        })
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.read().clone()
    }

    /// What it offers, live or from the cache.
    pub(crate) fn listing(&self) -> Option<Arc<Listing>> {
        self.known.borrow().listing.clone()
    }

    async fn register(&self) {
        self.register_reviewed(true).await;
    }

    /// The one place where a server's tools reach the kernel, cached or live.
    pub(super) async fn register_reviewed(&self, is_fresh: bool) {
        let is_withdrawn = self.is_withdrawn.lock().await;
        let (Some(_), Some(driver), false) = (self.listing(), self.me.upgrade(), *is_withdrawn)
        else {
            return;
        };
        let config = self.config();
        let was_unreviewed = self.is_unreviewed();
        let reviewed = self.reviewed(is_fresh).await;
        if was_unreviewed && reviewed.is_ok() {
            self.known.send_modify(|known| known.failure = None);
        }
        match reviewed
            .and_then(|tools| rules::registrations(&config.settings, &config.server, tools))
        {
            Ok(tools) => self.host.kernel.register(&self.name, tools, driver),
            Err(error) => {
                self.host.kernel.unregister(&self.name);
                self.failed(&error.message);
            }
        }
        self.host.catalog.send_replace(());
        self.known.send_modify(|known| known.is_registered = true);
    }

    /// Registers the cached tools, the first time.
    pub(super) async fn recall(&self) -> &Entry {
        let load = || async {
            let entry = Entry::new(&self.host, &self.config());
            if let Some(Cached { listing, asked_at }) = entry.read(&self.host.kernel) {
                let is_overdue = listing.is_none();
                self.known.send_replace(Known {
                    listing,
                    asked_at,
                    is_overdue,
                    ..Known::default()
                });
                self.register().await;
            }
            entry
        };
        self.entry.get_or_init(load).await
    }

    /// Takes what another process has listed since, unless the server runs here, and says whether
    /// there was any.
    pub(super) async fn take_newer_listing(&self) -> bool {
        let entry = self.recall().await;
        let cached = (!self.is_started()).then(|| entry.read(&self.host.kernel)).flatten();
        let Some(Cached { listing: Some(listing), asked_at }) = cached else { return false };
        self.known.send_if_modified(|known| {
            let is_newer = asked_at > known.asked_at;
            if is_newer {
                (known.listing, known.asked_at) = (Some(listing), asked_at);
            }
            is_newer
        })
    }

    /// Makes its tools known: from the cache, or else by starting it in the background.
    pub(super) async fn discover(&self) {
        self.recall().await;
        self.see_acceptance().await;
        if !self.is_settled() {
            let _ = self.lease_for(None);
        }
    }

    fn is_settled(&self) -> bool {
        self.known.borrow().is_settled()
    }

    /// Waits until its tools are registered or it has failed.
    pub(super) async fn settled(&self) {
        let _ = self.known.subscribe().wait_for(Known::is_settled).await;
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.known.borrow().is_overdue
    }

    /// If it is still starting, no later search waits for it, in this run or the next.
    pub(super) async fn stop_waiting(&self) {
        let entry = self.recall().await;
        if self.listing().is_none() && !self.is_settled() {
            self.known.send_modify(|known| known.is_overdue = true);
            entry.write(&self.host.kernel, &Cached { listing: None, asked_at: 0 });
        }
    }

    pub(super) fn is_out_of_date(&self) -> bool {
        let known = self.known.borrow();
        let age = self.host.kernel.now() - known.asked_at;
        known.listing.is_some() && !(0..LISTING_LIFE_MICROS).contains(&age)
    }

    /// Asks the server itself what it offers. The error is masked.
    pub(crate) async fn relist(&self) -> Result<Arc<Listing>, String> {
        self.recall().await;
        self.lease_for(None)?.list().await
    }

    /// Some servers describe a tool with their own connection string. Cards and records quote
    /// descriptions, and may cut them where no mask would match, so it is masked here.
    pub(super) fn mask_descriptions(&self, listing: &mut Listing) {
        let credentials = &self.config().settings.credentials;
        for text in listing.tools.iter_mut().flat_map(|it| [&mut it.title, &mut it.description]) {
            if credentials.iter().any(|credential| text.contains(credential)) {
                *text = self.host.kernel.scrub_secrets(text);
            }
        }
    }

    /// Takes in what `instance` has listed, and says whether that is news.
    pub(super) async fn listed(&self, instance: &Arc<Instance>, fresh: &Arc<Listing>) -> bool {
        let entry = self.recall().await;
        let others: Vec<_> = (self.pool.lock().instances())
            .filter(|other| !Arc::ptr_eq(other, instance))
            .filter_map(|other| other.listing())
            .collect();
        let listing =
            if others.is_empty() { fresh.clone() } else { Arc::new(fresh.merged(&others)) };
        let text = |listing: &Listing| serde_json::to_string(listing).ok();
        let is_news = self.listing().is_none_or(|old| text(&old) != text(&listing));
        let (listing, asked_at) = (Some(listing), self.host.kernel.now());
        entry.write(&self.host.kernel, &Cached { listing: listing.clone(), asked_at });
        self.note_progress();
        self.known.send_modify(|known| {
            *known =
                Known { listing, asked_at, is_registered: known.is_registered, ..Known::default() };
        });
        if is_news {
            self.register().await;
        }
        is_news
    }

    /// Notes a failure, and gives it masked.
    pub(super) fn failed(&self, why: &str) -> String {
        let why = log::brief(&self.host.kernel, &self.name, why);
        self.note_progress();
        self.known.send_modify(|known| {
            known.asked_at = self.host.kernel.now();
            if known.failure.replace(why.clone()).as_ref() != Some(&why) {
                log::failure(format_args!("the server {} is not available", self.name), &why);
            }
        });
        why
    }

    fn note_progress(&self) {
        if !self.is_settled() {
            *self.host.progress.lock() = Instant::now();
        }
    }

    /// Why its last start failed, masked.
    pub(crate) fn failure(&self) -> Option<String> {
        self.known.borrow().failure.clone()
    }

    /// Why its tools are missing or will not run, if that is so.
    pub(crate) fn problem(&self) -> Option<String> {
        let (name, is_started) = (&self.name, self.is_started());
        match &*self.known.borrow() {
            Known { failure: Some(why), .. } => Some(unavailable(name, why)),
            Known { listing: None, .. } if is_started => {
                Some(format!("The server {name} is still starting; search again shortly."))
            }
            _ => None,
        }
    }

    /// Whether any connection to it is open or opening.
    pub(crate) fn is_started(&self) -> bool {
        self.pool.lock().instances().next().is_some()
    }

    /// The connection for the calls of `principal`, which starts if there is none.
    pub(crate) fn lease(&self, principal: &str) -> Result<Lease, String> {
        let is_shared = {
            let server = &self.config.read().server;
            server.sharing == Sharing::Shared || matches!(server.source, Source::OpenApi(_))
        };
        self.lease_for(Some(if is_shared { "" } else { principal }))
    }

    fn lease_for(&self, owner: Option<&str>) -> Result<Lease, String> {
        self.pool.lock().lease(owner, || {
            self.note_progress();
            Instance::start(self.me.upgrade().ok_or("it was removed")?)
                .map_err(|why| self.failed(&why))
        })
    }

    /// Gives up `instance` if it has been idle for long enough, or else says how long is left.
    pub(super) fn release_if_idle(
        &self,
        instance: &Arc<Instance>,
        most: Duration,
    ) -> Option<Duration> {
        let mut pool = self.pool.lock();
        let is_spare = pool.spare().is_some_and(|spare| Arc::ptr_eq(spare, instance));
        let limit = self.config().server.idle_timeout.unwrap_or(most);
        let limit = limit.min(if is_spare { SPARE_LIFE } else { most });
        match instance.idle_for() {
            // One that has never listed its tools is kept, to go on trying.
            _ if self.listing().is_none() => Some(most),
            Some(idle) if idle >= limit => {
                pool.remove(instance);
                self.known.send_modify(|known| known.failure = None);
                None
            }
            idle => Some((limit - idle.unwrap_or_default()).max(Duration::from_millis(10))),
        }
    }

    /// Stops the connection that nobody has used.
    pub(super) async fn stop_spare(&self) {
        let spare = {
            let mut pool = self.pool.lock();
            let spare = pool.spare().filter(|spare| spare.listing().is_some()).cloned();
            spare.inspect(|spare| pool.remove(spare))
        };
        if let Some(spare) = spare {
            spare.stop().await;
        }
    }

    /// Applies settings that leave the connections as they are.
    pub(super) async fn reconfigure(&self, config: Config) {
        *self.config.write() = Arc::new(config);
        self.pool.lock().instances().for_each(|instance| instance.wake());
        self.register().await;
    }

    /// Takes its tools out of the catalogue. Calls in flight go on.
    pub(super) async fn withdraw(&self) {
        self.pool.lock().is_closed = true;
        *self.is_withdrawn.lock().await = true;
        self.host.kernel.unregister(&self.name);
        self.known.send_modify(|known| known.failure = Some("its configuration changed".into()));
        self.host.catalog.send_replace(());
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.pool.lock().instances().any(|instance| instance.idle_for().is_none())
    }

    pub(super) async fn stop(&self) {
        let instances: Vec<_> = {
            let mut pool = self.pool.lock();
            pool.is_closed = true;
            pool.instances().cloned().collect()
        };
        join_all(instances.iter().map(|instance| instance.stop())).await;
    }

    /// Whether `live` keeps the promises on which `judged` was allowed.
    fn is_as_safe(&self, judged: &Tool, live: &Tool) -> bool {
        let server = &self.config.read().server;
        (!judged.read_only || live.read_only || server.read_only.matches(&live.name))
            && (!judged.idempotent || live.idempotent || server.idempotent.matches(&live.name))
    }
}

fn is_described_alike(a: &Tool, b: &Tool) -> bool {
    a.description == b.description && a.schema() == b.schema()
}

#[async_trait]
impl Driver for Slot {
    async fn call(&self, permit: Permit) -> Result<RawOutput, DriverError> {
        let down = |why: String| DriverError::Unavailable(unavailable(&self.name, &why));
        let lease = self.lease(permit.principal()).map_err(down)?;
        let (listing, was_current) = match lease.current().await {
            Some(listing) => (listing, true),
            None => (lease.list().await.map_err(down)?, false),
        };
        let judged = permit.tool();
        let holds =
            listing.tools.iter().find(|live| live.name == judged.name).is_some_and(|live| {
                self.is_as_safe(judged, live) && (was_current || is_described_alike(judged, live))
            });
        if !holds {
            return Err(DriverError::Unavailable(format!(
                "{} did not run: its server has changed or withdrawn it. Look it up again with find_tools.",
                judged.id
            )));
        }
        lease.upstream().call(permit).await.inspect(|_| lease.note_answer())
    }
}
