//! Starts the configured servers, and keeps their tools registered.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
};
use weaver_config::{Server, Settings, Source};
use weaver_data::tokens;
use weaver_drivers::{Launch, Listener, McpUpstream};
use weaver_kernel::{CallError, ErrorKind, Kernel};

use crate::{printable, rules, search::Search};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
const FAILURE_TOKENS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Status {
    Starting,
    Ready,
    /// Why, already masked.
    Failed(String),
}

pub(crate) struct Upstream {
    pub(crate) server: Server,
    driver: Arc<McpUpstream>,
    ears: Arc<Ears>,
    status: watch::Sender<Status>,
    task: OnceLock<JoinHandle<()>>,
}

struct Ears {
    server: String,
    kernel: Kernel,
    relist: Notify,
}

impl Listener for Ears {
    fn log(&self, text: &str) {
        if tracing::enabled!(tracing::Level::INFO) {
            for line in
                printable(&self.kernel.scrub(text)).lines().filter(|line| !line.trim().is_empty())
            {
                tracing::info!("[{}] {line}", self.server);
            }
        }
    }

    fn tools_changed(&self) {
        self.relist.notify_one();
    }
}

impl Upstream {
    pub(crate) fn new(
        settings: &Settings,
        server: &Server,
        kernel: &Kernel,
    ) -> Result<Arc<Self>, CallError> {
        let Source::Command(command) = &server.source else {
            let message =
                format!("[servers.{}]: only servers with a `command` are supported", server.name);
            return Err(ErrorKind::Invalid.because(message));
        };
        let launch = Launch {
            program: command.program.clone(),
            args: command.args.clone(),
            env: command.env.clone(),
            cwd: command.cwd.clone(),
            start_timeout: server.start_timeout,
            call_timeout: server.timeout,
            max_message: settings.firewall.max_result.try_into().unwrap_or(usize::MAX),
        };
        let ears = Arc::new(Ears {
            server: server.name.clone(),
            kernel: kernel.clone(),
            relist: Notify::new(),
        });
        let driver = Arc::new(McpUpstream::new(&server.name, launch, ears.clone()));
        let (status, task) = (watch::Sender::new(Status::Starting), OnceLock::new());
        Ok(Arc::new(Self { server: server.clone(), driver, ears, status, task }))
    }

    /// Starts it in the background, unless that was done.
    pub(crate) fn start(self: &Arc<Self>, settings: &Arc<Settings>, search: &Arc<Search>) {
        self.task
            .get_or_init(|| tokio::spawn(self.clone().supervise(settings.clone(), search.clone())));
    }

    async fn supervise(self: Arc<Self>, settings: Arc<Settings>, search: Arc<Search>) {
        let (name, kernel) = (&self.server.name, &self.ears.kernel);
        let mut retry = FIRST_RETRY;
        loop {
            let listed = self.driver.tools().await;
            match listed.and_then(|tools| {
                rules::registrations(&settings, &self.server, tools).map_err(|error| error.message)
            }) {
                Ok(tools) => {
                    kernel.register(name, tools, self.driver.clone());
                    search.catalog_changed();
                    self.status.send_replace(Status::Ready);
                    retry = FIRST_RETRY;
                    self.ears.relist.notified().await;
                }
                Err(why) => {
                    let why =
                        printable(tokens::prefix(&kernel.scrub(&why), FAILURE_TOKENS)).into_owned();
                    if self.status.send_replace(Status::Failed(why.clone()))
                        != Status::Failed(why.clone())
                    {
                        tracing::info!("the server {name} is not available: {why}");
                    }
                    tokio::time::sleep(retry).await;
                    retry = (retry * 2).min(LONGEST_RETRY);
                }
            }
        }
    }

    /// Waits until it has listed its tools or has failed to.
    pub(crate) async fn settled(&self) {
        let _ = self.status.subscribe().wait_for(|status| *status != Status::Starting).await;
    }

    /// Why its tools are missing, if they are.
    pub(crate) fn problem(&self) -> Option<String> {
        let name = &self.server.name;
        match &*self.status.borrow() {
            Status::Ready => None,
            Status::Starting => {
                Some(format!("The server {name} is still starting; search again shortly."))
            }
            Status::Failed(why) => {
                Some(format!("The server {name} is not available; tell your user why: {why}"))
            }
        }
    }

    pub(crate) async fn stop(&self) {
        if let Some(task) = self.task.get() {
            task.abort();
        }
        self.driver.stop().await;
    }
}
