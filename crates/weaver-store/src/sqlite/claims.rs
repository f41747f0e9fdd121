//! A claim on a run is a lock on a file, which the system frees when its process dies.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::Connection;
use weaver_flow_runner::{Claim, RunInfo, Status};
use weaver_platform::{LockFile, create_private_folder};

use super::{Database, LARGE_WRITE, Sqlite, transact};
use crate::journal::{self, CLAIM_ATTEMPTS, CLAIM_PAUSE, Result, storage};

impl Sqlite {
    async fn lock(&self, run_id: &str) -> Result<Option<LockFile>> {
        create_private_folder(&self.runs).map_err(storage)?;
        let path = self.runs.join(hex::encode(run_id) + ".lock");
        // A child that is being started holds its parent's locks until its own program is loaded.
        for _ in 0..CLAIM_ATTEMPTS {
            if let Some(lock) = LockFile::try_take(&path).map_err(storage)? {
                return Ok(Some(lock));
            }
            tokio::time::sleep(CLAIM_PAUSE).await;
        }
        Ok(None)
    }

    fn claimed(&self, number: i64, lock: LockFile) -> Box<dyn Claim> {
        Box::new(Claimed { database: self.database.clone(), number, _lock: lock })
    }

    pub(crate) async fn create_run(
        &self,
        info: &RunInfo,
        header: &str,
    ) -> Result<Option<Box<dyn Claim>>> {
        let Some(lock) = self.lock(&info.run_id).await? else { return Ok(None) };
        let number =
            self.database.write(on_sqlite!(sql => journal::insert(sql, info, header))).await;
        Ok(number.map_err(storage)?.map(|number| self.claimed(number, lock)))
    }

    pub(crate) async fn claim_run(
        &self,
        run_id: &str,
        number: i64,
    ) -> Result<Option<Box<dyn Claim>>> {
        Ok(self.lock(run_id).await?.map(|lock| self.claimed(number, lock)))
    }
}

struct Claimed {
    database: Arc<Database>,
    number: i64,
    _lock: LockFile,
}

#[async_trait]
impl Claim for Claimed {
    async fn append(&mut self, entries: &[String], sync: bool) -> Result<()> {
        let (database, number) = (&self.database, self.number);
        if entries.iter().map(String::len).sum::<usize>() < LARGE_WRITE {
            database.write(|sql| journal::append(sql, number, entries)).await.map_err(storage)?;
        } else {
            let entries = entries.to_vec();
            let work = move |connection: &mut Connection| {
                transact(connection, |sql| journal::append(sql, number, &entries))
            };
            database.bulk(work).await.map_err(storage)?;
            // A sync covers the commits that were counted, and a bulk commit is not.
            database.write(|_| Ok(())).await.map_err(storage)?;
            database.checkpoint_soon();
        }
        if sync { database.sync().await.map_err(storage) } else { Ok(()) }
    }

    async fn set_status(&mut self, status: Status) -> Result<()> {
        let number = self.number;
        self.database.write(|sql| journal::set_status(sql, number, status)).await.map_err(storage)
    }
}
