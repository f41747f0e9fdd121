//! What a plan does to one client's servers, for a person to read.

use std::{fmt, path::PathBuf};

use serde::Serialize;

use crate::Scope;

/// What happens to one table of servers. It holds no credential.
#[derive(Debug, Clone, Serialize)]
pub struct Step {
    /// The client's name.
    pub client: String,
    /// Whom the servers are for.
    pub scope: Scope,
    /// The client's file.
    pub file: PathBuf,
    /// The configuration that the client is pointed at, if it is.
    pub config: Option<PathBuf>,
    /// The servers that move behind Weaver.
    pub moved: Vec<Moved>,
    /// The servers that stay with the client, each with the reason.
    pub stayed: Vec<(String, String)>,
    /// What else a person should know.
    pub notes: Vec<String>,
}

/// A server that moves behind Weaver.
#[derive(Debug, Clone, Serialize)]
pub struct Moved {
    /// Its name in the client.
    pub from: String,
    /// Its name in capability ids.
    pub name: String,
    /// Whether it may run.
    pub enabled: bool,
    /// Whether only some of its tools are offered.
    pub filtered: bool,
    /// The data-flow labels proposed for it.
    pub labels: Vec<&'static str>,
    /// The variables that it needs.
    pub variables: Vec<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = format!("{:?}", self.scope).to_lowercase();
        let mut lines = vec![format!("{} ({scope}): {}", self.client, self.file.display())];
        lines.extend(self.config.iter().map(|it| format!("  served from {}", it.display())));
        for moved in &self.moved {
            let list =
                |title, items: String| (!items.is_empty()).then(|| format!("{title}: {items}"));
            let details = [
                (moved.name != moved.from).then(|| format!("named {}", moved.name)),
                (!moved.enabled).then(|| "stays disabled".into()),
                moved.filtered.then(|| "tool filter kept".into()),
                list("labels", moved.labels.join(", ")),
                list("needs", moved.variables.join(", ")),
            ];
            let details: Vec<String> = details.into_iter().flatten().collect();
            let details = if details.is_empty() {
                String::new()
            } else {
                format!(" ({})", details.join("; "))
            };
            lines.push(format!("  move  {}{details}", moved.from));
        }
        lines.extend(self.stayed.iter().map(|(name, reason)| format!("  leave {name}: {reason}")));
        lines.extend(self.notes.iter().map(|note| format!("  note: {note}")));
        // A repository chooses its servers' names, and must not drive the terminal with them.
        lines.iter().try_for_each(|line| writeln!(f, "{}", line.replace(char::is_control, " ")))
    }
}
