//! The kernel's [`Store`] over either database.

use std::{future::ready, path::Path, slice, sync::atomic::Ordering::Relaxed};

use async_trait::async_trait;
use weaver_kernel::store::{
    Admission, Admitted, Approval, Exposure, Filter, Grant, HandleContent, Intake, Page, Quotas,
    Record, Result, Settlement, Store, StoredHandle, Tidied,
};

use crate::{
    PostgresOptions,
    admission::Terms,
    approvals, audit,
    engine::{Engine, Lock},
    exposures,
    handles::{self, Piece},
    job::Job,
    postgres::Postgres,
    records,
    sql::{AsValue, Outcome, Value},
    sqlite::Sqlite,
    tokens,
    upkeep::Added,
    vault,
};

/// State that any number of processes may open at once.
pub struct Storage {
    pub(crate) engine: Engine,
    pub(crate) added: Added,
}

impl Storage {
    /// Opens the SQLite state in `folder`, and makes it if it is not there.
    pub fn open(folder: &Path) -> Result<Self> {
        Sqlite::open(folder).map(Engine::Sqlite).map(Self::on)
    }

    /// Connects to PostgreSQL, and makes or upgrades Weaver's tables there.
    pub async fn connect(options: &PostgresOptions) -> Result<Self> {
        Postgres::connect(options).await.map(Engine::Postgres).map(Self::on)
    }

    fn on(engine: Engine) -> Self {
        Self { engine, added: Added::default() }
    }

    /// Commits `job`, together with any others that wait.
    pub(crate) async fn submit(&self, job: Job) -> Result<Admitted> {
        match &self.engine {
            Engine::Sqlite(it) => it.writer.submit(&it.database, job).await,
            Engine::Postgres(it) => Box::pin(it.writer.submit(job)).await,
        }
    }

    /// Waits until every commit so far is on the disk, as PostgreSQL's always are.
    pub(crate) async fn sync(&self) -> Result<()> {
        match &self.engine {
            Engine::Sqlite(it) => it.database.sync().await,
            Engine::Postgres(_) => Ok(()),
        }
    }

    /// Commits a change of authority with its record, and waits until it is on the disk.
    async fn change(&self, statement: &str, key: Value<'_>, record: &Record) -> Result<()> {
        let draft = record.draft()?;
        change!(self, Lock::Chain, sql => async {
            sql.defer(statement, slice::from_ref(&key))?;
            audit::append(sql, &[&draft]).await
        })?;
        self.sync().await
    }
}

#[async_trait]
impl Store for Storage {
    async fn ping(&self) -> Result<()> {
        self.token_key().await.map(drop)
    }

    async fn tidy(&self, now: i64, quotas: Quotas) -> Result<Tidied> {
        self.tidy_once(now, quotas).await
    }

    async fn append(&self, records: &[Record]) -> Result<()> {
        self.submit(Job::appending(audit::drafts(records)?)).await.map(drop)
    }

    async fn admit(&self, admission: Admission<'_>) -> Result<Admitted> {
        let drafts = audit::drafts(admission.earlier.iter().chain([admission.record]))?;
        let terms = Some(Terms::of(admission));
        let admitted = self.submit(Job { terms, drafts, pages: None }).await?;
        if matches!(admitted, Admitted::Yes { .. }) && admission.sync {
            self.sync().await?;
        }
        Ok(admitted)
    }

    async fn records(
        &self,
        filter: &Filter,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, Record)>> {
        let filter = filter.clone();
        bulk!(self, sql => records::list(sql, &filter, after, limit))
    }

    async fn revoke(&self, token_id: &str, record: &Record) -> Result<()> {
        self.change(tokens::REVOKE, token_id.as_value(), record).await
    }

    async fn is_revoked(&self, token_id: &str) -> Result<bool> {
        Ok(read!(self, sql => tokens::standing(sql, token_id))?.is_revoked)
    }

    async fn token_key(&self) -> Result<u32> {
        read!(self, sql => tokens::key(sql))
    }

    async fn add_token_key(&self, generation: u32, record: &Record) -> Result<()> {
        self.change(tokens::ADD_KEY, generation.as_value(), record).await
    }

    async fn take_in(&self, intake: Intake<'_>) -> Result<()> {
        change!(self, Lock::Chain, sql => ready(exposures::add(sql, intake)))
    }

    async fn exposures(&self, sessions: &[String]) -> Result<Vec<Exposure>> {
        read!(self, sql => exposures::list(sql, sessions))
    }

    async fn request_approval(
        &self,
        approval: Approval,
        most: usize,
        now: i64,
    ) -> Result<Option<Approval>> {
        change!(self, Lock::Chain, sql => approvals::request(sql, &approval, most, now))
    }

    async fn approval(&self, id: &str, now: i64) -> Result<Option<Approval>> {
        read!(self, sql => approvals::get(sql, id, now))
    }

    async fn pending_approvals(&self, now: i64) -> Result<Vec<Approval>> {
        read!(self, sql => approvals::pending(sql, now))
    }

    async fn settle_approval(&self, settlement: Settlement<'_>) -> Result<bool> {
        let draft = settlement.record.draft()?;
        change!(self, Lock::Chain, sql => async {
            let was_pending = approvals::settle(sql, settlement).await?;
            if was_pending {
                audit::append(sql, &[&draft]).await?;
            }
            Outcome::Ok(was_pending)
        })
    }

    async fn is_granted(&self, key: &str, now: i64) -> Result<bool> {
        read!(self, sql => approvals::is_granted(sql, key, now))
    }

    async fn grants(&self, now: i64) -> Result<Vec<Grant>> {
        read!(self, sql => approvals::grants(sql, now))
    }

    async fn revoke_grant(&self, key: &str, record: &Record) -> Result<()> {
        self.change(approvals::REVOKE_GRANT, key.as_value(), record).await
    }

    async fn put_pages(&self, pages: Vec<Page>) -> Result<()> {
        self.added.pages.fetch_or(pages.iter().any(|page| page.expires_at < i64::MAX), Relaxed);
        match &self.engine {
            Engine::Sqlite(it) => it.put_pages(pages).await,
            Engine::Postgres(it) => it.writer.put_pages(pages).await,
        }
    }

    async fn pages(&self, shelf: &str, after: u64) -> Result<Vec<(u64, Vec<u8>)>> {
        read!(self, sql => vault::get(sql, shelf, after))
    }

    async fn put_handle(
        &self,
        handle: &StoredHandle,
        content: HandleContent,
        quota: u64,
    ) -> Result<()> {
        let bytes = (content.text.len() + content.withheld.as_ref().map_or(0, Vec::len)) as u64;
        // The row comes before the content, so that a crash leaves nothing that is not counted.
        let gone = change!(self, Lock::Handles, sql => handles::insert(sql, handle, bytes, quota))?;
        match &self.engine {
            Engine::Sqlite(it) => it.put_content(&handle.id, content, gone).await,
            Engine::Postgres(it) => Box::pin(it.put_content(&handle.id, content, gone)).await,
        }
    }

    async fn handle(&self, id: &str, now: i64) -> Result<Option<StoredHandle>> {
        read!(self, sql => handles::get(sql, id, now))
    }

    async fn handle_text(&self, id: &str) -> Result<Option<String>> {
        let Some(stored) = read!(self, sql => handles::stored_bytes(sql, id))? else {
            return Ok(None);
        };
        let text = match &self.engine {
            Engine::Sqlite(it) => it.whole_text(id, stored).await?,
            Engine::Postgres(it) => Box::pin(it.content(id, Piece::Text)).await?,
        };
        Ok(text.and_then(|text| String::from_utf8(text).ok()))
    }

    async fn handle_withheld(&self, id: &str) -> Result<Option<Vec<u8>>> {
        match &self.engine {
            Engine::Sqlite(it) => it.withheld(id).await,
            Engine::Postgres(it) => Box::pin(it.content(id, Piece::Withheld)).await,
        }
    }
}
