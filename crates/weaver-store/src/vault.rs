//! The encrypted pages behind placeholders.

use rusqlite::{Connection, params};
use weaver_kernel::store::Page;

use crate::database::Outcome;

pub(crate) fn put(connection: &Connection, pages: &[Page], now: i64) -> Outcome<()> {
    connection.prepare_cached("DELETE FROM vault WHERE expires_at <= ?1")?.execute([now])?;
    let mut insert = connection.prepare_cached(
        "INSERT INTO vault (shelf, digest, expires_at, sealed) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT (digest) DO UPDATE SET expires_at = excluded.expires_at",
    )?;
    for Page { shelf, digest, expires_at, sealed } in pages {
        insert.execute(params![shelf, digest, expires_at, sealed])?;
    }
    Ok(())
}

pub(crate) fn get(
    connection: &Connection,
    shelf: &str,
    after: u64,
) -> Outcome<Vec<(u64, Vec<u8>)>> {
    let mut select = connection.prepare_cached(
        "SELECT position, sealed FROM vault WHERE shelf = ?1 AND position > ?2 ORDER BY position",
    )?;
    let rows = select
        .query_map((shelf, after as i64), |row| Ok((row.get::<_, i64>(0)? as u64, row.get(1)?)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}
