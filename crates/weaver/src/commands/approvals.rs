use serde_json::json;
use weaver_gateway::describe_request;
use weaver_kernel::Answer;

use crate::{failure::Result, globals::Globals, output, terminal};

#[derive(clap::Args)]
pub(crate) struct List {}

#[derive(clap::Args)]
pub(crate) struct Approve {
    /// The id that the agent was given
    id: String,
    /// Do not ask again for this tool, or for personal data between these servers
    #[arg(long)]
    always: bool,
}

#[derive(clap::Args)]
pub(crate) struct Reject {
    /// The id that the agent was given
    id: String,
}

impl List {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let pending = globals.gateway_without_servers().await?.kernel().pending_approvals().await?;
        if pending.is_empty() && !globals.json {
            output::aside("No call is waiting.");
        }
        pending.iter().try_for_each(|request| match globals.json {
            true => output::json(request),
            false => output::text(format_args!("{}: {}", request.id, describe_request(request))),
        })
    }
}

impl Approve {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        terminal::require("approve a call")?;
        let gateway = globals.gateway_without_servers().await?;
        let request = gateway.kernel().pending_approval(&self.id).await?;
        output::aside(describe_request(&request));
        let (answer, question) = match self.always && request.allows_always() {
            true => (Answer::Always, "Approve it, and stop asking (except about secrets)?"),
            false => (Answer::Once, "Approve it once?"),
        };
        terminal::confirm(question).await?;
        gateway.kernel().answer(&self.id, answer, "terminal").await?;
        done(globals, &self.id, "approved", "Approved. Tell the agent to go on.")
    }
}

impl Reject {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        globals
            .gateway_without_servers()
            .await?
            .kernel()
            .answer(&self.id, Answer::Reject, "terminal")
            .await?;
        done(globals, &self.id, "rejected", "Rejected.")
    }
}

fn done(globals: &Globals, id: &str, state: &str, words: &str) -> Result {
    if globals.json {
        output::json(&json!({"id": id, "state": state}))
    } else {
        output::text(words)
    }
}
