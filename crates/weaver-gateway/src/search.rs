//! Keeps the router up to date, and remembers which search offered which tool.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
};

use parking_lot::{Mutex, RwLock};
use weaver_contracts::{RoutingDecision, Text};
use weaver_embed::{ModelChoice, Semantic};
use weaver_kernel::{Authority, CallError, ErrorKind, Kernel};
use weaver_router::{Request, Router};

const MOST_OFFERS: usize = 100_000;

/// The model that the settings ask for, if any.
pub fn model_choice(settings: &weaver_config::Router) -> Option<ModelChoice> {
    // A folder is already an absolute path here, so nothing is sought in the current one.
    let named = |model: &String| ModelChoice::from_setting(model, Path::new("/nonexistent"));
    settings.semantic.then(|| settings.model.as_ref().map_or(ModelChoice::Default, named))
}

#[derive(Default)]
pub(crate) struct Search {
    pub(crate) router: Arc<RwLock<Router>>,
    is_stale: AtomicBool,
    /// Wakes the thread that embeds new tools.
    embedding: OnceLock<mpsc::Sender<()>>,
    /// For each principal, the latest decision that offered each tool.
    offers: Mutex<HashMap<Text, HashMap<String, Text>>>,
}

impl Search {
    pub(crate) fn catalog_changed(&self) {
        self.is_stale.store(true, Ordering::Release);
    }

    /// Brings the index up to date with the kernel's catalogue. It blocks.
    pub(crate) fn refresh(&self, kernel: &Kernel) {
        if self.is_stale.load(Ordering::Acquire) {
            let mut router = self.router.write();
            if self.is_stale.swap(false, Ordering::AcqRel) {
                router.update(kernel.tools());
                self.embedding.get().map(|wake| wake.send(()));
            }
        }
    }

    /// Loads the model and embeds tools on a thread of its own. Until then ranking is lexical.
    pub(crate) fn embed_in_background(&self, cache: PathBuf, choice: ModelChoice) {
        let router = self.router.clone();
        self.embedding.get_or_init(|| {
            let (wake, woken) = mpsc::channel();
            std::thread::spawn(move || {
                let outcome = woken.recv().map(|()| {
                    let semantic = Semantic::open(&cache, &choice, &|_| {})?;
                    [()].into_iter()
                        .chain(&woken)
                        .try_for_each(|()| semantic.fill(&router, &|_| {}))
                });
                if let Ok(Err(error)) = outcome {
                    tracing::warn!("tools are ranked by their words alone: {error}");
                }
            });
            wake
        });
    }

    /// Ranks the tools that `authority` may see, and puts the decision on record.
    pub(crate) async fn route(
        self: &Arc<Self>,
        kernel: &Kernel,
        authority: &Authority,
        request: Request,
    ) -> Result<RoutingDecision, CallError> {
        let view = kernel.view(authority).await?;
        let (search, owned) = (self.clone(), kernel.clone());
        let routed = tokio::task::spawn_blocking(move || {
            search.refresh(&owned);
            search.router.read().route(
                &request,
                &|tool| view.shows(tool),
                owned.new_id("rd"),
                owned.timestamp(),
            )
        });
        let decision = routed
            .await
            .map_err(|error| ErrorKind::Unavailable.because(error))?
            .map_err(|error| ErrorKind::Invalid.because(error))?;
        kernel.record_route(&decision).await?;

        let mut offers = self.offers.lock();
        if offers.values().map(HashMap::len).sum::<usize>() > MOST_OFFERS {
            offers.clear();
        }
        let offered = decision
            .items()
            .filter_map(|item| Some((item.capability_id.clone()?, decision.id.clone())));
        offers.entry(authority.principal().clone()).or_default().extend(offered);
        Ok(decision)
    }

    /// The latest decision that offered this tool, by id or by bare name.
    pub(crate) fn offer(&self, principal: &str, tool: &str) -> Option<Text> {
        let offers = self.offers.lock();
        let offers = offers.get(principal)?;
        let by_name = || {
            offers.iter().find(|(id, _)| id.split_once('.').is_some_and(|(_, name)| name == tool))
        };
        offers
            .get(tool)
            .or_else(|| (!tool.contains('.')).then(by_name)?.map(|(_, decision)| decision))
            .cloned()
    }
}
