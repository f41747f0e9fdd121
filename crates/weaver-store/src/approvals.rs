//! Requests that wait for a person, and standing grants.

use std::collections::HashSet;

use rusqlite::{Connection, Params, params};
use weaver_kernel::store::{Approval, ApprovalState, Claim, Grant, Settlement};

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
        "SELECT id, key, state, expires_at, sealed, principal, needs FROM approvals WHERE {condition} ORDER BY rowid"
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
            principal: row.get(5)?,
            needs: row.get::<_, String>(6)?.split_whitespace().map(str::to_owned).collect(),
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(crate) fn request(
    connection: &Connection,
    approval: &Approval,
    most: usize,
    now: i64,
) -> Outcome<Option<Approval>> {
    let Approval { id, principal, key, needs, state, expires_at, sealed } = approval;
    let needs = needs.join(" ");
    let run = |sql| connection.prepare_cached(sql);
    run("DELETE FROM approvals WHERE expires_at <= ?1")?.execute([now])?;
    run("DELETE FROM grants WHERE expires_at <= ?1")?.execute([now])?;
    // Left alone, it would let the call run a second time once a grant settles the new need.
    run("DELETE FROM approvals WHERE key = ?1 AND needs != ?2 AND state = 'approved'")?
        .execute((key, &needs))?;
    let same = select(connection, "key = ?1 AND needs = ?2 AND state = 'pending'", (key, &needs))?;
    if let Some(waiting) = same.into_iter().next() {
        return Ok(Some(waiting));
    }
    let pending: u32 =
        run("SELECT count(*) FROM approvals WHERE principal = ?1 AND state = 'pending'")?
            .query_row([principal], |row| row.get(0))?;
    if pending as usize >= most {
        return Ok(None);
    }
    run("INSERT INTO approvals VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?.execute(params![
        id,
        principal,
        key,
        needs,
        word(*state),
        expires_at,
        sealed
    ])?;
    Ok(Some(approval.clone()))
}

pub(crate) fn get(connection: &Connection, id: &str, now: i64) -> Outcome<Option<Approval>> {
    Ok(select(connection, "id = ?1 AND expires_at > ?2", (id, now))?.pop())
}

pub(crate) fn pending(connection: &Connection, now: i64) -> Outcome<Vec<Approval>> {
    select(connection, "state = 'pending' AND expires_at > ?1", [now])
}

pub(crate) fn settle(connection: &Connection, settlement: Settlement<'_>) -> Outcome<bool> {
    let Settlement { id, state, expires_at, grants, .. } = settlement;
    let mut update = connection.prepare_cached(
        "UPDATE approvals SET state = ?2, expires_at = ?3 WHERE id = ?1 AND state = 'pending'",
    )?;
    if update.execute((id, word(state), expires_at))? == 0 {
        return Ok(false);
    }
    for Grant { key, principal, summary, expires_at } in grants {
        connection
            .prepare_cached("INSERT OR REPLACE INTO grants VALUES (?1, ?2, ?3, ?4)")?
            .execute((key, principal, summary, expires_at))?;
    }
    Ok(true)
}

/// Uses up one approval that meets the claim. False if there is none.
pub(crate) fn consume(connection: &Connection, claim: Claim<'_>, now: i64) -> Outcome<bool> {
    let condition =
        "key = ?1 AND (?2 IS NULL OR id = ?2) AND state = 'approved' AND expires_at > ?3";
    let covers = |approval: &Approval| {
        let shown: HashSet<_> = approval.needs.iter().collect();
        claim.needs.iter().all(|need| shown.contains(need))
    };
    let approved = select(connection, condition, (claim.key, claim.id, now))?;
    let Some(Approval { id, .. }) = approved.into_iter().find(covers) else { return Ok(false) };
    connection
        .prepare_cached("UPDATE approvals SET state = 'used' WHERE id = ?1")?
        .execute([id])?;
    Ok(true)
}

pub(crate) fn is_granted(connection: &Connection, key: &str, now: i64) -> Outcome<bool> {
    let sql = "SELECT 1 FROM grants WHERE key = ?1 AND (expires_at IS NULL OR expires_at > ?2)";
    Ok(connection.prepare_cached(sql)?.exists((key, now))?)
}

pub(crate) fn grants(connection: &Connection, now: i64) -> Outcome<Vec<Grant>> {
    let mut select = connection.prepare_cached(
        "SELECT key, principal, summary, expires_at FROM grants
         WHERE expires_at IS NULL OR expires_at > ?1 ORDER BY principal, summary",
    )?;
    let rows = select.query_map([now], |row| {
        let (key, principal, summary, expires_at) = row.try_into()?;
        Ok(Grant { key, principal, summary, expires_at })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub(crate) fn revoke_grant(connection: &Connection, key: &str) -> Outcome<()> {
    connection.prepare_cached("DELETE FROM grants WHERE key = ?1")?.execute([key])?;
    Ok(())
}
