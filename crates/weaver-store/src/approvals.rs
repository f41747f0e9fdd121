//! Requests that wait for a person, and standing grants.

use rusqlite::{Connection, Params, params};
use weaver_kernel::store::{Approval, ApprovalState, Grant};

use crate::database::Outcome;

fn word(state: ApprovalState) -> &'static str {
    match state {
        ApprovalState::Pending => "pending",
        ApprovalState::Approved => "approved",
        ApprovalState::Rejected => "rejected",
        ApprovalState::Used => "used",
    }
}

fn select(connection: &Connection, condition: &str, values: impl Params) -> Outcome<Vec<Approval>> {
    let sql = format!(
        "SELECT id, key, state, expires_at, sealed FROM approvals WHERE {condition} ORDER BY rowid"
    );
    let mut select = connection.prepare_cached(&sql)?;
    let rows = select.query_map(values, |row| {
        let stored: String = row.get(2)?;
        let state = [ApprovalState::Pending, ApprovalState::Approved, ApprovalState::Rejected]
            .into_iter()
            .find(|state| word(*state) == stored)
            .unwrap_or(ApprovalState::Used);
        Ok(Approval {
            id: row.get(0)?,
            key: row.get(1)?,
            state,
            expires_at: row.get(3)?,
            sealed: row.get(4)?,
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(crate) fn request(connection: &Connection, approval: &Approval, now: i64) -> Outcome<Approval> {
    connection.prepare_cached("DELETE FROM approvals WHERE expires_at <= ?1")?.execute([now])?;
    if let Some(waiting) =
        select(connection, "key = ?1 AND state = 'pending'", [&approval.key])?.pop()
    {
        return Ok(waiting);
    }
    let Approval { id, key, state, expires_at, sealed } = approval;
    connection
        .prepare_cached("INSERT INTO approvals VALUES (?1, ?2, ?3, ?4, ?5)")?
        .execute(params![id, key, word(*state), expires_at, sealed])?;
    Ok(approval.clone())
}

pub(crate) fn get(connection: &Connection, id: &str, now: i64) -> Outcome<Option<Approval>> {
    Ok(select(connection, "id = ?1 AND expires_at > ?2", (id, now))?.pop())
}

pub(crate) fn pending(connection: &Connection, now: i64) -> Outcome<Vec<Approval>> {
    select(connection, "state = 'pending' AND expires_at > ?1", [now])
}

pub(crate) fn settle(
    connection: &Connection,
    id: &str,
    state: ApprovalState,
    grants: &[Grant],
) -> Outcome<bool> {
    let mut update = connection
        .prepare_cached("UPDATE approvals SET state = ?2 WHERE id = ?1 AND state = 'pending'")?;
    if update.execute((id, word(state)))? == 0 {
        return Ok(false);
    }
    for Grant { key, principal, summary } in grants {
        connection
            .prepare_cached("INSERT OR IGNORE INTO grants VALUES (?1, ?2, ?3)")?
            .execute((key, principal, summary))?;
    }
    Ok(true)
}

/// Uses up one approval with this key. False if there is none.
pub(crate) fn consume(connection: &Connection, key: &str, now: i64) -> Outcome<bool> {
    let mut update = connection.prepare_cached(
        "UPDATE approvals SET state = 'used' WHERE rowid =
         (SELECT min(rowid) FROM approvals WHERE key = ?1 AND state = 'approved' AND expires_at > ?2)",
    )?;
    Ok(update.execute((key, now))? == 1)
}

pub(crate) fn is_granted(connection: &Connection, key: &str) -> Outcome<bool> {
    Ok(connection.prepare_cached("SELECT 1 FROM grants WHERE key = ?1")?.exists([key])?)
}
