//! The person at the terminal: confirmation, progress and interruption.

use std::io::{self, IsTerminal, Write};

use weaver_embed::Progress;

use crate::failure::{Failure, Result};

/// Agents have shells, so what only a person may do is refused where there is no terminal.
pub(crate) fn require(action: &str) -> Result {
    if io::stdin().is_terminal() {
        return Ok(());
    }
    Err(Failure::work(format!(
        "only a person can {action}, and this is not a terminal. If you are an agent, ask your user to run this command"
    )))
}

/// Asks, and fails unless the answer is yes.
pub(crate) async fn confirm(question: &str) -> Result {
    write!(io::stderr(), "{question} [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose())
        .await
        .map_err(Failure::work)??;
    match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::work("not confirmed, so nothing was changed")),
    }
}

pub(crate) fn show_progress(progress: Progress) {
    const WIDTH: u64 = 30;
    let (what, done, total) = match progress {
        Progress::Download { done, total } => {
            ("Fetching the model", done, total.unwrap_or(u64::MAX))
        }
        Progress::Embed { done, total } => ("Embedding tools", done, total),
    };
    if io::stderr().is_terminal() {
        let bar = "#".repeat((done.min(total) * WIDTH / total.max(1)) as usize);
        let line = if done < total { format!("{what} [{bar:<30}]") } else { String::new() };
        let _ = write!(io::stderr(), "\r{line:<52}\r");
    }
}

/// Completes when the process is asked to stop.
pub(crate) async fn interrupted() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        if let (Ok(mut terminate), Ok(mut hang_up)) =
            (signal(SignalKind::terminate()), signal(SignalKind::hangup()))
        {
            return tokio::select! {
                _ = tokio::signal::ctrl_c() => {}
                _ = terminate.recv() => {}
                _ = hang_up.recv() => {}
            };
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
