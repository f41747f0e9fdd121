//! Which tools there are, why some are missing, and what of them may be shown.
//!
//! A server can let a secret into a description or a schema, so every face takes those from here.

use std::sync::Arc;

use serde_json::value::RawValue;
use weaver_contracts::{Capability, Text, Tool};
use weaver_kernel::{Authority, CallError, ErrorKind};

use crate::{Gateway, servers::Lease};

impl Gateway {
    /// Waits until the tools of the servers that `authority` could use, or of the one that is
    /// named, are known. A server that hangs is waited for only briefly, and only once.
    pub(crate) async fn wait_for(&self, authority: &Authority, server: Option<&str>) {
        if !self.is_serving() {
            self.0.servers.relist_outdated().await;
        }
        let is_named = |name: &str| server.is_some_and(|it| it.trim().eq_ignore_ascii_case(name));
        let has_name = self.0.servers.all().iter().any(|slot| is_named(&slot.name));
        self.0
            .servers
            .settle(|name| authority.could_use(name) && (!has_name || is_named(name)))
            .await;
        if !has_name {
            self.register_flows();
        }
    }

    /// Starts and lists the server behind `tool`, so that a call is judged on the live definition.
    /// Hold the lease until the call is done. A failure is left for the kernel to record.
    pub(crate) async fn wait_for_tool(&self, authority: &Authority, tool: &str) -> Option<Lease> {
        let (kernel, servers) = (self.kernel(), &self.0.servers);
        let slot = match tool.split_once('.').and_then(|(server, _)| servers.get(server)) {
            Some(slot) => kernel.could_show(authority, tool).then_some(slot)?,
            None if kernel.has_tool(tool) || tool.starts_with("flow.") => return None,
            None => {
                self.wait_for(authority, None).await;
                servers.get(&kernel.visible_tool(authority, tool)?.server)?
            }
        };
        let lease = slot.lease(authority.principal()).ok()?;
        let _ = lease.ready().await;
        slot.see_acceptance().await;
        Some(lease)
    }

    /// A tool that is missing because its server is down is reported as that.
    pub(crate) fn blame_server(
        &self,
        authority: &Authority,
        tool: &str,
        mut error: CallError,
    ) -> CallError {
        if error.kind != ErrorKind::NotFound
            || self.kernel().visible_tool(authority, tool).is_some()
        {
            return error;
        }
        let Some((server, _)) = tool.split_once('.') else {
            error.message.extend(self.problems(authority).iter().flat_map(|it| ["\n", it]));
            return error;
        };
        let problem = self.problems_of(|name| name == server && authority.could_use(name)).pop();
        problem.map_or(error, |problem| ErrorKind::Unavailable.because(problem))
    }

    /// Why servers that `authority` could use have no tools to show, or will not run them.
    pub fn problems(&self, authority: &Authority) -> Vec<String> {
        self.problems_of(|name| authority.could_use(name))
    }

    pub(crate) fn problems_of(&self, relevant: impl Fn(&str) -> bool) -> Vec<String> {
        let settings = self.settings();
        let unusable = settings.unusable.iter().filter(|(name, _)| relevant(name));
        let unusable = unusable.map(|(name, error)| weaver_drivers::unavailable(name, error));
        unusable.chain(self.0.servers.problems(&relevant)).collect()
    }

    /// Asks every server itself for its tools, in place of the cache, and waits for them all.
    pub async fn relist(&self) {
        self.0.servers.relist(|_| true).await;
    }

    /// Every tool that `authority` may see. They may be cached: see [`relist`](Self::relist).
    /// Their words are not masked, so show them through [`capability`](Self::capability).
    pub async fn tools(&self, authority: &Authority) -> Result<Vec<Arc<Tool>>, CallError> {
        self.wait_for(authority, None).await;
        let view = self.kernel().view(authority).await?;
        Ok(self.kernel().tools().into_iter().filter(|tool| view.shows(tool)).collect())
    }

    /// One tool, by id or by bare name, [masked](Self::masked).
    pub async fn describe(
        &self,
        authority: &Authority,
        tool: &str,
    ) -> Result<Arc<Tool>, CallError> {
        self.wait_for(authority, tool.split_once('.').map(|(server, _)| server)).await;
        if self.kernel().visible_tool(authority, tool).is_none() {
            self.wait_for_tool(authority, tool).await;
        }
        let described = self.kernel().describe(authority, tool).await;
        let described = described.map_err(|error| self.blame_server(authority, tool, error))?;
        Ok(Arc::new(self.masked(&described)))
    }

    /// `tool` without the secrets and hidden characters that its server wrote into it.
    pub fn masked(&self, tool: &Tool) -> Tool {
        let text = |text: &str| self.kernel().scrub_secrets(text);
        let json = |json: &str| RawValue::from_string(text(json)).ok().map(Arc::from);
        Tool {
            title: text(&tool.title),
            description: text(&tool.description),
            input_schema: json(&tool.schema().to_string()),
            annotations: tool.annotations.as_ref().and_then(|written| json(written.get())),
            ..tool.clone()
        }
    }

    /// `tool` as the spec's contract, masked likewise.
    pub fn capability(&self, tool: &Tool) -> Capability {
        let plain = tool.capability();
        let description = Text::or(&self.kernel().scrub_secrets(&plain.description), &plain.name);
        Capability { description, ..plain }
    }
}
