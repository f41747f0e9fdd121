//! The audit log and the routing decisions that it names.

use rusqlite::{Connection, OptionalExtension, params};
use weaver_kernel::store::{Filter, Record};

use crate::database::Outcome;

pub(crate) fn append(connection: &Connection, records: &[Record]) -> Outcome<()> {
    let mut insert = connection.prepare_cached("INSERT INTO audit (at, record) VALUES (?1, ?2)")?;
    let mut json = Vec::with_capacity(1024);
    for record in records {
        json.clear();
        serde_json::to_writer(&mut json, record)?;
        insert.execute(params![
            record.event.timestamp.unix_micros(),
            &*String::from_utf8_lossy(&json)
        ])?;
    }
    Ok(())
}

pub(crate) fn list(
    connection: &Connection,
    filter: &Filter,
    after: u64,
    limit: usize,
) -> Outcome<Vec<(u64, Record)>> {
    let mut select = connection.prepare_cached(
        "SELECT position, record FROM audit
         WHERE position > ?1 AND (?2 IS NULL OR at >= ?2) AND (?3 IS NULL OR at <= ?3)
           AND (?4 IS NULL OR record ->> '$.event.principal' = ?4)
           AND (?5 IS NULL OR record ->> '$.event.capability_id' GLOB ?5)
         ORDER BY position LIMIT ?6",
    )?;
    let Filter { principal, capability, since, until } = filter;
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    let rows = select.query(params![after as i64, since, until, principal, capability, limit])?;
    rows.and_then(|row| {
        Ok((row.get::<_, i64>(0)? as u64, serde_json::from_str(&row.get::<_, String>(1)?)?))
    })
    .collect()
}

pub(crate) fn put_route(
    connection: &Connection,
    id: &str,
    decision: &str,
    now: i64,
) -> Outcome<()> {
    connection
        .prepare_cached("INSERT OR IGNORE INTO routes VALUES (?1, ?2, ?3)")?
        .execute(params![id, now, decision])?;
    Ok(())
}

pub(crate) fn route(connection: &Connection, id: &str) -> Outcome<Option<String>> {
    Ok(connection
        .prepare_cached("SELECT decision FROM routes WHERE id = ?1")?
        .query_row([id], |row| row.get(0))
        .optional()?)
}
