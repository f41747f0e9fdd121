//! Calls that wait for a person, and the person's answers.

use std::pin::Pin;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use weaver_contracts::{EventType, Object, Timestamp};

use crate::{
    ApprovalRequest, Authority, Call, CallError, ErrorKind, InRun, Kernel, Need,
    audit::object,
    catalog::Entry,
    need::for_a_person,
    store::{Approval, ApprovalState, Claim, Grant, Record, Settlement, StoreError},
    vault::Holdings,
};

const HOUR: i64 = 3600 * 1_000_000;
/// A request lapses after a week, so that a suspended flow can wait out a weekend.
const PENDING_LIFE: i64 = 7 * 24 * HOUR;
/// A person answers for the present, so an approval that is not used soon lapses.
const ANSWERED_LIFE: i64 = HOUR;
/// The longest that an approval keeps a pair of servers open.
const SENDING_LIFE: i64 = 7 * 24 * HOUR;
const MOST_PENDING: usize = 200;
const NEEDS_TOLD: usize = 5;
/// Where a call that was made by an approval's id carries that id.
const APPROVAL_ID: &str = "approval_id";

/// See [`Kernel::on_answer`].
pub type AnswerListener =
    Box<dyn Fn(String) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

/// A person's answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// This call, one time.
    Once,
    /// This call, and from now on this tool and this pair of servers.
    Always,
    /// No.
    Reject,
}

/// Who decided something, for the audit log. A bare string is the channel alone.
#[derive(Debug, Clone, Copy)]
pub struct Decider<'a> {
    /// How they said it, such as `terminal`.
    pub channel: &'a str,
    /// Their principal, where they logged in.
    pub name: Option<&'a str>,
}

impl<'a> From<&'a str> for Decider<'a> {
    fn from(channel: &'a str) -> Self {
        Self { channel, name: None }
    }
}

impl Decider<'_> {
    /// Adds `channel` and `by` to the metadata of `record`.
    pub fn sign(self, mut record: Record) -> Record {
        let details = record.event.metadata.get_or_insert_default();
        details.insert("channel".into(), self.channel.into());
        details.extend(self.name.map(|name| ("by".into(), name.into())));
        record
    }
}

/// A call that a person has a say in.
pub(crate) struct Wish {
    /// A digest of the principal, the tool, the arguments and the run.
    key: String,
    /// The approval that the caller named.
    id: Option<String>,
    /// What standing grants leave open.
    pub(crate) needs: Vec<Need>,
    /// A digest of each. An approval covers only those that its person was shown.
    marks: Vec<String>,
    /// What would settle them for later calls.
    grants: Vec<Grant>,
    run_id: Option<String>,
}

impl Wish {
    pub(crate) fn claim(&self) -> Claim<'_> {
        Claim { key: &self.key, id: self.id.as_deref(), needs: &self.marks }
    }
}

/// What is kept, encrypted, while a request waits.
#[derive(Serialize, Deserialize)]
struct Sealed {
    request: ApprovalRequest,
    /// The arguments as the caller wrote them.
    arguments: String,
    grants: Vec<Grant>,
    /// The run of a flow that waits for it.
    run_id: Option<String>,
}

impl Kernel {
    /// What is left to ask once standing grants are counted; `None` if no person has a say.
    pub(crate) async fn wish(
        &self,
        authority: &Authority,
        entry: &Entry,
        call: &Call,
        arguments: &str,
        needs: Vec<Need>,
    ) -> Result<Option<Wish>, CallError> {
        let id = call.audit.get(APPROVAL_ID).and_then(Value::as_str).map(str::to_owned);
        if needs.is_empty() && id.is_none() {
            return Ok(None);
        }
        let (mut open, mut grants, fingerprint) = (Vec::new(), Vec::new(), entry.fingerprint());
        'needs: for need in needs {
            let would_do = self.grants_for(authority, &entry.tool.id, &fingerprint, &need);
            for grant in &would_do {
                if self.0.store.is_granted(&grant.key, self.now()).await? {
                    continue 'needs;
                }
            }
            grants.extend(would_do);
            open.push(need);
        }
        let mut arguments: Value = serde_json::from_str(arguments).map_err(|_| {
            ErrorKind::Invalid.because("The arguments are nested too deeply. Flatten them.")
        })?;
        arguments.sort_all_objects();
        let run_id = call.run.as_ref().map(|run| run.id.clone());
        let key = self.digest_of(&json!([authority.principal(), fingerprint, arguments, run_id]));
        let marks = open.iter().map(|need| self.digest_of(&need.substance())).collect();
        Ok(Some(Wish { key, id, needs: open, marks, grants, run_id }))
    }

    fn digest_of(&self, parts: &Value) -> String {
        self.0.keys.digest(parts.to_string().as_bytes())
    }

    /// Any one of these settles `need`.
    fn grants_for(
        &self,
        authority: &Authority,
        tool: &str,
        fingerprint: &str,
        need: &Need,
    ) -> Vec<Grant> {
        let grant = |subject: Value, summary: String, expires_at| Grant {
            key: format!("gr_{:.20}", self.digest_of(&json!([authority.principal(), subject]))),
            principal: authority.principal().to_string(),
            summary,
            expires_at,
        };
        match need {
            Need::Tool { reason, .. } => {
                let summary = format!("call {tool} although {reason}");
                vec![grant(json!([need.substance(), fingerprint]), summary, None)]
            }
            Need::Secret { .. } | Need::Settings => Vec::new(),
            Need::Personal { from, to } => {
                let summary = |from| format!("send personal data from {from} to {to}");
                from.iter().map(|from| grant(json!([from, to]), summary(from), None)).collect()
            }
            Need::Sending { from, to, .. } => {
                let end =
                    authority.session_end().unwrap_or(i64::MAX).min(self.now() + SENDING_LIFE);
                let for_session = |session| {
                    let summary =
                        format!("send private data from {from} to {to} in the session {session}");
                    grant(json!([need.substance(), session]), summary, Some(end))
                };
                authority.sessions().iter().map(for_session).collect()
            }
        }
    }

    /// Files the request, and gives the refusal that tells a model what to do.
    pub(crate) async fn ask(
        &self,
        authority: &Authority,
        call: &Call,
        tool: &str,
        arguments: String,
        wish: Wish,
        restored: &Holdings,
    ) -> Result<CallError, CallError> {
        let Wish { key, needs, marks, grants, run_id, .. } = wish;
        if needs.is_empty() {
            return Ok(already_used());
        }
        let (now, id) = (self.now(), self.0.keys.id("ap", 10).to_string());
        let (principal, expires_at) = (authority.principal().to_string(), now + PENDING_LIFE);
        let parsed = serde_json::from_str(&arguments).map_err(StoreError::new)?;
        let request = ApprovalRequest {
            id: id.clone(),
            principal: principal.clone(),
            capability_id: tool.into(),
            arguments: for_a_person(
                &arguments,
                restored,
                call.run.as_ref().map(|run| &run.written),
            ),
            handles: self.describe_handles(authority, parsed, restored).await?,
            needs,
            expires_at: Timestamp::from_unix_micros(expires_at),
        };
        let sealed = serde_json::to_vec(&Sealed { request, arguments, grants, run_id });
        let sealed = self.0.keys.seal(&id, &sealed.map_err(StoreError::new)?)?;
        let state = ApprovalState::Pending;
        let approval = Approval { id, principal, key, needs: marks, state, expires_at, sealed };
        Ok(match self.0.store.request_approval(approval, MOST_PENDING, now).await? {
            Some(filed) => self.waiting(self.unseal(&filed)?.request),
            None => ErrorKind::Denied.because(format!(
                "{tool} needs a person's approval, but {MOST_PENDING} of your calls already wait. \
                 Do not retry; ask your user to answer them (`weaver approvals`)."
            )),
        })
    }

    fn waiting(&self, request: ApprovalRequest) -> CallError {
        let ApprovalRequest { id, capability_id, needs, .. } = &request;
        let why: Vec<_> = needs.iter().take(NEEDS_TOLD).map(Need::to_string).collect();
        let message = format!(
            "{capability_id} has not run. It needs a person's approval: {}. Ask your user to run `weaver approve {id}{}` \
             in their own terminal, then call call_write with {{\"approval\": \"{id}\"}}.",
            self.scrub_for(&request.principal, &why.join("; ")),
            self.settings().approve_flags,
        );
        CallError { approval: Some(Box::new(request)), ..ErrorKind::NeedsApproval.because(message) }
    }

    /// The refusal that the call which asked for the approval `id` was given.
    pub async fn refusal_awaiting(&self, id: &str) -> Result<CallError, CallError> {
        Ok(self.waiting(self.find_approval(id).await?.1.request))
    }

    /// Has `listener` told the id of a run whenever this kernel records an answer that the run
    /// waits for. Only the first listener is kept.
    pub fn on_answer(&self, listener: AnswerListener) {
        self.0.answer_listener.get_or_init(|| listener);
    }

    fn unseal(&self, approval: &Approval) -> Result<Sealed, StoreError> {
        serde_json::from_slice(&self.0.keys.open(&approval.id, &approval.sealed)?)
            .map_err(StoreError::new)
    }

    async fn find_approval(&self, id: &str) -> Result<(ApprovalState, Sealed), CallError> {
        let approval = self
            .0
            .store
            .approval(id.trim(), self.now())
            .await?
            .ok_or_else(|| no_such_approval(id))?;
        Ok((approval.state, self.unseal(&approval)?))
    }

    /// The requests that wait for a person, oldest first.
    pub async fn pending_approvals(&self) -> Result<Vec<ApprovalRequest>, CallError> {
        let pending = self.0.store.pending_approvals(self.now()).await?;
        pending.iter().map(|approval| Ok(self.unseal(approval)?.request)).collect()
    }

    /// One request that waits for a person.
    pub async fn pending_approval(&self, id: &str) -> Result<ApprovalRequest, CallError> {
        match self.find_approval(id).await? {
            (ApprovalState::Pending, sealed) => Ok(sealed.request),
            _ => Err(already_answered(id)),
        }
    }

    /// Records a person's answer. Never let a model reach this.
    pub async fn answer(
        &self,
        id: &str,
        answer: Answer,
        by: impl Into<Decider<'_>>,
    ) -> Result<(), CallError> {
        let (_, Sealed { request, mut grants, run_id, .. }) = self.find_approval(id).await?;
        let (event_type, state, word) = match answer {
            Answer::Always if request.allows_always() => {
                (EventType::TokenIssued, ApprovalState::Approved, "always")
            }
            Answer::Once | Answer::Always => {
                (EventType::TokenIssued, ApprovalState::Approved, "once")
            }
            Answer::Reject => (EventType::TokenInvalidated, ApprovalState::Rejected, "rejected"),
        };
        grants.retain(|grant| match answer {
            Answer::Once => grant.expires_at.is_some(),
            Answer::Always => true,
            Answer::Reject => false,
        });
        let details = object([
            (APPROVAL_ID, request.id.as_str().into()),
            ("answer", word.into()),
            ("grants", grants.iter().map(|grant| grant.key.as_str()).collect()),
        ]);
        let record =
            self.record(event_type, &request.principal, Some(&request.capability_id), details);
        let record = by.into().sign(record);
        let expires_at = match state {
            ApprovalState::Approved => self.now() + ANSWERED_LIFE,
            _ => request.expires_at.unix_micros(),
        };
        let settlement =
            Settlement { id: &request.id, state, expires_at, grants: &grants, record: &record };
        if !self.0.store.settle_approval(settlement).await? {
            return Err(already_answered(id));
        }
        if let Some((listener, run_id)) = self.0.answer_listener.get().zip(run_id) {
            listener(run_id).await;
        }
        Ok(())
    }

    /// What people have allowed beyond one call.
    pub async fn grants(&self) -> Result<Vec<Grant>, CallError> {
        Ok(self.0.store.grants(self.now()).await?)
    }

    /// Takes back the grant with this key, at once in every process.
    pub async fn revoke_grant(
        &self,
        key: &str,
        by: impl Into<Decider<'_>>,
    ) -> Result<Grant, CallError> {
        let grant = self.grants().await?.into_iter().find(|grant| grant.key == key.trim());
        let grant = grant.ok_or_else(|| {
            let message =
                format!("No grant has the id {key:.40}. `weaver approvals grants` lists them.");
            ErrorKind::NotFound.because(message)
        })?;
        let details =
            object([("grant_id", grant.key.as_str().into()), ("reason", "grant_revoked".into())]);
        let record = self.record(EventType::TokenInvalidated, &grant.principal, None, details);
        let record = by.into().sign(record);
        self.0.store.revoke_grant(&grant.key, &record).await?;
        Ok(grant)
    }

    /// The call that a person approved under `id`, with its stored arguments.
    pub async fn approved_call(&self, authority: &Authority, id: &str) -> Result<Call, CallError> {
        let found = self.find_approval(id).await;
        let is_used = matches!(found, Ok((ApprovalState::Used, _)));
        let found = found.and_then(|(state, sealed)| match state {
            _ if *sealed.request.principal != **authority.principal() => Err(no_such_approval(id)),
            ApprovalState::Approved => Ok(sealed),
            ApprovalState::Pending => Err(self.waiting(sealed.request)),
            // Resuming ends the run, and tells what it had done.
            ApprovalState::Rejected if sealed.run_id.is_some() => Ok(sealed),
            ApprovalState::Rejected => Err(ErrorKind::Denied.because(
                "Your user rejected this call. Do not retry; ask them what to do instead.",
            )),
            // A run on workers goes on by itself, and its caller still wants the result.
            ApprovalState::Used if sealed.run_id.is_some() => Ok(sealed),
            ApprovalState::Used => Err(already_used()),
        });
        match found {
            Ok(Sealed { request, arguments, run_id, .. }) => Ok(Call {
                run: run_id.map(|id| InRun::approved(id, is_used)),
                tool: request.capability_id,
                arguments: serde_json::from_str::<Object>(&arguments).map_err(StoreError::new)?,
                audit: object([(APPROVAL_ID, request.id.into())]),
                ..Call::default()
            }),
            Err(error) => Err(self.refuse(authority, "weaver.approval", error).await),
        }
    }
}

fn no_such_approval(id: &str) -> CallError {
    let id = format!("{id:.40}");
    ErrorKind::NotFound.because(format!(
        "No approval has the id {id:?}, or it has lapsed. Make the call again for a new one."
    ))
}

pub(crate) fn already_used() -> CallError {
    ErrorKind::Denied.because(
        "That approval was already used, or its tool has changed. To run the call again, make a new one.",
    )
}

fn already_answered(id: &str) -> CallError {
    ErrorKind::NotFound.because(format!(
        "{id} has already been answered. `weaver approvals` lists those that wait."
    ))
}
