//! The kernel's parts, its settings and its catalogue.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use parking_lot::{Mutex, RwLock};
use weaver_contracts::{Text, Timestamp, Tool};
use weaver_data::StoredText;
use weaver_firewall::DEFAULT_BUDGET;

use crate::{
    Authority, CallError, Driver, MasterKey, Policy, Registration, Store, catalog::Catalog,
    keys::Keys, vault::Vault,
};

/// Gives the time in microseconds since the Unix epoch.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

/// What can change while the kernel runs.
#[derive(Clone)]
pub struct Settings {
    /// Which calls run.
    pub policy: Policy,
    /// The files that no call may change without a person's approval.
    pub guarded: crate::Guarded,
    /// The configured servers, whose tools may not be registered yet.
    pub servers: Vec<String>,
    /// The most tokens that a Frame has, unless a tool's rule or the call says otherwise.
    pub budget: usize,
    /// How long a Handle resolves.
    pub handle_ttl: Duration,
    /// The bytes that all Handles together may take.
    pub handle_quota: u64,
    /// The bytes that placeholders' values and flows' journals may take.
    pub quotas: crate::store::Quotas,
    /// Values to mask wherever they turn up. They are never stored.
    pub credentials: Vec<String>,
    /// Each server's own. A common word among them is masked in that server's text alone.
    pub server_credentials: Vec<(String, String)>,
    /// For each server that runs on this machine, the folders in which its relative paths may start.
    pub folders: HashMap<String, Arc<[PathBuf]>>,
    /// What a person must type after `weaver approve ID` to reach this state.
    pub approve_flags: String,
    /// The age at which audit records are removed.
    pub audit_retention: Option<Duration>,
    /// The time.
    pub clock: Clock,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            guarded: crate::Guarded::default(),
            servers: Vec::new(),
            budget: DEFAULT_BUDGET,
            handle_ttl: Duration::from_secs(24 * 3600),
            handle_quota: 2_000_000_000,
            quotas: crate::store::Quotas::default(),
            credentials: Vec::new(),
            server_credentials: Vec::new(),
            folders: HashMap::new(),
            approve_flags: String::new(),
            audit_retention: None,
            clock: Arc::new(|| {
                micros(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
            }),
        }
    }
}

pub(crate) fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

/// The one way to a tool. Clones share everything.
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) keys: Arc<Keys>,
    pub(crate) vault: Vault,
    pub(crate) catalog: RwLock<Catalog>,
    /// The Handle that was read last, since queries come in runs.
    pub(crate) recent_handle: Mutex<Option<(String, Arc<StoredText>)>>,
    pub(crate) observer: OnceLock<Arc<dyn crate::Observer>>,
    pub(crate) answer_listener: OnceLock<crate::AnswerListener>,
    settings: RwLock<Arc<Settings>>,
}

/// Tells which tools one caller may see.
pub struct View {
    authority: Authority,
    settings: Arc<Settings>,
}

impl View {
    /// Whether the token's scope covers `tool` and the policy could let some call through.
    pub fn shows(&self, tool: &Tool) -> bool {
        self.authority.allows(tool) && !self.is_denied(tool)
    }

    pub(crate) fn is_denied(&self, tool: &Tool) -> bool {
        let (principal, roles) = (self.authority.principal(), self.authority.roles());
        self.settings.policy.denies(crate::policy::Question { principal, roles, tool })
    }
}

impl Kernel {
    /// Opens the kernel on `store`. It fails if the store was made with another key.
    pub async fn open(
        store: Arc<dyn Store>,
        key: &MasterKey,
        settings: Settings,
    ) -> Result<Self, CallError> {
        let keys = Arc::new(Keys::new(key)?);
        let vault = Vault::open(store.clone(), keys.clone()).await?;
        vault.add_credentials([&key.to_hex()].into_iter().chain(&settings.credentials));
        vault.add_server_credentials(&settings.server_credentials);
        let kernel = Self(Arc::new(Shared {
            store,
            keys,
            vault,
            catalog: RwLock::default(),
            recent_handle: Mutex::default(),
            observer: OnceLock::new(),
            answer_listener: OnceLock::new(),
            settings: RwLock::new(Arc::new(settings)),
        }));
        kernel.begin_audit().await?;
        crate::upkeep::keep_up(&kernel);
        Ok(kernel)
    }

    /// Applies new settings to later calls. Credentials that were masked stay masked.
    pub fn reconfigure(&self, settings: Settings) {
        self.0.vault.add_credentials(&settings.credentials);
        self.0.vault.add_server_credentials(&settings.server_credentials);
        *self.0.settings.write() = Arc::new(settings);
    }

    /// Replaces the tools of `server`. Of two with one id, the first stays.
    pub fn register(&self, server: &str, tools: Vec<Registration>, driver: Arc<dyn Driver>) {
        self.0.catalog.write().replace(server, tools, &driver);
    }

    /// Removes the tools of `server`.
    pub fn unregister(&self, server: &str) {
        self.0.catalog.write().remove(server);
    }

    /// Every registered tool, whoever may see it.
    pub fn tools(&self) -> Vec<Arc<Tool>> {
        self.0.catalog.read().entries().map(|entry| entry.tool.clone()).collect()
    }

    /// Whether a tool has exactly this id.
    pub fn has_tool(&self, id: &str) -> bool {
        self.0.catalog.read().get(id).is_some()
    }

    /// Whether a tool with this id would be in the token's scope and not denied by name.
    pub fn could_show(&self, authority: &Authority, id: &str) -> bool {
        authority.covers(id) && !self.0.settings.read().policy.deny.matches(id)
    }

    /// The tool that `name` stands for, as [`describe`](Self::describe) but with no word from the
    /// store on the token. It is for getting ready, and grants nothing.
    pub fn visible_tool(&self, authority: &Authority, name: &str) -> Option<Arc<Tool>> {
        let view = self.unchecked_view(authority);
        let found = self.0.catalog.read().resolve(name, |tool| view.shows(tool)).ok()?;
        view.shows(&found.tool).then(|| found.tool.clone())
    }

    /// A digest under the master key, which cannot be tested against guesses.
    pub fn digest(&self, bytes: &[u8]) -> String {
        self.0.keys.digest(bytes)
    }

    /// Encrypts `bytes` so that they open only with this master key and this `label`.
    pub fn encrypt(&self, label: &str, bytes: &[u8]) -> Result<Vec<u8>, CallError> {
        Ok(self.0.keys.seal(&format!("outside {label}"), bytes)?)
    }

    /// Opens what [`encrypt`](Self::encrypt) made, and nothing that the kernel sealed for itself.
    pub fn decrypt(&self, label: &str, sealed: &[u8]) -> Result<Vec<u8>, CallError> {
        Ok(self.0.keys.open(&format!("outside {label}"), sealed)?)
    }

    /// What `authority` may see. It fails if the token no longer holds.
    pub async fn view(&self, authority: &Authority) -> Result<View, CallError> {
        match self.check_alive(authority).await {
            Ok(()) => Ok(self.unchecked_view(authority)),
            Err(error) => Err(self.refuse(authority, "weaver.view", error).await),
        }
    }

    /// What `authority` may see if its token still holds, which is not checked.
    pub fn unchecked_view(&self, authority: &Authority) -> View {
        View { authority: authority.clone(), settings: self.settings() }
    }

    /// The tool that `name` stands for, if the caller may see it.
    pub async fn describe(
        &self,
        authority: &Authority,
        name: &str,
    ) -> Result<Arc<Tool>, CallError> {
        let view = self.view(authority).await?;
        let found = self.0.catalog.read().find(name, |tool| view.shows(tool));
        let mut call = crate::Call { tool: name.into(), ..Default::default() };
        let tool = found.map_err(|error| self.unlisted(authority, &mut call, error))?.tool.clone();
        if view.shows(&tool) {
            return Ok(tool);
        }
        let error = crate::ErrorKind::Denied.because(format!(
            "You may not use {}. Search with find_tools for another way.",
            tool.id
        ));
        Err(self.refuse(authority, "weaver.describe", error).await)
    }

    /// The store, for reading the audit log.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.0.store
    }

    /// A new id that starts with `prefix`.
    pub fn new_id(&self, prefix: &str) -> Text {
        self.0.keys.id(prefix, 20)
    }

    /// The kernel's time.
    pub fn timestamp(&self) -> Timestamp {
        Timestamp::from_unix_micros(self.now())
    }

    /// The same, in microseconds since the Unix epoch.
    pub fn now(&self) -> i64 {
        (self.0.settings.read().clock)()
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.0.settings.read().clone()
    }
}
