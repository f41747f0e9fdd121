//! The runs of flows. A claim is a lock on a file, which the system frees when its process dies.

use std::{
    fs::{File, TryLockError},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Params, params};
use weaver_flow_runner::{Claim, Journal, JournalError, RunInfo, Status, StoredRun};

use crate::{
    Sqlite,
    database::{Database, Outcome, transact},
    files::{create_private_folder, private_file},
    sqlite::LARGE_WRITE,
};

/// How long after its start a run that has ended can be listed and replayed.
const LIFE: i64 = 30 * 24 * 3600 * 1_000_000;
/// A child that is being started holds its parent's locks until its own program is loaded.
const LOCK_ATTEMPTS: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_ID: usize = 100;

type Result<T> = std::result::Result<T, JournalError>;

fn storage(cause: impl ToString) -> JournalError {
    JournalError::Storage(cause.to_string())
}

struct Lock {
    _file: File,
    path: PathBuf,
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Removed while still held: whoever opened it meanwhile finds that it has no name.
        if cfg!(unix) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

fn has_a_name(file: &File) -> bool {
    #[cfg(unix)]
    return file.metadata().is_ok_and(|about| std::os::unix::fs::MetadataExt::nlink(&about) > 0);
    #[cfg(not(unix))]
    return file.metadata().is_ok();
}

impl Sqlite {
    async fn lock(&self, run_id: &str) -> Result<Lock> {
        create_private_folder(&self.runs).map_err(storage)?;
        let name: String = run_id.bytes().map(|byte| format!("{byte:02x}")).collect();
        let path = self.runs.join(name + ".lock");
        for _ in 0..LOCK_ATTEMPTS {
            let file = private_file().open(&path).map_err(storage)?;
            match file.try_lock() {
                Ok(()) if has_a_name(&file) => return Ok(Lock { _file: file, path }),
                Err(TryLockError::Error(error)) => return Err(storage(error)),
                _ => tokio::time::sleep(LOCK_PAUSE).await,
            }
        }
        Err(JournalError::Claimed(run_id.into()))
    }

    async fn number_of(&self, run_id: &str) -> Result<i64> {
        let work = |connection: &Connection| {
            let mut select = connection.prepare_cached("SELECT number FROM runs WHERE id = ?1")?;
            Ok(select.query_row([run_id], |row| row.get(0)).optional()?)
        };
        let number = self.database.read(work).await.map_err(storage)?;
        number.ok_or_else(|| JournalError::NotFound(format!("{run_id:.LONGEST_ID$}")))
    }
}

#[async_trait]
impl Journal for Sqlite {
    async fn create(&self, info: &RunInfo, header: &str) -> Result<Box<dyn Claim>> {
        let exists = || JournalError::Exists(info.run_id.clone());
        if info.run_id.len() > LONGEST_ID {
            return Err(storage(format!("a run's id may have at most {LONGEST_ID} bytes")));
        }
        let lock = match self.lock(&info.run_id).await {
            Err(JournalError::Claimed(_)) => return Err(exists()),
            locked => locked?,
        };
        let work = |connection: &Connection| insert(connection, info, header);
        let number = self.database.write(work).await.map_err(storage)?.ok_or_else(exists)?;
        Ok(Box::new(Claimed { database: self.database.clone(), number, _lock: lock }))
    }

    async fn claim(&self, run_id: &str) -> Result<Box<dyn Claim>> {
        let number = self.number_of(run_id).await?;
        let lock = self.lock(run_id).await?;
        Ok(Box::new(Claimed { database: self.database.clone(), number, _lock: lock }))
    }

    async fn load(&self, run_id: &str) -> Result<StoredRun> {
        let number = self.number_of(run_id).await?;
        let work = move |connection: &Connection| {
            let info = select(connection, "WHERE number = ?1", [number])?.pop();
            let mut texts = connection
                .prepare_cached("SELECT text FROM run_entries WHERE run = ?1 ORDER BY place")?;
            let mut texts = texts.query_map([number], |row| row.get(0))?;
            let header = texts.next().transpose()?;
            let entries = texts.collect::<rusqlite::Result<_>>()?;
            Ok(info.zip(header).map(|(info, header)| StoredRun { info, header, entries }))
        };
        let stored = self.database.bulk(work).await.map_err(storage)?;
        stored.ok_or_else(|| JournalError::NotFound(run_id.into()))
    }

    async fn list(&self, limit: usize) -> Result<Vec<RunInfo>> {
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let work = |connection: &Connection| {
            select(connection, "ORDER BY started_at DESC, number DESC LIMIT ?1", [limit])
        };
        self.database.read(work).await.map_err(storage)
    }
}

struct Claimed {
    database: Arc<Database>,
    number: i64,
    _lock: Lock,
}

#[async_trait]
impl Claim for Claimed {
    async fn append(&mut self, entries: &[String], sync: bool) -> Result<()> {
        let (database, number) = (&self.database, self.number);
        if entries.iter().map(String::len).sum::<usize>() < LARGE_WRITE {
            let work = |connection: &Connection| append(connection, number, entries);
            database.write(work).await.map_err(storage)?;
        } else {
            let entries = entries.to_vec();
            let work = move |connection: &Connection| {
                transact(connection, |connection| append(connection, number, &entries))
            };
            database.bulk(work).await.map_err(storage)?;
            // A sync covers the commits that were counted, and a bulk commit is not.
            database.write(|_| Ok(())).await.map_err(storage)?;
            database.checkpoint_soon();
        }
        if sync { database.sync().await.map_err(storage) } else { Ok(()) }
    }

    async fn set_status(&mut self, status: Status) -> Result<()> {
        let work = |connection: &Connection| {
            connection
                .prepare_cached("UPDATE runs SET status = ?2 WHERE number = ?1")?
                .execute((self.number, status.as_str()))?;
            Ok(())
        };
        self.database.write(work).await.map_err(storage)
    }
}

/// The new run's number; `None` if its id is taken. Its first entry is its header.
fn insert(connection: &Connection, info: &RunInfo, header: &str) -> Outcome<Option<i64>> {
    const OLD: &str = "runs WHERE started_at < ?1 AND status IN ('succeeded', 'failed')";
    for delete in [
        format!("DELETE FROM run_entries WHERE run IN (SELECT number FROM {OLD})"),
        format!("DELETE FROM {OLD}"),
    ] {
        connection.prepare_cached(&delete)?.execute([info.started_unix_micros - LIFE])?;
    }
    let RunInfo { run_id, flow, principal, started_unix_micros, status } = info;
    let added = connection
        .prepare_cached("INSERT OR IGNORE INTO runs VALUES (NULL, ?1, ?2, ?3, ?4, ?5)")?
        .execute(params![run_id, flow, principal, started_unix_micros, status.as_str()])?;
    if added == 0 {
        return Ok(None);
    }
    let number = connection.last_insert_rowid();
    append(connection, number, &[header])?;
    Ok(Some(number))
}

fn append(connection: &Connection, run: i64, entries: &[impl AsRef<str>]) -> Outcome<()> {
    let mut insert = connection.prepare_cached("INSERT INTO run_entries VALUES (NULL, ?1, ?2)")?;
    for entry in entries {
        insert.execute((run, entry.as_ref()))?;
    }
    Ok(())
}

fn select(connection: &Connection, rest: &str, values: impl Params) -> Outcome<Vec<RunInfo>> {
    let sql = format!("SELECT id, flow, principal, started_at, status FROM runs {rest}");
    let mut select = connection.prepare_cached(&sql)?;
    let runs = select.query(values)?.and_then(|row| {
        Ok(RunInfo {
            run_id: row.get(0)?,
            flow: row.get(1)?,
            principal: row.get(2)?,
            started_unix_micros: row.get(3)?,
            status: serde_json::from_value(row.get::<_, String>(4)?.into())?,
        })
    });
    runs.collect()
}
