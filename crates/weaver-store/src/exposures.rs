//! The labelled results that each session has taken in.

use rusqlite::{Connection, params};
use weaver_kernel::store::{Exposure, Intake};

use crate::database::Outcome;

pub(crate) fn add(connection: &Connection, intake: Intake<'_>) -> Outcome<()> {
    let Intake { sessions, exposures, now, expires_at } = intake;
    for Exposure { capability, server, is_private, is_untrusted, decision_id } in exposures {
        for session in sessions {
            let sql = "INSERT OR IGNORE INTO exposures VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
            let row = params![
                session,
                capability,
                is_private,
                is_untrusted,
                server,
                decision_id,
                expires_at
            ];
            if connection.prepare_cached(sql)?.execute(row)? == 1 {
                let sql = "DELETE FROM exposures WHERE expires_at <= ?1";
                connection.prepare_cached(sql)?.execute([now])?;
            }
        }
    }
    Ok(())
}

pub(crate) fn list(connection: &Connection, sessions: &[String]) -> Outcome<Vec<Exposure>> {
    let mut select = connection.prepare_cached(
        "SELECT capability, server, max(is_private), max(is_untrusted), min(decision_id) FROM exposures
         WHERE session IN (SELECT value FROM json_each(?1)) GROUP BY capability ORDER BY capability",
    )?;
    let rows = select.query_map([serde_json::to_string(sessions)?], |row| {
        let (capability, server, is_private, is_untrusted, decision_id) = row.try_into()?;
        Ok(Exposure { capability, server, is_private, is_untrusted, decision_id })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}
