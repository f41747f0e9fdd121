//! Ending a server together with every process that it started.

#[cfg(unix)]
mod unix {
    use rustix::process::{Pid, Signal, kill_process_group};

    pub(crate) fn isolate(command: &mut tokio::process::Command) {
        command.process_group(0);
    }

    pub(crate) fn end_group(leader: u32, by_force: bool) {
        if let Some(group) = i32::try_from(leader).ok().and_then(Pid::from_raw) {
            // It fails only when the group is already gone.
            let _ = kill_process_group(group, if by_force { Signal::KILL } else { Signal::TERM });
        }
    }
}

#[cfg(unix)]
pub(crate) use unix::{end_group, isolate};

#[cfg(not(unix))]
pub(crate) fn isolate(_: &mut tokio::process::Command) {}

#[cfg(not(unix))]
pub(crate) fn end_group(_: u32, _: bool) {}
