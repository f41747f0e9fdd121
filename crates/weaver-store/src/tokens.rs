//! Tokens' budgets and revocations, signing keys, rate limits, and the admission of a call.

use rusqlite::{Connection, OptionalExtension};
use weaver_kernel::store::{Admission, Admitted, Allowance, Rate};

use crate::{approvals, audit, database::Outcome, exposures};

/// Whether it is revoked, and how many calls were counted against it.
pub(crate) fn standing(connection: &Connection, id: &str) -> Outcome<(bool, u32)> {
    let mut select =
        connection.prepare_cached("SELECT is_revoked, calls FROM allowances WHERE id = ?1")?;
    Ok(select.query_row([id], |row| row.try_into()).optional()?.unwrap_or_default())
}

pub(crate) fn revoke(connection: &Connection, id: &str) -> Outcome<()> {
    let sql = "INSERT INTO allowances VALUES (?1, 1, 0) ON CONFLICT DO UPDATE SET is_revoked = 1";
    connection.prepare_cached(sql)?.execute([id])?;
    Ok(())
}

pub(crate) fn key(connection: &Connection) -> Outcome<u32> {
    let sql = "SELECT coalesce(max(generation), 1) FROM token_keys";
    Ok(connection.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
}

pub(crate) fn add_key(connection: &Connection, generation: u32) -> Outcome<()> {
    connection
        .prepare_cached("INSERT OR IGNORE INTO token_keys VALUES (?1)")?
        .execute([generation])?;
    Ok(())
}

pub(crate) fn admit(connection: &Connection, admission: Admission<'_>) -> Outcome<Admitted> {
    let Admission { allowances, rates, approval, intake, earlier, record, now, .. } = admission;
    let mut spent = Vec::new();
    for Allowance { id, calls } in allowances {
        match (standing(connection, id)?, calls) {
            ((true, _), _) => return Ok(Admitted::Revoked),
            ((_, made), Some(most)) if made >= *most => return Ok(Admitted::Spent),
            ((_, made), Some(most)) if made + 1 == *most => spent.push(id.clone()),
            _ => {}
        }
    }
    let mut numbers = Vec::new();
    for rate in rates {
        let (number, oldest) = next_call(connection, rate)?;
        match oldest.map(|at| at.saturating_add(rate.per) - now) {
            Some(wait) if wait > 0 => return Ok(Admitted::Limited { calls: rate.calls, wait }),
            _ => numbers.push(number),
        }
    }
    // This is the last check and the first write, so a refusal spends nothing.
    if let Some(claim) = approval
        && !approvals::consume(connection, claim, now)?
        && claim.is_required()
    {
        return Ok(Admitted::NotApproved);
    }

    for Allowance { id, .. } in allowances.iter().filter(|one| one.calls.is_some()) {
        let sql =
            "INSERT INTO allowances VALUES (?1, 0, 1) ON CONFLICT DO UPDATE SET calls = calls + 1";
        connection.prepare_cached(sql)?.execute([id])?;
    }
    for (Rate { key, calls, per }, number) in rates.iter().zip(numbers) {
        let sql = "INSERT INTO rated_calls VALUES (?1, ?2, ?3)";
        connection.prepare_cached(sql)?.execute((key, number, now))?;
        // Dropping two at most keeps this quick, and the table no longer than one window.
        let sql =
            "DELETE FROM rated_calls WHERE key = ?1 AND (number <= ?2 OR at <= ?3) AND number IN
                   (SELECT number FROM rated_calls WHERE key = ?1 ORDER BY number LIMIT 2)";
        let (last_needless, window_start) = (number - i64::from(*calls), now.saturating_sub(*per));
        connection.prepare_cached(sql)?.execute((key, last_needless, window_start))?;
    }
    exposures::add(connection, intake)?;
    audit::append(connection, earlier.iter().chain([record]))?;
    Ok(Admitted::Yes { spent })
}

/// The next call's number, and the time of the call that must have left the window by then.
fn next_call(connection: &Connection, rate: &Rate) -> Outcome<(i64, Option<i64>)> {
    let mut select = connection.prepare_cached(
        "SELECT next, (SELECT at FROM rated_calls WHERE key = ?1 AND number = next - ?2)
         FROM (SELECT coalesce(max(number), 0) + 1 AS next FROM rated_calls WHERE key = ?1)",
    )?;
    Ok(select.query_row((&rate.key, rate.calls), |row| row.try_into())?)
}
