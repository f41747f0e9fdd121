//! Decides whether a call runs, and commits that decision before it does.

use std::{sync::Arc, time::Duration};

use weaver_contracts::{Object, Text, Tool, Verdict};

use crate::{
    Authority, Call, CallError, ErrorKind, Kernel, Need, Permit,
    arguments::Prepared,
    catalog::Entry,
    decision::Decision,
    learning::Placed,
    policy::{Effect, Question, Ruling},
    store::{Admitted, Exposure},
    target::Target,
    token::{refused, revoked},
    vault::Holdings,
};

/// What is known of a call once its decision is on record.
pub(crate) struct Authorized {
    pub(crate) entry: Arc<Entry>,
    pub(crate) decision_id: String,
    /// The metadata that each of its events carries.
    pub(crate) trail: Object,
    pub(crate) target: Target,
    pub(crate) placed: Placed,
    /// The arguments as JSON, as the caller wrote them.
    pub(crate) written: String,
    /// Whether they held no placeholder and no Handle.
    pub(crate) is_plain: bool,
    pub(crate) restored: Holdings,
}

impl Kernel {
    /// The only place where a [`Permit`] is made. Every refusal is recorded.
    pub(crate) async fn authorize(
        &self,
        authority: &Authority,
        call: &mut Call,
    ) -> Result<(Permit, Authorized), CallError> {
        let view = self.unchecked_view(authority);
        let found = self.check_unexpired(authority).and_then(|()| match &call.unlisted {
            Some(unlisted) => Ok(unlisted.0.clone()),
            None => self.0.catalog.read().find(&call.tool, |tool| view.shows(tool)),
        });
        let capability: Option<Text> = found.as_ref().ok().map(|entry| entry.tool.id.clone());
        let outcome = match found {
            Ok(entry) => self.admit(authority, entry, call).await,
            Err(error) => Err(self.unlisted(authority, call, error)),
        };
        match outcome {
            Err(error) => Err(self.deny(Some(authority), call, capability.as_ref(), error).await),
            admitted => admitted,
        }
    }

    /// No server is started to list a tool that is out of scope or denied by name, so that denial is told here.
    pub(crate) fn unlisted(
        &self,
        authority: &Authority,
        call: &mut Call,
        error: CallError,
    ) -> CallError {
        let (server, name) = call.tool.split_once('.').unwrap_or_default();
        let (settings, tool) = (self.settings(), Tool::new(server, &format!("{name:.200}"), ""));
        let is_configured = settings.servers.iter().any(|name| name == server);
        if error.kind == ErrorKind::NotFound && is_configured && !authority.covers(&tool.id) {
            return not_covered(&self.scrub_for(authority.principal(), &tool.id));
        }
        let is_denied = authority.covers(&tool.id) && settings.policy.deny.matches(&tool.id);
        if error.kind != ErrorKind::NotFound || server.is_empty() || !is_denied {
            return error;
        }
        let question =
            Question { principal: authority.principal(), roles: authority.roles(), tool: &tool };
        let denial = note_ruling(call, question, &settings.policy.judge(question)).err();
        denial.map_or(error, |denial| {
            denial.kind.because(self.scrub_for(authority.principal(), &denial.message))
        })
    }

    /// Records the refusal of something other than a call, under the name `what`, and gives it back.
    pub(crate) async fn refuse(
        &self,
        authority: &Authority,
        what: &str,
        error: CallError,
    ) -> CallError {
        self.deny(Some(authority), &Call { tool: what.into(), ..Call::default() }, None, error)
            .await
    }

    pub(crate) async fn admit(
        &self,
        authority: &Authority,
        entry: Arc<Entry>,
        call: &mut Call,
    ) -> Result<(Permit, Authorized), CallError> {
        let (settings, tool, trail) = (self.settings(), &entry.tool, call.trail());
        let (policy, principal) = (&settings.policy, authority.principal());
        check_access(authority, &entry, call)?;
        let question = Question { principal, roles: authority.roles(), tool };
        let mut ruling = policy.judge(question);
        if ruling.effect == Effect::Deny {
            note_ruling(call, question, &ruling)?;
        }

        let written = serde_json::to_string(&call.arguments).unwrap_or_default();
        let mut prepared =
            self.prepare(authority, &entry, std::mem::take(&mut call.arguments)).await?;
        let declared = entry.schema().properties();
        // Entering a flow runs nothing. Its steps meet the constraints.
        if !call.enters_flow() {
            authority.check_arguments(&tool.id, &prepared.arguments, declared)?;
        }
        if !ruling.open.is_empty() {
            ruling = policy.judge_call(question, &prepared.arguments, declared);
        }
        note_ruling(call, question, &ruling)?;

        let asking = ruling.deciding().filter(|_| ruling.effect == Effect::Ask);
        let mut needs: Vec<_> = asking
            .map(|ground| Need::Tool { reason: ground.to_string(), rule: ground.identity().into() })
            .collect();
        let labels = policy.labels_of(tool);
        if labels.outbound {
            needs.extend(self.sending_needs(authority, &tool.server).await?);
        }
        needs.extend(self.restoring_needs(authority, &entry, &prepared, call).await?);
        if !tool.read_only {
            needs.extend(settings.guarded.need(&prepared.arguments));
        }
        needs.extend(call.confirmation());
        let wish = self.wish(authority, &entry, call, &written, needs).await?;
        let reason = match &wish {
            None => ruling.reason(),
            Some(wish) if wish.claim().is_required() => "a person approved it once".into(),
            Some(_) => "a person approved it always".into(),
        };

        let mut details = call.trail();
        details.insert("arguments_digest".into(), self.0.keys.digest(written.as_bytes()).into());
        details.insert("arguments_bytes".into(), written.len().into());
        if !prepared.restored.is_empty() {
            details.insert("placeholders_restored".into(), prepared.restored.len().into());
        }
        if call.raw {
            details.insert("raw_passthrough".into(), true.into());
        }
        let record = self.decide(Verdict::Allow, Some(authority), &tool.id, reason, details);
        let decision_id = record.event.decision_id.get().cloned().unwrap_or_default();
        let exposure = (labels.private || labels.untrusted).then(|| Exposure {
            capability: tool.id.to_string(),
            server: tool.server.clone(),
            is_private: labels.private,
            is_untrusted: labels.untrusted,
            decision_id: decision_id.clone(),
        });
        let decision = Decision {
            kernel: self.clone(),
            authority: authority.clone(),
            enters_flow: call.enters_flow(),
            rates: policy.rates(principal, tool),
            wish,
            exposure,
            earlier: call.take_backlog(),
            record,
            later: std::mem::take(&mut prepared.resolutions),
            trail,
            sync: !tool.read_only,
        };
        let (admitted, Decision { wish, earlier, later, trail, .. }) = decision.commit().await?;
        if let Some(run) = call.run.as_ref().filter(|_| !matches!(admitted, Admitted::Yes { .. })) {
            run.backlog.put_back(earlier);
        }
        match (admitted, wish) {
            (Admitted::Yes { .. }, _) => {}
            (Admitted::NotApproved, Some(wish)) => {
                return Err(self
                    .ask(authority, call, &tool.id, written, wish, &prepared.restored)
                    .await?);
            }
            (Admitted::Limited { calls, wait }, _) => return Err(limited(&tool.id, calls, wait)),
            (Admitted::Spent, _) => {
                return Err(refused("is spent: it, or one that it came from, has no calls left"));
            }
            _ => return Err(revoked()),
        }
        let is_plain = prepared.restored.is_empty() && later.is_empty();

        let Prepared { arguments, destination: target, placed, restored, .. } = prepared;
        let (principal, attachment) = (principal.clone(), call.attachment.take());
        let permit =
            Permit { tool: tool.clone(), arguments, principal, attachment, trace: Vec::new() };
        Ok((
            permit,
            Authorized { entry, decision_id, trail, target, placed, written, is_plain, restored },
        ))
    }
}

/// Notes the policy's answer for `policy replay`, and refuses the call if that is a denial.
fn note_ruling(
    call: &mut Call,
    question: Question<'_>,
    ruling: &Ruling<'_>,
) -> Result<(), CallError> {
    call.audit.insert("policy".into(), ruling.effect.as_str().into());
    if !question.roles.is_empty() {
        call.audit.insert("roles".into(), question.roles.into());
    }
    if ruling.effect != Effect::Deny {
        return Ok(());
    }
    let (id, reason) = (&question.tool.id, ruling.reason());
    Err(ErrorKind::Denied
        .because(format!("{id} is denied: {reason}. Do not retry; tell your user if you need it.")))
}

fn limited(tool: &str, calls: u32, wait_micros: i64) -> CallError {
    let seconds = wait_micros.unsigned_abs().div_ceil(1_000_000);
    let error = ErrorKind::Denied.because(format!(
        "{tool} has not run: you have reached its rate limit of {calls} calls. Try again in {seconds} s."
    ));
    CallError { retry_after: Some(Duration::from_micros(wait_micros.unsigned_abs())), ..error }
}

fn not_covered(id: &str) -> CallError {
    ErrorKind::Denied.because(format!(
        "Your token does not cover {id}. Do not retry; use find_tools to see what you may call."
    ))
}

fn check_access(authority: &Authority, entry: &Entry, call: &Call) -> Result<(), CallError> {
    let id = &entry.tool.id;
    let denied = |message: String| Err(ErrorKind::Denied.because(message));
    if !authority.covers(id) {
        Err(not_covered(id))
    } else if !authority.allows(&entry.tool) {
        denied(format!("Your token is read-only, and {id} is not marked so. Do not retry."))
    } else if call.reads_only && !entry.tool.read_only {
        denied(format!("{id} is not marked read-only. Call it with call_write."))
    } else if call.raw {
        authority.check_raw_passthrough()
    } else {
        Ok(())
    }
}
