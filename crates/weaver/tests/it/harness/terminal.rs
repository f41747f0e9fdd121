//! A person at a terminal.

use std::{fs::File, io::Write, os::unix::ffi::OsStrExt};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Ran, World};

impl World {
    /// Runs a command whose stdin is a terminal, on which `typed` is typed.
    pub(crate) fn run_on_terminal(&self, args: &[&str], typed: &str) -> Ran {
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap();
        let terminal = File::open(std::ffi::OsStr::from_bytes(name.as_bytes())).unwrap();
        let mut keyboard = File::from(keyboard);
        writeln!(keyboard, "{typed}").unwrap();
        self.command(args).stdin(terminal).output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn approve(&self, id: &str) -> Ran {
        self.run_on_terminal(&["approve", id], "y").ok()
    }
}
