//! The background work of a gateway that serves, and its end.

use std::sync::OnceLock;

use tokio::task::AbortHandle;
use weaver_config::Environment;

use crate::{Gateway, model_choice};

pub(crate) struct Upkeep {
    reload_in: Option<Environment>,
    serving: OnceLock<AbortHandle>,
    following: OnceLock<AbortHandle>,
}

impl Upkeep {
    pub(crate) fn new(reload_in: Option<Environment>) -> Self {
        Self { reload_in, serving: OnceLock::new(), following: OnceLock::new() }
    }
}

impl Gateway {
    /// Starts the background work of serving: listing the servers whose tools are not cached,
    /// embedding tools, and following the configuration. It does not wait.
    pub fn warm_up(&self) {
        self.follow_files();
        self.0.upkeep.serving.get_or_init(|| {
            let gateway = self.clone();
            let upkeep = async move {
                tokio::join!(gateway.keep_index(), gateway.keep_current());
            };
            tokio::spawn(upkeep).abort_handle()
        });
    }

    /// Follows the configuration and the servers' tools, for ever. It is all that a worker needs of
    /// [`warm_up`](Self::warm_up).
    pub async fn keep_current(&self) {
        self.follow_files();
        tokio::join!(self.0.servers.keep_fresh(), self.0.servers.watch_acceptances());
    }

    /// The part of warming up that starts no server. A listener cannot wait for a client to do this, as
    /// a wrong `[oidc]` keeps every client out until it is edited.
    pub(crate) fn follow_files(&self) {
        if let Some(environment) = &self.0.upkeep.reload_in {
            self.0.upkeep.following.get_or_init(|| {
                let (gateway, environment) = (self.clone(), environment.clone());
                tokio::spawn(async move { gateway.follow_config(environment).await }).abort_handle()
            });
        }
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.0.upkeep.serving.get().is_some()
    }

    pub(crate) async fn prepare_search(&self) {
        self.0.search.embed_with(&self.0.cache, model_choice(&self.settings().router));
        self.0.servers.discover().await;
    }

    /// Indexes each change as it comes, so that no search has to.
    async fn keep_index(&self) {
        let mut changes = self.catalog_changes();
        self.prepare_search().await;
        loop {
            changes.mark_unchanged();
            let gateway = self.clone();
            let refresh = move || gateway.0.search.refresh(gateway.kernel());
            let _ = tokio::task::spawn_blocking(refresh).await;
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    /// Ends every server that was started.
    pub async fn shut_down(&self) {
        let Upkeep { serving, following, .. } = &self.0.upkeep;
        serving.get().into_iter().chain(following.get()).for_each(AbortHandle::abort);
        self.0.servers.stop().await;
        if let Err(error) = self.kernel().tend_audit().await {
            tracing::warn!("{error}");
        }
        self.telemetry().shut_down().await;
    }
}
