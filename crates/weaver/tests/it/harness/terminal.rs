//! A person at a terminal.

use std::{
    fs::File,
    io::Write,
    os::unix::ffi::OsStrExt,
    process::{Command, Stdio},
};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Ran, World};

/// A keyboard on which `typed` is typed, and the terminal that reads it.
fn terminal(typed: &str) -> (File, File) {
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    let name = ptsname(&keyboard, Vec::new()).unwrap();
    let terminal = File::open(std::ffi::OsStr::from_bytes(name.as_bytes())).unwrap();
    let mut keyboard = File::from(keyboard);
    writeln!(keyboard, "{typed}").unwrap();
    (keyboard, terminal)
}

impl World {
    /// Runs a command whose stdin is a terminal, on which `typed` is typed.
    pub(crate) fn run_on_terminal(&self, args: &[&str], typed: &str) -> Ran {
        let (_keyboard, terminal) = terminal(typed);
        self.command(args).stdin(terminal).output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn approve(&self, id: &str) -> Ran {
        self.run_on_terminal(&["approve", id], "y").ok()
    }
}

/// Runs `command` on a terminal, and kills it as soon as `is_time` holds.
pub(crate) fn kill_on_terminal(mut command: Command, typed: &str, is_time: impl Fn() -> bool) {
    let (_keyboard, terminal) = terminal(typed);
    let quiet = command.stdin(terminal).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = quiet.spawn().unwrap();
    while !is_time() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_micros(300));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
}
