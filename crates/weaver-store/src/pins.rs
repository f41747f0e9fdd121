//! The pinned definitions of tools.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};
use weaver_kernel::{
    drift::{Pin, Pins},
    store::{Record, Result},
};

use crate::{Sqlite, audit};

fn pin(row: &Row<'_>) -> rusqlite::Result<Pin> {
    let (key, source, revision, settled, sealed) = row.try_into()?;
    Ok(Pin { key, source, revision, settled, sealed })
}

#[async_trait]
impl Pins for Sqlite {
    async fn pin(&self, key: &str, source: &str) -> Result<Option<Pin>> {
        let sql = "SELECT * FROM pins WHERE key = ?1 OR source = ?2 ORDER BY key != ?1 LIMIT 1";
        let work = |connection: &Connection| {
            Ok(connection.prepare_cached(sql)?.query_row([key, source], pin).optional()?)
        };
        self.database.read(work).await
    }

    async fn pin_revision(&self, key: &str) -> Result<Option<i64>> {
        let work = |connection: &Connection| {
            let mut select =
                connection.prepare_cached("SELECT revision FROM pins WHERE key = ?1")?;
            Ok(select.query_row([key], |row| row.get(0)).optional()?)
        };
        self.database.read(work).await
    }

    async fn holding_pins(&self) -> Result<Vec<Pin>> {
        let work = |connection: &Connection| {
            let mut select = connection.prepare("SELECT * FROM pins WHERE settled IS NULL")?;
            Ok(select.query_map([], pin)?.collect::<rusqlite::Result<_>>()?)
        };
        self.database.read(work).await
    }

    async fn put_pin(&self, pin: &Pin, records: &[Record]) -> Result<bool> {
        let Pin { key, source, revision, settled, sealed } = pin;
        let work = |connection: &Connection| {
            let mut put = connection.prepare_cached(
                "INSERT INTO pins VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (key) DO UPDATE
                 SET source = ?2, revision = ?3, settled = ?4, sealed = ?5 WHERE revision < ?3",
            )?;
            let is_kept = put.execute(params![key, source, revision, settled, sealed])? == 1;
            if is_kept {
                audit::append(connection, records)?;
            }
            Ok(is_kept)
        };
        self.database.write(work).await
    }
}
