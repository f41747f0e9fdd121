//! What the kernel keeps, as operations that must be atomic across processes.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use weaver_contracts::{Frame, Handle, PolicyDecision, TraceEvent};

use crate::{
    chain::{ChainKey, Draft, Log},
    drift::Pins,
};

pub use crate::admission::{
    Admission, Admitted, Allowance, Approval, ApprovalState, Claim, Exposure, Grant, Intake, Rate,
    Settlement,
};
pub use crate::values::Values;

/// The state could not be read or written.
#[derive(Debug, Clone, thiserror::Error)]
#[error("Weaver cannot use its state: {0}")]
pub struct StoreError(String);

impl StoreError {
    /// Wraps a cause.
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// The result of a store operation.
pub type Result<T> = std::result::Result<T, StoreError>;

/// Durable state that several processes share. Times are microseconds since the Unix epoch.
#[async_trait]
pub trait Store: Log + Pins + Values {
    /// Fails if the store cannot be used now. It is cheap enough for a readiness probe.
    async fn ping(&self) -> Result<()>;
    /// Takes one short turn at removing what has expired or is over its quota.
    async fn tidy(&self, now: i64, quotas: Quotas) -> Result<Tidied>;

    /// Commits `records` to the audit log together.
    async fn append(&self, records: &[Record]) -> Result<()>;
    /// Checks and spends what a call needs and commits its record, all or nothing.
    async fn admit(&self, admission: Admission<'_>) -> Result<Admitted>;
    /// Up to `limit` records that match, in order, from after position `after`.
    async fn records(
        &self,
        filter: &Filter,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, Record)>>;

    /// Ends a token and commits `record`, synced to disk.
    async fn revoke(&self, token_id: &str, record: &Record) -> Result<()>;
    /// Whether a token was revoked. One that was only spent may still read its Handles.
    async fn is_revoked(&self, token_id: &str) -> Result<bool>;

    /// The generation of the key that signs new tokens, counted from 1.
    async fn token_key(&self) -> Result<u32>;
    /// Adds a generation and commits `record`, synced to disk.
    async fn add_token_key(&self, generation: u32, record: &Record) -> Result<()>;

    /// Notes labelled results. Of each tool's, a session keeps the first.
    async fn take_in(&self, intake: Intake<'_>) -> Result<()>;
    /// What any of `sessions` has taken in, once for each tool.
    async fn exposures(&self, sessions: &[String]) -> Result<Vec<Exposure>>;

    /// Keeps a request, or gives the pending one that has the same key and needs; `None` if its
    /// principal already has `most` pending. An unused approval with that key and other needs ends.
    async fn request_approval(
        &self,
        approval: Approval,
        most: usize,
        now: i64,
    ) -> Result<Option<Approval>>;
    /// An approval that has not expired, in any state.
    async fn approval(&self, id: &str, now: i64) -> Result<Option<Approval>>;
    /// The pending approvals, oldest first.
    async fn pending_approvals(&self, now: i64) -> Result<Vec<Approval>>;
    /// Settles a pending approval, all or nothing. False if it was not pending.
    async fn settle_approval(&self, settlement: Settlement<'_>) -> Result<bool>;
    /// Whether a standing grant has this key.
    async fn is_granted(&self, key: &str, now: i64) -> Result<bool>;
    /// The standing grants.
    async fn grants(&self, now: i64) -> Result<Vec<Grant>>;
    /// Removes a grant and commits `record`, synced to disk.
    async fn revoke_grant(&self, key: &str, record: &Record) -> Result<()>;

    /// Keeps encrypted pages. A page whose digest is already there only has its life renewed.
    async fn put_pages(&self, pages: Vec<Page>) -> Result<()>;
    /// The sealed pages of a shelf, with their positions, from after position `after`.
    async fn pages(&self, shelf: &str, after: u64) -> Result<Vec<(u64, Vec<u8>)>>;

    /// Keeps a Handle's content, first removing expired Handles and then the oldest over `quota`.
    async fn put_handle(
        &self,
        handle: &StoredHandle,
        content: HandleContent,
        quota: u64,
    ) -> Result<()>;
    /// What is known of a Handle that has not expired.
    async fn handle(&self, id: &str, now: i64) -> Result<Option<StoredHandle>>;
    /// A Handle's masked text.
    async fn handle_text(&self, id: &str) -> Result<Option<String>>;
    /// A Handle's sealed copy with the withheld fields, if it has one.
    async fn handle_withheld(&self, id: &str) -> Result<Option<Vec<u8>>>;
}

/// The bytes that may be kept, beside Handles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quotas {
    /// Of the pages that can expire. Those that would expire first are removed first.
    pub placeholders: u64,
    /// Of the runs that have ended. Those that ended first are removed first.
    pub journals: u64,
}

impl Default for Quotas {
    fn default() -> Self {
        Self { placeholders: 1 << 30, journals: 1 << 30 }
    }
}

/// Where a turn of [`Store::tidy`] left things.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tidied {
    /// Whether another turn should follow at once.
    pub is_behind: bool,
    /// The latest `expires_at` of all the pages that any process has removed; 0 if there is none.
    pub pages_removed_to: i64,
}

/// One entry of the audit log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    /// What happened.
    pub event: TraceEvent,
    /// The contract that the event names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beside: Option<Beside>,
    /// Absent from a record that was read back.
    #[serde(skip)]
    pub(crate) key: Option<ChainKey>,
}

impl Record {
    /// What a store appends. Only a record from [`Kernel::record`](crate::Kernel::record) has one.
    pub fn draft(&self) -> Result<Draft> {
        let key =
            self.key.as_ref().ok_or_else(|| StoreError::new("a record is not the kernel's"))?;
        Draft::new(key, self.event.timestamp.unix_micros(), None, self)
    }
}

/// A contract kept beside an event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Beside {
    /// The verdict.
    Decision(PolicyDecision),
    /// The Frame, without its content.
    Frame(Frame),
    /// The Handle that was made.
    Handle(Handle),
}

/// Which records to list. An absent field matches all.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Who acted.
    pub principal: Option<String>,
    /// A glob over capability ids.
    pub capability: Option<String>,
    /// The `run_id` in the event's metadata.
    pub run: Option<String>,
    /// An id that the record holds anywhere.
    pub id: Option<String>,
    /// The earliest time.
    pub since: Option<i64>,
    /// The latest time.
    pub until: Option<i64>,
}

/// Encrypted values that placeholders stand for.
#[derive(Debug, Clone)]
pub struct Page {
    /// The group that is read together.
    pub shelf: String,
    /// The same for the same content.
    pub digest: String,
    /// When it may be removed, if the quota does not take it first. With `i64::MAX`, it never is.
    pub expires_at: i64,
    /// The values.
    pub sealed: Vec<u8>,
}

/// Whose a Handle is, and what it holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredHandle {
    /// Its id, which holds only letters, digits, `_` and `-`.
    pub id: String,
    /// Its owner.
    pub principal: String,
    /// What produced it.
    pub capability: String,
    /// The last part of the path that the call named, which hints at the format.
    pub file_name: Option<String>,
    /// The call behind it and its data-flow labels, encrypted.
    pub origin: Vec<u8>,
    /// When it was made.
    pub created_at: i64,
    /// When it stops resolving.
    pub expires_at: i64,
}

/// What a Handle holds.
#[derive(Debug, Clone)]
pub struct HandleContent {
    /// The masked text.
    pub text: Arc<String>,
    /// The masked text with the fields that a rule withheld, encrypted.
    pub withheld: Option<Vec<u8>>,
}
