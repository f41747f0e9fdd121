//! The tools that a flow is checked against, and starting the servers that have them.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::join_all;
use parking_lot::Mutex;
use weaver_contracts::{Tool, port::ToolSource};
use weaver_flow::{Checker, Flow};
use weaver_kernel::{Authority, CallError, ErrorKind, FLOW_SERVER, View};

use crate::Gateway;

/// The tools as one caller sees them, or with no view as the configuration has them.
pub(super) struct Catalogue {
    tools: Vec<Arc<Tool>>,
    view: Option<View>,
}

impl Catalogue {
    /// Saved flows come from their files, since what is registered for them may be stale.
    pub(super) fn new(mut tools: Vec<Arc<Tool>>, saved: &[Flow], view: Option<View>) -> Self {
        tools.retain(|tool| tool.server != FLOW_SERVER);
        let flows = Flow::newest(saved).into_iter();
        tools.extend(flows.map(|flow| Arc::new(Tool::new(FLOW_SERVER, flow.name(), ""))));
        Self { tools, view }
    }

    fn shows(&self, tool: &Tool) -> bool {
        tool.held.is_none() && self.view.as_ref().is_none_or(|view| view.shows(tool))
    }
}

impl ToolSource for Catalogue {
    fn describe(&self, name: &str) -> Option<Tool> {
        let by_name = || {
            let named = self.tools.iter().filter(|tool| tool.name == name);
            let (shown, hidden): (Vec<_>, Vec<_>) = named.partition(|tool| self.shows(tool));
            match (&shown[..], &hidden[..]) {
                ([only], _) | ([], [only]) => Some(*only),
                _ => None,
            }
        };
        let tool = self.tools.iter().find(|tool| *tool.id == *name).or_else(by_name)?;
        // A held tool is a finding for its callers, but does not hide a saved flow.
        let is_visible = self.view.as_ref().is_some_and(|view| view.shows(tool));
        Some(match is_visible || self.shows(tool) {
            true => Tool::clone(tool),
            false => Tool { read_only: tool.read_only, ..blank(&tool.server, &tool.name) },
        })
    }

    fn ids(&self) -> Vec<String> {
        self.tools.iter().filter(|tool| self.shows(tool)).map(|tool| tool.id.to_string()).collect()
    }
}

/// A tool that the caller may not use is refused by the kernel, on the record, if the run reaches
/// it. Nothing of its definition shows.
fn blank(server: &str, name: &str) -> Tool {
    Tool::new(server, name, "").reading()
}

/// Notes each name that a checker asks for.
#[derive(Default)]
struct Asked(Mutex<BTreeSet<String>>);

impl ToolSource for Asked {
    fn describe(&self, name: &str) -> Option<Tool> {
        self.0.lock().insert(name.into());
        Some(Tool::new("", name, ""))
    }

    fn ids(&self) -> Vec<String> {
        Vec::new()
    }
}

impl Gateway {
    /// The catalogue, once it has the tools that `flow` and its sub-flows name.
    pub(super) async fn catalogue_for(
        &self,
        authority: &Authority,
        flow: &Flow,
        saved: &[Flow],
    ) -> Result<Catalogue, CallError> {
        let asked = Asked::default();
        let _ = Checker::new(&asked, saved).check(flow);
        let mut names = asked.0.into_inner();
        // A bare name may stand for a saved flow, whose own tools are then needed too.
        for flow in saved.iter().filter(|flow| names.contains(flow.name())).collect::<Vec<_>>() {
            let asked = Asked::default();
            let _ = Checker::new(&asked, saved).check(flow);
            names.append(&mut asked.0.into_inner());
        }
        let mut down = self.start_servers_of(authority, &names).await.into_iter();
        // A tool that is still known can be checked, and its step may have a fallback.
        if let Some((_, error)) = down.find(|(tool, _)| !self.kernel().has_tool(tool)) {
            return Err(error);
        }
        let view = self.kernel().view(authority).await?;
        let (mut tools, settings) = (self.kernel().tools(), self.settings());
        // No server is started to list a tool that the caller may not use.
        let barred = names.iter().filter(|name| {
            !self.kernel().could_show(authority, name) && !self.kernel().has_tool(name)
        });
        let barred = barred.filter_map(|name| name.split_once('.'));
        let barred =
            barred.filter(|(server, _)| settings.servers.iter().any(|it| it.name == *server));
        tools.extend(barred.map(|(server, name)| Arc::new(blank(server, name))));
        Ok(Catalogue::new(tools, saved, Some(view)))
    }

    /// Starts the servers of these tools together, so that no step's time is spent on that. Gives
    /// each tool whose server is down, with the reason.
    pub(super) async fn start_servers_of(
        &self,
        authority: &Authority,
        tools: &BTreeSet<String>,
    ) -> Vec<(String, CallError)> {
        let server_of = |name: &'_ str| name.split('.').next().unwrap_or_default().to_owned();
        let mut servers = BTreeSet::new();
        let usable = || {
            let is_usable =
                |name: &&String| !name.contains('.') || self.kernel().could_show(authority, name);
            tools.iter().filter(is_usable)
        };
        let firsts: Vec<_> = usable().filter(|name| servers.insert(server_of(name))).collect();
        join_all(firsts.into_iter().map(|name| self.wait_for_tool(authority, name))).await;
        let problems = usable().filter_map(|name| {
            let problem = self.problems_of(|server| server == server_of(name)).pop()?;
            Some((name.clone(), ErrorKind::Unavailable.because(problem)))
        });
        problems.collect()
    }
}
