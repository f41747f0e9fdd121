use std::time::Duration;

use crate::{ApprovalRequest, store::StoreError};

pub(crate) const OUTAGE_PAUSE: Duration = Duration::from_secs(2);

/// Why a call gave no result. The message is safe for a model and says what to do next.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// What sort of failure it is.
    pub kind: ErrorKind,
    /// The cause and the next step.
    pub message: String,
    /// What a person must decide, for [`ErrorKind::NeedsApproval`].
    pub approval: Option<Box<ApprovalRequest>>,
    /// If the cause passes by itself, as a rate limit or an outage of the store does, how long to
    /// wait. Only the kind says whether the tool ran.
    pub retry_after: Option<Duration>,
}

/// What sort of failure a [`CallError`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The token is forged, expired, revoked or spent.
    Token,
    /// No tool, Handle or approval has that name.
    NotFound,
    /// The token's scope, the policy or a person refused.
    Denied,
    /// A person must approve first.
    NeedsApproval,
    /// The arguments or the request cannot be used.
    Invalid,
    /// The tool could not be reached, so it did not run.
    Unavailable,
    /// The tool may or may not have run.
    OutcomeUnknown,
    /// The tool ran, but its result cannot be shown.
    Withheld,
    /// The state could not be read or written.
    Store,
}

impl ErrorKind {
    /// Its name in the audit log and in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::NotFound => "not_found",
            Self::Denied => "denied",
            Self::NeedsApproval => "needs_approval",
            Self::Invalid => "invalid",
            Self::Unavailable => "unavailable",
            Self::OutcomeUnknown => "outcome_unknown",
            Self::Withheld => "withheld",
            Self::Store => "store",
        }
    }

    /// An error of this kind.
    pub fn because(self, message: impl ToString) -> CallError {
        let retry_after = (self == Self::Store).then_some(OUTAGE_PAUSE);
        CallError { kind: self, message: message.to_string(), approval: None, retry_after }
    }
}

impl From<weaver_contracts::GlobError> for CallError {
    fn from(error: weaver_contracts::GlobError) -> Self {
        ErrorKind::Invalid.because(error)
    }
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        ErrorKind::Store.because(error)
    }
}
