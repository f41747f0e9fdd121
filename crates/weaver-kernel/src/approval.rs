//! Calls that wait for a person, and the person's answers.

use std::fmt;

use serde::{Deserialize, Serialize};
use weaver_contracts::{EventType, Object, Timestamp};
use weaver_mask::{Class, placeholders};

use crate::{
    Authority, Call, CallError, ErrorKind, InRun, Kernel,
    audit::object,
    catalog::Entry,
    store::{Approval, ApprovalState, Grant, StoreError},
    vault::Holdings,
};

/// A request lapses after a week, so that a suspended flow can wait out a weekend.
const LIFE: i64 = 7 * 24 * 3600 * 1_000_000;
const NEEDS_TOLD: usize = 5;

/// One reason why a call waits for a person.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// The policy asks before this tool runs.
    Tool {
        /// The rule, in words.
        reason: String,
    },
    /// A secret would go somewhere that it was not read from. This can never be "always".
    Secret {
        /// Its placeholder.
        placeholder: String,
        /// Where it was read.
        from: String,
        /// Where it would go.
        to: String,
    },
    /// Personal data would go to another server.
    Personal {
        /// The servers that it was read from.
        from: Vec<String>,
        /// The server that would get it.
        to: String,
    },
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool { reason } => f.write_str(reason),
            Self::Secret { placeholder, from, to } => {
                write!(f, "the secret {placeholder} would go from {from} to {to}")
            }
            Self::Personal { from, to } => {
                write!(f, "personal data would go from {} to {to}", from.join(" or "))
            }
        }
    }
}

/// What a person is asked to allow. It can hold personal data, so it is never for a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    /// What to give to `approve` or `reject`.
    pub id: String,
    /// Who wants to call.
    pub principal: String,
    /// The tool.
    pub capability_id: String,
    /// The arguments as JSON, with secrets named and not shown.
    pub arguments: String,
    /// Why it waits.
    pub needs: Vec<Need>,
    /// When the request lapses.
    pub expires_at: Timestamp,
}

impl ApprovalRequest {
    /// Whether [`Answer::Always`] would spare a later call any question.
    pub fn allows_always(&self) -> bool {
        self.needs.iter().any(|need| !matches!(need, Need::Secret { .. }))
    }
}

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

/// A call that can run only on an approval with this key.
pub(crate) struct Wish {
    pub(crate) key: String,
    principal: String,
    capability_id: String,
    arguments: String,
    needs: Vec<Need>,
    grants: Vec<Grant>,
    run_id: Option<String>,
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
    /// What is left to ask once standing grants are counted; `None` if nothing is.
    pub(crate) async fn wish(
        &self,
        authority: &Authority,
        entry: &Entry,
        arguments: &str,
        needs: Vec<Need>,
        run: Option<&InRun>,
    ) -> Result<Option<Wish>, CallError> {
        if needs.is_empty() {
            return Ok(None);
        }
        let (principal, fingerprint) = (authority.principal().to_string(), entry.fingerprint());
        let digest = |parts: serde_json::Value| self.0.keys.digest(parts.to_string().as_bytes());
        let grant = |subject: serde_json::Value, summary: String| Grant {
            key: digest(serde_json::json!([principal, subject])),
            principal: principal.clone(),
            summary,
        };
        let (mut open, mut grants) = (Vec::new(), Vec::new());
        'needs: for need in needs {
            let would_do = match &need {
                Need::Tool { .. } => {
                    vec![grant(fingerprint.as_str().into(), format!("call {}", entry.tool.id))]
                }
                Need::Secret { .. } => Vec::new(),
                Need::Personal { from, to } => from
                    .iter()
                    .map(|from| {
                        grant(
                            serde_json::json!([from, to]),
                            format!("send personal data from {from} to {to}"),
                        )
                    })
                    .collect(),
            };
            for grant in &would_do {
                if self.0.store.is_granted(&grant.key).await? {
                    continue 'needs;
                }
            }
            grants.extend(would_do);
            open.push(need);
        }
        let run_id = run.map(|run| run.id.clone());
        // The key leaves the needs out: "always" settles some of them between asking and running.
        Ok((!open.is_empty()).then(|| Wish {
            key: digest(serde_json::json!([principal, fingerprint, arguments, run_id])),
            run_id,
            principal,
            capability_id: entry.tool.id.to_string(),
            arguments: arguments.into(),
            needs: open,
            grants,
        }))
    }

    /// Files the request, and gives the refusal that tells a model what to do.
    pub(crate) async fn ask(
        &self,
        wish: &Wish,
        restored: &Holdings,
    ) -> Result<CallError, CallError> {
        let (now, id) = (self.now(), self.0.keys.id("ap", 10).to_string());
        let request = ApprovalRequest {
            id: id.clone(),
            principal: wish.principal.clone(),
            capability_id: wish.capability_id.clone(),
            arguments: self.for_a_person(&wish.arguments, restored),
            needs: wish.needs.clone(),
            expires_at: Timestamp::from_unix_micros(now + LIFE),
        };
        let sealed = Sealed {
            request,
            arguments: wish.arguments.clone(),
            grants: wish.grants.clone(),
            run_id: wish.run_id.clone(),
        };
        let sealed =
            self.0.keys.seal(&id, &serde_json::to_vec(&sealed).map_err(StoreError::new)?)?;
        let approval = Approval {
            id,
            key: wish.key.clone(),
            state: ApprovalState::Pending,
            expires_at: now + LIFE,
            sealed,
        };
        let request = self.unseal(&self.0.store.request_approval(approval, now).await?)?.request;
        Ok(self.waiting(request))
    }

    fn waiting(&self, request: ApprovalRequest) -> CallError {
        let ApprovalRequest { id, capability_id, needs, .. } = &request;
        let why: Vec<_> = needs.iter().take(NEEDS_TOLD).map(Need::to_string).collect();
        let message = format!(
            "{capability_id} has not run. It needs a person's approval: {}. Ask your user to run `weaver approve {id}{}` \
             in their own terminal, then call call_write with {{\"approval\": \"{id}\"}}.",
            self.scrub(&why.join("; ")),
            self.settings().approve_flags,
        );
        CallError { kind: ErrorKind::NeedsApproval, message, approval: Some(Box::new(request)) }
    }

    /// A person must see who a mail goes to, but has no need to see a secret.
    fn for_a_person(&self, arguments: &str, restored: &Holdings) -> String {
        let scrubbed = self.scrub_secrets(arguments);
        let (mut shown, mut copied) = (String::new(), 0);
        for (place, placeholder) in
            placeholders(&scrubbed).filter(|(_, one)| one.kind().class() == Class::Personal)
        {
            if let Some(held) = restored.get(&placeholder) {
                shown.extend([
                    scrubbed.get(copied..place.start).unwrap_or_default(),
                    held.hidden.value(),
                ]);
                copied = place.end;
            }
        }
        shown + scrubbed.get(copied..).unwrap_or_default()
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

    /// Records a person's answer. `channel` says how they gave it. Never let a model reach this.
    pub async fn answer(&self, id: &str, answer: Answer, channel: &str) -> Result<(), CallError> {
        let (_, Sealed { request, grants, .. }) = self.find_approval(id).await?;
        let (event_type, state, word, grants) = match answer {
            Answer::Once => (EventType::TokenIssued, ApprovalState::Approved, "once", &[][..]),
            Answer::Always => {
                (EventType::TokenIssued, ApprovalState::Approved, "always", &grants[..])
            }
            Answer::Reject => {
                (EventType::TokenInvalidated, ApprovalState::Rejected, "rejected", &[][..])
            }
        };
        let details = object([
            ("approval_id", request.id.as_str().into()),
            ("answer", word.into()),
            ("channel", channel.into()),
        ]);
        let record =
            self.record(event_type, &request.principal, Some(&request.capability_id), details);
        match self.0.store.settle_approval(&request.id, state, grants, &record).await? {
            true => Ok(()),
            false => Err(already_answered(id)),
        }
    }

    /// The call that a person approved under `id`, with its stored arguments.
    pub async fn approved_call(&self, authority: &Authority, id: &str) -> Result<Call, CallError> {
        let found = self.find_approval(id).await.and_then(|(state, sealed)| match state {
            _ if *sealed.request.principal != **authority.principal() => Err(no_such_approval(id)),
            ApprovalState::Approved => Ok(sealed),
            ApprovalState::Pending => Err(self.waiting(sealed.request)),
            ApprovalState::Rejected => {
                Err(ErrorKind::Denied.because("Your user rejected this call. Do not retry; ask them what to do instead."))
            }
            ApprovalState::Used => Err(ErrorKind::Denied
                .because("That approval was already used, and its call has run. To run it again, make a new call.")),
        });
        match found {
            Ok(Sealed { request, arguments, run_id, .. }) => Ok(Call {
                run: run_id.map(|id| InRun::new(&id, Default::default())),
                tool: request.capability_id,
                arguments: serde_json::from_str::<Object>(&arguments).map_err(StoreError::new)?,
                audit: object([("approval_id", request.id.into())]),
                ..Call::default()
            }),
            Err(error) => {
                let call = Call { tool: "weaver.approval".into(), ..Call::default() };
                Err(self.deny(Some(authority), &call, None, error).await)
            }
        }
    }
}

fn no_such_approval(id: &str) -> CallError {
    let id = format!("{id:.40}");
    ErrorKind::NotFound.because(format!(
        "No approval has the id {id:?}, or it has lapsed. Make the call again for a new one."
    ))
}

fn already_answered(id: &str) -> CallError {
    ErrorKind::NotFound.because(format!(
        "{id} has already been answered. `weaver approvals` lists those that wait."
    ))
}
