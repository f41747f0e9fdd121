//! The master key that is kept in the state folder when none is given.

use std::{fs, io::Write, path::Path};

use weaver_kernel::{CallError, ErrorKind, MasterKey};

pub(crate) fn load_or_create(state: &Path) -> Result<MasterKey, CallError> {
    let path = state.join("master.key");
    let unusable = |cause: &dyn std::fmt::Display| {
        ErrorKind::Store.because(format!("{}: {cause}", path.display()))
    };
    if !path.exists() {
        let key = MasterKey::generate()?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(state)?;
            writeln!(file, "{}", key.to_hex())?;
            file.as_file().sync_all()?;
            Ok::<_, std::io::Error>(file)
        };
        // If another process got there first, its key is the one to read.
        let _ = write().map_err(|error| unusable(&error))?.persist_noclobber(&path);
        weaver_platform::sync_folder(state).map_err(|error| unusable(&error))?;
    }
    fs::read_to_string(&path)
        .map_err(|error| unusable(&error))?
        .parse()
        .map_err(|error| unusable(&error))
}
