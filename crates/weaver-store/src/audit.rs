//! The audit log: one chain of events and routing decisions, and its latest checkpoint.

use std::{
    fs::File,
    io::{ErrorKind, Read, Seek, Write},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params, types::ValueRef};
use weaver_kernel::{
    chain::{Draft, Entry, Log, START, Seal},
    store::{Filter, Record, Result},
};

use crate::{
    Sqlite,
    database::{Failure, Outcome, transact},
    private_file,
};

/// A checkpoint is padded to one sector, so that it is overwritten whole, and even on a full disk.
const CHECKPOINT_BYTES: usize = 512;

/// Appends inside the caller's transaction, whose write lock puts all processes in one order.
pub(crate) fn append<'a>(
    connection: &Connection,
    records: impl IntoIterator<Item = &'a Record>,
) -> Outcome<()> {
    let drafts = records.into_iter().map(Record::draft).collect::<Result<Vec<_>>>();
    link(connection, &drafts.map_err(|error| Failure::Other(error.to_string()))?)
}

fn link(connection: &Connection, drafts: &[Draft]) -> Outcome<()> {
    if drafts.is_empty() {
        return Ok(());
    }
    let (mut position, mut seal): (i64, Seal) = connection
        .prepare_cached("SELECT position, seal FROM audit ORDER BY position DESC LIMIT 1")?
        .query_row([], |row| Ok((row.get(0)?, fixed(row.get_ref(1)?))))
        .optional()?
        .unwrap_or_default();
    // Zeros of the same length overwrite the seal in place, and leave no copy in the page.
    connection
        .prepare_cached("UPDATE audit SET seal = ?2 WHERE position = ?1")?
        .execute((position, Seal::default()))?;
    let mut insert = connection.prepare_cached(
        "INSERT INTO audit (position, at, name, record, link, seal) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
    )?;
    for (index, draft) in drafts.iter().enumerate() {
        position = position.saturating_add(1);
        let link;
        (link, seal) = draft.link(position as u64, &seal);
        let kept = if index + 1 == drafts.len() { seal } else { Seal::default() };
        insert.execute(params![position, draft.at, draft.name, draft.text, link, kept])?;
    }
    Ok(())
}

pub(crate) fn list(
    connection: &Connection,
    filter: &Filter,
    after: u64,
    limit: usize,
) -> Outcome<Vec<(u64, Record)>> {
    // A damaged record matches every filter, so that it is reported and not hidden.
    let mut select = connection.prepare_cached(
        "SELECT position, record FROM audit
         WHERE position > ?1 AND name IS NULL AND (?2 IS NULL OR at >= ?2) AND (?3 IS NULL OR at <= ?3)
           AND CASE
             WHEN coalesce(?4, ?5, ?6, ?7) IS NULL THEN 1
             WHEN instr(record, json_quote(coalesce(?7, ?6, ?4))) = 0 AND coalesce(?7, ?6, ?4) NOT NULL THEN 0
             WHEN NOT json_valid(record) THEN 1
             ELSE (?4 IS NULL OR record ->> '$.event.principal' = ?4)
               AND (?5 IS NULL OR record ->> '$.event.capability_id' GLOB ?5)
               AND (?6 IS NULL OR record ->> '$.event.metadata.run_id' = ?6)
           END
         ORDER BY position LIMIT ?8",
    )?;
    let Filter { principal, capability, run, id, since, until } = filter;
    let (after, limit) = (after as i64, i64::try_from(limit).unwrap_or(i64::MAX));
    let rows = select.query(params![after, since, until, principal, capability, run, id, limit])?;
    rows.and_then(|row| {
        let position: i64 = row.get(0)?;
        let record = serde_json::from_slice(bytes(row.get_ref(1)?)).map_err(|_| {
            Failure::Other(format!("record {position} is damaged; run `weaver audit verify`"))
        })?;
        Ok((position as u64, record))
    })
    .collect()
}

/// A value of the wrong type reads as empty, so that verification names its entry.
fn bytes(value: ValueRef<'_>) -> &[u8] {
    value.as_bytes().unwrap_or_default()
}

fn fixed<const N: usize>(value: ValueRef<'_>) -> [u8; N] {
    bytes(value).try_into().unwrap_or([0; N])
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let name = row.get_ref(2)?;
    Ok(Entry {
        position: row.get::<_, i64>(0)? as u64,
        at: row.get(1).unwrap_or_default(),
        name: (name != ValueRef::Null).then(|| bytes(name).to_vec()),
        text: row.get_ref(3)?.as_str().unwrap_or_default().into(),
        link: fixed(row.get_ref(4)?),
        seal: fixed(row.get_ref(5)?),
    })
}

fn named(connection: &Connection, name: &str) -> Outcome<Option<String>> {
    let mut select = connection.prepare_cached("SELECT record FROM audit WHERE name = ?1")?;
    Ok(select.query_row([name], |row| row.get(0)).optional()?)
}

fn read_checkpoint(file: &mut File) -> Outcome<Option<String>> {
    let mut bytes = Vec::new();
    file.take(16 * CHECKPOINT_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|text| !text.is_empty()))
}

fn swap_checkpoint(path: &Path, old: Option<String>, new: &str) -> Outcome<()> {
    let mut file = private_file().read(true).create(old.is_none()).open(path)?;
    file.lock()?;
    if read_checkpoint(&mut file)? == old {
        file.rewind()?;
        file.write_all(format!("{new:width$}\n", width = CHECKPOINT_BYTES - 1).as_bytes())?;
        // Losing a later one to a power cut only leaves the one before.
        if old.is_none() {
            file.sync_all()?;
        }
    }
    Ok(())
}

impl Sqlite {
    fn checkpoint_file(&self) -> PathBuf {
        self.database.path.with_file_name("audit.checkpoint")
    }
}

#[async_trait]
impl Log for Sqlite {
    async fn put_named(&self, draft: &Draft) -> Result<()> {
        let work = |connection: &_| match named(connection, draft.name.as_deref().unwrap_or(""))? {
            Some(_) => Ok(()),
            None => link(connection, std::slice::from_ref(draft)),
        };
        self.database.write(work).await
    }

    async fn named(&self, name: &str) -> Result<Option<String>> {
        self.database.read(|connection| named(connection, name)).await
    }

    async fn entries(&self, from: u64, limit: usize) -> Result<Vec<Entry>> {
        let Ok(from) = i64::try_from(from) else { return Ok(Vec::new()) };
        let work = move |connection: &Connection| {
            let mut select = connection.prepare_cached(
                "SELECT position, at, name, record, link, seal FROM audit
                 WHERE position >= ?1 ORDER BY position LIMIT ?2",
            )?;
            Ok(select.query_map((from, limit as i64), entry)?.collect::<rusqlite::Result<_>>()?)
        };
        if limit < 10 { self.database.read(work).await } else { self.database.bulk(work).await }
    }

    async fn last_entry(&self) -> Result<Option<Entry>> {
        let work = |connection: &Connection| {
            let mut select = connection.prepare_cached(
                "SELECT position, at, name, record, link, seal FROM audit
                 WHERE position >= 0 ORDER BY position DESC LIMIT 1",
            )?;
            Ok(select.query_row([], entry).optional()?)
        };
        self.database.read(work).await
    }

    async fn begin(&self, text: &str, seal: Seal) -> Result<()> {
        let sql = "UPDATE audit SET record = ?1, seal = ?2 WHERE position = 0 AND record = ''";
        self.database.write(|connection| Ok(connection.execute(sql, (text, seal)).map(drop)?)).await
    }

    async fn start_at(&self, position: u64, text: &str) -> Result<()> {
        let (position, text) = (position as i64, text.to_owned());
        let work = move |connection: &Connection| {
            connection.execute("DELETE FROM audit WHERE position < ?1", [position])?;
            let sql = "UPDATE audit SET at = 0, name = ?2, record = ?3 WHERE position = ?1";
            Ok(connection.execute(sql, (position, START, text)).map(drop)?)
        };
        self.database.bulk(|connection| transact(connection, work)).await?;
        self.database.checkpoint_soon();
        Ok(())
    }

    async fn compact(&self) -> Result<()> {
        let sql = "VACUUM; PRAGMA wal_checkpoint(TRUNCATE);";
        self.database.bulk(|connection| Ok(connection.execute_batch(sql)?)).await
    }

    async fn checkpoint(&self) -> Result<Option<String>> {
        let path = self.checkpoint_file();
        let work = || match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => {
                let mut file = opened?;
                file.lock_shared()?;
                read_checkpoint(&mut file)
            }
        };
        self.database.blocking(work).await
    }

    async fn swap_checkpoint(&self, old: Option<String>, new: String) -> Result<()> {
        // After a power cut, a checkpoint that is ahead of the log would look like truncation.
        self.database.sync_log().await?;
        let path = self.checkpoint_file();
        self.database.blocking(move || swap_checkpoint(&path, old, &new)).await
    }
}
