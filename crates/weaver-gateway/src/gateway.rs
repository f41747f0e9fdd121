//! The service that every face calls.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::RwLock;
use weaver_config::{Server, Settings, Source};
use weaver_contracts::{RoutingDecision, Tool};
use weaver_kernel::{Authority, Call, CallError, ErrorKind, Functions, Kernel, MasterKey, Reply};
use weaver_router::{Request, Router};
use weaver_store::Sqlite;

use crate::{
    key, rules,
    search::{Search, model_choice},
    servers::Upstream,
};

/// How long a search waits for servers that are still starting.
const SEARCH_PATIENCE: Duration = Duration::from_secs(15);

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
}

impl Options {
    /// Options that keep everything in `state`.
    pub fn new(settings: Settings, state: &Path) -> Self {
        Self { settings, state: state.into(), cache: state.join("cache"), key: None, token: None }
    }
}

/// The router, the kernel and the servers behind them. Clones share everything.
#[derive(Clone)]
pub struct Gateway(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    kernel: Kernel,
    settings: Arc<Settings>,
    cache: PathBuf,
    search: Arc<Search>,
    upstreams: Vec<Arc<Upstream>>,
    pub(crate) token: Option<String>,
    pub(crate) local: tokio::sync::Mutex<Option<Authority>>,
}

impl Gateway {
    /// Opens the state. No server starts until it is needed.
    pub async fn open(options: Options) -> Result<Self, CallError> {
        let Options { settings, state, cache, key, token } = options;
        let kernel_settings = rules::kernel_settings(&settings, &state)?;
        let store = Arc::new(Sqlite::open(&state)?);
        let key = key.map_or_else(|| key::load_or_create(&state), Ok)?;
        let kernel = Kernel::open(store, &key, kernel_settings).await?;
        let upstreams =
            settings.servers.iter().map(|server| Upstream::new(&settings, server, &kernel));
        let upstreams = upstreams.collect::<Result<_, _>>()?;
        let (settings, search, local) =
            (Arc::new(settings), Arc::default(), tokio::sync::Mutex::default());
        Ok(Self(Arc::new(Shared { kernel, settings, cache, search, upstreams, token, local })))
    }

    /// The kernel, for tokens, approvals, Handles and the audit log.
    pub fn kernel(&self) -> &Kernel {
        &self.0.kernel
    }

    /// The configuration in force.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.settings.clone()
    }

    /// Adds tools that are functions in this process. Settings for their servers apply to them.
    pub fn add_functions(&self, functions: Functions) -> Result<(), CallError> {
        self.add_configured_functions(functions, &self.0.settings.servers)
    }

    /// The same, with the firewall rules and other settings of `servers`.
    pub fn add_configured_functions(
        &self,
        functions: Functions,
        servers: &[Server],
    ) -> Result<(), CallError> {
        let mut groups: BTreeMap<String, Vec<Tool>> = BTreeMap::new();
        for tool in functions.tools() {
            groups.entry(tool.server.clone()).or_default().push(tool.clone());
        }
        let driver = Arc::new(functions);
        for (name, tools) in groups {
            let plain = Server::new(&name, Source::Command(weaver_config::Command::default()));
            let server = servers.iter().find(|server| server.name == name).unwrap_or(&plain);
            self.0.kernel.register(
                &name,
                rules::registrations(&self.0.settings, server, tools)?,
                driver.clone(),
            );
        }
        self.0.search.catalog_changed();
        Ok(())
    }

    /// Starts every server, and the embedding of their tools, without waiting for either.
    pub fn warm_up(&self) {
        if let Some(choice) = model_choice(&self.0.settings.router) {
            self.0.search.embed_in_background(self.0.cache.clone(), choice);
        }
        self.0
            .upstreams
            .iter()
            .for_each(|upstream| upstream.start(&self.0.settings, &self.0.search));
        let gateway = self.clone();
        tokio::spawn(async move {
            let _ = tokio::time::timeout(SEARCH_PATIENCE, gateway.wait_for(None)).await;
            tokio::task::spawn_blocking(move || gateway.0.search.refresh(&gateway.0.kernel));
        });
    }

    /// Starts the named server, or all if there is none of that name, and waits for their tools.
    async fn wait_for(&self, server: Option<&str>) {
        let named = self.0.upstreams.iter().find(|upstream| Some(&*upstream.server.name) == server);
        let needed = named.map_or(&self.0.upstreams[..], std::slice::from_ref);
        needed.iter().for_each(|upstream| upstream.start(&self.0.settings, &self.0.search));
        for upstream in needed {
            upstream.settled().await;
        }
    }

    /// Waits for the server that `tool` needs.
    async fn wait_for_tool(&self, tool: &str) {
        if !self.0.kernel.has_tool(tool) {
            self.wait_for(tool.split_once('.').map(|(server, _)| server)).await;
        }
    }

    /// A tool that is missing because its server is down is reported as that.
    fn blame_server(&self, tool: &str, error: CallError) -> CallError {
        let server = tool.split_once('.').map(|(server, _)| server);
        let upstream =
            self.0.upstreams.iter().find(|upstream| Some(&*upstream.server.name) == server);
        match upstream.and_then(|upstream| upstream.problem()) {
            Some(problem) if error.kind == ErrorKind::NotFound && !self.0.kernel.has_tool(tool) => {
                ErrorKind::Unavailable.because(problem)
            }
            _ => error,
        }
    }

    /// Why servers that `authority` could use have no tools to show.
    pub fn problems(&self, authority: &Authority) -> Vec<String> {
        let could_use = |server: &str| {
            let names = authority
                .token()
                .scope
                .iter()
                .map(|glob| glob.split('.').next().unwrap_or_default());
            weaver_kernel::Globs::new(names).is_ok_and(|names| names.matches(server))
        };
        self.0
            .upstreams
            .iter()
            .filter(|upstream| could_use(&upstream.server.name))
            .filter_map(|upstream| upstream.problem())
            .collect()
    }

    /// Every tool that `authority` may see, once each server has answered or failed.
    pub async fn tools(&self, authority: &Authority) -> Result<Vec<Arc<Tool>>, CallError> {
        self.wait_for(None).await;
        let view = self.0.kernel.view(authority).await?;
        Ok(self.0.kernel.tools().into_iter().filter(|tool| view.shows(tool)).collect())
    }

    /// The complete index, for a caller that will not go on until the model has embedded it.
    pub async fn router(&self) -> Arc<RwLock<Router>> {
        self.wait_for(None).await;
        self.0.search.refresh(&self.0.kernel);
        self.0.search.router.clone()
    }

    /// The best tools for `request` among those that `authority` may see.
    pub async fn find(
        &self,
        authority: &Authority,
        request: Request,
    ) -> Result<RoutingDecision, CallError> {
        let _ =
            tokio::time::timeout(SEARCH_PATIENCE, self.wait_for(request.server.as_deref())).await;
        self.0.search.route(&self.0.kernel, authority, request).await
    }

    /// One tool, by id or by bare name.
    pub async fn describe(
        &self,
        authority: &Authority,
        tool: &str,
    ) -> Result<Arc<Tool>, CallError> {
        self.wait_for_tool(tool).await;
        self.0
            .kernel
            .describe(authority, tool)
            .await
            .map_err(|error| self.blame_server(tool, error))
    }

    /// Runs `call` through the kernel. Its events name the search that last offered the tool.
    pub async fn call(&self, authority: &Authority, mut call: Call) -> Result<Reply, CallError> {
        let tool = call.tool.clone();
        self.wait_for_tool(&tool).await;
        call.routing_decision =
            call.routing_decision.or_else(|| self.0.search.offer(authority.principal(), &tool));
        self.0.kernel.call(authority, call).await.map_err(|error| self.blame_server(&tool, error))
    }

    /// Ends every server that was started.
    pub async fn shut_down(&self) {
        join_all(self.0.upstreams.iter().map(|upstream| upstream.stop())).await;
    }
}
