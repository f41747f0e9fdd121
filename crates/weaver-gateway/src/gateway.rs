//! Opens the service that every face calls, and keeps its settings.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use weaver_config::{Environment, Server, Settings};
use weaver_contracts::Tool;
use weaver_kernel::{Authority, CallError, ErrorKind, Functions, Kernel, MasterKey};

use crate::{
    flows::Flows, learning::Learning, offers::Offers, rules, search::Search, servers::Servers,
    telemetry::Telemetry, upkeep::Upkeep,
};

/// All that a gateway is opened with.
#[derive(Clone)]
pub struct Options {
    /// The configuration.
    pub settings: Settings,
    /// The state folder.
    pub state: PathBuf,
    /// The folder for what can be fetched or computed again.
    pub cache: PathBuf,
    /// The master key. Without it, the one in the state folder is used, and made if need be.
    pub key: Option<MasterKey>,
    /// A bearer string that stands in for the local user's token.
    pub token: Option<String>,
    /// With this, a gateway that serves follows its configuration's files and resolves them in it.
    pub reload_in: Option<Environment>,
}

impl Options {
    /// Options that keep everything in `state`.
    pub fn new(settings: Settings, state: &Path) -> Self {
        let cache = state.join("cache");
        Self { settings, state: state.into(), cache, key: None, token: None, reload_in: None }
    }
}

/// The router, the kernel and the servers behind them. Clones share everything.
#[derive(Clone)]
pub struct Gateway(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    kernel: Kernel,
    settings: RwLock<Arc<Settings>>,
    pub(crate) cache: PathBuf,
    pub(crate) search: Arc<Search>,
    pub(crate) learning: Learning,
    pub(crate) servers: Servers,
    pub(crate) flows: Flows,
    /// Whether a client's next request may reach a gateway on another machine.
    pub(crate) has_replicas: bool,
    pub(crate) telemetry: Arc<Telemetry>,
    /// Kept so that new settings can be applied to them, each with any settings of its own.
    functions: Mutex<Vec<(Arc<Functions>, Vec<Server>)>>,
    reconfiguring: tokio::sync::Mutex<()>,
    pub(crate) upkeep: Upkeep,
    pub(crate) oidc: crate::oidc::Current,
    pub(crate) token: Option<String>,
    pub(crate) local: tokio::sync::Mutex<Option<Authority>>,
}

impl Gateway {
    /// Opens the state. No server starts until it is needed.
    pub async fn open(options: Options) -> Result<Self, CallError> {
        let Options { settings, state, cache, key, token, reload_in } = options;
        let kernel_settings = rules::kernel_settings(&settings, &state)?;
        let (store, key) = crate::store::open(settings.store.as_deref(), &state, key).await?;
        let store = Arc::new(store);
        let flows = Flows::new(store.clone());
        let kernel = Kernel::open(store, &key, kernel_settings).await?;
        let (settings, servers) = (Arc::new(settings), Servers::new(kernel.clone(), state));
        servers.configure(&settings).await;
        let has_replicas = settings.store.is_some();
        let offers = Offers::new(has_replicas.then(|| kernel.clone()));
        let gateway = Self(Arc::new(Shared {
            telemetry: Telemetry::new(&settings.telemetry),
            kernel,
            settings: RwLock::new(settings),
            cache,
            search: Arc::new(Search::new(servers.host.catalog.subscribe(), offers)),
            learning: Learning::default(),
            servers,
            flows,
            has_replicas,
            functions: Mutex::default(),
            reconfiguring: tokio::sync::Mutex::default(),
            upkeep: Upkeep::new(reload_in),
            oidc: Default::default(),
            token,
            local: tokio::sync::Mutex::default(),
        }));
        if gateway.telemetry().is_tracing() {
            gateway.observe_kernel();
        }
        Ok(gateway.wake_runs_on_answers())
    }

    /// The kernel, for tokens, approvals, Handles and the audit log.
    pub fn kernel(&self) -> &Kernel {
        &self.0.kernel
    }

    /// The configuration in force.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.settings.read().clone()
    }

    /// Puts new settings in force, or on an error changes nothing. Servers that are reached as
    /// before keep running, and calls in flight finish.
    pub async fn reconfigure(&self, settings: Settings) -> Result<(), CallError> {
        let _one_at_a_time = self.0.reconfiguring.lock().await;
        if settings.store != self.settings().store {
            return Err(
                ErrorKind::Invalid.because("`[store]` has changed; restart Weaver to use it")
            );
        }
        self.0.kernel.reconfigure(rules::kernel_settings(&settings, &self.0.servers.host.state)?);
        let settings = Arc::new(settings);
        *self.0.settings.write() = settings.clone();
        for (functions, servers) in self.0.functions.lock().iter() {
            self.register_functions(functions, servers)?;
        }
        self.0.servers.configure(&settings).await;
        self.catalog_changed();
        if self.is_serving() {
            self.prepare_search().await;
        }
        Ok(())
    }

    /// Ticks whenever the tools, or the settings that say who may see them, have changed.
    pub fn catalog_changes(&self) -> watch::Receiver<()> {
        self.0.servers.host.catalog.subscribe()
    }

    /// Call this after registering tools with the kernel directly.
    pub fn catalog_changed(&self) {
        self.0.servers.host.catalog.send_replace(());
    }

    /// Adds tools that are functions in this process. Settings for their servers apply to them.
    pub fn add_functions(&self, functions: Functions) -> Result<(), CallError> {
        self.add_configured_functions(functions, &[])
    }

    /// The same, with the firewall rules and other settings of `servers`.
    pub fn add_configured_functions(
        &self,
        functions: Functions,
        servers: &[Server],
    ) -> Result<(), CallError> {
        let functions = Arc::new(functions);
        self.register_functions(&functions, servers)?;
        self.0.functions.lock().push((functions, servers.to_vec()));
        self.catalog_changed();
        Ok(())
    }

    fn register_functions(
        &self,
        functions: &Arc<Functions>,
        servers: &[Server],
    ) -> Result<(), CallError> {
        let (settings, mut groups) = (self.settings(), BTreeMap::<String, Vec<Tool>>::new());
        for tool in functions.tools() {
            groups.entry(tool.server.clone()).or_default().push(tool.clone());
        }
        for (name, tools) in groups {
            let plain = rules::plain_server(&name);
            let server = servers.iter().chain(&settings.servers).find(|it| it.name == name);
            let tools = rules::registrations(&settings, server.unwrap_or(&plain), tools)?;
            self.0.kernel.register(&name, tools, functions.clone());
        }
        Ok(())
    }
}
