//! Searches for tools, and keeps the router up to date.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use weaver_contracts::{RoutingDecision, Text, Timestamp};
use weaver_embed::{ModelChoice, Semantic};
use weaver_kernel::{Authority, CallError, ErrorKind, Kernel, View};
use weaver_router::{Request, RouteError, Router};

use crate::{Gateway, offers::Offers};

/// The model that the settings ask for, if any.
pub fn model_choice(settings: &weaver_config::Router) -> Option<ModelChoice> {
    // A folder is already an absolute path here, so nothing is sought in the current one.
    let named = |model: &String| ModelChoice::from_setting(model, Path::new("/nonexistent"));
    settings.semantic.then(|| settings.model.as_ref().map_or(ModelChoice::Default, named))
}

/// Ranks every tool of a router that has no kernel to name, date and record its decisions.
pub fn route_alone(router: &Router, request: &Request) -> Result<RoutingDecision, RouteError> {
    static MADE: AtomicU64 = AtomicU64::new(0);
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (process, count) = (std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
    let id = Text::or(&format!("rd_{:x}{process:x}{count:x}", since_epoch.as_nanos()), "");
    let now = Timestamp::from_unix_micros(since_epoch.as_micros().try_into().unwrap_or_default());
    router.route(request, &|_| true, id, now)
}

impl Gateway {
    /// The complete index, for a caller that will not go on until the model has embedded it.
    pub async fn router(&self) -> Arc<RwLock<Router>> {
        self.0.servers.relist_outdated().await;
        self.0.servers.relist(|slot| slot.listing().is_none()).await;
        self.register_flows();
        self.0.search.refresh(self.kernel());
        self.0.search.router.clone()
    }

    /// The best tools for `request` among those that `authority` may see.
    pub async fn find(
        &self,
        authority: &Authority,
        request: Request,
    ) -> Result<RoutingDecision, CallError> {
        let search = async {
            let request = self.ready_search(authority, request).await?;
            self.0.search.route(self.kernel(), authority, request).await
        };
        self.telemetry().search(Box::pin(search)).await
    }

    /// What [`find`](Self::find) would give a principal whose token covers everything. Nothing is
    /// recorded or learned. Show it only to an administrator.
    pub async fn preview_search(
        &self,
        principal: &str,
        roles: &[String],
        request: Request,
    ) -> Result<RoutingDecision, CallError> {
        let kernel = self.kernel();
        let onlooker = kernel.onlooker(principal, roles)?;
        let request = self.ready_search(&onlooker, request).await?;
        self.0.search.rank(kernel, kernel.unchecked_view(&onlooker), request).await
    }

    async fn ready_search(
        &self,
        authority: &Authority,
        mut request: Request,
    ) -> Result<Request, CallError> {
        let settings = self.settings();
        request.lexical |= !settings.router.semantic;
        if settings.router.learn && request.habits.is_none() {
            let habits = self.0.learning.habits(self.kernel(), authority.principal());
            request.habits = Some(habits.await?);
        }
        self.wait_for(authority, request.server.as_deref()).await;
        Ok(request)
    }
}

pub(crate) struct Search {
    router: Arc<RwLock<Router>>,
    /// Also keeps a search from going on while another thread brings the index up to date.
    changes: Mutex<watch::Receiver<()>>,
    /// The model in use, and a way to wake the thread that embeds new tools with it.
    embedding: Mutex<Option<(ModelChoice, mpsc::Sender<()>)>>,
    pub(crate) offers: Offers,
}

impl Search {
    pub(crate) fn new(changes: watch::Receiver<()>, offers: Offers) -> Self {
        let (router, embedding) = Default::default();
        Self { router, changes: Mutex::new(changes), embedding, offers }
    }

    /// Brings the index up to date with the kernel's catalogue. It blocks.
    pub(crate) fn refresh(&self, kernel: &Kernel) {
        let mut changes = self.changes.lock();
        if changes.borrow_and_update().has_changed() {
            self.router.write().update(kernel.tools());
            self.embedding.lock().as_ref().map(|(_, wake)| wake.send(()));
        }
    }

    /// Loads the model and embeds tools on a thread of its own. Until then ranking is lexical.
    pub(crate) fn embed_with(&self, cache: &Path, choice: Option<ModelChoice>) {
        let mut embedding = self.embedding.lock();
        match (choice, &*embedding) {
            (Some(choice), None) => {
                let (wake, woken) = mpsc::channel();
                *embedding = Some((choice.clone(), wake));
                let (router, cache) = (self.router.clone(), cache.to_owned());
                std::thread::spawn(move || {
                    let outcome = woken.recv().map(|()| {
                        let semantic = Semantic::open(&cache, &choice, &|_| {})?;
                        let mut wakes = [()].into_iter().chain(&woken);
                        wakes.try_for_each(|()| semantic.fill(&router, &|_| {}))
                    });
                    if let Ok(Err(error)) = outcome {
                        tracing::warn!("tools are ranked by their words alone: {error}");
                    }
                });
            }
            (Some(choice), Some((loaded, _))) if choice != *loaded => {
                tracing::warn!("the new `[router] model` is used once Weaver starts again");
            }
            _ => {}
        }
    }

    /// Ranks the tools that `view` shows.
    async fn rank(
        self: &Arc<Self>,
        kernel: &Kernel,
        view: View,
        request: Request,
    ) -> Result<RoutingDecision, CallError> {
        let (search, owned) = (self.clone(), kernel.clone());
        let routed = tokio::task::spawn_blocking(move || {
            search.refresh(&owned);
            let (id, now) = (owned.new_id("rd"), owned.timestamp());
            let routed = search.router.read().route(&request, &|tool| view.shows(tool), id, now);
            masked(&owned, routed.map_err(|error| ErrorKind::Invalid.because(error))?)
        });
        routed.await.map_err(|error| ErrorKind::Unavailable.because(error))?
    }

    /// Ranks the tools that `authority` may see, and puts the decision on record.
    async fn route(
        self: &Arc<Self>,
        kernel: &Kernel,
        authority: &Authority,
        request: Request,
    ) -> Result<RoutingDecision, CallError> {
        let view = kernel.view(authority).await?;
        let open_query = request.habits.as_ref().map(|_| request.queries.join(" "));
        let decision = self.rank(kernel, view, request).await?;
        kernel.record_route(&decision).await?;
        self.offers.add(authority.principal(), &decision, open_query).await;
        Ok(decision)
    }
}

/// Cards quote descriptions and schemas, into which a server may have let a secret.
fn masked(kernel: &Kernel, mut decision: RoutingDecision) -> Result<RoutingDecision, CallError> {
    let unmaskable = |_| ErrorKind::Unavailable.because("A tool's description cannot be masked.");
    let json = serde_json::to_string(&decision.choice_cards).map_err(unmaskable)?;
    let masked = kernel.scrub_secrets(&json);
    if masked != json {
        decision.choice_cards = serde_json::from_str(&masked).map_err(unmaskable)?;
    }
    Ok(decision)
}
