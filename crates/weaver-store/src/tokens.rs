//! Tokens that have ended, and the admission of a call.

use rusqlite::{Connection, OptionalExtension};
use weaver_kernel::store::{Admission, Admitted};

use crate::{approvals, audit, database::Outcome};

/// Whether the token was revoked; `None` if it was not even spent.
pub(crate) fn ending(connection: &Connection, id: &str) -> Outcome<Option<bool>> {
    let mut select =
        connection.prepare_cached("SELECT is_revoked FROM ended_tokens WHERE id = ?1")?;
    Ok(select.query_row([id], |row| row.get(0)).optional()?)
}

pub(crate) fn end(connection: &Connection, id: &str, is_revoked: bool) -> Outcome<()> {
    connection
        .prepare_cached("INSERT OR REPLACE INTO ended_tokens VALUES (?1, ?2)")?
        .execute((id, is_revoked))?;
    Ok(())
}

pub(crate) fn admit(connection: &Connection, admission: Admission<'_>) -> Outcome<Admitted> {
    if let Some(is_revoked) = ending(connection, admission.token_id)? {
        return Ok(if is_revoked { Admitted::Revoked } else { Admitted::Spent });
    }
    if let Some(key) = admission.approval_key
        && !approvals::consume(connection, key, admission.now)?
    {
        return Ok(Admitted::NotApproved);
    }
    if admission.single_use {
        end(connection, admission.token_id, false)?;
    }
    audit::append(connection, std::slice::from_ref(admission.record))?;
    Ok(Admitted::Yes)
}
