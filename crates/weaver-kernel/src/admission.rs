//! What a store checks and spends in order to admit a call.

use serde::{Deserialize, Serialize};

use crate::store::Record;

/// What must hold for a call to run. Nothing is spent unless all of it holds.
#[derive(Debug, Clone, Copy)]
pub struct Admission<'a> {
    /// The token, its ancestors and their signing keys. None may be revoked or spent.
    pub allowances: &'a [Allowance],
    /// The rate limits that count the call.
    pub rates: &'a [Rate],
    /// The approval that the call uses up.
    pub approval: Option<Claim<'a>>,
    /// The labelled result that the caller is about to get.
    pub intake: Intake<'a>,
    /// Events to commit just before the decision.
    pub earlier: &'a [Record],
    /// The decision.
    pub record: &'a Record,
    /// Whether the record must reach the disk first, as it must before a side effect.
    pub sync: bool,
    /// The time.
    pub now: i64,
}

/// The answer to an [`Admission`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Admitted {
    /// The record is committed and the call may run.
    Yes {
        /// The allowances whose last call this was.
        spent: Vec<String>,
    },
    /// An allowance was revoked.
    Revoked,
    /// An allowance has no calls left.
    Spent,
    /// A rate limit is reached.
    Limited {
        /// How many calls it allows.
        calls: u32,
        /// The microseconds until it allows another.
        wait: i64,
    },
    /// No unused approval meets the claim.
    NotApproved,
}

/// A token or a signing key that a call depends on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Allowance {
    /// Its id.
    pub id: String,
    /// How many calls may depend on it in all.
    pub calls: Option<u32>,
}

/// At most `calls` calls under `key` in any `per` microseconds.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate {
    /// Names the limit and the principal.
    pub key: String,
    /// How many calls.
    pub calls: u32,
    /// In how long.
    pub per: i64,
}

/// Which approval would let a call run. One that fits is used up even if grants made it needless.
#[derive(Debug, Clone, Copy)]
pub struct Claim<'a> {
    /// Its key.
    pub key: &'a str,
    /// Its id, if the caller named one.
    pub id: Option<&'a str>,
    /// It must have all of these.
    pub needs: &'a [String],
}

impl Claim<'_> {
    /// Whether the call is refused without such an approval.
    pub fn is_required(&self) -> bool {
        self.id.is_some() || !self.needs.is_empty()
    }
}

/// A tool with a data-flow label, whose result a caller has taken in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposure {
    /// The tool.
    pub capability: String,
    /// Its server.
    pub server: String,
    /// Whether the result should not leave.
    pub is_private: bool,
    /// Whether it may hold a stranger's instructions.
    pub is_untrusted: bool,
    /// The decision that let the call run.
    pub decision_id: String,
}

/// Exposures to note under each of some sessions.
#[derive(Debug, Clone, Copy)]
pub struct Intake<'a> {
    /// The sessions.
    pub sessions: &'a [String],
    /// The exposures; often none.
    pub exposures: &'a [Exposure],
    /// The time.
    pub now: i64,
    /// When they may be forgotten.
    pub expires_at: i64,
}

/// A call that waits for a person, or that a person has decided.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Approval {
    /// What a person types.
    pub id: String,
    /// Who wants to call.
    pub principal: String,
    /// A digest of the principal, the tool and the arguments.
    pub key: String,
    /// A digest, without spaces, of each need that the person is shown.
    pub needs: Vec<String>,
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

/// A person's answer to a pending approval.
#[derive(Debug, Clone, Copy)]
pub struct Settlement<'a> {
    /// The approval.
    pub id: &'a str,
    /// Its new state.
    pub state: ApprovalState,
    /// When it now lapses.
    pub expires_at: i64,
    /// Grants to add. Each replaces any of its principal's that has the same summary.
    pub grants: &'a [Grant],
    /// The event.
    pub record: &'a Record,
}

/// What a person has allowed beyond one call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// A digest of the principal and of what is granted.
    pub key: String,
    /// Who may act on it.
    pub principal: String,
    /// What it allows, in words.
    pub summary: String,
    /// When it lapses; never, for an "always".
    pub expires_at: Option<i64>,
}
