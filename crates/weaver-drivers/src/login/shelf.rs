//! The encrypted file that holds one login, and the lock that processes take to change it.

use std::{
    fmt::Display,
    fs::{self, File, TryLockError},
    io::{ErrorKind, Write},
    path::PathBuf,
    time::Duration,
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};
use weaver_kernel::Kernel;

use super::{LoginSettings, grant::Grant};

const FORMAT: &[u8] = b"weaver login 1\n";
const LOCK_PATIENCE: Duration = Duration::from_secs(60);
const LOCK_POLL: Duration = Duration::from_millis(20);

/// Proof that no other process is changing the login. The system frees it if this one dies.
pub(super) struct Lock(#[expect(dead_code, reason = "closing it unlocks")] File);

pub(super) struct Shelf {
    kernel: Kernel,
    folder: PathBuf,
    file: PathBuf,
    /// The file opens only under this, which binds it to one server and URL.
    label: String,
    /// The bytes last read, and what they held.
    last: Mutex<Option<(Vec<u8>, Grant)>>,
}

impl Shelf {
    pub(super) fn new(settings: &LoginSettings, kernel: &Kernel) -> Self {
        let label = format!("login {} {}", settings.server, settings.url);
        let name = format!("{:.32}.login", hex::encode(Sha256::digest(&label)));
        let (folder, file) = (settings.folder.clone(), settings.folder.join(name));
        Self { kernel: kernel.clone(), folder, file, label, last: Mutex::default() }
    }

    /// Reads the file every time, so that another process's login or logout holds at once.
    pub(super) fn load(&self) -> Result<Option<Grant>, String> {
        let bytes = match fs::read(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| self.failed(error))?,
        };
        let mut last = self.last.lock();
        if let Some((_, grant)) = last.as_ref().filter(|(known, _)| *known == bytes) {
            return Ok(Some(grant.clone()));
        }
        let opened = bytes
            .strip_prefix(FORMAT)
            .and_then(|sealed| self.kernel.decrypt(&self.label, sealed).ok());
        let grant: Grant = opened
            .and_then(|json| serde_json::from_slice(&json).ok())
            .ok_or("its stored login is damaged, or was made by another version or master key")?;
        self.kernel.hide(&grant.secrets());
        *last = Some((bytes, grant.clone()));
        Ok(Some(grant))
    }

    pub(super) fn save(&self, _: &Lock, grant: &Grant) -> Result<(), String> {
        self.kernel.hide(&grant.secrets());
        let write = || {
            let sealed = self.kernel.encrypt(&self.label, &serde_json::to_vec(grant)?)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&[FORMAT, &sealed].concat())?;
            file.as_file().sync_all()?;
            file.persist(&self.file)?;
            Ok::<_, Box<dyn std::error::Error>>(())
        };
        write().map_err(|error| self.failed(error))
    }

    /// Says whether there was a login.
    pub(super) fn remove(&self, _: &Lock) -> Result<bool, String> {
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true).map_err(|error| self.failed(error)),
        }
    }

    pub(super) async fn lock(&self) -> Result<Lock, String> {
        let file = fs::create_dir_all(&self.folder)
            .and_then(|()| File::create(self.file.with_extension("lock")))
            .map_err(|error| self.failed(error))?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Lock(file)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    sleep(LOCK_POLL).await
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(
                        "another Weaver process is still renewing its login; try again".into()
                    );
                }
                Err(TryLockError::Error(error)) => return Err(self.failed(error)),
            }
        }
    }

    fn failed(&self, cause: impl Display) -> String {
        format!("{}: {cause}", self.file.display())
    }
}
