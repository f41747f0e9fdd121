//! What the kernel keeps, as operations that must be atomic across processes.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use weaver_contracts::{Frame, Handle, PolicyDecision, TraceEvent};

use crate::{
    chain::{ChainKey, Draft, Log},
    drift::Pins,
};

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
pub trait Store: Log + Pins {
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

    /// Keeps a request, or gives the pending one that has the same key.
    async fn request_approval(&self, approval: Approval, now: i64) -> Result<Approval>;
    /// An approval that has not expired, in any state.
    async fn approval(&self, id: &str, now: i64) -> Result<Option<Approval>>;
    /// The pending approvals, oldest first.
    async fn pending_approvals(&self, now: i64) -> Result<Vec<Approval>>;
    /// Settles a pending approval, adds `grants` and commits `record`. False if it was not pending.
    async fn settle_approval(
        &self,
        id: &str,
        state: ApprovalState,
        grants: &[Grant],
        record: &Record,
    ) -> Result<bool>;
    /// Whether a standing grant has this key.
    async fn is_granted(&self, key: &str) -> Result<bool>;

    /// Keeps encrypted pages. A page whose digest is already there only has its life renewed.
    async fn put_pages(&self, pages: Vec<Page>, now: i64) -> Result<()>;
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

/// What must hold for a call to run.
#[derive(Debug, Clone, Copy)]
pub struct Admission<'a> {
    /// The token, which must be neither revoked nor spent.
    pub token_id: &'a str,
    /// Whether this call spends the token.
    pub single_use: bool,
    /// The key of an approval that must have been given, and that this call uses up.
    pub approval_key: Option<&'a str>,
    /// The decision.
    pub record: &'a Record,
    /// Whether the record must reach the disk first, as it must before a side effect.
    pub sync: bool,
    /// The time.
    pub now: i64,
}

/// The answer to an [`Admission`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admitted {
    /// The record is committed and the call may run.
    Yes,
    /// The token was revoked.
    Revoked,
    /// The token's one use is gone.
    Spent,
    /// No unused approval has that key.
    NotApproved,
}

/// A call that waits for a person, or that a person has decided.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Approval {
    /// What a person types.
    pub id: String,
    /// A digest of the principal, the tool, the arguments and what is asked.
    pub key: String,
    /// Where it stands.
    pub state: ApprovalState,
    /// When it lapses.
    pub expires_at: i64,
    /// The request, encrypted.
    pub sealed: Vec<u8>,
}

/// Where an approval stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApprovalState {
    /// Nobody has decided.
    Pending,
    /// It may run once.
    Approved,
    /// A person refused.
    Rejected,
    /// It has run.
    Used,
}

/// An "always" from a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// A digest of the principal and of what is granted.
    pub key: String,
    /// Who may act on it.
    pub principal: String,
    /// What it allows, in words.
    pub summary: String,
}

/// Encrypted values that placeholders stand for.
#[derive(Debug, Clone)]
pub struct Page {
    /// The group that is read together.
    pub shelf: String,
    /// The same for the same content.
    pub digest: String,
    /// When it may be removed.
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
