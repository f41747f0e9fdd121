//! Decides whether a call runs, and commits that decision before it does.

use std::{collections::BTreeSet, sync::Arc};

use weaver_contracts::{EventType, Object, Text, Verdict};
use weaver_mask::Class;

use crate::{
    Authority, Call, CallError, ErrorKind, Kernel, Need, Permit, Policy,
    arguments::Prepared,
    audit::object,
    catalog::Entry,
    policy::Effect,
    resource::Source,
    store::{Admission, Admitted},
    token::refused,
};

/// What is known of a call once its decision is on record.
pub(crate) struct Authorized {
    pub(crate) entry: Arc<Entry>,
    pub(crate) decision_id: String,
    /// The metadata that each of its events carries.
    pub(crate) trail: Object,
    pub(crate) source: Source,
    pub(crate) file_name: Option<String>,
}

impl Kernel {
    /// The only place where a [`Permit`] is made. Every refusal is recorded.
    pub(crate) async fn authorize(
        &self,
        authority: &Authority,
        call: &mut Call,
    ) -> Result<(Permit, Authorized), CallError> {
        let view = self.unchecked_view(authority);
        let found = self
            .check_unexpired(authority)
            .and_then(|()| self.0.catalog.read().find(&call.tool, |tool| view.shows(tool)));
        let capability: Option<Text> = found.as_ref().ok().map(|entry| entry.tool.id.clone());
        let outcome = match found {
            Ok(entry) => self.admit(authority, entry, call).await,
            Err(error) => Err(error),
        };
        match outcome {
            Err(error) => Err(self.deny(Some(authority), call, capability.as_ref(), error).await),
            admitted => admitted,
        }
    }

    pub(crate) async fn admit(
        &self,
        authority: &Authority,
        entry: Arc<Entry>,
        call: &mut Call,
    ) -> Result<(Permit, Authorized), CallError> {
        let (settings, tool) = (self.settings(), &entry.tool);
        let (effect, mut reason) = settings.policy.judge(tool);
        check_access(authority, &entry, call, effect, &reason)?;

        let written = serde_json::to_string(&call.arguments).unwrap_or_default();
        let mut prepared =
            self.prepare(authority, &entry, std::mem::take(&mut call.arguments)).await?;
        let mut needs = restoring_needs(&settings.policy, &prepared, call);
        needs.extend(call.confirmation());
        if effect == Effect::Ask {
            needs.insert(0, Need::Tool { reason: reason.clone() });
        }
        let asks = !needs.is_empty();
        let wish = self.wish(authority, &entry, &written, needs, call.run.as_ref()).await?;
        if asks {
            reason =
                format!("a person approved it {}", if wish.is_some() { "once" } else { "always" });
        }

        let trail = call.trail();
        let mut details = trail.clone();
        details.insert("arguments_digest".into(), self.0.keys.digest(written.as_bytes()).into());
        details.insert("arguments_bytes".into(), written.len().into());
        if !prepared.restored.is_empty() {
            details.insert("placeholders_restored".into(), prepared.restored.len().into());
        }
        if call.raw {
            details.insert("raw_passthrough".into(), true.into());
        }
        let record = self.decide(Verdict::Allow, Some(authority), &tool.id, reason, details);
        let token = authority.token();
        let admission = Admission {
            token_id: &token.token_id,
            single_use: token.single_use == Some(true),
            approval_key: wish.as_ref().map(|wish| wish.key.as_str()),
            record: &record,
            sync: !tool.read_only,
            now: self.now(),
        };
        match (self.0.store.admit(admission).await?, &wish) {
            (Admitted::Yes, _) => {}
            (Admitted::NotApproved, Some(wish)) => {
                return Err(self.ask(wish, &prepared.restored).await?);
            }
            (Admitted::Spent, _) => return Err(refused("was for a single use and is spent")),
            _ => return Err(refused("was revoked")),
        }
        if admission.single_use {
            let details =
                object([("token_id", token.token_id.as_str().into()), ("reason", "spent".into())]);
            prepared.resolutions.push(self.record(
                EventType::TokenInvalidated,
                &token.principal,
                None,
                details,
            ));
        }
        if !prepared.resolutions.is_empty() {
            self.0.store.append(&prepared.resolutions).await?;
        }

        let Prepared { arguments, destination: source, file_name, .. } = prepared;
        let (principal, attachment) = (token.principal.clone(), call.attachment.take());
        let permit = Permit { tool: tool.clone(), arguments, principal, attachment };
        let decision_id = record.event.decision_id.get().cloned().unwrap_or_default();
        Ok((permit, Authorized { entry, decision_id, trail, source, file_name }))
    }
}

fn check_access(
    authority: &Authority,
    entry: &Entry,
    call: &Call,
    effect: Effect,
    reason: &str,
) -> Result<(), CallError> {
    let id = &entry.tool.id;
    let denied = |message: String| Err(ErrorKind::Denied.because(message));
    if !authority.covers(id) {
        denied(format!(
            "Your token does not cover {id}. Do not retry; use find_tools to see what you may call."
        ))
    } else if effect == Effect::Deny {
        denied(format!("{id} is denied: {reason}. Do not retry; tell your user if you need it."))
    } else if call.reads_only && !entry.tool.read_only {
        denied(format!("{id} is not marked read-only. Call it with call_write."))
    } else if call.raw {
        authority.check_raw_passthrough()
    } else {
        Ok(())
    }
}

/// What a person must allow before the restored values may go to the call's destination.
fn restoring_needs(policy: &Policy, prepared: &Prepared, call: &Call) -> Vec<Need> {
    let to = &prepared.destination;
    let mut needs = BTreeSet::new();
    for (placeholder, held) in prepared.restored.iter().filter(|(one, _)| !call.is_free(one)) {
        let mut sources = held.sources.iter();
        match placeholder.kind().class() {
            Class::Secret if !sources.any(|from| from.is_same_place(to)) => {
                needs.insert(Need::Secret {
                    placeholder: placeholder.to_string(),
                    from: held.sources.first().map(Source::to_string).unwrap_or_default(),
                    to: to.to_string(),
                })
            }
            Class::Personal
                if !call.in_saved_flow
                    && !sources.any(|from| {
                        from.server == to.server || policy.shares(&from.server, &to.server)
                    }) =>
            {
                let from = held.sources.iter().map(|from| from.server.clone()).collect();
                needs.insert(Need::Personal { from, to: to.server.clone() })
            }
            _ => false,
        };
    }
    needs.into_iter().collect()
}
