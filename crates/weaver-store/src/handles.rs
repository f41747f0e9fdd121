//! Handles: a row for each, with its content in files beside the database.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use rusqlite::{Connection, OptionalExtension, params};
use weaver_kernel::store::{HandleContent, StoredHandle};

use crate::{
    database::{Failure, Outcome},
    files::private_file,
};

pub(crate) const TEXT: &str = "txt";
pub(crate) const WITHHELD: &str = "sealed";

fn file(folder: &Path, id: &str, extension: &str) -> Outcome<PathBuf> {
    match id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
        true => Ok(folder.join(format!("{id}.{extension}"))),
        false => Err(Failure::Other(format!("{id:?} cannot name a Handle"))),
    }
}

/// Adds the row, and gives the ids of the Handles that had to go. The row comes before the files,
/// so that a crash leaves nothing that the quota does not count.
pub(crate) fn insert(
    connection: &Connection,
    handle: &StoredHandle,
    bytes: u64,
    quota: u64,
) -> Outcome<Vec<String>> {
    if bytes > quota {
        return Err(Failure::Other(format!(
            "a result of {bytes} bytes is over the quota for all Handles; ask for less, or raise `handle_quota`"
        )));
    }
    let StoredHandle { id, principal, capability, file_name, origin, created_at, expires_at } =
        handle;
    let total: i64 = connection
        .prepare_cached("SELECT ifnull(sum(bytes), 0) FROM handles")?
        .query_row([], |row| row.get(0))?;
    let (mut total, mut evicted) = (total as u64 + bytes, Vec::new());
    {
        let mut oldest = connection
            .prepare_cached("SELECT id, expires_at, bytes FROM handles ORDER BY expires_at")?;
        let mut rows = oldest.query([])?;
        while let Some(row) = rows.next()? {
            if total <= quota && row.get::<_, i64>(1)? > *created_at {
                break;
            }
            total -= row.get::<_, i64>(2)? as u64;
            evicted.push(row.get::<_, String>(0)?);
        }
    }
    for id in &evicted {
        connection.prepare_cached("DELETE FROM handles WHERE id = ?1")?.execute([id])?;
    }
    connection
        .prepare_cached("INSERT INTO handles VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)")?
        .execute(params![
            id,
            principal,
            capability,
            file_name,
            created_at,
            expires_at,
            bytes as i64,
            origin
        ])?;
    Ok(evicted)
}

pub(crate) fn get(connection: &Connection, id: &str, now: i64) -> Outcome<Option<StoredHandle>> {
    let mut select = connection.prepare_cached(
        "SELECT id, principal, capability, file_name, created_at, expires_at, origin FROM handles WHERE id = ?1 AND expires_at > ?2",
    )?;
    let found = select.query_row((id, now), |row| {
        Ok(StoredHandle {
            id: row.get(0)?,
            principal: row.get(1)?,
            capability: row.get(2)?,
            file_name: row.get(3)?,
            created_at: row.get(4)?,
            expires_at: row.get(5)?,
            origin: row.get(6)?,
        })
    });
    Ok(found.optional()?)
}

pub(crate) fn write_files(
    folder: &Path,
    id: &str,
    content: &HandleContent,
    evicted: &[String],
) -> Outcome<()> {
    for (id, extension) in evicted.iter().flat_map(|id| [(id, TEXT), (id, WITHHELD)]) {
        absent_as_none(fs::remove_file(file(folder, id, extension)?))?;
    }
    let withheld = content.withheld.as_deref().map(|sealed| (WITHHELD, sealed));
    for (extension, bytes) in [(TEXT, content.text.as_bytes())].into_iter().chain(withheld) {
        let path = file(folder, id, extension)?;
        if let Err(error) = private_file().open(&path).and_then(|mut file| file.write_all(bytes)) {
            absent_as_none(fs::remove_file(path))?;
            return Err(error.into());
        }
    }
    Ok(())
}

pub(crate) fn stored_bytes(connection: &Connection, id: &str) -> Outcome<Option<u64>> {
    let mut select = connection.prepare_cached("SELECT bytes FROM handles WHERE id = ?1")?;
    Ok(select.query_row([id], |row| row.get::<_, i64>(0)).optional()?.map(|bytes| bytes as u64))
}

/// The text, unless it is gone or a power cut left it short of `stored` bytes.
pub(crate) fn read_text(folder: &Path, id: &str, stored: u64) -> Outcome<Option<String>> {
    let withheld =
        absent_as_none(fs::metadata(file(folder, id, WITHHELD)?))?.map_or(0, |file| file.len());
    let text = absent_as_none(fs::read_to_string(file(folder, id, TEXT)?))?;
    Ok(text.filter(|text| text.len() as u64 + withheld == stored))
}

pub(crate) fn read_withheld(folder: &Path, id: &str) -> Outcome<Option<Vec<u8>>> {
    absent_as_none(fs::read(file(folder, id, WITHHELD)?))
}

fn absent_as_none<T>(outcome: io::Result<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}
